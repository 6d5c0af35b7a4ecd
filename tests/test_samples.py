"""Every sample on its own small input, and on a larger one across a kill and a change of parallelism."""

import re
import subprocess

import pytest

from harness import BACKENDS, ROOT, SAMPLES, assert_same_rows, committed, jsonl, kill_after_checkpoints, weir, write
from sample_inputs import sample_inputs

NAMES = sorted(job.parent.name for job in SAMPLES.glob("*/job.toml"))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_a_sample_gives_its_expected_output(name, backend):
    found = weir("run", SAMPLES / name / "job.toml", "--backend", backend).stdout
    assert sorted(found.splitlines()) == sorted((SAMPLES / name / "expected.jsonl").read_text().splitlines())


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_gives_the_same_output_when_killed_and_resumed_at_another_parallelism(name):
    run = ["run", SAMPLES / name]
    for file, lines in sample_inputs(name, records=20_000, keys=60).items():
        path = write(file, "".join(lines))
        run += ["--input", f"{path.stem}={path}"]
    weir(*run, "--output", "clean", "--parallelism", 1)

    run += ["--output", "out", "--checkpoint-interval", "1ms"]
    assert kill_after_checkpoints(1, *run, "--parallelism", 3, "--batch-size", 1)
    kill_after_checkpoints(2, *run, "--parallelism", 2, "--batch-size", 7, "--backend", "rocksdb")
    weir(*run, "--parallelism", 4)
    assert len(committed("clean")) > 20
    assert_same_rows(committed(), committed("clean"))


def test_the_readme_shows_what_the_demo_prints():
    first_screen = "\n".join((ROOT / "README.md").read_text().splitlines()[:60])
    command = re.search(r"^\t\$\(WEIR\) (run .*)$", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert weir(*command.split(), cwd=ROOT).stdout in first_screen


def test_the_embedding_example_runs_the_balance_sample():
    example = [ROOT / "target/debug/examples/embed", SAMPLES / "balance/operator.wasm"]
    found = subprocess.run(example, capture_output=True, text=True, check=True).stdout
    expected = [("ada", 100), ("bob", 40), ("ada", 75)]
    assert found == jsonl({"account": account, "balance": balance} for account, balance in expected)
