"""What is particular to TypeScript and JavaScript operators. tests/conformance has what all languages share."""

import json
import os
import random
from pathlib import Path

import pytest

from harness import committed, jsonl, parse, refused, weir, write

# Each record of the probe is some code to run. What it returns is emitted.
PROBE = """\
import Big from "big.js";
import * as weir from "weir";
import { fail, failLater, later } from "./lib/faults.js";

const { t } = weir;
const Order = { id: t.int, tags: t.json(), blob: t.bytes, note: t.text.optional() };
const results = weir.output("results", { value: t.json().optional() });
const scope = {
  ...weir, Big, fail, failLater, later,
  orders: weir.output("orders", Order),
  int: weir.valueState("int", t.int),
  safe: weir.valueState("safe", t.safeInt),
  json: weir.valueState("json", t.json()),
  price: weir.valueState("price", t.decimal),
  order: weir.valueState("order", Order),
  text: weir.valueState("text", t.text),
  list: weir.listState("list", t.text),
  map: weir.mapState("map", t.safeInt, t.text),
};

console.log("loaded");
weir.input("commands", { code: t.text, size: t.safeInt.optional(), given: t.json().optional() }, (command, ctx) => {
  const run = new Function(...Object.keys(scope), "ctx", "given", command.code);
  const value = run(...Object.values(scope), ctx, command.given);
  if (value !== undefined) results.emit({ value });
});
"""

FAULTS = """\
export function fail() {
  return ["none"]
    .map((name) => name.nothing.here);
}

export async function failLater() {
  throw new Error("nobody hears this");
}

export async function later(work) {
  await null;
  work();
}
"""

AN_ORDER = "{ id: 1n, tags: ['a'], blob: Uint8Array.of(1) }"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typescript") / "my 100% probe"
    write(folder / "main.js", PROBE)
    write(folder / "lib/faults.js", FAULTS)
    write(folder / "package.json", json.dumps({"dependencies": {"big.js": "6.2.2"}}))
    weir("build", folder)
    return folder / "operator.wasm"


def play(probe, commands, *options):
    """Runs commands, each some code or a whole record, and gives the log."""
    write("in.jsonl", jsonl({"key": "a", **({"code": c} if isinstance(c, str) else c)} for c in commands))
    arguments = ["--key", "key", "--input", "in.jsonl", "--parallelism", 1, "--output", "out", "--dead-letter", "dead"]
    return weir("run", probe, *arguments, *options).stderr


def results():
    return [row["value"] for row in committed("out/results")]


def errors():
    return [letter["error"] for letter in committed("dead")]


def test_a_wrong_value_fails_its_record_and_names_its_place(probe):
    faults = {
        "int.set(2n ** 63n)": "state `int`: expected an integer that fits in 64 bits, got 9223372036854775808n",
        "int.set(2 ** 53)": "state `int`: expected a bigint or a safe integer, got 9007199254740992",
        "int.set(1.5)": "state `int`: expected a bigint or a safe integer, got 1.5",
        "int.set('1')": 'state `int`: expected a bigint or a safe integer, got "1"',
        "safe.set(NaN)": "state `safe`: expected a number that is a safe integer, got NaN",
        "price.set(0.1)": "state `price`: expected a Decimal, got 0.1",
        "text.set('\\ud800')": "state `text`: expected a string with no lone surrogate",
        "json.set({ a: [Infinity] })": "state `json`: expected a value that JSON can hold, got Infinity",
        "json.set(new Map([[1, 2]]))": "state `json`: expected a value that JSON can hold, got Map { 1 => 2 }",
        "json.set(undefined)": "state `json`: expected a value that JSON can hold, got undefined",
        "order.set({ id: 1n, tags: [] })": "field `blob` of state `order`: expected a Uint8Array, got undefined",
        "orders.emit({})": "field `id` of output `orders`: expected a bigint or a safe integer, got undefined",
        "orders.emit(null)": "output `orders`: expected an object, got null",
        "map.get('1')": 'a key of state `map`: expected a number that is a safe integer, got "1"',
        "list.push('a', 'b'); for (const _ of list) list.push('c')": "`list` was changed while it was being iterated",
        "ctx.registerTimer('event', 1)": "the operator has no `onTimer`",
        "valueState('late', t.int)": "state `late` must be declared at the top level",
        "throw { reason: 1n }": "uncaught { reason: 1n }",
    }
    play(probe, [*faults, {"code": "", "size": 2**53}, "return [int.get(), list.get()]"])
    expected = [*faults.values(), "field `size` of input `commands`: 9007199254740992 is beyond the safe integers"]
    for error, message in zip(errors(), expected, strict=True):
        assert message in error
    assert results() == [[None, []]]


def test_a_refused_write_that_is_caught_leaves_nothing(probe):
    writes = [f"orders.emit({{ ...{AN_ORDER}, id: 9n, note: 5 }})", "list.push('x', 5)", "list.set(['x', 5])"]
    caught = [f"try {{ {code} }} catch {{}}" for code in writes]
    play(probe, ["list.push('kept')", *caught, f"orders.emit({AN_ORDER}); return list.get()", *caught])
    assert committed("out/orders") == [{"id": 1, "tags": ["a"], "blob": "AQ==", "note": None}]
    assert results() == [["kept"]]


@pytest.mark.parametrize("batch_size", [1, 4096])
def test_state_shares_nothing_with_the_operator(probe, batch_size):
    spoil = "o.id++; o.tags.push('b'); o.blob[0] = 2"
    commands = [
        f"const o = {AN_ORDER}; order.set(o); orders.emit(o); {spoil}",
        f"const o = order.get(); {spoil}",
        "orders.emit(order.get())",
    ]
    play(probe, commands, "--batch-size", batch_size)
    assert committed("out/orders") == [{"id": 1, "tags": ["a"], "blob": "AQ==", "note": None}] * 2


def test_numbers_stay_exact_in_json_and_as_decimals(probe):
    commands = [
        {"code": "json.set(given)", "given": {"id": 2**70 + 1, "small": 7, "float": 1e18}},
        "const { id, small, float } = json.get(); return [id + 1n, typeof small, typeof float]",
        "price.set(Decimal.from('12345678901234567890.10').add('0.20')); return price.get()",
        "return new Big('0.1').plus('0.2').toString()",
    ]
    play(probe, commands)
    assert (errors(), results()[0], results()[2]) == ([], [2**70 + 2, "number", "number"], "0.3")
    assert any(":12345678901234567890.30}" in file.read_text() for file in Path("out/results").glob("*.jsonl"))


def test_one_record_may_write_more_than_the_sdk_holds_back(probe):
    emits = f"for (let id = 0; id < 20_000; id++) orders.emit({{ ...{AN_ORDER}, id, note: id % 2 ? 'é' : null }})"
    play(probe, [emits, "for (let n = 0; n < 300_000; n++) list.push('')", "return list.get().length"])
    found = [(row["id"], row["note"]) for row in committed("out/orders")]
    assert (found, results()) == ([(n, "é" if n % 2 else None) for n in range(20_000)], [300_000])


def test_work_that_waits_on_a_promise_fails_its_record(probe):
    commands = ["later(() => int.set(1n))", "failLater()", "Promise.resolve().then(fail)", "queueMicrotask(fail)"]
    play(probe, commands)
    assert ["cannot use async functions or promises" in error for error in errors()] == [True] * len(commands)
    assert "at later (lib/faults.js:10)" in errors()[0]


def test_a_stack_has_the_operators_own_files_and_lines(probe):
    play(probe, ["fail()", "try { fail() } catch (cause) { throw new RangeError('outer', { cause }) }"])
    plain, wrapped = errors()
    message, *frames = plain.splitlines()
    assert "TypeError: cannot read property 'here' of undefined" in message
    assert [frame.strip() for frame in frames] == ["at lib/faults.js:3", "at fail (lib/faults.js:3)", "at main.js:24"]
    assert "RangeError: outer\n    at main.js:24\ncaused by TypeError" in wrapped


def test_the_console_writes_to_the_log_at_its_levels(probe):
    commands = [
        "console.debug('a'); console.log('%s of %d%%', 'b', 5, { n: 1n, 'x y': [new Set(['z'])] }); console.info('c')",
        "const loop = {}; loop.self = loop; console.warn(loop); console.error('e'); console.assert(false, 'f')",
    ]
    lines = [line.split("] ", 1)[1] for line in play(probe, commands, "--verbose").splitlines() if line[0] == "["]
    assert lines == [
        "info: loaded",
        "debug: a",
        'info: b of 5% { n: 1n, "x y": [ Set [ "z" ] ] }',
        "info: c",
        "warn: { self: [Circular] }",
        "error: e",
        "error: Assertion failed: f",
    ]


def test_random_numbers_and_clocks_are_not_frozen_at_the_build(probe):
    code = "return [Math.random(), crypto.randomUUID(), Date.now(), performance.now() >= 0]"
    run = ["run", probe, "--key", "key", "--input", write("in.jsonl", jsonl([{"key": "a", "code": code}]))]
    first, second = (parse(weir(*run).stdout)[0]["row"]["value"] for _ in range(2))
    assert (first[0] != second[0], first[1] != second[1], first[2] < second[2], first[3]) == (True,) * 4


def random_commands(count):
    """Yields commands that take collections past the sizes at which the SDK changes its ways, and their answers."""
    rng, keys = random.Random(1), {key: ([], {}) for key in "abc"}
    for _ in range(count):
        key, n, size = rng.choice("abc"), rng.randrange(-20, 20), rng.choice([0, 1, 1, 1, 200, 3000])
        (elements, entries), text, answer = keys[key], "é" * size, None
        match rng.choice(["put", "put", "delete", "get", "fill", "clear", "list", "after", "sweep"]):
            case "put":
                code, entries[n] = f"map.set({n}, given); list.push(given)", text
                elements.append(text)
            case "delete":
                code = f"map.delete({n})"
                entries.pop(n, None)
            case "get":
                code = f"return [map.get({n}), map.has({n}), map.isEmpty(), list.isEmpty()]"
                answer = [entries.get(n), n in entries, not entries, not elements]
            case "fill":
                code = "for (let n = 0; n < 300; n++) { map.set(n, 'f'); list.push('f') }"
                entries.update(dict.fromkeys(range(300), "f"))
                elements += ["f"] * 300
            case "clear":
                code, keys[key] = "map.clear(); list.clear()", ([], {})
            case "list":
                code, answer = "return list.get()", elements.copy()
            case "after":
                code = f"return map.entries({{ after: {n} }}).take(5).toArray()"
                answer = [[k, entries[k]] for k in sorted(entries) if k > n][:5]
            case _:
                # As with Map, an entry that is deleted before it is reached is not seen.
                code, answer = "return map.keys().map((n) => (map.delete(n + 1), n)).toArray()", []
                for k in sorted(entries):
                    if k in entries:
                        answer.append(k)
                        entries.pop(k + 1, None)
        yield {"key": key, "code": code, "given": text}, answer


@pytest.mark.parametrize("batch_size", [1, 7, 4096])
def test_collections_behave_as_a_model_does_at_every_batch_size(probe, batch_size):
    commands, answers = zip(*random_commands(400), strict=True)
    play(probe, commands, "--batch-size", batch_size)
    assert (errors(), results()) == ([], [answer for answer in answers if answer is not None])


def test_type_errors_fail_the_build_with_file_and_line():
    weir("new", ".", "--lang", "typescript")
    write("rates.ts", "// A sibling.\nexport const rate: number = '1';\n")
    lines = [
        'import { input, output, t } from "weir";',
        'import "./rates";',
        'const totals = output("totals", { total: t.int, note: t.text.optional() });',
        'input("a", { amount: t.float }, (row) => totals.emit({ total: row.amount }));',
        'input("b", { amount: t.int.optional() }, (row) => totals.emit({ total: row.amount }));',
        'input("c", {}, async () => {});',
        'input("d", { amount: t.int }, (row) => totals.emit({ total: row.amount }));',
    ]
    write("main.ts", "\n".join(lines))
    places = [line.split(",")[0] for line in refused("build").splitlines() if ": error TS" in line]
    assert places == ["rates.ts(2", "main.ts(4", "main.ts(5", "main.ts(6"]
    assert not Path("operator.wasm").exists()


@pytest.mark.parametrize(
    ("source", "messages"),
    [
        ("const = 1;", ["Expected identifier", "main.js:2:6"]),
        ('import "node:fs";', ['Could not resolve "node:fs"', "main.js:2:7"]),
        ("await 1;", ["Top-level await is not available in an operator", "main.js:2:0"]),
        ("", ["the operator has no input"]),
        ('w.valueState("a", w.t.int); w.listState("a", w.t.int);', ["state `a` is declared twice\n    at main.js:2"]),
        ('w.input("a", { n: Number }, () => {});', ["field `n` of input `a`: expected a type"]),
        ('w.input("a", {}, function* () {});', ["the handler of input `a` cannot be a generator"]),
        ('w.mapState("a", w.t.float, w.t.int);', ["a key of state `a` must be bool"]),
        ('w.valueState("a", w.t.int, { ttl: { milis: 5 } });', ["the TTL of state `a`: expected", "milis"]),
        ('w.valueState("a", w.t.int).get();', ["state `a` can be used only while a handler runs"]),
    ],
)
def test_a_mistake_in_the_source_fails_the_build(source, messages):
    write("main.js", f'import * as w from "weir";\n{source}\n')
    report = refused("build")
    assert all(message in report for message in messages), report


def test_a_build_without_node_says_what_to_install():
    write("main.js", "")
    assert "install Node.js 20 or later" in refused("build", env={**os.environ, "PATH": ""})
