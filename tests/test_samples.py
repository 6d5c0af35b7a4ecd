"""Every sample on its own small input, and on a larger one across a kill and a change of parallelism."""

import random
import re
import subprocess
from pathlib import Path

import pytest

import workloads
from harness import BACKENDS, ROOT, SAMPLES, assert_same_rows, committed, jsonl, kill_after_checkpoints, weir, write

NAMES = sorted(job.parent.name for job in SAMPLES.glob("*/job.toml"))
RECORDS = 20_000
START = workloads.START


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_a_sample_gives_its_expected_output(name, backend):
    found = weir("run", SAMPLES / name / "job.toml", "--backend", backend).stdout
    assert sorted(found.splitlines()) == sorted((SAMPLES / name / "expected.jsonl").read_text().splitlines())


def large_inputs(name):
    """The content of each of a sample's inputs, by the name of its file."""
    chance, numbers = random.Random(name), range(RECORDS)
    pick = chance.randrange
    txns = "".join(line for _, line in workloads.transactions(RECORDS, accounts=200))
    if name == "daily-weather":
        rows = (f"A{pick(5)},{pick(-50, 900) / 10},{START + n * 600_000 + pick(10**8)}\n" for n in numbers)
        return {"weather.csv": "origin,temp,time_hour\n" + "".join(rows)}
    if name == "quake-counts":
        quakes = ({"properties": {"net": pick(9), "time": START + n * 200_000 - pick(10**8)}} for n in numbers)
        return {"quakes.jsonl": jsonl(quakes)}
    if name == "fraud-rules":
        rules = ({"rule": f"r{pick(150)}", "merchant": f"M-{pick(400)}", "limit": pick(50_000)} for _ in range(300))
        return {"txns.jsonl": txns, "rules.jsonl": jsonl(rules)}
    if name == "card-fraud":
        charges = (
            {"id": n - pick(3), "card": pick(60), "amount": pick(9999) / 100, "time": START + n * 90_000 - pick(50_000)}
            for n in numbers
        )
        return {"charges.jsonl": jsonl(charges), "rules.jsonl": jsonl([{"rule": "a", "max_count": 12, "max_sum": 640}])}
    if name == "order-payments":
        orders = ({"id": n, "total": 5, "placed": START + n * 10_000} for n in numbers)
        paid = (f"{n - pick(120)},5,{START + n * 10_000 - pick(50_000)}\n" for n in numbers)
        return {"orders.jsonl": jsonl(orders), "payments.csv": "order,amount,received\n" + "".join(paid)}
    return {"txns.jsonl": txns}


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_gives_the_same_output_when_killed_and_resumed_at_another_parallelism(name):
    run = ["run", SAMPLES / name]
    for file, content in large_inputs(name).items():
        run += ["--input", f"{Path(file).stem}={write(file, content)}"]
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
    example = [ROOT / "target/debug/examples/embed", SAMPLES / "balance/balance.wasm"]
    found = subprocess.run(example, capture_output=True, text=True, check=True).stdout
    expected = [("ada", 100), ("bob", 40), ("ada", 75)]
    assert found == jsonl({"account": account, "balance": balance} for account, balance in expected)
