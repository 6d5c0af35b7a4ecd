"""Bad records, arguments and components: each is named with its place and its cause, and nothing is lost."""

import base64
import re

import pytest

from harness import (
    BACKENDS,
    SAMPLES,
    append,
    balances,
    committed,
    finish,
    guest,
    jsonl,
    parse,
    payments,
    refused,
    start,
    weir,
    write,
)

BALANCE = ["run", SAMPLES / "balance", "--input", "in.jsonl", "--output", "out"]
BAD_LINES = [
    ('{"account":"a","amount":', "malformed JSON at column 24"),
    ('{"amount":1,"ts":0}', "field `account`: the key is missing"),
    ('{"account":"a","amount":"many","ts":0}', 'field `amount`: expected a 64-bit whole number, found "many"'),
    ('{"account":"a","amount":1}', "field `ts`: the event time is missing"),
    ('{"account":"a","amount":1,"ts":1700000000}', "field `ts`: expected milliseconds since 1970 (this looks like"),
]


@pytest.mark.parametrize(("line", "cause"), BAD_LINES)
def test_a_bad_record_stops_the_job_and_once_mended_it_resumes(line, cause):
    write("in.jsonl", payments(1))
    weir(*BALANCE)
    append("in.jsonl", payments(2) + "\n" + line + "\n" + payments(8))
    message = refused(*BALANCE)
    assert f"error: in.jsonl:4: {cause}" in message and f"record: {line}" in message and "--dead-letter" in message
    assert balances() == [1]
    write("in.jsonl", payments(1, 2, 4, 8))
    weir(*BALANCE)
    assert balances() == [1, 3, 7, 15]


def test_the_rows_before_a_bad_record_are_printed_and_none_after_it():
    done = finish(start("run", SAMPLES / "balance", "-i", write("in.jsonl", payments(*[1] * 9000, "x", 1))))
    assert done.returncode == 1 and "in.jsonl:9001:" in done.stderr
    assert len(parse(done.stdout)) == 9000


def test_a_csv_record_is_named_by_the_line_on_which_it_starts():
    write("in.csv", 'account,amount,ts\n"two\nlines",1,0\nb,x,0\n')
    assert "in.csv:4: field `amount`" in refused("run", SAMPLES / "balance", "-i", "in.csv")
    write("in.csv", "acount,amount,ts\na,1,0\n")
    assert "in.csv: the CSV header has no column `account`" in refused("run", SAMPLES / "balance", "-i", "in.csv")


def test_dead_letters_keep_each_bad_record_with_its_place_once():
    lines = "".join(payments(1) + line + "\n" for line, _ in BAD_LINES)
    write("in.jsonl", lines.encode() + b'{"account":"\xe9","amount":1,"ts":0}\n' + payments(1).encode())
    refused(*BALANCE)
    assert "6 bad records set aside" in weir(*BALANCE, "--dead-letter", "dead").stderr
    weir(*BALANCE, "--dead-letter", "dead")
    weir(*BALANCE)
    assert balances() == [1, 2, 3, 4, 5, 6]
    *letters, unreadable = committed("dead")
    assert [(letter["file"], letter["line"], letter["record"]) for letter in letters] == [
        ("in.jsonl", 2 * number, line) for number, (line, _) in enumerate(BAD_LINES, 1)
    ]
    assert letters[2]["field"] == "amount"
    assert base64.b64decode(unreadable["record_base64"]) == b'{"account":"\xe9","amount":1,"ts":0}'


def commands(*ops):
    return jsonl({"k": "k", "op": op, "text": "kept"} for op in ops)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_guest_that_panics_names_its_record_and_only_that_is_undone(backend):
    write("in.jsonl", commands("set", "panic", "get", "trap", "list"))
    run = ["run", guest("probe"), "--key", "k", "-i", "in.jsonl", "-o", "out", "--backend", backend]
    assert re.search(r"in.jsonl:2: operator `main`: panicked at \S+lib.rs:\d+: it was told to panic", refused(*run))
    weir(*run, "--dead-letter", "dead")
    assert [row["answer"] for row in committed()] == ["kept", "true "]
    assert [(letter["line"], letter["operator"]) for letter in committed("dead")] == [(2, "main"), (4, "main")]


def test_a_guest_that_reaches_a_limit_stops_the_job_and_names_the_setting():
    write("job.toml", f'[operators.p]\ncomponent = "{guest("probe")}"\nkey = "k"\nlimits.time = "50ms"')
    message = refused("run", "job.toml", "--dead-letter", "dead", stdin=commands("get", "spin"))
    assert "standard input:2: operator `p`: the operator ran past its time limit of 50ms" in message
    assert "`limits.time` under [operators.p]" in message


def test_a_job_whose_records_are_mostly_bad_stops_all_the_same():
    write("in.jsonl", payments(*[1, 1, "x"] * 2000, *[1, "x", "x"] * 2000))
    line = re.search(r"most recent records are bad.*\nin.jsonl:(\d+)", refused(*BALANCE, "--dead-letter", "dead"))[1]
    assert 6000 < int(line) < 7000


def test_users_text_cannot_drive_the_terminal():
    hostile = "\x1b[2J\r\x07"
    logged = weir("run", guest("probe"), "--key", "k", stdin=jsonl([{"k": "k", "op": "log", "n": 1, "text": hostile}]))
    message = refused("run", SAMPLES / "balance", "-i", write(hostile, hostile + ",\n1\n"))
    assert "[main] info: \\u{1b}[2J" in logged.stderr
    assert not set(hostile[0] + "\r\x07") & set(logged.stderr + message)


def test_a_wrong_command_line_says_what_is_wrong():
    assert "missing.jsonl: No such file" in refused("run", SAMPLES / "balance", "-i", "missing.jsonl")
    assert "no input of that name; the job has `txns`" in refused("run", SAMPLES / "balance", "-i", "txn=a.jsonl")
    assert "say which input" in refused("run", SAMPLES / "order-payments", "-i", "a.jsonl")
    assert "no output of that name" in refused("run", SAMPLES / "quake-counts", "-o", "count=out")
    assert "core WebAssembly module" in refused("run", write("module.wasm", b"\0asm\1\0\0\0"))


@pytest.mark.parametrize("later", ["", 'a,0,1,"quoted"\n', "a,0,1," + "x" * (1 << 20) + "\n"], ids=len)
def test_a_stray_quote_spoils_only_its_line(later):
    write("in.csv", 'account,ts,amount,note\n"b,0,1,\n' + "a,0,1,\n" * 1000 + later * 20)
    weir("run", SAMPLES / "balance", "-i", "in.csv", "-o", "out", "--dead-letter", "dead")
    assert [letter["record"] for letter in committed("dead")] == ['"b,0,1,']
    assert len(committed()) == (1020 if later else 1000)


def test_a_short_input_that_is_all_bad_stops_the_job():
    write("in.jsonl", payments(*[1] * 300))
    assert "most recent records are bad" in refused(*BALANCE, "--key", "typo", "--dead-letter", "dead")


def test_a_sum_that_overflows_fails_its_record():
    message = refused("run", SAMPLES / "balance", "-i", "-", stdin=payments(2**63 - 1, 1))
    assert "attempt to add with overflow" in message
