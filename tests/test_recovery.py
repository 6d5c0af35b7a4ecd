"""Checkpoints, their output, savepoints, and changes to a job that has state."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    BACKENDS,
    ROOT,
    SAMPLES,
    WEIR,
    append,
    assert_same_rows,
    balances,
    committed,
    finish,
    guest,
    jsonl,
    parse,
    payments,
    refused,
    start,
    wait_until,
    weir,
    write,
)

BALANCE = ["run", SAMPLES / "balance", "--input", "in.jsonl"]
RUN = [*BALANCE, "--output", "out", "--checkpoint-dir", "state"]


def pay(amount, *flags):
    append("in.jsonl", payments(amount))
    return weir(*RUN, *flags)


def newest(pattern):
    return max(Path("state").glob(pattern))


def test_a_run_to_standard_output_keeps_nothing_and_one_to_a_folder_checkpoints_there():
    write("in.jsonl", payments(1))
    assert weir(*BALANCE).stdout == weir(*BALANCE).stdout != ""
    assert os.listdir() == ["in.jsonl"]
    weir(*BALANCE, "--output", "out")
    assert "checkpoint 1" in weir("checkpoints", "out/.weir").stdout


def test_a_missing_or_foreign_partner_is_refused_until_both_start_over():
    pay(1)
    weir(*BALANCE, "-o", "other", "--checkpoint-dir", "other-state")
    assert "another run" in refused(*BALANCE, "-o", "other", "--checkpoint-dir", "state")
    assert "holds none of its checkpoints" in refused(*BALANCE, "-o", "out", "--checkpoint-dir", "new-state")
    assert "belong with the output in" in refused(*BALANCE, "-o", "new", "--checkpoint-dir", "state")
    assert "no longer writes to" in refused(*BALANCE, "--checkpoint-dir", "state")
    mine = [write(name, "") for name in ("out/notes.txt", "out/part-1.jsonl", "state/files/1.2.3.4")]
    pay(2, "--fresh")
    assert balances() == [1, 3] and all(file.exists() for file in mine)


def test_fresh_discards_nothing_when_the_command_is_wrong():
    pay(1)
    refused("run", SAMPLES / "balance", "-i", "typo.jsonl", "-o", "out", "--checkpoint-dir", "state", "--fresh")
    assert balances() == [1]


def test_consumers_may_take_committed_files_away():
    pay(1)
    next(Path("out").glob("part-*")).unlink()
    pay(2)
    assert balances() == [3]


def test_a_resume_commits_the_checkpoints_pending_files_and_deletes_any_other():
    pay(1, "-p", 1)
    # As if the process had died between storing the manifest and renaming the file, with another file begun.
    [output] = json.loads(newest("manifests/*").read_text())["entry"]["checkpoint"]["job"]["outputs"].values()
    [pending] = output["pending"]
    os.rename(Path("out", pending["name"]), Path("out", pending["hidden_name"]))
    write("out/.part-0-0-9.pending", "unfinished")
    weir(*RUN)
    assert balances() == [1] and not list(Path("out").glob("*.pending"))


def test_a_second_process_is_refused_and_the_first_goes_on():
    write("in.jsonl", payments(1))
    first = start(*RUN, "--follow", "--checkpoint-interval", "10ms")
    wait_until(lambda: balances() == [1])
    assert "out is in use" in refused(*RUN)
    assert "state is in use" in refused(*BALANCE, "-o", "other", "--checkpoint-dir", "state", "--fresh")
    assert "state is in use" in refused("savepoint", "state", "saved")
    append("in.jsonl", payments(2))
    wait_until(lambda: balances() == [1, 3])
    first.terminate()
    assert finish(first).returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_job_with_a_checkpoint_and_leaves_its_timers(stop):
    write("in.jsonl", payments(1))
    run = ["run", SAMPLES / "sessions", "-i", "in.jsonl", "-o", "out"]
    append("in.jsonl", jsonl([{"account": "a", "amount": 2, "ts": 60_000}]))
    process = start(*run, "--follow", "--checkpoint-interval", "1h")
    wait_until(lambda: list(Path("out").glob("*.pending")))
    # As `timeout` does, which signals the process and then its group.
    process.send_signal(stop)
    time.sleep(0.001)
    process.send_signal(stop)
    stopped = finish(process)
    assert stopped.returncode == 0 and "stopped: 2 records in" in stopped.stderr
    assert [row["total"] for row in committed()] == [1]
    assert "done: 0 records in, 1 row out" in weir(*run).stderr


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    path.write_bytes(content)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("harm", [flip_a_byte, Path.unlink, lambda path: os.truncate(path, 3)])
def test_a_damaged_file_is_named_and_going_back_is_the_users_choice(backend, harm):
    flags = ["--backend", backend, "-p", 1]
    pay(1, *flags)
    pay(2, *flags)
    damaged = newest("files/*.cells" if backend == "heap" else "files/*.sst")
    harm(damaged)
    message = refused(*RUN, *flags)
    assert str(damaged) in message and "--from-checkpoint 1, which may repeat output" in message
    weir(*RUN, *flags, "--from-checkpoint", 1)
    pay(4, *flags)
    assert balances() == [1, 3, 3, 7]


def test_a_damaged_checkpoint_that_committed_nothing_is_passed_over():
    pay(1)
    weir(*RUN)
    damaged = newest("manifests/*.json")
    flip_a_byte(damaged)
    assert f"warning: {damaged}" in pay(2).stderr
    assert balances() == [1, 3]


def test_a_deleted_manifest_does_not_repeat_output_silently():
    pay(1)
    pay(2)
    newest("manifests/*.json").unlink()
    assert "the output has files of checkpoint 3" in refused(*RUN)


def test_a_later_format_is_refused():
    pay(1)
    manifest = newest("manifests/*.json")
    manifest.write_text(manifest.read_text().replace('"format":1', '"format":99', 1))
    assert "only a later weir can read" in refused(*RUN)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_write_that_fails_stops_the_job_with_its_last_checkpoint_whole(backend):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    pay(1, "--backend", backend)
    append("in.jsonl", "".join(payments(1, account=f"k{n}") for n in range(50_000)))
    assert "File too large" in refused(*RUN, "--backend", backend, preexec_fn=limit_file_size)
    pay(2, "--backend", backend)
    assert sorted(balances()) == [1] * 50_001 + [3]


def job(sample="balance", operator="op", key="account", time="ts", extra=""):
    component = f"{SAMPLES}/{sample}/operator.wasm"
    source = f'[inputs.txns]\npath = "in.jsonl"\ntime = "{time}"\n[checkpoints]\ndir = "state"\n'
    return write("job.toml", f'{source}[operators.{operator}]\ncomponent = "{component}"\nkey = "{key}"\n{extra}')


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_change_that_would_misread_or_lose_state_is_refused_by_name(backend):
    write("in.jsonl", payments(1))
    weir("run", job(), "--backend", backend)
    assert "was keyed by `account`, and is now keyed by `amount`" in refused("run", job(key="amount"))
    assert "was `ts` in UTC, and is now `amount` in UTC" in refused("run", job(time="amount"))
    assert "it has no operator `op`" in refused("run", job(operator="renamed"))
    assert "timer resolution" in refused("run", job(extra='timer-resolution = "1s"'))
    message = refused("run", job(sample="sessions"))
    assert "no longer declares state `balance`" in message and "--drop-state op.balance" in message

    append("in.jsonl", payments(2))
    changed = weir("run", job(sample="sessions"), "--drop-state", "op.balance", "--backend", backend)
    assert parse(changed.stdout)[0]["total"] == 2
    assert "operator `op` has changed" in changed.stderr and "earlier output is not recomputed" in changed.stderr


def test_state_of_another_type_or_under_other_windows_is_refused_by_name():
    run = ["--key", "k", "--checkpoint-dir", "state"]
    weir("run", guest("probe"), *run, stdin=jsonl([{"k": "k", "op": "set"}]))
    assert "state `main.value` was value<text>, and is now value<bytes>" in refused("run", guest("raw"), *run)

    windows = f'[inputs.items]\npath = "-"\n[operators.w]\ncomponent = "{guest("windows")}"\nkey = "k"\nwindow.count = '
    weir("run", write("job.toml", windows + "5"), *run, "--fresh", stdin=jsonl([{"k": "k", "n": 1}]))
    assert "they were every 5 records, and are now every 6 records" in refused(
        "run", write("job.toml", windows + "6"), *run
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_job_file_sets_a_ttl_without_a_rebuild(backend):
    def balance_after(amount, ttl):
        append("in.jsonl", payments(amount))
        return parse(weir("run", job(extra=f"ttl.balance = {ttl}"), "--backend", backend).stdout)[0]["balance"]

    assert balance_after(1, '"off"') == 1
    assert balance_after(2, '{ after = "1h", refresh-on-read = true }') == 3
    time.sleep(0.01)
    assert balance_after(4, '"5ms"') == 4


def test_state_that_outgrows_the_heap_resumes_on_rocksdb():
    write("in.jsonl", "".join(payments(1, account=f"k{n % 60_000}") for n in range(120_000)))
    run = [*RUN, "--state-memory", "1MiB", "--checkpoint-interval", "1ms", "--batch-size", 64]
    assert "--backend rocksdb" in refused(*run)
    weir(*run, "--backend", "rocksdb")
    assert sorted(balances()) == [1] * 60_000 + [2] * 60_000


@pytest.mark.parametrize("source", BACKENDS)
@pytest.mark.parametrize("target", BACKENDS)
def test_a_savepoint_can_be_moved_and_starts_a_job_on_either_backend_unchanged(source, target):
    pay(1, "--backend", source, "-p", 2)
    weir("savepoint", "state", "saved")
    assert "here already" in refused("savepoint", "state", "saved")
    assert "did not start from saved" in refused(*RUN, "--from-savepoint", "saved")
    shutil.rmtree("state")
    os.rename("saved", "moved")
    before = {file: file.read_bytes() for file in Path("moved").rglob("*") if file.is_file()}

    for amount in (2, 4, 8, 16):
        append("in.jsonl", payments(amount))
        weir(*BALANCE, "-o", "new", "--from-savepoint", "moved", "--backend", target, "-p", 2)
    assert balances("new") == [3, 7, 15, 31]
    assert before == {file: file.read_bytes() for file in Path("moved").rglob("*") if file.is_file()}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_checkpoint_reports_its_sizes_by_operator_task_and_state(backend):
    write("in.jsonl", "".join(payments(1, account=f"k{n}") for n in range(50_000)))
    pay(1, "--backend", backend, "-p", 2)
    pay(1, "--backend", backend, "-p", 2)
    first, second = parse(weir("checkpoints", "state", "--json").stdout)
    assert first["delta_bytes"] == first["full_bytes"] and second["delta_bytes"] < second["full_bytes"] / 20
    parts = [(part["operator"], part["task"]) for part in second["parts"] if part["column"] == "state/balance"]
    assert parts == [("balance", 0), ("balance", 1)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("stored", ["heap", "rocksdb", "savepoint"])
def test_what_format_1_has_stored_still_restores(stored, backend):
    shutil.copytree(ROOT / "tests/stored", "stored")
    origin = "--from-savepoint" if stored == "savepoint" else "--checkpoint-dir"
    run = ["run", "stored/job.toml", origin, f"stored/format-1/{stored}", "--backend", backend]
    write("stored/job.toml", Path("stored/job.toml").read_text().replace("../guests", str(ROOT / "tests/guests")))
    shutil.copy("stored/questions.jsonl", "stored/commands/")
    assert_same_rows(parse(weir(*run).stdout), parse(Path("stored/answers.jsonl").read_text()))


def test_a_savepoint_is_never_taken_for_a_checkpoint_folder_or_put_in_one():
    write("in.jsonl", payments(1))
    weir(*BALANCE, "-o", "out")
    weir("savepoint", "out", "saved")
    assert "--from-savepoint" in refused(*BALANCE, "--checkpoint-dir", "saved")
    assert "here already" in refused("savepoint", "out", "out/.weir")
    weir(*BALANCE, "--from-savepoint", "saved")


def test_a_run_that_cannot_start_discards_nothing():
    write("in/1.jsonl", payments(1))
    run = ["run", SAMPLES / "balance", "-i", "in", "-o", "out"]
    weir(*run)
    write("in/2.jsonl", payments(2))
    weir(*run)
    refused(*run, "--fresh", "--from-savepoint", "typo")
    write("in/1.jsonl", payments(9))
    assert "rewritten" in refused(*run, "--from-checkpoint", 1)
    write("in/1.jsonl", payments(1))
    assert "resumed from checkpoint 3" in weir(*run).stderr
    assert balances() == [1, 3]


def test_drop_state_drops_only_what_does_not_fit_so_the_command_can_be_repeated():
    write("in.jsonl", payments(1))
    weir("run", job())
    found = []
    for _ in range(2):
        append("in.jsonl", payments(1))
        found.append(weir("run", job(key="amount"), "--drop-state", "op"))
    assert [parse(done.stdout)[0]["balance"] for done in found] == [1, 2]
    assert ["has been discarded" in done.stderr for done in found] == [True, False]


def test_a_run_that_will_not_use_the_state_beside_its_job_file_says_so():
    shutil.copy(SAMPLES / "balance/operator.wasm", ".")
    run = ["run", "operator.wasm", "--key", "account"]
    weir(*run, "--no-drain", stdin=payments(1))
    assert "add --checkpoint-dir .weir" in weir(*run, stdin=payments(2)).stderr
    assert parse(weir(*run, "--checkpoint-dir", ".weir", stdin=payments(2)).stdout)[0]["balance"] == 3


@pytest.mark.parametrize(("backend", "small"), [("heap", "out"), ("heap", "state"), ("rocksdb", "state")])
def test_a_full_disk_is_waited_out(backend, small):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("a small file system needs a user namespace")
    write("in.jsonl", "".join(payments(1, account=f"k{n}") for n in range(50_000)))
    Path(small).mkdir()
    script = f"""
        mount -t tmpfs -o size=8m none {small} && head -c 8000000 /dev/zero > {small}/.ballast || exit
        "$@" & sleep 1.5
        kill -0 $! && rm {small}/.ballast && wait $! && cat out/part-*
    """
    command = ["unshare", "-rm", "sh", "-c", script, "sh", WEIR, *RUN, "--backend", backend]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert len({row["account"] for row in parse(done.stdout)}) == len(done.stdout.splitlines()) == 50_000, done.stderr
