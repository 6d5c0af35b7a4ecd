"""What holds in every language: new projects, the conformance scenarios, the samples and long runs."""

import functools
import itertools
import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

import workloads
from harness import ROOT, SAMPLES, assert_same_rows, committed, jsonl, parse, payments, refused, start, weir, write
from sdk_probe import edit

LANGUAGES = ["rust", "python", "typescript", "go", "c"]
OTHER_SAMPLES = sorted(
    str(job.parent.relative_to(SAMPLES)) for language in LANGUAGES for job in SAMPLES.glob(f"{language}/*/job.toml")
)
every_language = pytest.mark.parametrize("language", LANGUAGES)


@functools.cache
def transactions():
    return list(workloads.transactions(20_000, accounts=300, seed=9))


def reference(workload):
    return workloads.REFERENCE[workload](json.loads(line) for _, line in transactions())


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """A new project in each language, built outside the checkout."""
    parent = tmp_path_factory.mktemp("new projects")
    for language in LANGUAGES:
        weir("new", language, "--lang", language, cwd=parent)
        weir("build", cwd=parent / language)
    return parent


@pytest.fixture
def rust_project(projects):
    """A copy that may be changed. It shares the build cache of the original."""
    weir("new", ".")
    write(".cargo/config.toml", f'build.target-dir = "{projects}/rust/target"')
    shutil.copy(projects / "rust/Cargo.lock", ".")


@every_language
def test_a_new_project_passes_its_test_and_equals_the_reference(projects, language):
    assert weir("test", "--chaos", cwd=projects / language).stdout.endswith("1 passed, 0 failed\n")
    workloads.write_partitions(Path("in"), transactions())
    done = weir("run", "job.toml", "--input", f"txns={Path.cwd()}/in", cwd=projects / language)
    assert_same_rows(parse(done.stdout), reference("balance"))


def test_each_language_resumes_the_checkpoints_of_every_other(projects):
    for writer, reader in itertools.permutations(LANGUAGES, 2):
        folder = Path(f"{writer}-{reader}")
        for day, language in enumerate([writer, reader]):
            write(folder / f"in/{day}.jsonl", payments(2**53 + 1 if day == 0 else 2) + payments(-day, account="b"))
            weir("run", projects / language, "-i", folder / "in", "-o", folder / "out", "--no-drain", "-p", 1)
        assert [row["balance"] for row in committed(folder / "out")] == [2**53 + 1, 0, 2**53 + 3, -1], folder


@every_language
@pytest.mark.parametrize("operator", ["keyed", "windowed"])
def test_an_sdk_passes_the_conformance_scenarios(language, operator):
    scenarios = ROOT / "tests/conformance" / operator
    component = ROOT / "tests/conformance" / language / operator / "operator.wasm"
    report = weir("test", "--chaos", scenarios, "--component", component).stdout
    assert report.endswith(f"{len(list(scenarios.glob('*.test.toml')))} passed, 0 failed\n")


@pytest.mark.parametrize("sample", OTHER_SAMPLES)
def test_a_sample_equals_the_rust_one_and_the_reference(sample):
    workload = Path(sample).name
    assert_same_rows(
        parse(weir("run", SAMPLES / sample).stdout), parse((SAMPLES / workload / "expected.jsonl").read_text())
    )
    workloads.write_partitions(Path("in"), transactions())
    weir("run", SAMPLES / sample, "-i", "in", "-o", "out", "--interleave")
    assert_same_rows(committed(), reference(workload))


@every_language
def test_ten_million_records_pass_whole_and_in_flat_memory(projects, language):
    accounts, rounds, rounds_in_a_block = 1000, 10_000, 100
    one_round = jsonl({"account": f"a{n}", "amount": n, "ts": 0} for n in range(accounts))
    write("block.jsonl", one_round * rounds_in_a_block)
    feeder = subprocess.Popen(["cat", *["block.jsonl"] * (rounds // rounds_in_a_block)], stdout=subprocess.PIPE)
    job = start("run", projects / language, "-i", "-", "-p", 1, stdin=feeder.stdout)

    resident_mib = []
    for block in range(rounds // rounds_in_a_block):
        lines = "".join(itertools.islice(job.stdout, accounts * rounds_in_a_block))
        assert zlib.crc32(lines.encode()) == balances_checksum(accounts, block, rounds_in_a_block), block
        resident_mib.append(
            int(Path(f"/proc/{job.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
        )
    assert (job.stdout.read(), job.wait(), feeder.wait()) == ("", 0, 0)
    # An instance that leaks is replaced again and again, so it is the peaks that must stay level.
    assert max(resident_mib[50:]) < max(resident_mib[:50]) + 24, resident_mib


@functools.cache
def balances_checksum(accounts, block, rounds):
    numbers = range(block * rounds + 1, (block + 1) * rounds + 1)
    rows = (f'{{"account":"a{n}","balance":{n * number}}}\n' for number in numbers for n in range(accounts))
    return zlib.crc32("".join(rows).encode())


def test_a_stale_component_is_built_again_where_its_project_was_set_up(rust_project):
    assert "operator.wasm has not been built; building it" in weir("run", "job.toml").stderr
    assert "building" not in weir("run", "job.toml").stderr
    edit("src/lib.rs", "+ txn.amount", "- txn.amount")
    done = weir("run", "job.toml", "-p", 1)
    assert "operator.wasm is stale" in done.stderr and parse(done.stdout)[0]["balance"] == -120

    # A build runs outside the sandbox, so a project from elsewhere is not built unasked.
    shutil.copytree(".", "../downloaded")
    assert weir("run", "../downloaded", "-p", 1).stdout == done.stdout
    edit("../downloaded/src/lib.rs", "- txn.amount", "+ txn.amount")
    assert "is stale: its source has changed; run `weir build`" in refused("run", "../downloaded")


def test_rust_errors_name_their_place_and_a_panic_has_its_stack_and_record(rust_project):
    edit("src/lib.rs", "txn.amount", "txn.amout")
    assert "no field `amout`" in refused("build")
    edit("src/lib.rs", "txn.amout", "checked(txn.amount)")
    edit(
        "src/lib.rs", "fn process", '#[inline(never)] fn checked(n: i64) -> i64 { assert!(n > 0, "no"); n }\nfn process'
    )
    message = refused("run", "job.toml")
    assert "txns.jsonl:3: operator `balance`: panicked at src/lib.rs:18: no\n    in operator::checked\n" in message
    assert '"amount":-30' in message


def test_a_new_project_overwrites_nothing():
    assert "has no Cargo.toml" in refused("build")
    write(".gitignore", "/résumé".encode("latin-1"))
    weir("new", ".", "--lang", "python")
    assert Path(".gitignore").read_text("latin-1").startswith("/résumé\n/operator.wasm\n")
    assert "job.toml is there already" in refused("new", ".", "--lang", "go")
    write("main.c", "")
    assert "keep each operator in a folder of its own" in refused("build")
