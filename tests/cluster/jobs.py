"""Inputs for the samples, and ways to follow a job on the cluster."""

from pathlib import Path

import workloads
from flink_cluster import JAR
from harness import append, committed, weir, write
from sample_inputs import sample_inputs

OFTEN = ["--checkpoint-interval", "200ms"]


def run(cluster, *arguments, parallelism=2, savepoint=None):
    restore = ["--fromSavepoint", savepoint] if savepoint else []
    return cluster.submit("--parallelism", parallelism, *restore, JAR, *arguments)


def write_inputs(sample, records):
    """Writes a sample's inputs, and gives the flags that name them."""
    flags = []
    for file, lines in sample_inputs(sample, records, keys=300).items():
        flags += ["--input", f"{Path(file).stem}={write(file, ''.join(lines))}"]
    return flags


def local_rows(*arguments):
    weir("run", *arguments, "--output", "local")
    assert len(committed("local")) > 20
    return committed("local")


class Partitions:
    """Transactions that come in instalments, appended to two files in the folder `in`."""

    def __init__(self, instalments, events=30_000):
        self.lines = list(workloads.transactions(events, accounts=500))
        self.size, self.added = events // instalments, 0
        workloads.write_partitions(Path("in"), [])

    def add(self):
        new = self.lines[self.added : self.added + self.size]
        self.added += self.size
        for file in (0, 1):
            append(f"in/txns-{file}.jsonl", "".join(line for account, line in new if account % 2 == file))


def await_read(job, records):
    job.until(lambda: job.metric("weir.recordsRead") == records, f"{records} records were read")


def await_checkpoint(job):
    """Waits for a checkpoint that has begun after this call."""
    job.until(lambda: job.get("/status")["status"] == "RUNNING", "it ran")
    begun = max((checkpoint["id"] for checkpoint in job.get("/checkpoints")["history"]), default=0) + 1
    job.until(lambda: (job.get("/checkpoints")["latest"]["completed"] or {"id": 0})["id"] > begun, "a checkpoint")
