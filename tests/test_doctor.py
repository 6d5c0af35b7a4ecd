"""`weir doctor`: for each kind of finding, a job that leaks and a twin that has been mended."""

import signal
from dataclasses import dataclass, field, replace

import pytest

from harness import BACKENDS, SAMPLES, append, finish, guest, jsonl, parse, refused, start, wait_until, weir, write

ROUNDS = 8
MINUTE = 60_000
DAY = 1440 * MINUTE


@dataclass
class Job:
    """A job that gets `records(round)` in several runs, or in one that follows them, and checkpoints each."""

    records: object
    component: object = guest("probe")
    operator: str = ""
    top: str = ""
    input: str = 'time = "ts"\ndisorder = "1s"'
    name: str = "commands"
    key: str = "key"
    follows: bool = False
    others: dict = field(default_factory=dict)

    def write(self):
        inputs = "".join(f'[inputs.{name}]\npath = "{name}.jsonl"\n' for name in self.others)
        operator = f'[operators.op]\ncomponent = "{self.component}"\nkey = "{self.key}"\n{self.operator}'
        write("job.toml", f'{self.top}\n[inputs.{self.name}]\npath = "in"\n{self.input}\n{inputs}{operator}\n')
        write("in/a.jsonl", "")

    def feed(self, n):
        append("in/a.jsonl", jsonl({"ts": n * MINUTE, **record} for record in self.records(n)))
        for name, records in self.others.items():
            append(f"{name}.jsonl", jsonl(records(n)))

    def run(self, *flags, rounds=ROUNDS):
        self.write()
        command = ["run", "job.toml", "-o", "out", "-p", 2, *flags]
        if self.follows:
            return self.follow(command, rounds)
        for n in range(rounds):
            self.feed(n)
            weir(*command, "--no-drain")
        return diagnosis()

    def follow(self, command, rounds):
        def is_checkpointed(n):
            sizes = parse(finish(start("state", "sizes", "out", "--json")).stdout)
            return any(split["watermark"] == n * MINUTE - 1001 for found in sizes for split in found["splits"])

        job = start(*command, "--follow", "--interleave", "--checkpoint-interval", "20ms")
        try:
            for n in range(rounds):
                self.feed(n)
                wait_until(lambda n=n: is_checkpointed(n))
        finally:
            job.send_signal(signal.SIGTERM)
        assert finish(job).returncode == 0
        return diagnosis()


def diagnosis():
    return parse(weir("doctor", "out/.weir", "--json").stdout)[0]


def named(diagnosis):
    assert not diagnosis["too_little_history"]
    return [(finding["kind"], finding["operator"], finding["state"]) for finding in diagnosis["findings"]]


def each(op, keys=50, repeats=1, new_keys=False, **fields):
    def records(n):
        names = [f"k{n if new_keys else 0}-{key}" for key in range(keys)]
        return [{"key": name, "op": op, "n": n, "text": "some text", **fields} for name in names * repeats]

    return records


def far_timers(n):
    return [{"key": f"k{key}", "op": "timer", "n": 30 * DAY + n * MINUTE + i} for key in range(50) for i in range(4)]


def moved_timers(n):
    return [{**record, "op": "delete-timer"} for record in far_timers(n - 1)] + far_timers(n)


def large_value_among_small_ones(op):
    def records(n):
        small = [{"key": f"k{key}", "op": op, "n": 0, "text": "x" * 10} for key in range(4000 if n == 0 else 0)]
        parts = 1 if op == "set" or n > 0 else 500
        text = str(n % 10) * (1_000_000 if op == "set" else 2000)
        return small + [{"key": "large", "op": op, "n": part, "text": text} for part in range(parts)]

    return records


def rules(is_endless):
    return lambda n: [{"rule": f"r{n * is_endless}-{i}", "merchant": "m", "limit": 5} for i in range(200)]


def ttl(state):
    return f'ttl.{state} = {{ after = "90s", clock = "event" }}'


def window(settings):
    return f'window = {{ {settings}, late = "drop" }}'


NEW_KEYS = Job(each("set", keys=300, new_keys=True))
LISTS = Job(each("push", repeats=10))
WINDOWS = Job(each("-", keys=100), guest("tally"), window('tumbling = "1m"'), name="items")
SESSIONS = Job(each("-", repeats=10), guest("windows"), window('session = "90s"'), name="items")
COUNTS = replace(WINDOWS, records=each("-", keys=200, new_keys=True), operator="window = { count = 2 }")
REWRITTEN = Job(each("set", keys=2000, text="x" * 50))
HOT = Job(lambda n: each("set")(n) + each("set", keys=1, repeats=500)(n))
RULES = Job(
    lambda n: [{"id": n, "account": "a", "merchant": "m", "amount": 1}],
    SAMPLES / "fraud-rules/operator.wasm",
    name="txns",
    key="account",
    others={"rules": rules(True)},
)

# A stalled watermark has a test of its own below.
# The kind, the states that it names, the leaking job, and what mends it.
CASES = {
    "no TTL": ("unbounded-keys", ["value"], NEW_KEYS, {"operator": ttl("value")}),
    "endless lists": ("growing-values", ["list"], LISTS, {"operator": ttl("list")}),
    "timers never deleted": ("timer-pileup", ["timers/event"], Job(far_timers), {"records": moved_timers}),
    "long lateness": (
        "unclosed-windows",
        ["count"],
        replace(WINDOWS, operator=window('tumbling = "1m", lateness = "30d"')),
        {"operator": WINDOWS.operator},
    ),
    "endless sessions": ("unclosed-windows", ["buffered"], SESSIONS, {"operator": window('session = "20s"')}),
    "unfilled windows": ("unclosed-windows", ["count"], COUNTS, {"records": each("-", 200, 2, new_keys=True)}),
    "a hot key": ("key-skew", ["value"], HOT, {"records": each("set", repeats=11)}),
    "a large value": (
        "space-amplification",
        ["value"],
        Job(large_value_among_small_ones("set"), follows=True),
        {"records": large_value_among_small_ones("put")},
    ),
    "many kept": ("retained-snapshots", ["value"], replace(REWRITTEN, top="checkpoints.keep = 100"), {"top": ""}),
    "endless rules": ("large-broadcast", ["limits", "merchants"], RULES, {"others": {"rules": rules(False)}}),
}
# RocksDB merges these files by itself.
ON_THE_HEAP_ONLY = ["a large value", "many kept"]
RUNS = [(case, backend) for case in CASES for backend in BACKENDS if backend == "heap" or case not in ON_THE_HEAP_ONLY]


@pytest.mark.parametrize(("case", "backend"), RUNS)
def test_a_leaking_job_gets_its_finding_and_no_other(case, backend):
    kind, states, job, _ = CASES[case]
    found = job.run("--backend", backend)
    assert named(found) == [(kind, "op", state) for state in states]
    assert all(finding["summary"] and finding["evidence"] and finding["fix"] for finding in found["findings"])
    assert f"{kind}: operator `op`, state `{states[0]}`" in weir("doctor", "out").stdout


@pytest.mark.parametrize(("case", "backend"), RUNS)
def test_its_mended_twin_gets_none(case, backend):
    _, _, job, mend = CASES[case]
    assert named(replace(job, **mend).run("--backend", backend)) == []


def test_growth_that_levels_off_is_no_finding():
    assert named(Job(lambda n: NEW_KEYS.records(min(n, 5))).run()) == []


def test_under_five_checkpoints_it_says_so():
    found = NEW_KEYS.run(rounds=4)
    assert (found["findings"], found["too_little_history"]) == ([], True)
    assert "too little history" in weir("doctor", "out").stdout
    assert "is not a checkpoint folder" in refused("doctor", "in")


def test_checkpoints_with_no_new_records_are_no_history():
    found = Job(lambda n: NEW_KEYS.records(n) if n < 3 else []).run()
    assert (found["findings"], found["too_little_history"]) == ([], True)


def test_a_ttl_is_no_excuse_if_the_limit_comes_first():
    job = replace(NEW_KEYS, operator='ttl.value = "365d"')
    assert named(job.run("--state-memory", "4MiB")) == [("unbounded-keys", "op", "value")]


def test_a_few_lists_that_grow_among_many_quiet_ones_are_found():
    job = Job(lambda n: each("push", keys=5000)(n) if n == 0 else each("push", keys=20, repeats=50)(n))
    assert named(job.run()) == [("growing-values", "op", "list")]


def test_a_limit_gives_a_forecast():
    (finding,) = NEW_KEYS.run("--state-memory", "64MiB")["findings"]
    assert (finding["evidence"]["from"], finding["evidence"]["to"]) == (300, 300 * ROUNDS)
    forecast = finding["forecast"]
    assert (forecast["limit"], forecast["limit_bytes"]) == ("memory", 64 << 20)
    assert 0 < forecast["used_bytes"] < 1 << 20 and forecast["seconds_left"] > 0


def test_the_history_outlasts_the_checkpoints_and_stays_bounded():
    found = Job(each("set", keys=20, new_keys=True)).run(rounds=70)
    assert len(parse(weir("checkpoints", "out", "--json").stdout)) == 3
    assert (found["checkpoints"], found["findings"][0]["evidence"]["from"]) == (64, 20)


@pytest.mark.parametrize("is_mended", [False, True])
def test_a_silent_split_is_named_with_the_windows_that_wait(is_mended):
    write("in/silent.jsonl", jsonl([{"key": "k0-0", "ts": 0}]))
    mend = '\nidle-timeout = "10ms"' if is_mended else ""
    found = replace(WINDOWS, input=WINDOWS.input + mend, follows=True).run()
    assert named(found) == ([] if is_mended else [("stalled-watermark", "op", "count")])
    for finding in found["findings"]:
        assert finding["evidence"]["split"].endswith("silent.jsonl") and "idle-timeout" in finding["fix"]
        assert finding["evidence"]["windows_waiting"] == 100 * ROUNDS
