#!/usr/bin/env python3
"""Time the samples that have no Flink peer: windows, joins, broadcast, pipelines, operator state and CSV.

Run `make bench-samples`, or name the samples. Each is a whole `weir run`, with checkpoints and a file sink.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads
from sample_inputs import sample_inputs

ROOT = Path(__file__).resolve().parent.parent
NAMES = sorted({job.parent.name for job in ROOT.glob("samples/*/job.toml")} - set(workloads.REFERENCE))


def write_inputs(name: str, records: int, keys: int, folder: Path) -> list[str]:
    """Write a sample's inputs, and return the flags that name them."""
    flags = []
    for file_name, lines in sample_inputs(name, records, keys).items():
        path = folder / file_name
        with path.open("w") as file:
            file.writelines(lines)
        flags += ["--input", f"{path.stem}={path}"]
    return flags


def seconds(name: str, flags: list[str]) -> float:
    command = [str(ROOT / "target/release/weir"), "run", str(ROOT / "samples" / name), "--fresh", *flags]
    began = time.perf_counter()
    done = subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(NAMES))
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--keys", type=int, default=10_000)
    args = parser.parse_args()
    for name in args.names or NAMES:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            flags = [*write_inputs(name, args.records, args.keys, Path(scratch)), "--output", f"{scratch}/out"]
            row = f"{name:15}"
            for backend in ("heap", "rocksdb"):
                best = min(seconds(name, [*flags, "--backend", backend]) for _ in range(2))
                row += f" | {backend} {args.records / best / 1e6:5.2f} M/s"
            print(row, flush=True)


if __name__ == "__main__":
    main()
