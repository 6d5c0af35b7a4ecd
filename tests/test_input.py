"""Files and folders, keys and event time, and what is read again on a resume."""

import os
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (
    SAMPLES,
    append,
    balances,
    committed,
    finish,
    guest,
    jsonl,
    kill_after_checkpoints,
    parse,
    payments,
    refused,
    start,
    wait_until,
    weir,
    write,
)

BALANCE = ["run", SAMPLES / "balance", "--input", "in", "--output", "out"]
PROBE = ["run", guest("probe"), "--key", "k"]


def answers(*arguments, **options):
    return [row["answer"] for row in parse(weir(*arguments, **options).stdout)]


def test_json_and_csv_share_their_keys():
    write("in/1.jsonl", '{"account":42,"amount":1,"ts":0}\n{"account":"\\u00342","amount":2,"ts":0}\n')
    write("in/2.csv", "\ufeffts,Amount,account\r\n0,4,42\r\n")
    weir(*BALANCE)
    assert committed() == [{"account": "42", "balance": balance} for balance in (1, 3, 7)]


def test_several_and_nested_fields_make_a_key():
    records = jsonl({"user": {"id": 7}, "day": day, "amount": 1} for day in ("mon", "tue", "mon"))
    found = weir("run", SAMPLES / "balance/operator.wasm", "--key", "user.id,day", "-p", 1, stdin=records).stdout
    assert [(row["account"], row["balance"]) for row in parse(found)] == [
        ('["7","mon"]', 1),
        ('["7","tue"]', 1),
        ('["7","mon"]', 2),
    ]


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_folder_reaches_each_key_in_natural_name_order(parallelism):
    names = ["a/z.jsonl", "day-2.jsonl", "day-09.jsonl", "day-10.jsonl", "day-10b.jsonl"]
    for number, name in enumerate(names):
        write(f"in/{name}", jsonl({"k": n % 5, "op": "echo", "text": number * 5000 + n} for n in range(5000)))
    write("in/.hidden.jsonl", "not JSON")
    write("in/.staging/x.jsonl", "not JSON")
    write("in/empty.jsonl", "")
    rows = parse(weir(*PROBE, "-i", "in", "-p", parallelism, "--batch-size", 64).stdout)
    for key in range(5):
        assert [int(row["answer"]) for row in rows if row["key"] == str(key)] == list(range(key, 25_000, 5))


def test_interleaved_files_are_read_side_by_side_each_in_its_own_order():
    for file in (0, 1):
        write(f"in/{file}.jsonl", jsonl({"k": "k", "op": "echo", "text": file * 1000 + n} for n in range(1000)))
    found = list(map(int, answers(*PROBE, "-i", "in", "--interleave", "--batch-size", 8)))
    assert found != sorted(found)
    assert sorted(found, key=lambda n: n // 1000) == list(range(2000))


def test_a_lone_record_on_standard_input_waits_for_nothing():
    process = start(*PROBE, stdin=subprocess.PIPE)
    for text in "ab":
        process.stdin.write(jsonl([{"k": "k", "op": "echo", "text": text}]))
        process.stdin.flush()
        assert parse(process.stdout.readline()) == [{"key": "k", "answer": text}]
    assert finish(process).returncode == 0


@pytest.mark.parametrize("batch_size", [10, 4096])
def test_a_job_whose_standard_output_is_full_still_hears_a_signal(batch_size):
    write("in.jsonl", payments(1) * 200_000)
    reading, writing = os.pipe()
    command = ["run", SAMPLES / "balance", "-i", "in.jsonl", "--batch-size", batch_size, "--checkpoint-dir", "state"]
    # With one thread in the pool, a write that blocked it would leave none to take the signal.
    process = start(*command, stdout=writing, env={**os.environ, "TOKIO_WORKER_THREADS": "1"})
    wait_until(lambda: not select.select([], [writing], [], 0)[1])
    os.close(writing)
    process.terminate()
    wait_until(lambda: select.select([process.stderr], [], [], 0)[0])
    assert "stopping" in process.stderr.readline()
    with open(reading) as output:
        written = [row["balance"] for row in parse(output.read())]
    assert finish(process).returncode == 0
    assert written == list(range(1, len(written) + 1))


def test_standard_input_and_a_named_pipe_may_be_csv():
    assert answers(*PROBE, stdin="k,op,text\nk,echo,hello") == ["hello"]
    os.mkfifo("pipe")
    process = start(*PROBE, "-i", "pipe")
    write("pipe", "k,op,text\nk,echo,piped\n")
    assert "piped" in finish(process).stdout


def times(*times):
    return jsonl({"k": "k", "op": "times", "t": time} for time in times)


@pytest.mark.parametrize(("parallelism", "batch_size"), [(1, 1), (3, 4096)])
def test_each_record_carries_its_own_splits_watermark(parallelism, batch_size):
    write("in/1.jsonl", times(100, 500, 200, 600))
    write("in/2.jsonl", times(50, 70))
    run = [*PROBE, "-i", "in", "--time", "t", "--disorder", "10ms", "-p", parallelism, "--batch-size", batch_size]
    expected = [(100, 89), (500, 89), (200, 489), (600, 489), (50, 39), (70, 39)]
    assert answers(*run) == [f"Some({time}) Some({watermark})" for time, watermark in expected]


def test_with_no_bound_the_watermark_waits_for_the_end_of_input():
    records = jsonl([{"k": "k", "op": "timer", "n": 5, "t": 1}]) + times(*[900] * 99, 2)
    assert answers(*PROBE, "--time", "t", "--batch-size", 1, stdin=records)[-2:] == ["Some(2) None", "timer 5"]


@pytest.mark.parametrize("flag", ["--no-drain", "--follow"])
def test_an_input_that_does_not_end_needs_a_bound(flag):
    assert "needs a bound" in refused(*PROBE, "--time", "t", flag)


def test_a_time_far_in_the_future_is_bad_and_moves_no_watermark():
    run = [*PROBE, "--time", "t", "--disorder", "0s", "--dead-letter", "dead"]
    assert answers(*run, stdin=times(5, "9000-01-01", 6)) == ["Some(5) None", "Some(6) Some(4)"]
    assert "too far in the future" in committed("dead")[0]["error"]


def test_the_machines_zone_is_never_used():
    job = f'[inputs.commands]\npath = "-"\ntime = "t"\nZONE\n[operators.p]\ncomponent = "{guest("probe")}"\nkey = "k"'
    for zone, millis in [("", 0), ('zone = "Europe/Paris"', -3_600_000)]:
        write("job.toml", job.replace("ZONE", zone))
        found = answers("run", "job.toml", stdin=times("1970-01-01 00:00"), env={**os.environ, "TZ": "Asia/Tokyo"})
        assert found == [f"Some({millis}) None"]


def test_the_watermark_is_restored_but_never_the_final_one():
    run = [*PROBE, "-i", "in", "-o", "out", "--time", "t", "--disorder", "0s"]
    write("in/1.jsonl", times(100))
    write("in/2.jsonl", times(300))
    weir(*run)
    write("in/3.jsonl", times(200))
    weir(*run, "--backend", "rocksdb")
    assert committed()[-1]["answer"] == "Some(200) Some(299)"


def test_new_input_is_refused_after_a_drain_that_fired_a_timer():
    run = ["run", SAMPLES / "sessions", "-i", "in", "-o", "out"]
    write("in/1.jsonl", payments(1))
    weir(*run)
    assert "done: 0 records in, 0 rows out" in weir(*run).stderr
    write("in/2.jsonl", payments(2))
    message = refused(*run)
    assert "in/2.jsonl" in message and "--no-drain" in message and "--fresh" in message
    weir(*run, "--fresh")
    assert [row["total"] for row in committed()] == [3]


def test_a_resume_reads_appended_lines_and_new_files_and_nothing_twice():
    write("in/a.csv", "account,amount,ts\na,1,0\n")
    weir(*BALANCE)
    append("in/a.csv", "a,2,0\n")
    # The same bytes as an earlier file are still new records.
    write("in/b.csv", "account,amount,ts\na,1,0\n")
    weir(*BALANCE)
    weir(*BALANCE)
    assert balances() == [1, 3, 4]


def test_a_renamed_moved_or_copied_file_goes_on_where_it_was():
    write("in/log.jsonl", payments(1))
    weir(*BALANCE)
    os.rename("in/log.jsonl", "in/log.1.jsonl")
    append("in/log.1.jsonl", payments(2))
    write("in/log.jsonl", payments(4))
    weir(*BALANCE)
    os.rename("in", "old")
    shutil.copytree("old", "in", copy_function=shutil.copyfile)
    os.remove("in/log.1.jsonl")
    append("in/log.jsonl", payments(8))
    weir(*BALANCE)
    assert balances() == [1, 3, 7, 15]


@pytest.mark.parametrize(
    ("amounts", "change"),
    [([1] * 10, "truncated"), ([1] * 500 + [2] + [1] * 499, "rewritten"), ([2] * 2000, "rewritten")],
)
def test_a_file_that_has_changed_where_it_was_read_is_refused_by_name(amounts, change):
    write("in/a.jsonl", payments(*[1] * 1000))
    weir(*BALANCE)
    write("in/a.jsonl", payments(*amounts))
    assert f"in/a.jsonl has been {change}" in refused(*BALANCE)
    assert len(committed()) == 1000


def test_a_file_that_goes_before_it_is_read_to_its_end_is_refused():
    write("in/a.jsonl", payments(*[1] * 200_000))
    assert kill_after_checkpoints(2, *BALANCE, "--batch-size", 1, "--checkpoint-interval", "1ms")
    os.remove("in/a.jsonl")
    assert "a.jsonl is missing, and was only partly read" in refused(*BALANCE)


def test_an_unterminated_last_line_is_read_and_may_be_ended_but_not_extended():
    write("in/a.csv", "account,ts,amount\na,0,1")
    weir(*BALANCE)
    append("in/a.csv", "\na,0,2")
    weir(*BALANCE)
    append("in/a.csv", "5\n")
    assert "in/a.csv had a last line with no line ending" in refused(*BALANCE)
    assert balances() == [1, 3]


def test_a_job_does_not_read_what_it_writes():
    Path("in").mkdir()
    assert "would read what it writes" in refused("run", SAMPLES / "balance", "-i", "in", "-o", "in/out")


@pytest.mark.parametrize("source", ["in", "in/app.jsonl"])
@pytest.mark.parametrize("rotated", ["in/app.1.jsonl", "in/app.jsonl.20240501.bak"])
def test_a_log_may_be_rotated_again_and_again(source, rotated):
    for amount in (1, 2, 4, 8):
        write("in/app.jsonl", payments(amount))
        weir("run", SAMPLES / "balance", "-i", source, "-o", "out")
        os.replace("in/app.jsonl", rotated)
    assert balances() == [1, 3, 7, 15]


@pytest.mark.parametrize("source", ["in", "in/app.jsonl"])
@pytest.mark.parametrize("ending", ["~", ".bak", ".orig", ".~5~"])
def test_an_edit_that_leaves_a_backup_is_no_rotation(source, ending):
    def edit(*amounts):
        os.replace("in/app.jsonl", f"in/app.jsonl{ending}")
        write("in/app.jsonl", payments(*amounts))

    run = ("run", SAMPLES / "balance", "-i", source, "-o", "out")
    write("in/app.jsonl", payments(1))
    write("in/#app.jsonl#", payments(1))
    weir(*run)
    edit(1, 2)
    weir(*run)
    edit(1, 3, 4)
    assert "app.jsonl has been rewritten" in refused(*run)
    assert balances() == [1, 3]


def test_a_followed_file_is_not_read_again_when_an_edit_leaves_a_backup():
    write("in/app.jsonl", payments(1))
    process = start(*BALANCE, "--follow", "--checkpoint-interval", "20ms")
    wait_until(lambda: balances() == [1])
    os.link("in/app.jsonl", "in/app.jsonl.bak")
    os.replace(write("edited", payments(1, 2)), "in/app.jsonl")
    wait_until(lambda: len(balances()) > 1)
    process.terminate()
    finish(process)
    assert balances() == [1, 3]


def test_a_file_with_only_a_header_is_checked_and_may_grow():
    write("in/a.csv", "account,amount,ts")
    weir(*BALANCE)
    append("in/a.csv", "\na,1,0\n")
    weir(*BALANCE)
    assert balances() == [1]
    assert "--format jsonl" in refused(*PROBE, stdin="torn line\n")
    lone_returns = write("lone.jsonl", payments(1) + payments(1, 2).replace("\n", "\r"))
    assert "lone.jsonl:2: the file's lines end in CR alone" in refused("run", SAMPLES / "balance", "-i", lone_returns)


def test_a_terminal_shows_a_progress_line_that_the_summary_replaces():
    ours, theirs = os.openpty()
    process = start("run", SAMPLES / "balance", "-i", "-", "-o", "out", stdin=subprocess.PIPE, stderr=theirs)
    process.stdin.write(payments(*[1] * 1500))
    process.stdin.flush()
    shown = ""
    while "1,500 in, 1,500 out" not in shown:
        shown += os.read(ours, 1000).decode()
    process.communicate()
    assert "\r\x1b[2Kdone: 1,500 records in, 1,500 rows out" in os.read(ours, 10_000).decode()


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_rows_cannot_drive_a_terminal(format):
    ours, theirs = os.openpty()
    data = write("in.jsonl", payments(1, account="a\x1b]0;title\x07\x9b\u202e"))
    finish(start("run", SAMPLES / "balance", "-i", data, "--output-format", format, stdout=theirs))
    shown = ""
    while "title" not in shown or not shown.endswith("\n"):
        shown += os.read(ours, 1000).decode()
    assert shown.replace("\r\n", "").isprintable()


def test_an_operator_runs_with_no_key_unless_it_has_keyed_state():
    run = ["run", SAMPLES / "split-buffer/operator.wasm", "-p", 3]
    assert len(parse(weir(*run, stdin=jsonl({"id": n, "amount": 1} for n in range(50))).stdout)) == 50
    assert "it has keyed state `value`, so it needs a key" in refused("run", guest("probe"))
