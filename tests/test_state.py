"""`weir state` and `weir checkpoints`, on checkpoints and savepoints."""

import os
import random
import shutil

import pytest

from harness import (
    BACKENDS,
    SAMPLES,
    append,
    assert_same_rows,
    balances,
    committed,
    guest,
    jsonl,
    parse,
    payments,
    refused,
    weir,
    write,
)
from sample_inputs import sample_inputs

BALANCE = ["run", SAMPLES / "balance", "-i", "in.jsonl", "-o", "out"]
PROBE = f"""
[inputs.commands]
path = "in.jsonl"
time = "ts"
disorder = "0s"
[operators.op]
component = "{guest("probe")}"
key = "key"
ttl.value = {{ after = "400ms", clock = "event" }}
ttl.list = {{ after = "900ms", clock = "event" }}
ttl.map = {{ after = "700ms", clock = "event" }}
ttl.joined = "1d"
"""


def windowed(component, window):
    job = f'[inputs.items]\ntime = "ts"\ndisorder = "1h"\n[operators.op]\ncomponent = "{guest(component)}"\n'
    return ["run", write("job.toml", f'{job}key = "key"\nwindow.{window}\n'), "-i", "in.jsonl"]


def state(*arguments):
    return parse(weir("state", *arguments, "--json").stdout)[0]


def probe(commands, *flags, output="out"):
    write("job.toml", PROBE)
    append("in.jsonl", jsonl({"ts": 0, **command} for command in commands))
    weir("run", "job.toml", "-o", output, *flags)


def pay(text, *flags):
    append("in.jsonl", text)
    weir(*BALANCE, *flags)


@pytest.mark.parametrize("backend", BACKENDS)
def test_sizes_are_estimated_where_state_is_large_and_exact_when_asked(backend):
    text = "".join(payments(1, account=f"k{n}") for n in range(150_000))
    pay(text, "--backend", backend, "--state-memory", "2MiB" if backend == "rocksdb" else "1GiB", "-p", 2)
    weir("savepoint", "out", "saved")
    (estimate,), (exact,), (saved,) = (
        state("sizes", *source)["operators"]["balance"]["states"] for source in (["out"], ["out", "--exact"], ["saved"])
    )
    assert estimate["is_estimate"] and estimate["keys"] == pytest.approx(150_000, rel=0.05)
    assert estimate["live_bytes"] == pytest.approx(exact["live_bytes"], rel=0.05)
    for counted in (exact, saved):
        assert (counted["name"], counted["keys"], counted["is_estimate"]) == ("balance", 150_000, False)
        assert sum(task["keys"] for task in counted["tasks"]) == 150_000 and counted["disk_bytes"] > 0
    assert "~" in weir("state", "sizes", "out").stdout and "~" not in weir("state", "sizes", "saved", "--tasks").stdout
    assert sorted(os.listdir("saved")) == ["files", "savepoint.json"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_key_shows_its_decoded_state_and_timers_and_is_found_among_the_top(backend):
    ops = ["set", "put", "fold", "timer", *["push"] * 500]
    commands = [{"key": "ada", "op": op, "n": 7, "text": "x"} for op in ops]
    probe(commands + [{"key": f"k{n}", "op": "push"} for n in range(100)], "--no-drain", "--backend", backend)
    found = state("get", "out", "ada")
    values = {"value": "x", "list": ["x"] * 500, "map": {"7": "x"}, "joined": "x", "mean": {"sum": 7, "count": 1}}
    assert {held["state"]: held["value"] for held in found["states"]} == values
    assert found["timers"] == [{"operator": "op", "domain": "event", "time": 7}]
    assert "nothing is stored" in weir("state", "get", "out", "nobody").stdout
    top = state("top", "out", "-n", 1)["operators"]["op"]
    assert [key["key"] for key in top["traffic"]["hottest"]] == ["ada"]
    assert [(key["key"], key["entries"]) for key in top["states"][1]["largest"]] == [("ada", 500)]


@pytest.mark.parametrize(("window", "numbers"), [('tumbling = "1s"', [0, 5000]), ("count = 2", [1])])
def test_a_key_shows_each_of_its_open_windows(window, numbers):
    write("in.jsonl", jsonl({"key": "a", "ts": time} for time in (0, 1, 5000)))
    weir(*windowed("tally", window), "-o", "out", "--no-drain")
    assert [held["window"] for held in state("get", "out", "a")["states"]] == numbers


@pytest.mark.parametrize("backend", BACKENDS)
def test_without_a_key_the_state_of_tasks_is_shown(backend):
    write("txns.jsonl", "")
    write("rules.jsonl", jsonl([{"rule": "big", "merchant": "shop", "limit": 5}]))
    inputs = ["-i", "txns=txns.jsonl", "-i", "rules=rules.jsonl"]
    weir("run", SAMPLES / "fraud-rules", *inputs, "-o", "out", "--backend", backend)
    held = {held["state"]: held["value"] for held in state("get", "out")["states"]}
    assert held == {"limits": {"shop\0big": 5}, "merchants": {"big": "shop"}}


def test_keys_and_values_stay_text_in_the_terminal():
    harmful = "\x1b[2J\x9b\nforged\u202e"
    probe([{"key": "first", "op": "set"}], "--no-drain")
    probe([{"key": harmful, "op": "set", "text": harmful}] * 3, "--no-drain")
    for command in (["top", "out"], ["get", "out", harmful], ["diff", "out"]):
        shown = weir("state", *command).stdout
        assert "forged" in shown and "\nforged" not in shown and not set("\x1b\x9b\u202e") & set(shown)


def test_a_diff_finds_what_was_added_removed_and_changed_across_backends_and_parallelisms():
    probe([{"key": f"k{n}", "op": "set", "text": "old"} for n in range(100)], "--no-drain", "-p", 3)
    changes = [{"key": "k1", "op": "clear"}, {"key": "k2", "op": "set", "text": "new"}, {"key": "z", "op": "set"}]
    probe(changes, "--no-drain", "-p", 2, "--backend", "rocksdb")
    (found,) = state("diff", "out")["states"]
    assert [found[count] for count in ("added", "removed", "changed", "unchanged")] == [1, 1, 1, 98]
    examples = {change["key"]: (change["before"], change["after"]) for change in found["examples"]}
    assert examples == {"k1": ('"old"', None), "k2": ('"old"', '"new"'), "z": (None, '""')}
    assert state("diff", "out@1", "out")["states"] == [found]
    assert "those that are kept are 1, 3" in refused("state", "diff", "out@2")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_diff_and_an_export_reach_every_one_of_many_keys(backend):
    pay("".join(payments(1, account=f"k{n}") for n in range(5000)), "--backend", backend, "-p", 2)
    pay("".join(payments(1, account=f"k{n}") for n in range(3000, 9000)), "--backend", backend, "-p", 3)
    (found,) = state("diff", "out")["states"]
    assert [found[count] for count in ("added", "removed", "changed", "unchanged")] == [4000, 0, 2000, 3000]
    exported = parse(weir("state", "export", "out").stdout)[1:-1]
    assert sorted(line["key"] for line in exported) == sorted(f"k{n}" for n in range(9000))


def test_the_checkpoints_say_what_holds_the_storage():
    for _ in range(4):
        pay("".join(payments(1, account=f"k{n}") for n in range(1000)))
    listed = parse(weir("checkpoints", "out", "--json").stdout)
    stored = sum(entry.stat().st_size for entry in os.scandir("out/.weir/files"))
    assert len(listed) == 3 and sum(checkpoint["held_bytes"] for checkpoint in listed) == stored
    write("out/.weir/files/00000099.balance.0.000001.cells", "x" * 2048)
    assert "no kept checkpoint needs 2.0 KiB" in weir("checkpoints", "out").stdout


def transfer(source="out", target="imported"):
    lines = weir("state", "export", source).stdout
    weir("state", "import", "-", target, stdin=lines)
    assert sorted(weir("state", "export", target).stdout.splitlines()[1:]) == sorted(lines.splitlines()[1:])
    return parse(lines)[1:-1]


@pytest.mark.parametrize("backend", BACKENDS)
def test_after_export_and_import_every_kind_of_state_timer_and_stamp_goes_on_alike(backend):
    chance = random.Random(7)
    ops = ["set", "get", "push", "push", "list", "put", "put", "remove", "entries", "fold", "folded", "timer"]

    def commands(times):
        for time in times:
            op = chance.choice(ops)
            n = time + chance.randrange(2000) if op == "timer" else chance.randrange(200)
            yield {"key": f"k{chance.randrange(5)}", "op": op, "n": n, "text": "é" * 30, "ts": time // 2}

    flags = ["--backend", backend, "--batch-size", 1]
    probe(commands(range(3000)), "--no-drain", *flags)
    lines = transfer()
    assert all(any(field in line for line in lines) for field in ("timer", "entry", "stamp"))
    shutil.copytree("out", "before")
    probe(commands(range(3000, 5000)), *flags)
    probe([], "--from-savepoint", "imported", *flags, output="again")
    assert len(committed("again")) > 500
    assert_same_rows(committed("before") + committed("again"), committed("out"))


@pytest.mark.parametrize("name", ["card-fraud", "window-median", "quake-counts", "split-buffer", "union-buffer"])
def test_a_sample_goes_on_from_an_import_as_it_does_from_a_savepoint(name):
    inputs = {file: list(lines) for file, lines in sample_inputs(name, 2001, 20).items()}
    run = ["run", SAMPLES / name, "-p", 2, *[f"--input={file.split('.')[0]}={file}" for file in inputs]]
    for file, lines in inputs.items():
        write(file, "".join(lines[:1001]))
    weir(*run, "-o", "out", "--checkpoint-dir", "state", "--no-drain")
    weir("savepoint", "state", "saved")
    assert transfer("state")
    for file, lines in inputs.items():
        append(file, "".join(lines[1001:]))
    imported, saved = (parse(weir(*run, "--from-savepoint", source).stdout) for source in ("imported", "saved"))
    assert saved
    assert_same_rows(imported, saved)


def test_sessions_go_on_from_an_import_unless_it_lacks_what_closes_them():
    run = windowed("windows", 'session = "1s"')
    write("in.jsonl", jsonl([{"key": "a", "n": 1, "ts": 0}]))
    weir(*run, "-o", "out", "--no-drain")
    transfer()
    append("in.jsonl", jsonl([{"key": "a", "n": 2, "ts": 500}]))
    assert [row["items"] for row in parse(weir(*run, "--from-savepoint", "imported").stdout)] == ["1,2"]
    for left_out in ['"state":"#', '"timer"']:
        lines = [line for line in weir("state", "export", "out").stdout.splitlines(True) if left_out not in line]
        assert "of key `a` would never close" in refused("state", "import", "-", "orphaned", stdin="".join(lines))


def test_an_export_that_was_cut_short_is_refused():
    pay(payments(10, account="a") + payments(20, account="b"))
    lines = weir("state", "export", "out").stdout.splitlines(True)
    for kept in range(1, len(lines)):
        assert "cut short" in refused("state", "import", "-", "partial", stdin="".join(lines[:kept]))


def test_an_edited_export_deletes_and_mends_keys():
    pay(payments(10, account="keep") + payments(20, account="mend") + payments(30, account="drop"))
    header, *lines, end = parse(weir("state", "export", "out").stdout)
    edited = [{**line, "value": 200} if line["key"] == "mend" else line for line in lines if line["key"] != "drop"]
    weir("state", "import", write("edited.jsonl", jsonl([header, *edited, end])), "mended")
    pay("".join(payments(1, account=key) for key in ("keep", "mend", "drop")), "--from-savepoint", "mended", "--fresh")
    assert sorted(balances()) == [1, 11, 201]


def test_lines_of_ones_own_seed_a_job():
    lines = jsonl([{"state": "balance", "key": "a", "value": 100}, {"state": "balance", "key": 7, "value": str(2**60)}])
    weir("state", "import", "-", "seed", "--job", SAMPLES / "balance", stdin=lines)
    pay(payments(1) + payments(1, account="7"), "--from-savepoint", "seed")
    assert sorted(balances()) == [101, 2**60 + 1]
    assert "here already" in refused("state", "import", "-", "seed", "--job", SAMPLES / "balance", stdin=lines)
    assert "name it with --job" in refused("state", "import", "-", "other", stdin=lines)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"state":"mean","key":"a","value":{"sum":1.5,"count":1}}', "`value`: field `sum`: expected int, found 1.5"),
        ('{"state":"mean","key":"a","value":{"sum":1}}', "`value`: field `count` is missing"),
        ('{"state":"map","key":"a","entry":"x","value":"v","stamp":1}', "`entry`: expected int"),
        ('{"state":"nope","key":"a","value":1}', "`state`: expected one of `value`"),
        ('{"state":"joined","value":"v"}', "has a `key`"),
        ('{"state":"joined","key":"a","window":1,"value":"v"}', "has a `window`"),
        ('{"state":"value","key":"a","value":"v"}', "needs a `stamp`"),
        ('{"state":"joined","key":"a","value_base64":"/w=="}', "`value_base64` is no value"),
        ('{"timer":"event","key":"a"}', "`time`"),
        ('{"state":"joined","key":"a","valu":"v"}', "unknown field `valu`"),
        ('{"state":', "EOF"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(line, problem):
    write("lines.jsonl", f'{{"state":"joined","key":"a","value":"fine"}}\n\n{line}')
    message = refused("state", "import", "lines.jsonl", "seed", "--job", write("job.toml", PROBE))
    assert "lines.jsonl:3: " in message and problem in message and not os.path.exists("seed")
