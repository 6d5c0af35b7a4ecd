"""weir in scripts and shells: JSON results, closed pipes and completions."""

import os
import subprocess

import pytest

from harness import SAMPLES, finish, parse, payments, start, weir, write

BALANCE = SAMPLES / "balance"
FAILING = f'job = "{BALANCE}/job.toml"\n[[step]]\nexpect = [{{ account = "a", balance = 1 }}]\n'


def result(*arguments, **options):
    [printed] = parse(weir(*arguments, "--json", **options).stdout)
    return printed


def into_closed_pipe(*arguments, streams=("stdout",), **options):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*arguments, **dict.fromkeys(streams, writer), **options)
    os.close(writer)
    process.wait()
    return process.returncode, process.stderr and process.stderr.read()


def test_each_scenario_is_a_line_of_json():
    done = finish(start("test", BALANCE, write("a.test.toml", FAILING), "--json"))
    good, bad = parse(done.stdout)
    assert good == {"scenario": f"{BALANCE}/balance.test.toml", "passed": True, "failures": []}
    assert (done.returncode, bad["passed"], bad["failures"][0]["place"]) == (1, False, "a.test.toml:2")


def test_a_savepoint_and_an_import_are_reported_as_json():
    weir("run", BALANCE, "--output", "out", "--no-drain")
    saved = result("savepoint", "out/.weir", "saved")
    assert (saved["name"], saved["checkpoint"]) == (
        "saved",
        parse(weir("checkpoints", "saved", "--json").stdout)[0]["id"],
    )
    seed = '{"state":"balance","key":"ada","value":100}\n'
    imported = result("state", "import", "-", "seed", "--job", BALANCE, stdin=seed)
    assert (imported["name"], imported["lines"]) == ("seed", 1)


def test_each_change_on_a_server_is_reported_as_json(server):
    token = result("tenant", "create", "acme", env=server.admin.environment)["token"]

    def ask(*arguments):
        return result(*arguments, env={**server.admin.environment, "WEIR_TOKEN": token})

    assert ask("token", "create", "--read-only")["scope"] == "read"
    assert ask("deploy", BALANCE)["change"] == "created"
    assert ask("deploy", BALANCE, "--dry-run")["rehearsal"]["records"] == 0
    assert ask("deploy", BALANCE)["change"] == "swapped"
    assert ask("rollback", "balance")["job"]["name"] == "balance"
    assert ask("rescale", "balance", 2)["job"]["parallelism"] == 2
    assert ask("savepoint", "balance", "kept")["name"] == "kept"
    assert [ask(verb, "balance")["phase"] for verb in ["stop", "start"]] == ["stopped", "running"]


def test_a_pipe_that_closes_midway_ends_the_job_quietly():
    process = start("run", BALANCE, "-i", write("in.jsonl", payments(*[1] * 100_000)))
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, "")


def test_no_local_command_minds_a_closed_pipe():
    weir("run", BALANCE, "--output", "out", "--no-drain")
    looks = [["state", verb, "out"] for verb in ["sizes", "top", "get", "export"]] + [["doctor", "out"]]
    others = [["run", BALANCE], ["test", BALANCE], ["checkpoints", "out", "--json"], ["schema"], ["completions", "zsh"]]
    for command in [*looks, *others, ["--help"]]:
        assert into_closed_pipe(*command) == (0, ""), command


def test_no_remote_command_minds_a_closed_pipe(tenant):
    tenant.deploy("balance", BALANCE).ok()
    tenant.post("balance", "txns", payments(1)).ok()
    tenant.rows("balance", "balances", 1)
    on_the_job = [[*verb.split(), "balance"] for verb in ["status", "logs", "output", "state export"]]
    for command in [*on_the_job, ["list"], ["savepoints"], ["tenant", "show"], ["token", "list"]]:
        assert into_closed_pipe(*command, env=tenant.environment) == (0, ""), command


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_job_runs_on_when_nobody_reads_its_log(log_format):
    run = ["run", BALANCE, "--output", "out", "--verbose", "--log-format", log_format]
    assert into_closed_pipe(*run, streams=["stderr"]) == (0, None)


def test_a_closed_pipe_does_not_hide_a_failing_scenario():
    assert into_closed_pipe("test", BALANCE, write("a.test.toml", FAILING)) == (1, "")


def test_bash_completes_a_flags_value():
    write("weir.bash", weir("completions", "bash").stdout)
    typed = "COMP_WORDS=(weir run --backend ro); COMP_CWORD=3; _weir weir ro --backend"
    script = f'source weir.bash; {typed}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True) == "rocksdb\n"
