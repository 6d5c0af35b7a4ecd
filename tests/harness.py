"""Runs the binary as a user does."""

import json
import subprocess
import time
from pathlib import Path

import workloads
from sample_inputs import json_lines

ROOT = Path(__file__).resolve().parent.parent
WEIR = ROOT / "target/release/weir"
SAMPLES = ROOT / "samples"
BACKENDS = ["heap", "rocksdb"]
PATIENCE_SECONDS = 120


def guest(name):
    return ROOT / f"tests/guests/{name}/operator.wasm"


def start(*arguments, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([WEIR, *map(str, arguments)], text=True, **options)


def finish(process, stdin=None):
    try:
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE_SECONDS)
    finally:
        process.kill()
    assert "panicked at host" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def weir(*arguments, stdin="", **options):
    """Runs a command that must succeed."""
    done = finish(start(*arguments, stdin=subprocess.PIPE, **options), stdin)
    assert done.returncode == 0, done.stderr
    return done


def refused(*arguments, stdin="", **options):
    """Runs a command that must fail, and gives its message."""
    done = finish(start(*arguments, stdin=subprocess.PIPE, **options), stdin)
    assert done.returncode == 1, done.stderr
    return done.stderr


def jsonl(rows):
    return "".join(json_lines(rows))


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


def committed(folder="out"):
    return workloads.read_rows(Path(folder))


def assert_same_rows(found, expected):
    found, expected = workloads.multiset(found), workloads.multiset(expected)
    assert (list(found - expected)[:5], list(expected - found)[:5]) == ([], []), "(too many, missing)"


def wait_until(is_done):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def kill_after_checkpoints(count, *arguments):
    """Runs a job with --verbose until it has taken so many checkpoints, and says whether it was still running."""
    process = start(*arguments, "--verbose", stdout=subprocess.DEVNULL)
    log = []
    for line in process.stderr:
        log.append(line)
        count -= line.startswith("checkpoint ")
        if count == 0:
            process.kill()
    assert process.wait() in (0, -9), "".join(log)
    return not any(line.startswith("done") for line in log)


def payments(*amounts, account="a"):
    return jsonl({"account": account, "amount": amount, "ts": 0} for amount in amounts)


def balances(folder="out"):
    return [row["balance"] for row in committed(folder)]
