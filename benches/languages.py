#!/usr/bin/env python3
"""Run balance on weir in each language, on Bytewax and on PyFlink, side by side, and check each one's output.

Each side is a whole process with one worker, on the same file, with checkpoints every 5 s and a file sink.
Its time on a tiny input is taken off, so start-up counts for none. It keeps its best run over the repeats and, where it
has a batch size, over two of those. The peers need Java and a Python that they have wheels for, such as 3.11.

It fails unless Python is at least twice as fast as both peers, C takes at most 1.5 times as long as Rust, and each of
weir's operators starts a second time in under a second. Bytewax is also shown with glibc's allocator told to keep
the memory that it frees for each batch. That row is no part of the check.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import flink
import workloads

ROOT = Path(__file__).resolve().parent.parent
WEIR = ROOT / "target/release/weir"
PEERS = Path(__file__).resolve().with_name("peers")
SAMPLES = {
    "Rust": ROOT / "samples/balance",
    **{name: ROOT / "samples" / name.lower() / "balance" for name in ("C", "Go", "TypeScript", "Python")},
}
ORJSON = "orjson==3.13.0"
# weir's default, and one so large that a batch has each key many times, which Bytewax gains most by.
BATCH_SIZES = (4096, 100_000)
KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(4 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}

# (input, output, checkpoints, batch size) -> command line
Command = Callable[[Path, Path, Path, int], list[object]]


@dataclass
class Input:
    path: Path
    records: int
    # What `workloads.digest` makes of the right output.
    answer: tuple[int, int]


@dataclass
class Side:
    command: Command
    repeats: int
    batch_sizes: tuple[int, ...] = BATCH_SIZES
    environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Result:
    records_per_second: float
    start_seconds: float


def generate(path: Path, records: int, accounts: int) -> Input:
    with path.open("w") as file:
        file.writelines(line for _, line in workloads.transactions(records, accounts))
    with path.open() as file:
        rows = workloads.balance(map(json.loads, file))
        checksum = sum(zlib.crc32(f"{json.dumps(row, separators=(',', ':'))}\n".encode()) for row in rows)
    return Input(path, records, (records, checksum))


def install(name: str, *requirements: str) -> Path:
    """Make an environment under target/ that has these packages, and return its interpreter."""
    folder = ROOT / "target/peers" / name
    python, record = folder / "bin/python", folder / "installed.txt"
    if not record.exists() or record.read_text() != " ".join(requirements):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *requirements], check=True)
        record.write_text(" ".join(requirements))
    return python


def weir(sample: Path) -> Command:
    subprocess.run([WEIR, "build", sample], check=True)
    return lambda source, out, checkpoints, batch_size: [
        *(WEIR, "run", sample, "--parallelism", 1, "--batch-size", batch_size, "--input", source, "--output", out),
        *("--checkpoint-dir", checkpoints, "--checkpoint-interval", "5s"),
    ]


def bytewax() -> Command:
    python = install("bytewax", "bytewax==0.21.1", ORJSON)
    return lambda *arguments: [python, PEERS / "bytewax_balance.py", *arguments]


def pyflink() -> Side:
    python = install("pyflink", f"apache-flink=={flink.VERSION}", ORJSON)
    return Side(
        lambda source, out, checkpoints, _: [python, PEERS / "pyflink_balance.py", source, out, checkpoints],
        repeats=1,
        batch_sizes=BATCH_SIZES[:1],
        environment={"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"},
    )


def seconds(side: Side, source: Input, batch_size: int) -> float:
    with tempfile.TemporaryDirectory(dir=source.path.parent) as scratch, tempfile.TemporaryFile() as log:
        out = Path(scratch, "out")
        words = [str(word) for word in side.command(source.path, out, Path(scratch, "checkpoints"), batch_size)]
        began = time.perf_counter()
        done = subprocess.run(words, check=False, env=os.environ | side.environment, stdout=log, stderr=log)
        elapsed = time.perf_counter() - began
        if done.returncode != 0:
            log.seek(0)
            sys.exit(f"{log.read().decode(errors='replace')[-3000:]}\nfailed: {' '.join(words)}")
        if workloads.digest(out) != source.answer:
            sys.exit(f"the output differs from the reference: {' '.join(words)}")
        return elapsed


def measure(side: Side, tiny: Input, full: Input) -> Result:
    # The first start fills caches, of compiled code among them.
    _, start = (seconds(side, tiny, side.batch_sizes[0]) for _ in range(2))
    best = min(seconds(side, full, size) for size in side.batch_sizes * side.repeats)
    if best <= start:
        sys.exit("start-up takes as long as the whole input; ask for more --records")
    return Result((full.records - tiny.records) / (best - start), start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--accounts", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3, help="for each side but PyFlink, which is too slow")
    args = parser.parse_args()

    sides = {f"weir, {language}": Side(weir(sample), args.repeats) for language, sample in SAMPLES.items()}
    sides["Bytewax"] = Side(bytewax(), args.repeats)
    sides["Bytewax, allocator tuned"] = Side(bytewax(), args.repeats, environment=KEEP_FREED_MEMORY)
    sides["PyFlink"] = pyflink()

    results = {}
    print("| Balance on | Records/s | Second start |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
        tiny = generate(Path(scratch, "tiny.jsonl"), 100, args.accounts)
        full = generate(Path(scratch, "full.jsonl"), args.records, args.accounts)
        for name, side in sides.items():
            result = results[name] = measure(side, tiny, full)
            print(
                f"| {name} | {round(result.records_per_second, -3):,.0f} | {result.start_seconds:.2f} s |", flush=True
            )

    rate = {name: result.records_per_second for name, result in results.items()}
    lead = rate["weir, Python"] / max(rate["Bytewax"], rate["PyFlink"])
    lag = rate["weir, Rust"] / rate["weir, C"]
    start = max(results[f"weir, {language}"].start_seconds for language in SAMPLES)
    checks = {
        f"Python is {lead:.2f}x the faster peer (at least 2x)": lead >= 2,
        f"C takes {lag:.2f}x as long as Rust (at most 1.5x)": lag <= 1.5,
        f"weir's slowest second start takes {start:.2f} s (under 1 s)": start < 1,
    }
    print("", *(f"{'ok' if is_met else 'FAILED'}: {check}" for check, is_met in checks.items()), sep="\n")
    print(f"Python is {rate['weir, Python'] / rate['Bytewax, allocator tuned']:.2f}x Bytewax with its allocator tuned")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
