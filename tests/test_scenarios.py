"""`weir test`: what it reports, and what it refuses."""

import pytest

from harness import SAMPLES, finish, guest, refused, start, weir, write

BALANCE = f'job = "{SAMPLES}/balance/job.toml"\n'
SEND = '[[step]]\nsend = [{ account = "a", amount = 5, ts = 0 }, { account = "b", amount = 7, ts = 0 }]\n'


def failure(scenario, *flags):
    write("a.test.toml", scenario)
    done = finish(start("test", *flags))
    assert done.returncode == 1 and done.stdout.endswith("0 passed, 1 failed\n"), done.stderr
    return done.stdout


def test_a_wrong_row_is_shown_as_a_diff_with_the_line_of_its_step():
    report = failure(BALANCE + SEND + 'expect = [{ account = "b", balance = 7 }, { account = "a", balance = 6 }]')
    assert (
        "a.test.toml:2: output `balances` differs (- expected, + found)\n"
        '  - {"account":"a","balance":6}\n'
        '  + {"account":"a","balance":5}\n'
    ) in report


def test_wrong_state_is_shown_by_key():
    report = failure(BALANCE + SEND + "state.balance = { a = 5, c = 1 }")
    assert 'state `balance.balance` differs (- expected, + found)\n  - "c":1\n  + "b":7\n' in report


def test_rows_wait_for_the_next_step_that_expects_any():
    report = failure(BALANCE + SEND + "[[step]]\nrestart = true\nexpect = []")
    assert '+ {"account":"a","balance":5}' in report


def test_a_bad_record_fails_the_test_unless_it_is_expected():
    scenario = BALANCE + '[[step]]\nsend = [{ account = "a", amount = "\\u001b[2J", ts = 0 }]\n'
    report = failure(scenario)
    assert "a record failed\n  step 1:1: field `amount`: expected a 64-bit whole number" in report
    assert "\x1b" not in report
    assert "the bad records differ" in failure(scenario + 'rejects = ["account"]')
    write("a.test.toml", scenario + 'rejects = ["whole number"]')
    weir("test")


def test_a_pipeline_is_played_from_files_with_chaos():
    sample = SAMPLES / "top-merchants"
    steps = f'[[step]]\nsend-file = "{sample}/txns.jsonl"\n[[step]]\nfinish = true\n'
    write("tests/a.test.toml", f"job = \"{sample}\"\n{steps}expect = '''{(sample / 'expected.jsonl').read_text()}'''")
    assert weir("test", "--chaos").stdout == "ok     tests/a.test.toml\n1 passed, 0 failed\n"


def test_chaos_exposes_state_that_is_kept_in_a_global():
    write("job.toml", f'[operators.probe]\ncomponent = "{guest("probe")}"\nkey = "k"')
    scenario = '[[step]]\nsend = [{ k = "a", op = "count-in-global" }, { k = "a", op = "count-in-global" }]\n'
    write("a.test.toml", scenario + 'expect = [{ key = "a", answer = "1" }, { key = "a", answer = "2" }]')
    weir("test")
    report = failure(scenario, "--chaos")
    assert "a.test.toml:1: with a new instance for each record, output `answers` differs" in report
    assert '- {"answer":"2","key":"a"}\n  + {"answer":"1","key":"a"}\n  help: a global variable is lost' in report


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("sned = []", "unknown field `sned`"),
        ("restart = true\nwatermark = 5", "a step does one thing"),
        ("send.orders = []", "there is no input `orders`; the job has `txns`"),
        ("expect.sums = []", "there is no output `sums`; the job has `balances`"),
        ("state.total = {}", "there is no state `total`; the job has `balance.balance`"),
        ('advance = "soon"', "`soon` is not a duration"),
        ('watermark = "noon"', "found noon"),
        ("expect = {}", "rows are a list of tables"),
        ("send = 5", "rows are a list of tables"),
        ('send-file = "missing.csv"', "missing.csv: No such file"),
        ("finish = true\n[[step]]", "`finish` ends the job"),
    ],
)
def test_a_mistake_in_a_scenario_is_shown_in_its_place(step, message):
    write("a.test.toml", f"{BALANCE}[[step]]\n{step}")
    error = refused("test")
    assert message in error and ("a.test.toml:2:" in error or "a.test.toml:3:" in error)


def test_a_row_of_any_depth_is_compared():
    assert "output `balances` differs" in failure(f"{BALANCE}{SEND}expect = '{'[' * 50_000}{']' * 50_000}'")


def test_a_folder_with_no_scenario_is_no_success():
    assert "has no scenario" in refused("test")
