"""The five workloads against their plain reference, however they are run."""

import functools
import json
import random
import resource
import time
from pathlib import Path

import pytest

import workloads
from harness import BACKENDS, SAMPLES, append, assert_same_rows, committed, finish, kill_after_checkpoints, start, weir

EVENTS = 30_000
every_way = pytest.mark.parametrize(
    ("workload", "backend", "parallelism"),
    [(name, backend, tasks) for name in workloads.REFERENCE for backend in BACKENDS for tasks in (1, 2, 3)],
)


@functools.cache
def transactions(events=EVENTS):
    return list(workloads.transactions(events, accounts=500, seed=5))


@functools.cache
def reference(workload, events=EVENTS):
    return list(workloads.REFERENCE[workload](json.loads(line) for _, line in transactions(events)))


def command(workload, backend, parallelism):
    return ["run", SAMPLES / workload, "-i", "in", "-o", "out", "--backend", backend, "--parallelism", parallelism]


@every_way
def test_a_workload_equals_its_reference(workload, backend, parallelism):
    workloads.write_partitions(Path("in"), transactions())
    weir(*command(workload, backend, parallelism), "--interleave")
    assert_same_rows(committed(), reference(workload))


@every_way
def test_a_workload_that_is_killed_and_run_again_equals_its_reference(workload, backend, parallelism):
    workloads.write_partitions(Path("in"), transactions())
    run = [*command(workload, backend, parallelism), "--interleave", "--checkpoint-interval", "1ms"]
    # Batches of one record keep the job running for long enough to be caught.
    assert kill_after_checkpoints(1, *run, "--batch-size", 1)
    resumed = weir(*run).stderr
    assert "resumed from checkpoint" in resumed and "done: 0 records" not in resumed
    assert_same_rows(committed(), reference(workload))


@every_way
def test_a_workload_that_arrives_as_daily_files_equals_its_reference(workload, backend, parallelism):
    for day in range(3):
        lines = transactions()[day * EVENTS // 3 : (day + 1) * EVENTS // 3]
        workloads.write_partitions(Path("in"), lines, prefix=f"day-{day + 9}")
        assert "done: 10,000 records in" in weir(*command(workload, backend, parallelism), "--no-drain").stderr
    weir(*command(workload, backend, parallelism))
    assert_same_rows(committed(), reference(workload))


@pytest.mark.parametrize("workload", workloads.REFERENCE)
def test_forty_kills_at_random_moments_with_any_parallelism_and_backend_leave_the_reference(workload):
    events, rounds, chance = 200_000, 40, random.Random(workload)
    lines = transactions(events)
    workloads.write_partitions(Path("in"), lines[:1000])
    for done in range(rounds):
        new = lines[max(1000, done * events // rounds) : (done + 1) * events // rounds]
        for file in (0, 1):
            append(f"in/txns-{file}.jsonl", "".join(line for account, line in new if account % 2 == file))
        run = command(workload, chance.choice(BACKENDS), chance.randint(1, 4))
        memory = ["--state-memory", "200KiB"] if "rocksdb" in run and chance.random() < 0.3 else []
        # A followed job never ends by itself, so every kill finds it running.
        process = start(*run, *memory, "--follow", "--checkpoint-interval", "3ms", "--batch-size", 16)
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
        killed = finish(process)
        assert killed.returncode == -9, killed.stderr
    assert "resumed from checkpoint" in weir(*command(workload, "heap", 2), "--interleave").stderr
    assert_same_rows(committed(), reference(workload, events))


@pytest.mark.parametrize("backend", BACKENDS)
def test_parallelism_one_two_seven_one_over_the_same_state(backend):
    for part, parallelism in enumerate((1, 2, 7, 1)):
        lines = transactions()[part * EVENTS // 4 : (part + 1) * EVENTS // 4]
        workloads.write_partitions(Path("in"), lines, prefix=f"part-{part}")
        weir(*command("merchant-spend", backend, parallelism))
    assert_same_rows(committed(), reference("merchant-spend"))


def test_a_tiny_cache_and_few_file_descriptors_are_enough():
    workloads.write_partitions(Path("in"), transactions(), partitions=400)
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (256, 256))
    weir(*command("window-median", "rocksdb", 3), "--interleave", "--state-memory", "64KiB", preexec_fn=limit)
    assert_same_rows(committed(), reference("window-median"))
