"""The input generator and the plain reference answers for the five workloads of docs/performance.md."""

import json
import random
import shutil
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

SESSION_GAP = 30_000
WINDOW = 60_000
START = 1_700_000_000_000


def transactions(events: int, accounts: int, seed: int = 1, skew: float = 1.0) -> Iterator[tuple[int, str]]:
    """Yield (account number, JSON line). Each account is in time order; across accounts, disorder is under 4 s.

    An account is seen every 10 s of event time on average. One event in ten repeats a recent id.
    A skew above 1 makes the low account numbers hot.
    """
    draw = random.Random(seed).random
    recent: deque[tuple[int, int, int, int]] = deque(maxlen=512)
    for n in range(events):
        if recent and draw() < 0.1:
            txn = recent[int(draw() * len(recent))]
        else:
            txn = (n * 2_654_435_761 % 2**40, int(draw() ** skew * accounts), int(draw() * 8), int(draw() * 50_000) + 1)
            recent.append(txn)
        ident, account, merchant, amount = txn
        ts = START + n * 10_000 // accounts - account * 7919 % 4000
        yield (
            account,
            (
                f'{{"id":{ident},"account":"ACC-{account:08}","merchant":"M-{(account + merchant * 37) % 1000}",'
                f'"amount":{amount},"ts":{ts}}}\n'
            ),
        )


def write_partitions(folder: Path, lines: Iterable[tuple[int, str]], partitions: int = 2, prefix: str = "txns") -> None:
    """Write one file per partition, an account always in the same one, as a keyed topic would hold them."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [(folder / f"{prefix}-{n}.jsonl").open("w", encoding="utf-8") for n in range(partitions)]
    for account, line in lines:
        files[account % partitions].write(line)
    for file in files:
        file.close()


def dataset(cache: Path, events: int, accounts: int, seed: int = 1, skew: float = 1.0) -> Path:
    """A folder of transactions in two partitions, written unless the cache has it."""
    folder = cache / f"input-{events}-{accounts}-{seed}-{skew}"
    if not folder.exists():
        partial = folder.with_name(folder.name + "-partial")
        shutil.rmtree(partial, ignore_errors=True)
        write_partitions(partial, transactions(events, accounts, seed, skew))
        partial.rename(folder)
    return folder


def visible_files(folder: Path) -> list[Path]:
    """The files under a folder, less those whose name, or a folder's, starts with '.' or '_'."""
    # A running job keeps making and removing hidden folders, so they are not entered.
    entries = [path for path in folder.glob("*") if not path.name.startswith((".", "_"))]
    return sorted(file for path in entries for file in (visible_files(path) if path.is_dir() else [path]))


def read_rows(folder: Path) -> list[Row]:
    return [json.loads(line) for path in visible_files(folder) for line in path.read_bytes().splitlines()]


def digest(folder: Path) -> tuple[int, int]:
    """(line count, checksum) of a folder's lines, whatever their order."""
    count = total = 0
    for path in visible_files(folder):
        with path.open("rb") as file:
            while lines := file.readlines(1 << 24):
                count += len(lines)
                total += sum(map(zlib.crc32, lines))
    return count, total


def multiset(rows: Iterable[Row]) -> Counter[str]:
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


def balance(txns: Iterable[Row]) -> Iterator[Row]:
    totals: Counter[str] = Counter()
    for t in txns:
        totals[t["account"]] += t["amount"]
        yield {"account": t["account"], "balance": totals[t["account"]]}


def merchant_spend(txns: Iterable[Row]) -> Iterator[Row]:
    totals: Counter[tuple[str, str]] = Counter()
    for t in txns:
        totals[t["account"], t["merchant"]] += t["amount"]
        yield {"account": t["account"], "merchant": t["merchant"], "total": totals[t["account"], t["merchant"]]}


def dedup(txns: Iterable[Row]) -> Iterator[Row]:
    seen: set[int] = set()
    for t in txns:
        if t["id"] not in seen:
            seen.add(t["id"])
            yield {"id": t["id"], "amount": t["amount"]}


def sessions(txns: Iterable[Row]) -> Iterator[Row]:
    current: dict[str, Row] = {}
    for t in txns:
        account = t["account"]
        if account in current and t["ts"] > current[account]["end"] + SESSION_GAP:
            yield current.pop(account)
        s = current.setdefault(account, {"account": account, "start": t["ts"], "end": 0, "count": 0, "total": 0})
        s.update(end=t["ts"], count=s["count"] + 1, total=s["total"] + t["amount"])
    yield from current.values()


def window_median(txns: Iterable[Row]) -> Iterator[Row]:
    windows: dict[tuple[str, int], list[int]] = defaultdict(list)
    for t in txns:
        windows[t["account"], t["ts"] // WINDOW * WINDOW].append(t["amount"])
    for (account, start), amounts in windows.items():
        median = sorted(amounts)[(len(amounts) - 1) // 2]
        yield {"account": account, "start": start, "count": len(amounts), "median": median}


REFERENCE: dict[str, Callable[[Iterable[Row]], Iterator[Row]]] = {
    "balance": balance,
    "merchant-spend": merchant_spend,
    "dedup": dedup,
    "sessions": sessions,
    "window-median": window_median,
}
