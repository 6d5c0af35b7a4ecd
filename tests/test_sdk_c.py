"""What is particular to C operators. tests/conformance has what all languages share."""

import time

import pytest

from harness import refused, weir, write
from sdk_probe import HIGHEST, Probe, command, edit


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return Probe("c", tmp_path_factory.mktemp("c"))


@pytest.mark.parametrize(
    ("op", "bad", "good", "answer", "message"),
    [
        ("add", HIGHEST, HIGHEST - 1, HIGHEST, "signed overflow in an addition"),
        ("subtract", -HIGHEST - 1, 0, -1, "signed overflow in a subtraction"),
        ("multiply", HIGHEST // 2, 2, 6, "signed overflow in a multiplication"),
        ("negate", -HIGHEST - 1, 1, -1, "signed overflow in a negation"),
        ("divide", 0, 2, 3, "a division by zero, or signed overflow in a division"),
        ("shift", 64, 3, 8, "a shift is out of range"),
        ("cast", 19, 2, 100, "a float does not fit the integer that it is cast to"),
        ("index", 2, 1, 2, "an array index is out of bounds"),
        ("null", 0, 1, 1, "a null pointer was used"),
    ],
)
def test_undefined_behaviour_fails_its_record_and_names_its_line(probe, op, bad, good, answer, message):
    outcome = probe.play(command(op, good), command(op, bad), command(op, good))
    line = probe.source_line("main.c", f'"{op}"')
    assert (outcome.answers, outcome.errors) == ([str(answer)] * 2, [f"{line}: {message}"])


def test_assert_abort_and_fail_name_their_lines(probe):
    outcome = probe.play(command("assert", 1), *map(command, ["assert", "abort", "bare-abort"]), command("fail", 7))
    assert outcome.answers == []
    assert outcome.errors == [
        probe.source_line("main.c", "assert(n > 0)") + ": assertion `n > 0` failed in process",
        probe.source_line("notes.c", " abort();") + ": abort() was called",
        "abort() was called",
        probe.source_line("main.c", "weir_fail") + ": bad ? byte 7",
    ]


def test_a_stack_overflow_traps_and_names_the_function(probe):
    outcome = probe.play(command("recurse", 1000), command("recurse", 100))
    assert outcome.answers == ["100"]
    assert (outcome.errors, outcome.stacks) == (["wasm trap: out of bounds memory access"], [["recurse"]])


def test_misuse_of_the_sdk_names_its_cause(probe):
    ops = ["store-junk", "emit-junk", "price", "timer", "time", "churn"]
    assert probe.play(*(command(op, -1, "1,5") for op in ops)).errors == [
        "state `note`: the text is not UTF-8",
        "output `answers`: field `text` is not UTF-8",
        "state `price`: the text is not a number",
        "a timer was set, but the operator has no `WEIR_ON_TIMER`",
        "there is no event time here; name the input's `time` field in the job file",
        "there is no memory for 4294967295 bytes",
    ]


@pytest.mark.parametrize("batch_size", [1, 4096])
def test_text_from_state_outlives_a_write_of_that_state(probe, batch_size):
    texts = ["one", "two", "", "long" * 1000, "six"]
    outcome = probe.play(*(command("swap", text=text) for text in texts), batch_size=batch_size)
    assert outcome.answers == ["none", *texts[:-1]]


def test_a_cursor_starts_after_a_key_and_survives_removals(probe):
    assert probe.play(command("after", -1)).answers == ["0", "1", "4"]


def test_what_the_sdk_hands_out_is_freed(probe):
    records = [command("churn", n % 20_000, "x" * 200) for n in range(40_000)]
    assert probe.play(*records, command("handled"), memory="24MiB").answers == ["40001"]


def test_printing_reaches_the_log_in_order(probe):
    lines = ["info: first 1", "error: second", "warn: third", "info: fourth, unfinished"]
    assert probe.play(command("print")).log.startswith("".join(f"[p] {line}\n" for line in lines))


def test_clocks_and_entropy_are_live(probe):
    start = int(time.time())
    (now, one), (other,) = (
        probe.play(command("clock"), command("random")).answers,
        probe.play(command("random")).answers,
    )
    assert int(now) >= start and one != other


def test_warnings_are_shown_by_every_build():
    weir("new", ".", "--lang", "c")
    edit("main.c", "int64_t balance = 0;", "int64_t balance = 0, spare;")
    for _ in range(2):
        assert "main.c:12:26: warning: unused variable 'spare'" in weir("build").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(int64_t, amount)", "(int, amount)", "main.c:5:1: error: use of undeclared identifier 'weir_field_type_int'"),
        ("balance_set(balance)", "balance_set(balance * 1.5)", "main.c:15:25: error: implicit conversion turns float"),
        ("WEIR_INPUT(txns, Txn,", "WEIR_INPUT(txns, Update,", "main.c:19:1: error: passing 'const Update'"),
        ("balance_set(balance)", "void elsewhere(void); elsewhere()", "undefined symbol: elsewhere"),
    ],
)
def test_a_mistake_fails_the_build(old, new, message):
    weir("new", ".", "--lang", "c")
    edit("main.c", old, new)
    assert message in refused("build")


def test_a_state_that_two_files_declare_is_refused():
    weir("new", ".", "--lang", "c")
    write("other.c", "#include <weir.h>\nWEIR_VALUE(balance, double);\n")
    assert "two states are named `balance`" in refused("build")
