"""Job files and scenario files as people save and type them, and the job file's JSON Schema."""

import tomllib

import pytest

from harness import ROOT, SAMPLES, finish, parse, payments, refused, start, weir, write
from job_schema import job_schema

GOOD_JOB = f"""[inputs.txns]
path = "in.jsonl"
time = "ts"
disorder = "5s"

[operators.balance]
component = "{SAMPLES}/balance/operator.wasm"
key = "account"
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "mend"),
    [
        ("disorder", "disorderr", 4, "unknown field `disorderr`, expected one of `path`"),
        ('"ts"', '""', 1, "its `time` is empty"),
        ('"account"', '["account", ""]', 8, "a key's field needs a name"),
        ('"ts"', "“ts”", 3, "curly quotes"),
        ("time =", "time\u00a0=", 3, "U+00A0, which is not a plain space"),
        ("[inputs.txns]", "```toml\n[inputs.txns]", 1, "a Markdown fence"),
        ('"5s"', "5", 4, '`5` is not a duration such as "250ms"'),
        ('"5s"', '"1M"', 4, "months or years"),
        ('"5s"', '"1 year"', 4, "months or years"),
        ("[inputs.txns]", "[inputs]", 4, "as in [inputs.NAME]"),
        ('"in.jsonl"', '""', 1, "has an empty `path`"),
        ('"ts"', "ts", 3, "quoted"),
        ('time = "ts"', 'zone = "Mars"', 3, 'use a name such as "America/New_York"'),
        ('time = "ts"', "", 1, "no `time` field"),
        ("operator.wasm", "missing.wasm", 7, "`weir build` makes a component"),
        ("operator.wasm", "job.toml", 7, "it is not a WebAssembly component"),
        ('key = "account"', "", 6, 'it needs a key: set `key = "FIELD"`'),
        ('key = "account"', 'key = "a"\ninputs.txs.key = "b"', 9, "no such input; it has `txns`"),
        ('key = "account"', 'key = "a"\nwindow.tumbling = "1m"', 6, "has no function for windows"),
        ('key = "account"', 'key = "a"\nttl.balance = { afer = "1h" }', 9, "unknown field `afer`"),
        ('key = "account"', 'key = "a"\n[outputs.out]', 9, "no such output; the job has `balances`"),
    ],
)
def test_a_wrong_job_file_shows_the_place_and_the_mend(old, new, line, mend):
    job = GOOD_JOB.replace(old, new, 1)
    message = refused("run", write("job.toml", job))
    assert message.startswith(f"error: job.toml:{line}:") and mend in message
    assert f" {line} | {job.splitlines()[line - 1]}\n" in message and "^" in message


@pytest.mark.parametrize(
    ("old", "new", "meant"),
    [
        ("disorder", "disordre", "disorder"),
        ("disorder", "Idle_Timeout", "idle-timeout"),
        ("[inputs", "[input", "inputs"),
        ("key =", "kye =", "key"),
        ("[inputs", 'backend = "RocksDB"\n[inputs', "rocksdb"),
        ('time = "ts"', 'format = "jsnol"', "jsonl"),
        ('"account"', '"a"\nttl.balance = { after = "1h", clock = "evnet" }', "event"),
        ('"account"', '"a"\nttl.balanse = "1h"', "balance"),
        ('"account"', '"a"\ninputs.txn.key = "b"', "txns"),
        ('"account"', '"a"\ninputs.txns.from = "txn"', "txns"),
        ('"account"', '"a"\n[outputs.balance]', "balances"),
        ("disorder", "colour", None),
    ],
)
def test_a_misspelling_gets_the_nearest_name_if_one_is_near(old, new, meant):
    message = refused("run", write("job.toml", GOOD_JOB.replace(old, new, 1))).splitlines()[0]
    assert message.partition("; did you mean ")[2] == (f"`{meant}`?" if meant else "")


@pytest.mark.parametrize(("step", "meant"), [("expcet = []", "expect"), ("expect.balance = []", "balances")])
def test_a_misspelling_in_a_scenario_gets_the_nearest_name(step, meant):
    write("job.toml", GOOD_JOB)
    assert f"did you mean `{meant}`?" in refused("test", write("a.test.toml", f"[[step]]\n{step}"))


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"), ("utf-8", "  \n\n")]
)
def test_a_job_and_a_scenario_are_read_as_any_editor_saves_them(encoding, line_end):
    def saved(text):
        return f"# Zoë's\n{text}".replace("\n", line_end).rstrip().encode(encoding)

    write("job/in.jsonl", payments(5))
    write("job/job.toml", saved(GOOD_JOB))
    write("job/a.test.toml", saved((SAMPLES / "balance/balance.test.toml").read_text()))
    assert parse(weir("run", "job").stdout) == [{"account": "a", "balance": 5}]
    assert weir("test", "job").stdout.endswith("1 passed, 0 failed\n")


def test_a_file_that_holds_no_job_is_named():
    assert "job.toml:1:5: this is not UTF-8" in refused("run", write("job.toml", f"# Zoë\n{GOOD_JOB}".encode("cp1252")))
    assert "job.toml: the job has no operator" in refused("run", write("job.toml", ""))
    assert "job.toml is over the 16 MiB" in refused("run", write("job.toml", " " * (17 << 20)))


def test_every_job_file_in_the_repository_fits_the_schema():
    files = [*SAMPLES.glob("**/job.toml"), *ROOT.glob("tests/**/job.toml")]
    assert SAMPLES / "kafka/price-changes/job.toml" in files
    for file in files:
        job_schema().validate(tomllib.loads(file.read_text()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("disorder", "disordre"),
        ('"5s"', "5"),
        ("[inputs", 'backend = "disk"\n[inputs'),
        ("[inputs", "parallelism = 0\n[inputs"),
        ("component =", "# component ="),
        ('"account"', "[1]"),
        ('"account"', '"a"\nttl.balance = { after = "1h", clock = "wall" }'),
        ('path = "in.jsonl"', 'kafka = { topic = "t", strat = "latest" }'),
    ],
)
def test_a_wrong_job_file_fits_neither_the_schema_nor_weir(old, new):
    job = GOOD_JOB.replace(old, new, 1)
    assert job_schema().is_valid(tomllib.loads(GOOD_JOB)) and not job_schema().is_valid(tomllib.loads(job))
    write("in.jsonl", payments(5))
    refused("run", write("job.toml", job))


def test_a_step_in_single_brackets_is_told_to_double_them():
    write("job.toml", GOOD_JOB)
    result = finish(start("test", write("a.test.toml", "[step]\nsend = []\n")))
    assert "its brackets must be double" in result.stdout + result.stderr
