"""What is particular to Go operators. tests/conformance has what all languages share."""

import os
import subprocess
import time

import pytest

from harness import refused, weir, write
from sdk_probe import HIGHEST, Probe, command, edit


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return Probe("go", tmp_path_factory.mktemp("go"))


def test_a_panic_has_its_message_and_the_operators_frames(probe):
    outcome = probe.play(command("index", 2), command("fail"))
    panic = [
        "panic: runtime error: index out of range [2] with length 2",
        f"    at main.pick (operator/{probe.source_line('main.go', 'func pick')})",
        f"    at main.process (operator/{probe.source_line('main.go', 'pick(n)')})",
    ]
    assert (outcome.answers, outcome.errors) == ([], ["\n".join(panic), "wrapped: bad \ufffd byte"])


def test_sums_fail_and_times_stop_where_they_would_wrap(probe):
    sums = [command("add", n) for n in (2**62, -(2**62) - 1, -(2**62), 0)]
    outcome = probe.play(*sums, command("saturate", HIGHEST), command("saturate", -HIGHEST))
    assert outcome.answers == [str(n) for n in (-HIGHEST - 1, 0, HIGHEST - 7_200_000, -HIGHEST - 1)]
    assert [error.splitlines()[0] for error in outcome.errors] == [
        f"panic: {n} + {n} overflows" for n in (2**62, -(2**62) - 1)
    ]


def test_misuse_of_the_sdk_names_its_cause(probe):
    ops = ["store-junk", "emit-junk", "price", "timer", "time", "declare"]
    assert [error.splitlines()[0] for error in probe.play(*(command(op, text="1,5") for op in ops)).errors] == [
        "panic: state `note`: the text is not UTF-8",
        "output `answers`: field `text` is not UTF-8",
        "panic: state `price`: the text is not a number",
        "panic: a timer was set, but the operator has no weir.OnTimer",
        "panic: there is no event time here; name the input's `time` field in the job file",
        "panic: state `late` must be declared at package level or in init",
    ]


def test_a_write_that_failed_and_was_recovered_from_changes_nothing(probe):
    outcome = probe.play(command("swap", text="kept"), command("recover"), command("swap"))
    assert outcome.answers == ["", "state `note`: the text is not UTF-8", "kept"]


@pytest.mark.parametrize("batch_size", [1, 4096])
def test_state_shares_no_changing_memory_with_the_operator(probe, batch_size):
    texts = ["one", "two", "long" * 1000, "six"]
    records = [command(op, text=text) for op in ("swap", "mutate") for text in texts]
    assert probe.play(*records, batch_size=batch_size).answers == ["", *texts[:-1], *["true"] * 4]


def test_a_map_is_ranged_after_a_key_and_survives_deletions(probe):
    assert probe.play(command("after", -1)).answers == ["0", "1", "4"]


def test_a_goroutine_runs_while_the_function_waits(probe):
    assert probe.play(command("goroutine", 21)).answers == ["42"]


def test_the_collector_never_traps_and_keeps_memory_flat(probe):
    records = [command("churn", n % 20_000, "x" * 200) for n in range(40_000)]
    outcome = probe.play(command("hoard", 50), *records, command("handled"), memory="96MiB")
    assert (outcome.answers, outcome.errors) == (["40002"], [])


def test_printing_reaches_the_log_in_order(probe):
    first, second, third, fourth = probe.play(command("print")).log.splitlines()[:4]
    assert (first, second, fourth) == ("[p] info: first 1", "[p] error: second", "[p] info: fourth, unfinished")
    assert third.startswith("[p] warn: ") and third.endswith(" third")


def test_clocks_and_random_numbers_are_live_in_the_operator_and_its_dependencies(probe):
    start = int(time.time())
    now, *first = probe.play(command("clock"), command("random")).answers
    assert int(now) >= start and len({*first, *probe.play(command("random")).answers}) == 4


def test_the_go_tools_work_in_a_new_project_before_any_build():
    weir("new", ".", "--lang", "go")
    for arguments in (["vet"], ["mod", "tidy", "-diff"]):
        subprocess.run(["go", *arguments], check=True)


def test_a_compile_error_has_its_file_and_line():
    weir("new", ".", "--lang", "go")
    edit("main.go", "balance.Set(ctx, after)", "balance.Set(ctx, 1.5)")
    assert "main.go:23:19: cannot use 1.5" in refused("build")
    write("main.go", "package main\n\nfunc main() {}\n")
    assert "does it use weir's SDK?" in refused("build")
    os.remove("go.mod")
    assert "main.go has no go.mod beside it" in refused("build")


def test_mistakes_in_declarations_are_reported_together():
    weir("new", ".", "--lang", "go")
    edit("main.go", "Account string", "Account string; Ratio float32")
    edit(
        "main.go", "func init() {", 'func init() { weir.NewOutput[int]("n"); weir.NewList[*int]("l") }\nfunc unused() {'
    )
    message = refused("build")
    assert "output `balances`: field Ratio of main.Update: the type float32 is not one of bool, int," in message
    assert "output `n`: a row must be a struct, not int" in message
    assert "state `l`: the type *int is not one of" in message
    assert "call weir.Input in init, as main never runs" in message


def test_a_missing_or_old_go_says_what_to_install(tmp_path):
    weir("new", ".", "--lang", "go")
    environment, remedy = {"PATH": str(tmp_path / "bin")}, "install Go 1.26 or later from https://go.dev/dl"
    assert remedy in refused("build", env=environment)
    write("bin/go", "#!/bin/sh\necho go version go1.22.3 linux/amd64\n").chmod(0o755)
    assert f"Go 1.22 is too old; {remedy}" in refused("build", env=environment)
