#!/usr/bin/env python3
"""Measure what large state costs: checkpoints, restores, memory, and reclaiming under a TTL.

Run `make bench-state`, or name the measurements to make. Each prints its figures, and fails if it misses its target.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEIR = ROOT / "target/release/weir"
BACKENDS = ["heap", "rocksdb"]
MIB = 1 << 20


def start(*arguments: object) -> "subprocess.Popen[bytes]":
    """Start a job that reads standard input, discards its output and checkpoints to `state`."""
    command = [str(WEIR), "run", *map(str, arguments), "--input", "-", "--checkpoint-dir", "state", "--verbose"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def feed(job: "subprocess.Popen[bytes]", lines: Iterable[str]) -> None:
    assert job.stdin
    job.stdin.writelines(line.encode() for line in lines)
    job.stdin.flush()


def finish(job: "subprocess.Popen[bytes]") -> tuple[str, int]:
    """End the job's input, and return what it has printed and its peak memory in MiB."""
    assert job.stdin and job.stderr
    job.stdin.close()
    log = job.stderr.read().decode()
    _, status, usage = os.wait4(job.pid, 0)
    if status != 0:
        sys.exit(log)
    return log, usage.ru_maxrss // 1024


def payments(accounts: Iterable[int]) -> Iterator[str]:
    return (f'{{"account":"ACC-{account:08}","amount":{account % 50_000},"ts":0}}\n' for account in accounts)


def last_checkpoint() -> tuple[int, int]:
    """The bytes that the last checkpoint wrote, and its size in all."""
    listed = subprocess.run([WEIR, "checkpoints", "state", "--json"], capture_output=True, check=True).stdout
    last = json.loads(listed.splitlines()[-1])
    return last["delta_bytes"], last["full_bytes"]


def checkpoints(backend: str) -> bool:
    """5 M keys with 1% changed: the share of the full size that a checkpoint writes, and its pause."""
    keys, chance = 5_000_000, random.Random(1)
    command = [ROOT / "samples/balance", "--backend", backend, "--parallelism", 2, "--checkpoint-interval", "2s"]

    def next_pause(job: "subprocess.Popen[bytes]") -> float:
        assert job.stderr
        return float(next(filter(None, (re.search(rb"pausing for (\S+) ms", line) for line in job.stderr)))[1])

    def change(job: "subprocess.Popen[bytes]") -> tuple[float, float]:
        feed(job, payments(chance.sample(range(keys), keys // 100)))
        pause = next_pause(job)
        delta, full = last_checkpoint()
        return delta / full, pause

    job = start(*command)
    feed(job, payments(range(keys)))
    # From here on each change comes just after a checkpoint, and so falls whole into the next.
    time.sleep(5)
    assert job.stderr
    os.set_blocking(job.stderr.fileno(), False)
    job.stderr.read()
    os.set_blocking(job.stderr.fileno(), True)
    feed(job, payments([0]))
    next_pause(job)
    shares, pauses = zip(*(change(job) for _ in range(10)), strict=True)
    finish(job)
    job = start(*command)
    resumed_share, resumed_pause = change(job)
    finish(job)

    share, pause = statistics.median(shares), max(*pauses, resumed_pause)
    print(f"  {last_checkpoint()[1] / MIB:.0f} MiB in all; the median of ten wrote {share:.2%} (at most", end=" ")
    print(f"{max(shares):.2%}), the first after a resume {resumed_share:.2%}; the longest pause was {pause:.2f} ms")
    return bool(max(share, resumed_share) <= 0.05 and pause < 10)


def restores(backend: str) -> bool:
    """10 M keys: the time to restore at parallelism 2, and to rescale to 3."""
    command = [ROOT / "samples/balance", "--backend", backend, "--parallelism"]
    job = start(*command, 2)
    feed(job, payments(range(10_000_000)))
    finish(job)
    times = []
    for parallelism in (2, 3):
        began = time.perf_counter()
        log, _ = finish(start(*command, parallelism))
        restored = re.search(r"resumed from checkpoint \d+ in (\S+) s", log)
        assert restored, log
        times.append(float(restored[1]))
        whole = time.perf_counter() - began
        print(f"  2 to {parallelism}: {times[-1]:.2f} s, or {whole:.2f} s with a checkpoint and exit")
    return max(times) < 5


def memory(backend: str) -> bool:
    """State of ten times --state-memory 256MiB, written once and then read at random: the peak memory."""
    keys, chance = 2_700_000, random.Random(1)
    probe = ROOT / "tests/guests/probe/operator.wasm"
    job = start(probe, "--key", "k", "--backend", backend, "--state-memory", "256MiB", "--parallelism", 2)
    began = time.perf_counter()
    feed(job, (f'{{"k":{key},"op":"set","text":"{chance.randbytes(500).hex()}"}}\n' for key in range(keys)))
    feed(job, (f'{{"k":{chance.randrange(keys)},"op":"get"}}\n' for _ in range(keys // 3)))
    _, peak = finish(job)
    stored = last_checkpoint()[1] // MIB
    print(f"  {stored} MiB of state, peak memory {peak} MiB, in {time.perf_counter() - began:.0f} s")
    return stored >= 2560 and peak < 600


def disk_mib() -> float:
    """What the checkpoints and the working files take, counting each linked file once."""
    sizes = {}
    for folder, _, names in os.walk("state"):
        for name in names:
            try:
                status = os.stat(Path(folder, name))
            except FileNotFoundError:
                continue
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values()) / MIB


def ttl(backend: str) -> bool:
    """An endless key space under a TTL of 3 s: the peak memory and disk in each of twelve TTLs."""
    period, slices, keys_per_slice = 3, 60, 15_000
    operator = (
        f"[operators.dedup]\ncomponent = '{ROOT}/samples/dedup/operator.wasm'\nkey = 'id'\nttl.seen = '{period}s'"
    )
    Path("job.toml").write_text(operator)
    limit = ["--state-memory", "32MiB"] if backend == "rocksdb" else []
    job = start("job.toml", "--backend", backend, "--checkpoint-interval", "1s", *limit)
    began, samples = time.perf_counter(), []
    for step in range(12 * slices):
        feed(job, (f'{{"id":{key},"amount":1}}\n' for key in range(step * keys_per_slice, (step + 1) * keys_per_slice)))
        pages = int(Path(f"/proc/{job.pid}/statm").read_text().split()[1])
        samples.append((pages * os.sysconf("SC_PAGE_SIZE") / MIB, disk_mib()))
        time.sleep(max(0, began + (step + 1) * period / slices - time.perf_counter()))
    finish(job)
    is_level = True
    for name, values in zip(("memory", "disk"), zip(*samples, strict=True), strict=True):
        peaks = [max(values[at : at + slices]) for at in range(0, len(values), slices)]
        print(f"  {name} in MiB:", *(f"{peak:.0f}" for peak in peaks))
        is_level &= max(peaks[8:]) <= 1.25 * max(peaks[:6])
    return is_level


MEASUREMENTS: dict[str, tuple[Callable[[str], bool], list[str]]] = {
    "checkpoints": (checkpoints, BACKENDS),
    "restores": (restores, BACKENDS),
    "memory": (memory, ["rocksdb"]),
    "ttl": (ttl, BACKENDS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(MEASUREMENTS))
    missed = []
    for name in parser.parse_args().names or MEASUREMENTS:
        measure, backends = MEASUREMENTS[name]
        for backend in backends:
            print(f"{backend}: {measure.__doc__}", flush=True)
            with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
                os.chdir(scratch)
                if not measure(backend):
                    missed.append(f"{name} on {backend}")
                os.chdir(ROOT)
    sys.exit(f"missed the target: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
