"""Does what each command says, and emits what it reads."""

import logging
import operator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

import weir
from weir import Context, TimeDomain, Ttl

log = logging.getLogger(__name__)


@dataclass
class Command:
    op: str
    n: int = 0
    text: str = ""


@dataclass
class Answer:
    key: str
    n: int | None
    text: str | None


@dataclass
class Sample:
    """A field of every type. It is read, stored and emitted."""

    flag: bool
    count: int
    ratio: float | None
    price: Decimal
    name: Annotated[str | None, weir.Field("user.name")]
    blob: bytes
    at: datetime
    extra: Any | None


@dataclass
class Line:
    text: Annotated[str, weir.PAYLOAD]


@dataclass
class Rule:
    name: str
    limit: int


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


TEN_SECONDS = timedelta(seconds=10)

VALUE = weir.ValueState("value", str)
TOTAL = weir.ValueState("total", int)
SAMPLE = weir.ValueState("sample", Sample)
LIST = weir.ListState("list", str)
MAP = weir.MapState("map", int, str)
JOINED = weir.ReducingState("joined", str, operator.add)
MEAN = weir.AggregatingState("mean", Mean)
RECENT = weir.ValueState("recent", str, ttl=Ttl(TEN_SECONDS, refresh_on_read=True))
TAGS = weir.MapState("tags", str, int, ttl=Ttl(TEN_SECONDS, refresh_on_read=True))
TRAIL = weir.ListState("trail", int, ttl=Ttl(TEN_SECONDS, clock=TimeDomain.EVENT))
RULES = weir.BroadcastState("rules", str, int)
BUFFER = weir.SplitListState("buffer", str)
SHARED = weir.UnionListState("shared", str)

ANSWERS = weir.Output("answers", Answer)
ECHOES = weir.Output("echoes", Sample)
COPIES = weir.Output("copies", Line)


def answer(ctx: Context, n: int | None, text: str | None) -> None:
    ANSWERS.emit(Answer(ctx.key, n, text))


@weir.on_record("commands")
def on_command(ctx: Context, command: Command) -> None:
    n, text = command.n, command.text
    match command.op:
        case "set":
            VALUE.set(text)
        case "get":
            answer(ctx, None, VALUE.get())
        case "add":
            TOTAL.set(TOTAL.get(0) + n)
            answer(ctx, TOTAL.get(), None)
        case "push":
            LIST.append(text)
        case "list":
            for at, element in enumerate(LIST):
                answer(ctx, at, element)
        case "put":
            MAP[n] = text
        case "lookup":
            answer(ctx, n, MAP.get(n))
        case "remove":
            MAP.discard(n)
        case "entries":
            answer(ctx, None, "".join(f"{key}={value};" for key, value in MAP.items()))
        case "empty":
            answer(ctx, int(not LIST), "list")
            answer(ctx, int(not MAP), "map")
        case "clear":
            VALUE.clear()
            LIST.clear()
            MAP.clear()
        case "fill":
            LIST.extend([text] * n)
            MAP.update(dict.fromkeys(range(n), text))
        case "measure":
            answer(ctx, len(LIST), "elements")
            answer(ctx, sum(MAP), "sum of keys")
        case "fold":
            JOINED.add(text)
            MEAN.add(n)
        case "folded":
            answer(ctx, MEAN.get(), JOINED.get())
        case "remember":
            RECENT.set(text)
            TAGS[text] = n
        case "recall":
            answer(ctx, TAGS.get(text), RECENT.get())
        case "mark":
            TRAIL.append(n)
        case "timer":
            ctx.register_timer(n)
        case "cancel":
            ctx.delete_timer(n)
        case "alarm":
            ctx.register_timer(ctx.now + timedelta(milliseconds=n), TimeDomain.PROCESSING)
        case "times":
            answer(ctx, ctx.time_ms, "time")
            answer(ctx, ctx.watermark_ms, "watermark")
            answer(ctx, ctx.now_ms, "now")
        case "task":
            answer(ctx, ctx.task, f"of {ctx.parallelism}")
        case "config":
            answer(ctx, None, ctx.config("greeting"))
            answer(ctx, None, ctx.config("unset"))
        case "rule":
            answer(ctx, RULES.get(text), text)
        case "buffer":
            BUFFER.append(text)
            SHARED.append(text)
        case "say":
            print("printed", text)
            log.warning("logged %s", text)
        case harm:
            # What a failing record has done must be undone.
            VALUE.set("spoilt")
            answer(ctx, None, "spoilt")
            assert harm != "crash", "it was told to crash"
            raise ValueError(f"it was told to {harm}")


@weir.on_record("samples")
def on_sample(ctx: Context, sample: Sample) -> None:
    """Emits the sample that the key stored before this one."""
    if earlier := SAMPLE.get():
        ECHOES.emit(earlier)
    SAMPLE.set(sample)


@weir.on_record("lines")
def on_line(ctx: Context, line: Line) -> None:
    COPIES.emit(line)


@weir.on_broadcast("rules")
def on_rule(ctx: Context, rule: Rule) -> None:
    RULES[rule.name] = rule.limit
    ctx.visit_keys(TOTAL)


@weir.on_keys("rules")
def judge_key(ctx: Context, rule: Rule) -> None:
    total = TOTAL.get()
    if total is not None and total > rule.limit:
        answer(ctx, total, rule.name)


@weir.on_timer
def on_timer(ctx: Context, timer: weir.Timer) -> None:
    answer(ctx, timer.time_ms, timer.domain.name.lower())


@weir.on_restore
def on_restore(ctx: Context) -> None:
    log.info("restored with %d shared", len(SHARED))


@weir.on_finish
def on_finish(ctx: Context) -> None:
    for text in BUFFER.drain():
        answer(ctx, None, text)
