#!/usr/bin/env python3
"""Run the five workloads on one Flink cluster, as weir's components and as Flink's own functions, and compare them.

The cluster has two TaskManagers of one slot each. Both sides read the same files, checkpoint every 5 s, and write
through Flink's exactly-once file sink. A job's time is from its start on the cluster to its end, less that side's time
on a 1,000-event input. It fails if the outputs differ, or if a backend's geometric mean misses its target.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import workloads
from flink import CACHE, compile_against
from flink_cluster import JAR, Cluster

TARGETS = {"heap": 1.0, "rocksdb": 2.0}
SLOT_MIB = 512
SETTINGS = {
    "taskmanager.numberOfTaskSlots": 1,
    "taskmanager.memory.task.heap.size": "4g",
    "taskmanager.memory.managed.size": f"{SLOT_MIB}m",
    "env.java.opts.taskmanager": "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
}


def run(cluster: Cluster, side: str, workload: str, backend: str, source: Path) -> tuple[float, tuple[int, int]]:
    """The seconds that a job takes, and the digest of its output."""
    with tempfile.TemporaryDirectory(dir=cluster.folder) as scratch:
        out, checkpoints = Path(scratch, "out"), Path(scratch, "checkpoints")
        program: list[object]
        if side == "flink":
            program = ["--class", "Peer", cluster.folder / "peer.zip"]
            program += [workload, backend, 2, source, out, checkpoints, 2 * SLOT_MIB]
        else:
            program = [JAR, f"samples/{workload}", "--backend", backend, "--input", source, "--interleave"]
            program += ["--output", out, "--checkpoint-dir", checkpoints]
            program += ["--state-memory", f"{SLOT_MIB}MiB"] if backend == "rocksdb" else []
        job = cluster.submit("--parallelism", 2, *program)
        job.finish()
        times = job.get()["timestamps"]
        return (times["FINISHED"] - times["RUNNING"]) / 1000, workloads.digest(out)


def compare(cluster: Cluster, backend: str, names: list[str], events: int, accounts: int) -> float:
    """Prints each workload's rates, and gives the geometric mean of weir's over Flink's."""
    source, tiny = workloads.dataset(CACHE, events, accounts), workloads.dataset(CACHE, 1000, 100)
    startup = {}
    for side in ("flink", "weir"):
        # The first job warms the JVMs.
        run(cluster, side, "balance", backend, workloads.dataset(CACHE, 500_000, 10_000))
        startup[side] = run(cluster, side, "balance", backend, tiny)[0]
    print(f"{backend}: start-up " + ", ".join(f"{side} {seconds:.2f} s" for side, seconds in startup.items()))
    ratios = []
    for workload in names:
        runs = {side: run(cluster, side, workload, backend, source) for side in startup}
        if runs["weir"][1] != runs["flink"][1]:
            sys.exit(f"{workload}: the outputs differ: {runs}")
        if any(runs[side][0] <= startup[side] for side in startup):
            sys.exit(f"{workload}: the job is too short to time; raise --events")
        rates = {side: events / (runs[side][0] - startup[side]) for side in startup}
        ratios.append(rates["weir"] / rates["flink"])
        shown = "".join(f" | {side} {rate / 1e6:5.2f} M/s" for side, rate in rates.items())
        print(f"{backend:8}{workload:15}{shown} | {ratios[-1]:.1f}x", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"{backend}: geometric mean {mean:.1f}x, target {TARGETS[backend]:.0f}x", flush=True)
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workloads", nargs="+", default=list(workloads.REFERENCE), choices=workloads.REFERENCE)
    parser.add_argument("--backends", nargs="+", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--events", type=int, default=4_000_000)
    parser.add_argument("--accounts", type=int, default=100_000)
    args = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, Cluster(Path(scratch), SETTINGS) as cluster:
        compile_against(Path(__file__).with_name("Peer.java"), cluster.folder / "peer")
        shutil.make_archive(str(cluster.folder / "peer"), "zip", cluster.folder / "peer")
        means = {name: compare(cluster, name, args.workloads, args.events, args.accounts) for name in args.backends}
    sys.exit(any(mean < TARGETS[backend] for backend, mean in means.items()))


if __name__ == "__main__":
    main()
