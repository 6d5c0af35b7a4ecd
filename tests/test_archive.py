"""The archive that `make dist` packs, unpacked outside the checkout."""

import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import ROOT, SAMPLES, WEIR, weir

WITH_TOOLCHAIN = ROOT / "scripts/with-toolchain"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def toolchain():
    """The build's own script is asked, so that how pytest was started makes no difference."""
    prefix = output(WITH_TOOLCHAIN, "sh", "-c", 'echo "$CONDA_PREFIX"').strip()
    return prefix or pytest.skip("an archive needs conda-forge's toolchain, which this machine does not build with")


@pytest.fixture(scope="module")
def top(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("un packed")
    with tarfile.open(output(WITH_TOOLCHAIN, ROOT / "scripts/pack-dist", WEIR, folder).strip()) as archive:
        archive.extractall(folder)
    [top] = folder.glob("weir-*/")
    return top


def test_it_needs_no_library_but_glibc_and_its_own(top, toolchain):
    needed = [
        line.split(" => ")[1].rsplit(" (")[0]
        for line in output("ldd", top / "bin/weir", env={}).splitlines()
        if " => " in line
    ]
    foreign = {Path(path).name.split(".")[0] for path in needed if not path.startswith(f"{top}/")}
    assert "libc" in foreign and foreign <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv"}
    for binary in [top / "bin/weir", *top.glob("lib/*")]:
        assert toolchain.encode() not in binary.read_bytes(), binary


def test_its_samples_run_through_a_link_with_no_program_at_hand(top):
    Path("weir").symlink_to(top / "bin/weir")
    samples = list(top.glob("samples/*"))
    assert len(samples) == len(list(SAMPLES.glob("*/job.toml")))
    for sample in samples:
        found = output("./weir", "run", sample, "--backend", "rocksdb", env={"PATH": ""})
        assert sorted(found.splitlines()) == sorted((sample / "expected.jsonl").read_text().splitlines()), sample


def test_it_runs_the_readmes_first_example(top):
    assert "runs the README's first example" in output(WITH_TOOLCHAIN, ROOT / "scripts/check-install", top / "bin")


def test_it_has_the_schema_completions_and_licences(top):
    assert json.loads((top / "job.schema.json").read_text()) == json.loads(weir("schema").stdout)
    assert (top / "completions/weir.bash").read_text() == weir("completions", "bash").stdout
    for package in ["rocksdb", "openssl", "libstdcxx", "wasmtime", "rdkafka-sys"]:
        assert list(top.glob(f"licenses/{package}-[0-9]*/*")), package
