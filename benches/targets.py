#!/usr/bin/env python3
"""Hold weir to its targets for memory, start-up, scaling and latency.

Run `make bench-targets` on an idle machine, or name the measurements to make. It prints each figure beside its target,
and fails if any is missed. Times are of whole processes, with checkpoints on.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import workloads
from corner_jobs import BOTH, KEYS, Plan, balance, many_keys
from corner_runs import Job, summary
from flink import CACHE
from latency import latencies_ms
from server import ROOT, WEIR
from timing import Usage, print_header, print_row, timed


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    detail: str
    under: float | None = None
    at_least: float | None = None

    def is_met(self) -> bool:
        return (self.under is None or self.value < self.under) and (self.at_least or 0) <= self.value

    def target(self) -> str:
        return f"under {self.under}{self.unit}" if self.under else f"at least {self.at_least}{self.unit}"


def memory(scale: float, folder: Path) -> Iterator[Figure]:
    """Each key is written twice, with frequent checkpoints, so that state changes while a snapshot holds it."""

    def peak_mib(plan: Plan) -> float:
        return Job(replace(plan, job=f'{plan.job}checkpoints.interval = "250ms"'), folder / "job").run().peak_mib

    records = round(10_000_000 * scale)
    base = peak_mib(balance()(records))
    yield Figure(f"Peak memory of balance, {KEYS:,} accounts", base, " MiB", f"{records:,} records", under=100)
    counts = [round(millions * 1e6 * scale) for millions in (1, 1.5, 2, 3, 4)]
    costs = {keys: (peak_mib(many_keys(keys, rounds=2)) - base) * 2**20 / (keys - KEYS) for keys in counts}
    detail = ", ".join(f"{cost:.0f} at {keys / 1e6:g} M" for keys, cost in costs.items())
    yield Figure("Each further key, at worst", max(costs.values()), " bytes", detail, under=64)


def start_up(_: float, folder: Path) -> Iterator[Figure]:
    job = Job(balance()(1000), folder / "job")
    job.run()
    for backend in BOTH:
        runs = sorted(job.run(backend) for _ in range(21))
        median = runs[len(runs) // 2]
        detail = f"median of {len(runs)}, slowest {runs[-1].seconds * 1e3:.0f} ms; "
        detail += f"{median.cpu_seconds * 1e3:.0f} ms of processor"
        yield Figure(f"1,000 records from start to exit, {backend}", median.seconds * 1e3, " ms", detail, under=50)


def run_workload(name: str, records: int, cores: int, folder: Path) -> Usage:
    """One run on the heap. weir sets its parallelism by the cores that it is given."""
    source = workloads.dataset(CACHE, records, KEYS)
    taskset = ("taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])))
    with tempfile.TemporaryDirectory(dir=folder) as out:
        flags = ("--input", source, "--interleave", "--output", out, "--log-format", "json")
        usage = timed(*taskset, WEIR, "run", ROOT / "samples" / name, *flags)
    assert summary(usage)["records_read"] == records, usage.log
    return usage


def times(*runs: Usage) -> str:
    return " to ".join(f"{run.seconds:.2f} s ({run.cpu_seconds:.2f} s of processor)" for run in runs)


def scaling(scale: float, folder: Path) -> Iterator[Figure]:
    records = round(10_000_000 * scale)
    for name in workloads.REFERENCE:
        # The medians of five. The three take turns, as the machine's speed drifts.
        sizes = ((records, 1), (records, 2), (records // 10, 2))
        rounds = [[run_workload(name, count, cores, folder) for count, cores in sizes] for _ in range(5)]
        one_core, large, small = (sorted(runs)[2] for runs in zip(*rounds, strict=True))
        speed_up, growth = one_core.seconds / large.seconds, large.seconds / small.seconds
        yield Figure(f"Two cores over one, {name}", speed_up, "x", times(one_core, large), at_least=1.7)
        yield Figure(f"Time for ten times the input, {name}", growth, "x", times(small, large), under=12)
        # Only dedup has more state for more input. The margin is for how far peaks differ between equal runs.
        if name != "dedup":
            growth, detail = large.peak_mib / small.peak_mib, f"{small.peak_mib:.0f} to {large.peak_mib:.0f} MiB"
            yield Figure(f"Memory for ten times the input, {name}", growth, "x", detail, under=1.2)


def latency(scale: float, folder: Path) -> Iterator[Figure]:
    """Sixteen seconds hold three checkpoints at the default interval, so the scale may only lengthen this."""
    rate, seconds = 100_000, round(16 * max(scale, 1))
    for backend in BOTH:
        waits, checkpoints = latencies_ms(backend, seconds * rate, rate, folder / backend)
        assert checkpoints >= 3, "too few checkpoints fell within the run"
        cuts = statistics.quantiles(waits, n=1000)
        detail = f"median {cuts[499]:.2f}, p99.9 {cuts[998]:.2f}, most {max(waits):.2f} ms; {checkpoints} checkpoints"
        yield Figure(f"p99 latency at {rate:,} records/s, {backend}", cuts[989], " ms", detail, under=2)


# Latency comes last, as it makes this process large, which would count in the peak memory of its later children.
MEASUREMENTS = {measure.__name__.replace("_", "-"): measure for measure in (memory, start_up, scaling, latency)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(MEASUREMENTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MEASUREMENTS):
        parser.error(f"no measurement is named {', '.join(sorted(unknown))}")

    missed = []
    print_header("Measurement", "Figure", "Target", "Met", "Detail")
    for measure in (measure for name, measure in MEASUREMENTS.items() if name in args.names or not args.names):
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            for figure in measure(args.scale, Path(scratch)):
                verdict = "yes" if figure.is_met() else "**no**"
                print_row(figure.what, f"{figure.value:.3g}{figure.unit}", figure.target(), verdict, figure.detail)
                missed += [] if figure.is_met() else [figure.what]
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
