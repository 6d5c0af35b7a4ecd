"""State through kills, savepoints and rescaling, and from `weir run` to Flink."""

from pathlib import Path

import pytest

import workloads
from harness import SAMPLES, append, assert_same_rows, committed, jsonl, payments, weir, write
from jobs import OFTEN, Partitions, await_checkpoint, await_read, local_rows, run, write_inputs

SAVEPOINTS = Path("savepoints")


@pytest.mark.parametrize(("workload", "backend"), [("merchant-spend", "heap"), ("window-median", "rocksdb")])
def test_output_is_exact_when_a_task_manager_is_killed(cluster, workload, backend):
    partitions, job_file = Partitions(4), [SAMPLES / workload, "--input", "in"]
    partitions.add()
    job = run(cluster, *job_file, "--follow", "--backend", backend, "--output", "out", *OFTEN, parallelism=3)
    for _ in range(2):
        await_read(job, partitions.added)
        await_checkpoint(job)
        partitions.add()
    cluster.replace_task_manager(0)
    job.until(lambda: job.get("/checkpoints")["counts"]["restored"], "it was restored")
    partitions.add()

    expected = local_rows(*job_file, "--interleave", "--no-drain")
    job.until(lambda: len(committed()) >= len(expected), "all was committed")
    await_checkpoint(job)
    job.stop(SAVEPOINTS, drain=True)
    assert_same_rows(committed(), local_rows(*job_file, "--interleave"))


def test_output_is_exact_across_savepoints_that_rescale_from_two_to_three_to_one(cluster):
    partitions, job_file, savepoint = Partitions(3), [SAMPLES / "sessions", "--input", "in"], None
    for parallelism, backend in [(2, "rocksdb"), (3, "heap"), (1, "rocksdb")]:
        partitions.add()
        flags = ["--follow", "--backend", backend, "--state-memory", "64KiB" if parallelism == 2 else "64MiB", *OFTEN]
        job = run(cluster, *job_file, *flags, "--output", "out", parallelism=parallelism, savepoint=savepoint)
        await_read(job, partitions.size)
        savepoint = job.stop(SAVEPOINTS, drain=parallelism == 1)
    assert_same_rows(committed(), local_rows(*job_file, "--interleave"))


def test_the_files_of_a_finite_input_are_dealt_anew_when_it_is_rescaled(cluster):
    workloads.write_partitions(Path("in"), workloads.transactions(300_000, accounts=5000), partitions=5)
    job_file = [SAMPLES / "window-median", "--input", "in", "--interleave"]
    # Batches of one record keep the job running for long enough to be stopped.
    job = run(cluster, *job_file, "--output", "out", "--batch-size", 1, *OFTEN)
    job.until(lambda: job.get("/checkpoints")["counts"]["completed"], "a checkpoint")
    savepoint, expected = job.stop(SAVEPOINTS), local_rows(*job_file)
    assert len(committed()) < len(expected)
    run(cluster, *job_file, "--output", "out", parallelism=3, savepoint=savepoint).finish()
    assert_same_rows(committed(), expected)


@pytest.mark.parametrize("sample", ["split-buffer", "union-buffer"])
def test_operator_state_is_rescaled_and_a_job_that_would_misread_it_is_refused(cluster, sample):
    write("in.jsonl", jsonl({"id": n, "amount": 1} for n in range(6)))
    job_file = [SAMPLES / sample, "--input", "in.jsonl", "--follow", "--output", "out"]
    job = run(cluster, *job_file)
    await_read(job, 6)
    savepoint = job.stop(SAVEPOINTS)
    assert committed() == []

    job = run(cluster, *job_file, "--key", "id", savepoint=savepoint)
    assert job.end() == "FAILED" and "was keyed by nothing, and is now keyed by `id`" in job.failures()
    job = run(cluster, *job_file, *OFTEN, parallelism=3, savepoint=savepoint)
    await_checkpoint(job)
    job.stop(SAVEPOINTS, drain=True)
    assert sorted(row["id"] for row in committed()) == list(range(6))


def test_broadcast_state_is_restored_and_its_file_is_followed(cluster):
    job_file = [SAMPLES / "fraud-rules", *write_inputs("fraud-rules", 2000), "--follow", "--output", "out", *OFTEN]
    job = run(cluster, *job_file)
    await_read(job, 2000)
    savepoint, before = job.stop(SAVEPOINTS), committed()

    job = run(cluster, *job_file, parallelism=3, savepoint=savepoint)
    append("rules.jsonl", jsonl([{"rule": "new", "merchant": "new", "limit": 0}]))
    job.until(lambda: job.metric("weir.recordsIn") == 3, "each task had the new rule, and no old one again")
    old = next(line for line in Path("txns.jsonl").read_text().splitlines(True) if str(before[0]["id"]) in line)
    append("txns.jsonl", old + jsonl([{"id": 1, "account": "a", "merchant": "new", "amount": 1, "ts": 0}]))
    await_read(job, 2)
    job.stop(SAVEPOINTS)
    assert committed().count(before[0]) > before.count(before[0])
    assert {"rule": "new", "account": "a", "id": 1} in committed()


def test_a_savepoint_of_weir_run_starts_the_job_on_flink(cluster):
    partitions, job_file = Partitions(2), [SAMPLES / "sessions", "--input", "in", "--interleave"]
    partitions.add()
    weir("run", *job_file, "--no-drain", "--output", "first", "--backend", "rocksdb")
    weir("savepoint", "first/.weir", "saved")
    partitions.add()
    run(cluster, *job_file, "--from-savepoint", "saved", "--output", "out", parallelism=3).finish()
    assert committed("first")
    assert_same_rows(committed("first") + committed(), local_rows(*job_file))


def test_a_savepoint_of_weir_run_goes_on_with_other_files(cluster):
    weir("run", SAMPLES / "balance", "--input", write("old/txns.jsonl", payments(5, 6)), "--output", "first")
    weir("savepoint", "first/.weir", "saved")
    new = write("new/txns.jsonl", payments(100))
    run(cluster, SAMPLES / "balance", "--input", new, "--from-savepoint", "saved", "--output", "out").finish()
    assert committed() == [{"account": "a", "balance": 111}]
