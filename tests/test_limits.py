"""The limits of docs/limits.md: what is within one works, and what is past it is refused under a cap on resources."""

import gzip
import os
import resource

import pytest

from harness import SAMPLES, finish, guest, jsonl, parse, payments, refused, start, weir, write

MIB = 1 << 20
RUN = ["run", SAMPLES / "balance"]
TOO_LONG = "the record is longer than 16 MiB"


def cap(memory=1024 * MIB):
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refused_under_cap(*arguments, memory=1024 * MIB, **options):
    return refused(*arguments, "-p", 1, preexec_fn=lambda: cap(memory), **options)


def bomb(start, filler):
    """A small file that unpacks to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filler * (16 * MIB // len(filler))) * 256


def nested(depth):
    return '{"account":"a","amount":1,"ts":0,"x":' + "[" * depth + "]" * depth + "}\n"


WITHIN = {
    "record": lambda: jsonl([{"account": "a", "amount": 1, "ts": 0, "x": "x" * (16 * MIB - 100)}]),
    "key": lambda: payments(1, account="k" * (64 << 10)),
    "nesting": lambda: nested(200),
    "columns": lambda: "account,amount,ts" + ",x" * 65_533 + "\na,1,0" + "," * 65_533,
    "title": lambda: "Title\n" * 99 + "account,amount,ts\na,1,0\n",
}


@pytest.mark.parametrize("limit", WITHIN)
def test_input_at_a_limit_is_read(limit):
    done = weir(*RUN, "-i", write("in", WITHIN[limit]()), "-p", 1, preexec_fn=cap)
    assert [row["balance"] for row in parse(done.stdout)] == [1]


PAST = {
    "record": (lambda: payments(1) + "x" * (17 * MIB), f"in:2: {TOO_LONG}"),
    "line bomb": (lambda: bomb(payments(1).encode(), b"x"), f"in:2: {TOO_LONG}"),
    "blank bomb": (lambda: bomb(b"", b"\n"), f"in:1: {TOO_LONG}"),
    "array bomb": (lambda: bomb(b'[{"x":', b"[\n"), f"in:1: {TOO_LONG}"),
    "header bomb": (lambda: bomb(b'"', b"x\n"), f"in:1: {TOO_LONG}"),
    "zstd bomb": (lambda: b"\x28\xb5\x2f\xfd\x00\x38" + b"\x02\x00\x10x" * 32_768, f"in:1: {TOO_LONG}"),
    "zstd window": (lambda: b"\x28\xb5\x2f\xfd\x00\xa8\x02\x00\x10x", "in: zstd: Frame requires too much memory"),
    "layers": (lambda: repeated(gzip.compress, 5, payments(1).encode()), "in: it is compressed several times over"),
    "key": (lambda: payments(1, account="k" * (65 << 10)), "in:1: field `account`: expected a key of at most 64 KiB"),
    "nesting": (lambda: payments(1) + nested(100_000), "in:2: arrays and objects are nested more than 200 deep"),
    "columns": (lambda: "," * (15 * MIB) + "\n", "in: the CSV header has more than 65536 columns"),
    "title": (lambda: "Title\n" * 100 + "account,amount,ts\na,1,0\n", "in: the CSV header has no column"),
}


def repeated(change, times, data):
    return repeated(change, times - 1, change(data)) if times else data


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused(limit):
    content, message = PAST[limit]
    assert f"error: {message}" in refused_under_cap(*RUN, "-i", write("in", content()))


def test_a_line_that_never_ends_is_refused_on_standard_input():
    with open("/dev/zero", "rb") as endless:
        done = finish(start(*RUN, "-i", "-", "-p", 1, stdin=endless, preexec_fn=cap))
    assert done.returncode == 1 and f"standard input:1: {TOO_LONG}" in done.stderr


def test_a_huge_component_or_job_file_is_refused():
    for name, message in [("huge.wasm", "it is larger than 256 MiB"), ("huge.toml", "is over the 16 MiB")]:
        os.truncate(write(name, b"\0asm\x0d\0\1\0"), 64 << 30)
        assert message in refused_under_cap("run", name)


def test_a_state_value_past_its_limit_is_refused():
    job = write("job.toml", f'[operators.p]\ncomponent = "{guest("probe")}"\nkey = "k"\nlimits.memory = "512MiB"')
    records = jsonl([{"k": "k", "op": "fold", "text": "x" * (13 * MIB)}] * 5)
    # The cap counts what is reserved, and the guest alone may take half a gibibyte here.
    message = refused_under_cap("run", job, "-i", write("in", records), memory=3072 * MIB)
    assert "in:5: operator `p`" in message and "a value may have 64 MiB" in message
