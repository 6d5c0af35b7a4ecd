"""Sums up each window's readings with every kind of state that sessions can merge."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import weir


@dataclass
class Reading:
    n: int


@dataclass
class Summary:
    key: str
    start: datetime
    end: datetime
    highest: int | None
    mean: int | None
    count: int


@dataclass
class Mean:
    sum: int = 0
    count: int = 0

    def add(self, value: int) -> None:
        self.merge(Mean(value, 1))

    def merge(self, other: "Mean") -> None:
        self.sum += other.sum
        self.count += other.count

    def result(self) -> int:
        return int(Decimal(self.sum) / self.count)


HIGHEST = weir.ReducingState("highest", int, max)
MEAN = weir.AggregatingState("mean", Mean)
SEEN = weir.ListState("seen", int)
SUMMARIES = weir.Output("summaries", Summary)


@weir.on_record("readings")
def process(ctx: weir.Context, reading: Reading) -> None:
    HIGHEST.add(reading.n)
    MEAN.add(reading.n)
    SEEN.append(reading.n)


@weir.on_window
def on_window(ctx: weir.Context, window: weir.Window) -> None:
    SUMMARIES.emit(Summary(ctx.key, window.start, window.end, HIGHEST.get(), MEAN.get(), len(SEEN)))
