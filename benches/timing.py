"""Times a whole process, and prints figures as Markdown tables."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from typing import IO


@dataclass(order=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    log: str = field(default="", repr=False)


def timed(*command: object, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> Usage:
    """Run a command, and exit if it fails. Its log is what it wrote to standard error.

    Linux starts a child's peak memory at its parent's, so a caller must itself stay small.
    """
    words = [str(word) for word in command]
    began = time.perf_counter()
    with subprocess.Popen(words, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE) as process:
        assert process.stderr
        log = process.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    if status != 0:
        sys.exit(f"{log[-3000:]}\nfailed: {' '.join(words)}")
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, log)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
