"""What is particular to Python operators. One component, which evaluates its records, serves most of the tests."""

import ast
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import ROOT, jsonl, parse, refused, weir, write

JOB = """
[inputs.commands]
[operators.probe]
component = "operator.wasm"
key = "key"
config = { strict = false, limit = 7 }
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python") / "a probe"
    shutil.copytree(ROOT / "guest-sdk/python/tests/probe", folder)
    write(folder / "job.toml", JOB)
    (folder / "elsewhere.py").symlink_to(__file__)
    weir("build", folder)
    return folder


def commands(codes):
    return jsonl({"key": "a", "code": code} if isinstance(code, str) else code for code in codes)


def run(probe, codes, *flags):
    return weir("run", probe, "--parallelism", 1, *flags, stdin=commands(codes))


def results(probe, codes, *flags):
    return [ast.literal_eval(row["text"]) for row in parse(run(probe, codes, *flags).stdout)]


def failure(probe, code):
    return refused("run", probe, stdin=commands(["1", code, "3"]))


def test_dependencies_and_modules_can_be_imported_at_any_time(probe):
    expected = {
        "slugify('Łódź Café')": "lodz-cafe",
        "__import__('loose.late').late.GREETING": "imported late",
        "__import__('datetime').datetime.strptime('3 May 2024', '%d %b %Y').isoformat()": "2024-05-03T00:00:00",
        "str(__import__('decimal').Decimal('0.1') * 3)": "0.3",
        "__import__('statistics').median([1, 5, 2])": 2,
        "__import__('urllib.parse').parse.quote('a b')": "a%20b",
        "__import__('hashlib').sha256(b'').hexdigest()[:8]": "e3b0c442",
        "__import__('re').sub(r'\\N{EM DASH}', '-', 'a—b')": "a-b",
        "['é'.encode(name) for name in ('cp1252', 'utf-16-be', 'idna')]": [b"\xe9", b"\0\xe9", b"xn--9ca"],
    }
    assert results(probe, expected) == list(expected.values())


def test_a_package_of_the_building_machine_cannot_be_imported(probe):
    assert "ModuleNotFoundError: No module named 'pip'" in failure(probe, "__import__('pip')")


def test_an_exception_has_its_record_its_cause_and_only_the_operators_frames(probe):
    message = failure(probe, "price('free')")
    assert ":2: operator `probe`: LookupError: no price in free" in message
    assert "caused by ValueError: invalid literal" in message
    assert 'raise LookupError(f"no price in {text}") from error' in message
    files = [line.split('"')[1] for line in message.splitlines() if line.lstrip().startswith("File ")]
    assert files == ["main.py", "<string>", "main.py", "pricing/parse.py", "pricing/parse.py"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("number.set(2**63)", "OverflowError: state `number`: 9223372036854775808 does not fit"),
        ("emit(Answer('a', 1.5))", "TypeError: field `n` of output `answers`: expected int, but got float 1.5"),
        ("emit(Answer(None))", "TypeError: field `text` of output `answers`: expected str, but got None"),
        ("emit(Basket('a', []))", "TypeError: output `answers`: expected Answer, but got Basket"),
        ("table['1']", "TypeError: the key of state `table`: expected int"),
        ("table[1]", "KeyError: 1"),
        ("basket.set(Basket('a', [1]))", "TypeError: field `items` of state `basket`"),
        ("ctx.time", "there is no event time here"),
        ("ctx.register_timer(5)", "no function has @weir.on_timer"),
        ("ctx.config('strict', int)", "ValueError: config `strict` is 'false'"),
        ("__import__('sys').exit('\\ud800')", "SystemExit: \\ud800"),
        ("(lambda f: f(f))(lambda f: f(f))", "RecursionError"),
    ],
)
def test_a_mistake_fails_its_record_by_name(probe, code, message):
    assert message in failure(probe, code)


def test_an_emit_that_is_caught_leaves_no_partial_row(probe):
    rows = parse(run(probe, ["emit_despite('one', 1)", "emit_despite('two', '2')"]).stdout)
    assert [tuple(row.values()) for row in rows] == [("one", 1), ("'emitted'", None), ("'caught'", None)]


def test_config_is_parsed(probe):
    code = "ctx.config('strict', bool), ctx.config('limit', int), ctx.config('unset', int, 3)"
    assert results(probe, [code]) == [(False, 7, 3)]


def test_prints_and_log_lines_keep_their_order_and_levels(probe):
    codes = ["print('one')", "logging.info('two')", "print('three', file=__import__('sys').stderr)"]
    log = run(probe, [*codes, "logging.error('four')", "logging.debug('hidden')", "print('five', end='')"]).stderr
    lines = [line.removeprefix("[probe] ") for line in log.splitlines() if line.startswith("[probe]")]
    assert lines == ["info: one", "info: <two>", "warn: three", "error: <four>", "info: five"]


def test_random_numbers_and_the_clock_are_not_those_of_the_build(probe):
    began = time.time()
    codes = ["__import__('random').random()", "__import__('uuid').uuid4().hex", "__import__('time').time()"]
    first, second = results(probe, codes), results(probe, codes)
    assert all(one != other for one, other in zip(first, second, strict=True))
    assert first[-1] >= began


@pytest.mark.parametrize("batch_size", [1, 4096])
def test_a_change_to_a_value_counts_only_once_it_is_written(probe, batch_size):
    codes = [
        "(kept := Basket('a', ['x']), basket.set(kept), baskets.update({'k': kept}), kept.items.append('y')) and None",
        "basket.get().items.append('y')",
        "setattr(baskets['k'], 'owner', 'b')",
        "[vars(basket.get()), vars(baskets['k'])]",
    ]
    assert results(probe, codes, "--batch-size", batch_size) == [[{"owner": "a", "items": ["x"]}] * 2]


def random_steps(count):
    """Yield (key, code for the operator, code for plain Python that does the same)."""
    draw = random.Random(1)
    for _ in range(count):
        n, text = draw.randrange(-20, 20), repr(draw.choice(["", "é", "x" * 200, "y" * 3000]))
        same = [f"table.update({{{n}: {text}}})", f"table.get({n})", f"table.pop({n}, 0)", f"{n} in table"]
        same += [f"names.append({text})", "len(table), bool(table), len(names), bool(names)", "list(names)"]
        steps = [(code, code) for code in same * 3 + ["table.clear()", "names.clear()"]] + [
            ("table.update(dict.fromkeys(range(600), 'z'))",) * 2,
            (f"list(table.items(after={n}))[:5]", f"sorted(item for item in table.items() if item[0] > {n})[:5]"),
            (
                "[table.pop(key) for key in table if key % 2]",
                "[table.pop(key) for key in sorted(table) if key % 2]",
            ),
            ("names.set(name for name in names if name)", "names.__init__([name for name in names if name])"),
            (f"number.set({n}), text.set({text})", f"cells.update(n={n}), cells.update(t={text})"),
            ("number.get(), text.get()", "cells.get('n'), cells.get('t')"),
            ("number.pop(), text.pop()", "cells.pop('n', None), cells.pop('t', None)"),
        ]
        yield draw.choice("abcdef"), *draw.choice(steps)


@pytest.mark.parametrize("batch_size", [1, 7, 4096])
def test_state_does_what_dicts_and_lists_do(probe, batch_size):
    steps = list(random_steps(3000))
    models = {key: {"table": {}, "names": [], "cells": {}} for key, *_ in steps}
    expected = [result for key, _, code in steps if (result := eval(code, models[key])) is not None]
    found = results(probe, [{"key": key, "code": code} for key, code, _ in steps], "--batch-size", batch_size)
    assert found == expected


def test_one_record_may_do_more_than_a_change_list_or_an_output_buffer_holds(probe):
    codes = ["names.extend([''] * 300_000)", "[emit(Answer(str(n))) for n in range(20_000)] and len(names)"]
    assert results(probe, codes) == [*range(20_000), 300_000]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import weir\n\ndef process(:\n", ["SyntaxError", 'File "main.py", line 3']),
        ("import weir\nweir.MapState('m', float, int)\n", ["the key of state `m` must be", 'File "main.py", line 2']),
    ],
)
def test_a_mistake_in_the_source_stops_the_build_at_its_line(source, message):
    write("main.py", source)
    report = refused("build")
    assert [part for part in message if part not in report] == []
    assert "componentize" not in report.removeprefix("fetching componentize-py")
    assert not Path("operator.wasm").exists()


@pytest.mark.parametrize(
    ("dependencies", "message"),
    [('["orjson==3.11.3"]', "needs a pure-Python wheel"), ('"orjson"', "`dependencies` must be a list of strings")],
)
def test_a_dependency_that_cannot_work_stops_the_build(dependencies, message):
    write("main.py", "")
    write("pyproject.toml", f"[project]\ndependencies = {dependencies}\n")
    assert message in refused("build")


def test_a_new_project_is_type_checked_against_the_sdk():
    weir("new", ".", "--lang", "python")
    write("main.py", Path("main.py").read_text() + "    BALANCE.set(ctx.key)\n")
    report = subprocess.run([sys.executable, "-m", "mypy", "main.py"], check=False, capture_output=True, text=True)
    assert 'Argument 1 to "set" of "ValueState" has incompatible type "str"; expected "int"' in report.stdout
    assert "Found 1 error" in report.stdout
