"""The lower median of each account's amounts in each minute, with list state and a timer for each minute."""

from dataclasses import dataclass
from statistics import median_low

import weir

MINUTE_MS = 60_000


@dataclass
class Txn:
    amount: int


@dataclass
class Buffered:
    time: weir.Timestamp
    amount: int


@dataclass
class Median:
    account: str
    start: int
    count: int
    median: int


BUFFERED = weir.ListState("buffered", Buffered)
MEDIANS = weir.Output("medians", Median)


@weir.on_record("txns")
def process(ctx: weir.Context, txn: Txn) -> None:
    time = ctx.time_ms
    BUFFERED.append(Buffered(time, txn.amount))
    ctx.register_timer(minute_of(time) + MINUTE_MS - 1)


@weir.on_timer
def on_timer(ctx: weir.Context, timer: weir.Timer) -> None:
    entries = BUFFERED.drain()
    BUFFERED.extend(entry for entry in entries if entry.time > timer.time_ms)
    due = [entry.amount for entry in entries if entry.time <= timer.time_ms]
    MEDIANS.emit(Median(ctx.key, minute_of(timer.time_ms), len(due), median_low(due)))


def minute_of(time: int) -> int:
    return time - time % MINUTE_MS
