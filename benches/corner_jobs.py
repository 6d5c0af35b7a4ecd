"""The jobs that corners.py times: each one's inputs for a number of records, and the output that it must give."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, islice, repeat

from server import ROOT
from workloads import START, Row

# A file's name, and its text in pieces.
Files = dict[str, Iterable[str]]

KEYS = 10_000
HEAP, BOTH = ("heap",), ("heap", "rocksdb")


@dataclass(frozen=True)
class Plan:
    """A job at one size. Its file has no outputs, and each of its inputs is a file or folder of the input's name."""

    job: str
    files: Files
    rows: int
    # One of the rows, chosen to depend on as much of the input as can be.
    witness: Row | None
    # What an earlier run, which is not timed, has read. `files` are appended to these.
    history: Files = field(default_factory=dict)
    dead_letters: int = 0
    is_piped: bool = False


@dataclass(frozen=True)
class Case:
    records: int
    plan: Callable[[int], Plan]
    backends: tuple[str, ...] = HEAP


def source(name: str, time: str | None = None) -> str:
    return f'inputs.{name} = {{ path = "{name}"' + (f', time = "{time}", disorder = "5s" }}\n' if time else " }\n")


def operator(name: str, folder: str, settings: str) -> str:
    return f'operators.{name} = {{ component = "{ROOT / folder}/operator.wasm", {settings} }}\n'


def compact(row: object) -> str:
    return json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n"


def repeated(line: Callable[[int], str], count: int) -> Iterator[str]:
    """`count` lines that start over after `KEYS`, as making each anew would take far longer than the job."""
    lines = [line(n) for n in range(min(KEYS, count))]
    yield from repeat("".join(lines), count // KEYS)
    yield from lines[: count % KEYS]


def scattered(n: int, count: int = KEYS) -> int:
    """A permutation of the numbers below `count`, which leaves 0 first."""
    return n * 2_654_435_761 % count


def txn(n: int) -> Row:
    account, amount = f"ACC-{scattered(n):08}", 1 + n * 7919 % 50_000
    return {
        "id": scattered(n, 2**40),
        "account": account,
        "merchant": f"M-{n % 997}",
        "amount": amount,
        "ts": START + n,
    }


def balance(
    line: Callable[[Row], str] = compact,
    header: str = "",
    key: str | list[str] = "account",
    time: str = "ts",
    first_key: str = "ACC-00000000",
    keys: int = KEYS,
) -> Callable[[int], Plan]:
    """The balance sample over transactions that `line` writes. Each `keys`th one is of the first key."""

    def plan(records: int) -> Plan:
        job = source("txns", time) + operator("balance", "samples/balance", f"key = {json.dumps(key)}")
        total = sum(txn(n % KEYS)["amount"] for n in range(0, records, keys))
        lines = chain([header], repeated(lambda n: line(txn(n)), records))
        return Plan(job, {"txns": lines}, records, {"account": first_key, "balance": total})

    return plan


def padding(row: Row) -> Row:
    """95 fields that no operator reads."""
    values = (row["amount"], row["merchant"], row["amount"] / 100, row["id"] % 2 == 0)
    return {f"field_{n}": values[n % 4] for n in range(95)}


def csv_line(cells: Iterable[object]) -> str:
    return ",".join(map(str, cells)) + "\n"


def quoted_csv(row: Row) -> str:
    return csv_line(f'"{cell}"' for cell in {**row, "merchant": f'{row["merchant"]}, ""Ltd""'}.values())


def nested(row: Row) -> str:
    basket = [{"sku": row["merchant"], "count": n} for n in range(row["amount"] % 4)]
    user = {"id": row["account"], "address": {"city": "Leeds", "lines": ["1 High St", "Flat 2"]}}
    return compact(
        {"meta": {"id": row["id"], "ts": row["ts"]}, "user": user, "basket": basket, "amount": row["amount"]}
    )


def shuffled(row: Row) -> str:
    return compact(dict(random.Random(row["id"]).sample(list(row.items()), len(row))))


def optional(row: Row) -> str:
    extras = {"coupon": "SPRING", "tip": 150, "note": None, "is_online": True, "device": "ios", "retries": 2}
    chance = random.Random(row["id"])
    return compact({**{name: value for name, value in extras.items() if chance.random() < 0.5}, **row})


def foreign(row: Row) -> Row:
    return {**row, "account": f"Zoë-{row['account']}", "merchant": f"東京の店 {row['merchant']}"}


def escaped(row: Row) -> str:
    return json.dumps({**foreign(row), "note": 'said "hi"\n\tC:\\temp'}, separators=(",", ":")) + "\n"


def iso_time(row: Row) -> str:
    return compact({**row, "ts": datetime.fromtimestamp(row["ts"] / 1000, UTC).isoformat(timespec="milliseconds")})


def small_files(records: int) -> Plan:
    lines = [compact(txn(n)) for n in range(KEYS)]
    files: Files = {
        f"txns/{start // 100}.jsonl": islice(lines, start % KEYS, start % KEYS + min(100, records - start))
        for start in range(0, records, 100)
    }
    return replace(balance()(records), files=files)


def with_dead_letters(line: Callable[[Row], str]) -> Callable[[int], Plan]:
    def plan(records: int) -> Plan:
        whole = balance(lambda row: line(row) if row["ts"] % 10 == 9 else compact(row))(records)
        return replace(whole, rows=records - records // 10, dead_letters=records // 10)

    return plan


def many_keys(keys: int, rounds: int = 1) -> Plan:
    """Each key has one record in each round."""
    lines = (f'{{"account":"ACC-{scattered(n, keys):08}","amount":7,"ts":{START + n}}}\n' for n in range(keys * rounds))
    return Plan(balance()(0).job, {"txns": lines}, keys * rounds, {"account": "ACC-00000000", "balance": 7 * rounds})


BULK = source("commands") + operator("bulk", "tests/guests/bulk", 'key = "k"')


def commands(op: str, numbers: Iterable[int]) -> Iterator[str]:
    return (f'{{"k":"one","op":"{op}","n":{n}}}\n' for n in numbers)


def all_below(count: int) -> Iterator[int]:
    return (scattered(n, count) for n in range(count))


def answer(op: str, n: int, key: str = "one") -> Row:
    return {"k": key, "op": op, "n": n}


def large_values(records: int) -> Plan:
    def line(n: int) -> str:
        return compact({"k": n, "op": "replace", "n": 0, "text": random.Random(n).randbytes(50_000).hex()})

    keys = max(1, records // 4)
    return Plan(BULK, {"commands": (line(n % keys) for n in range(records))}, records, answer("replace", 100_000, "0"))


def filling(write: str, read: str) -> Callable[[int], Plan]:
    def plan(records: int) -> Plan:
        lines = chain(commands(write, all_below(records)), commands(read, [0]))
        return Plan(BULK, {"commands": lines}, 1, answer(read, sum(range(records))))

    return plan


def scanning(write: str, read: str) -> Callable[[int], Plan]:
    """Ten passes over a restored collection. Each element that is read counts as a record."""

    def plan(records: int) -> Plan:
        history: Files = {"commands": commands(write, range(records // 10))}
        return Plan(BULK, {"commands": commands(read, range(10))}, 10, answer(read, sum(range(records // 10))), history)

    return plan


def map_lookups(records: int) -> Plan:
    history: Files = {"commands": commands("put", range(records))}
    return Plan(BULK, {"commands": commands("get", all_below(records))}, records, answer("get", records - 1), history)


def timers(records: int) -> Plan:
    return Plan(BULK, {"commands": commands("timer", all_below(records))}, records, answer("timer", records - 1))


def counts(records: int) -> Files:
    return {"commands": repeated(lambda n: compact(answer("count", n, f"K-{scattered(n)}")), records)}


def refused(records: int) -> Plan:
    lines = repeated(lambda n: compact(answer("fail" if n % 10 == 9 else "count", n, f"K-{n}")), records)
    witness = answer("count", len(range(0, records, KEYS)), "K-0")
    return Plan(BULK, {"commands": lines}, records - records // 10, witness, dead_letters=records // 10)


def pipeline(records: int) -> Plan:
    upstream = ["commands", *(f"stage-{n}" for n in range(7))]
    job = source("commands") + "".join(
        operator(f"stage-{n}", "tests/guests/bulk", f'key = "k", inputs.commands.from = "{name}"')
        for n, name in enumerate(upstream)
    )
    return Plan(job, counts(records), records, answer("count", len(range(0, records, KEYS)), "K-0"))


def two_edges(records: int) -> Plan:
    """Each record goes down both sides of a diamond, so the last stage gets its two inputs by turns."""
    job = source("commands") + "".join(operator(side, "tests/guests/bulk", 'key = "k"') for side in "ab")
    job += operator("junction", "tests/guests/junction", 'key = "k", inputs.left.from = "a", inputs.right.from = "b"')
    return Plan(job, counts(records), 2 * records, {"k": "K-0", "n": 2 * len(range(0, records, KEYS))})


def windowed(guest: str, window: str, seconds: Iterable[int], keys: int) -> tuple[str, Files]:
    """Each key has a record at each of these seconds."""
    job = source("items", "ts") + operator("windows", guest, f'key = "k", window = {window}')
    return job, {"items": (f'{{"k":{k},"n":1,"ts":{START + s * 1000}}}\n' for s in seconds for k in range(keys))}


def sliding_windows(records: int) -> Plan:
    """A record is in sixty windows."""
    keys, seconds = 100, records // 100
    job, files = windowed("tests/guests/tally", '{ sliding = "1m", every = "1s" }', range(seconds), keys)
    return Plan(job, files, keys * (seconds + 59), {"count": min(seconds, 60)})


def session_windows(records: int) -> Plan:
    """Sessions of five records."""
    keys, sessions = 1000, records // 5000
    seconds = (60 * session + n for session in range(sessions) for n in range(5))
    job, files = windowed("tests/guests/windows", '{ session = "30s" }', seconds, keys)
    return Plan(job, files, keys * sessions, {"key": "0", "start": START, "end": START + 34_000, "items": "1,1,1,1,1"})


RULES = source("txns") + source("rules") + operator("rules", "samples/fraud-rules", 'key = "account"')


def rules(count: int) -> Iterator[str]:
    return (f'{{"rule":"R-{n}","merchant":"M-{n}","limit":0}}\n' for n in all_below(count))


def broadcast_writes(records: int) -> Plan:
    return Plan(RULES, {"txns": [], "rules": rules(records)}, 0, None)


def broadcast_reads(records: int) -> Plan:
    txns = (f'{{"id":{n},"account":"A-{n % KEYS}","merchant":"M-{n}","amount":1}}\n' for n in all_below(records))
    witness = {"rule": "R-0", "account": "A-0", "id": 0}
    return Plan(RULES, {"txns": txns}, records, witness, history={"txns": [], "rules": rules(records)})


COLUMNS = csv_line(txn(0))
LONG = "x" * 1012

CASES = {
    "clean-json": Case(2_000_000, balance(), BOTH),
    "large-file": Case(20_000_000, balance()),
    "small-files": Case(500_000, small_files),
    "standard-streams": Case(2_000_000, lambda records: replace(balance()(records), is_piped=True)),
    "csv": Case(2_000_000, balance(lambda row: csv_line(row.values()), COLUMNS)),
    "csv-quoted": Case(2_000_000, balance(quoted_csv, COLUMNS)),
    "csv-wide": Case(
        300_000, balance(lambda row: csv_line((padding(row) | row).values()), csv_line(padding(txn(0)) | txn(0)))
    ),
    "json-wide": Case(200_000, balance(lambda row: compact(padding(row) | row))),
    "json-nested": Case(1_000_000, balance(nested, key="user.id", time="meta.ts")),
    "json-spaced": Case(2_000_000, balance(lambda row: json.dumps(row) + "\n")),
    "json-shuffled": Case(2_000_000, balance(shuffled)),
    "json-optional": Case(2_000_000, balance(optional)),
    "json-escapes": Case(1_000_000, balance(escaped, first_key="Zoë-ACC-00000000")),
    "json-non-ascii": Case(2_000_000, balance(lambda row: compact(foreign(row)), first_key="Zoë-ACC-00000000")),
    "iso-times": Case(2_000_000, balance(iso_time)),
    "hot-key": Case(2_000_000, balance(lambda row: compact(row | {"account": "hot"}), first_key="hot", keys=1), BOTH),
    "many-keys": Case(1_000_000, many_keys, BOTH),
    "long-keys": Case(
        200_000,
        balance(lambda row: compact(row | {"account": LONG + row["account"]}), first_key=LONG + "ACC-00000000"),
        BOTH,
    ),
    "composite-keys": Case(2_000_000, balance(key=["account", "merchant"], first_key='["ACC-00000000","M-0"]')),
    "large-values": Case(2_000, large_values, BOTH),
    "list-append": Case(1_000_000, filling("append", "sum-list"), BOTH),
    "list-scan": Case(10_000_000, scanning("append", "sum-list"), BOTH),
    "map-put": Case(1_000_000, filling("put", "sum-map"), BOTH),
    "map-get": Case(1_000_000, map_lookups, BOTH),
    "map-scan": Case(10_000_000, scanning("put", "sum-map"), BOTH),
    "timers-on-one-key": Case(500_000, timers, BOTH),
    "sliding-windows": Case(100_000, sliding_windows, BOTH),
    "session-windows": Case(500_000, session_windows, BOTH),
    "eight-stages": Case(1_000_000, pipeline),
    "two-edges": Case(200_000, two_edges),
    "broadcast-put": Case(200_000, broadcast_writes, BOTH),
    "broadcast-get": Case(200_000, broadcast_reads, BOTH),
    "undecodable-tenth": Case(1_000_000, with_dead_letters(lambda row: compact(row | {"amount": "many"}))),
    "refused-tenth": Case(20_000, refused),
}
