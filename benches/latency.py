"""Paces records into a job's standard input, and times their rows on its standard output."""

import json
import os
import select
import subprocess
import time
from pathlib import Path

from server import ROOT, WEIR
from workloads import START

ACCOUNTS = 10_000
# Records are written in bursts this far apart, and the wait for its burst counts against a record.
TICK_SECONDS = 100e-6


def payment(n: int) -> bytes:
    """All have one length, and each one's row tells which it was."""
    return b'{"account":"%08d","amount":1,"ts":%d}\n' % (n % ACCOUNTS, START + n)


def payment_number(row: bytes) -> int:
    fields = json.loads(row)
    return int((fields["balance"] - 1) * ACCOUNTS + int(fields["account"]))


def exchange(stdin: int, stdout: int, records: int, rate: int) -> list[tuple[float, bytes]]:
    """Write each record when it is due, whatever has become of those before. Return each read, with its time."""
    payments, width = memoryview(b"".join(map(payment, range(records)))), len(payment(0))
    os.set_blocking(stdin, False)
    reads, sent_bytes, rows, next_burst = [], 0, 0, 0.0
    began = time.perf_counter()
    while rows < records:
        now = time.perf_counter() - began
        if now >= next_burst:
            next_burst = now + TICK_SECONDS
            if select.select([], [stdin], [], 0)[1]:
                sent_bytes += os.write(stdin, payments[sent_bytes : (int(now * rate) + 1) * width])
        if select.select([stdout], [], [], max(0, began + next_burst - time.perf_counter()))[0]:
            text = os.read(stdout, 1 << 16)
            assert text, "the job has ended early"
            reads.append((time.perf_counter() - began, text))
            rows += text.count(b"\n")
    return reads


def latencies_ms(backend: str, records: int, rate: int, folder: Path) -> tuple[list[float], int]:
    """Each record's time from when it was due until its row was read, and the number of checkpoints meanwhile.

    Counting from the schedule, not from the write, charges a stall to every record that it holds up.
    """
    command = [str(WEIR), "run", str(ROOT / "samples/balance"), "--input", "-", "--backend", backend]
    command += ["--checkpoint-dir", str(folder), "--verbose", "--log-format", "json"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe) as job:
        assert job.stdin and job.stdout
        job.stdin.write(b'{"account":"is it up?","amount":0,"ts":%d}\n' % START)
        job.stdout.readline()
        reads = exchange(job.stdin.fileno(), job.stdout.fileno(), records, rate)
        _, log = job.communicate()
    assert job.returncode == 0, log

    waits, partial = {}, b""
    for read_at, text in reads:
        *rows, partial = (partial + text).split(b"\n")
        waits.update({n: (read_at - n / rate) * 1000 for n in map(payment_number, rows)})
    assert waits.keys() == set(range(records))
    # The last checkpoint is that of the end of input.
    return list(waits.values()), log.count(b'"checkpointed"') - 1
