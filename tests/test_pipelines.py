"""Several operators in one job."""

import pytest

from harness import (
    SAMPLES,
    assert_same_rows,
    committed,
    guest,
    jsonl,
    kill_after_checkpoints,
    parse,
    refused,
    weir,
    write,
)

SOURCE = '[inputs.numbers]\npath = "in.jsonl"\n'


def relay(name, left, key, right=None, **config):
    settings = "".join(f"config.{setting.replace('_', '-')} = {value}\n" for setting, value in config.items())
    edges = f'inputs.left.from = "{left}"\ninputs.right.from = "{right or "none"}"\n'
    return f'[operators.{name}]\ncomponent = "{guest("relay")}"\nkey = "{key}"\n{edges}{settings}'


def job(*stages, records=5000):
    write("in.jsonl", jsonl({"n": n, "k": n % 101, "bucket": n % 3} for n in range(records)))
    unused = '[inputs.none]\npath = "empty.jsonl"\n' if any('"none"' in stage for stage in stages) else ""
    write("empty.jsonl", "")
    return write("job.toml", SOURCE + unused + "".join(stages))


def relayed(rows, key, buckets=7):
    traces = {}
    for row in rows:
        trace = traces[row[key]] = (traces.get(row[key], 0) * 31 + row["n"] + row.get("trace", 0)) % 1_000_003
        yield {"n": row["n"], "bucket": row["n"] % buckets, "trace": trace}


@pytest.mark.parametrize(("parallelism", "batch_size"), [(1, 4096), (2, 4096), (5, 9)])
def test_records_reach_every_stage_in_the_order_of_the_input(parallelism, batch_size):
    stages = [relay("c", "b", "bucket"), relay("a", "numbers", "k", buckets=13), relay("b", "a.relayed", "bucket")]
    found = weir("run", job(*stages), "-p", parallelism, "--batch-size", batch_size).stdout
    source = ({"n": n, "k": n % 101} for n in range(5000))
    assert_same_rows(parse(found), relayed(relayed(relayed(source, "k", 13), "bucket"), "bucket"))


def test_a_pipeline_is_exact_across_a_kill():
    run = ["run", job(relay("a", "numbers", "k"), relay("b", "a", "bucket"), records=50_000), "-o", "out"]
    assert kill_after_checkpoints(2, *run, "-p", 3, "--batch-size", 2, "--checkpoint-interval", "1ms")
    weir(*run, "-p", 2, "--backend", "rocksdb")
    assert_same_rows(committed(), relayed(relayed(({"n": n, "k": n % 101} for n in range(50_000)), "k"), "bucket"))


@pytest.mark.parametrize("copies", [0, 40])
def test_branches_of_any_depth_and_volume_meet_again_without_a_deadlock(copies):
    stages = [
        relay("a", "numbers", "k", copies=5),
        relay("b", "a", "n", copies=copies),
        relay("c", "a", "bucket", right="b", both="true"),
    ]
    found = weir("run", job(*stages, records=600), "-p", 3, "--batch-size", 3).stdout
    assert len(found.splitlines()) == 600 * 5 * (1 + copies)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_each_key_keeps_its_order_where_two_edges_alternate(parallelism):
    stages = [
        relay("a", "numbers", "k", buckets=401),
        relay("b", "numbers", "bucket", buckets=397),
        relay("c", "a", "bucket", right="b", both="true"),
    ]
    found = weir("run", job(*stages), "-p", parallelism).stdout
    source = [{"n": n, "k": n % 101, "bucket": n % 3} for n in range(5000)]
    pairs = zip(relayed(source, "k", 401), relayed(source, "bucket", 397), strict=True)
    assert_same_rows(parse(found), relayed((row for pair in pairs for row in pair), "bucket"))


def test_a_later_stage_sets_its_own_row_aside_and_names_the_line_that_it_came_from():
    file = job(relay("a", "numbers", "k"), relay("b", "a", "bucket", fail_on=77))
    assert "in.jsonl:78: operator `b`: 77 is not allowed" in refused("run", file)
    weir("run", file, "-o", "out", "-o", "a.relayed=first", "--dead-letter", "dead")
    (letter,) = committed("dead")
    assert (letter["line"], parse(letter["record"])) == (78, [{"n": 77, "bucket": 0, "trace": 77}])
    assert (len(committed("first")), len(committed("out"))) == (5000, 4999)


def test_a_field_that_a_stage_needs_and_its_upstream_lacks_is_reported_before_the_job_starts():
    first = relay("a", "numbers", "k")
    balance = f'[operators.b]\ncomponent = "{SAMPLES}/balance/operator.wasm"\nkey = "n"\ninputs.txns.from = "a"'
    assert "needs the field `amount`, which `a.relayed` lacks; that has `n`" in refused("run", job(first, balance))
    assert "needs the field `user`" in refused("run", job(first, relay("b", "a", "user")))
    assert "no such stream" in refused("run", job(first, relay("b", "z", "n")))
    assert "cycle" in refused("run", job(relay("a", "numbers", "n", right="b"), relay("b", "a", "n")))


def windows(window):
    source = '[inputs.items]\npath = "-"\ntime = "t"\ndisorder = "0s"\n'
    return write("job.toml", f'{source}[operators.w]\ncomponent = "{guest("windows")}"\nkey = "k"\nwindow = {window}')


LATE_CSV = "k,n,t\nk,1,25\nk,2,3\n"


def test_a_late_record_is_never_lost_silently():
    message = refused("run", windows('{ tumbling = "10ms" }'), stdin=LATE_CSV)
    assert "standard input:3: operator `w`: its time" in message and "`window.late`" in message
    weir("run", "job.toml", "--dead-letter", "dead", stdin=LATE_CSV)
    assert committed("dead")[0]["record"] == "k,2,3"
    assert (
        "1 record came too late" in weir("run", windows('{ tumbling = "10ms", late = "drop" }'), stdin=LATE_CSV).stderr
    )
    weir("run", windows('{ tumbling = "10ms", late = "output" }'), "-o", "out", stdin=LATE_CSV)
    assert committed("out/late") == [{"k": "k", "n": "2", "t": "3"}]


def test_an_endless_windowed_job_must_say_what_becomes_of_late_records():
    assert "set `window.late`" in refused("run", windows('{ session = "1s" }'), "--follow")


def test_a_window_is_of_one_kind():
    sessions = windows('{ session = "1s", every = "1s" }')
    assert "`sliding` window, and no other, needs `every`" in refused("run", sessions)


def test_a_task_is_told_once_of_each_restore_and_once_of_the_end():
    write("control.jsonl", "")
    run = ["run", guest("census"), "--key", "k", "-i", "in", "-i", "control=control.jsonl", "-o", "out", "-p", 2]
    write("in/1.jsonl", jsonl([{"k": "k", "op": "add"}]))
    weir(*run, "--no-drain")
    weir(*run, "--no-drain")
    weir(*run)
    weir(*run)
    assert [row["answer"] for row in committed()] == ["finished after 2 restores"] * 2


def test_a_minority_of_late_records_does_not_count_as_most():
    records = "k,n,t\n" + "".join(f"k,{n},{0 if n % 5 == 4 else 100 + n}\n" for n in range(20_000))
    weir("run", windows('{ tumbling = "10ms" }'), "-i", write("in.csv", records), "--dead-letter", "dead")
    assert len(committed("dead")) == 4000
