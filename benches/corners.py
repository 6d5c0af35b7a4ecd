#!/usr/bin/env python3
"""Look for slow corners: time awkward inputs, jobs and tools, each at two sizes, and check what they give.

Run `make bench-corners`, or name the cases. A job is a whole `weir run`, with checkpoints and a file sink.
Figures are for the larger size. "Growth" is its time over that of a tenth of it, so over 10 is worse than linear.
"""

import argparse
import tempfile
from pathlib import Path

from corner_jobs import BOTH, CASES
from corner_runs import Job
from corner_tools import TOOLS
from server import ROOT
from timing import Usage, print_header, print_row

TOOL_KEYS = 1_000_000
COSTS = ("Seconds", "Processor seconds", "Peak MiB", "Growth")


def costs(small: Usage, large: Usage) -> list[str]:
    growth = large.seconds / small.seconds
    return [f"{large.seconds:.3f}", f"{large.cpu_seconds:.2f}", f"{large.peak_mib:.0f}", f"{growth:.1f}"]


def survey_job(name: str, scale: float, repeats: int, folder: Path) -> None:
    case = CASES[name]
    records = round(case.records * scale)
    small, large = (Job(case.plan(n), folder / f"{name}-{n}", case.backends) for n in (records // 10, records))
    for backend in case.backends:
        # One more run of the small job, as the first may compile the operator.
        before = min(small.run(backend) for _ in range(repeats + 1))
        after = min(large.run(backend) for _ in range(repeats))
        rates = (f"{records / after.seconds:,.0f}", f"{large.input_bytes / after.seconds / 1e6:,.0f}")
        print_row(name, backend, f"{records:,}", *rates, *costs(before, after))


def survey_tool(name: str, scale: float, folder: Path) -> None:
    keys = round(TOOL_KEYS * scale)
    for backend in BOTH:
        small, large = (dict(TOOLS[name](n, backend, folder / f"{name}-{backend}-{n}")) for n in (keys // 10, keys))
        for action, usage in large.items():
            print_row(action, backend, f"{keys:,}", *costs(small[action], usage))


def main() -> None:
    names = [*CASES, *TOOLS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(names))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--repeats", type=int, default=1, help="a job's best run of this many counts")
    parser.add_argument("--keep", type=Path, help="leave each case's job and files in this folder, for a profiler")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"no case is named {', '.join(sorted(unknown))}")

    jobs, tools = ([name for name in args.names or table if name in table] for table in (CASES, TOOLS))
    if jobs:
        print_header("Job", "Backend", "Records", "Records/s", "MB/s", *COSTS)
    for name in jobs:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            survey_job(name, args.scale, args.repeats, args.keep or Path(scratch))
    if tools:
        print_header("Action", "Backend", "Keys", *COSTS)
    for name in tools:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            survey_tool(name, args.scale, args.keep or Path(scratch))


if __name__ == "__main__":
    main()
