"""The operator of tests/test_sdk_python.py: it evaluates each record's `code`, and emits the `repr` of the result."""

import logging
from dataclasses import dataclass
from typing import Any

import weir
from pricing.parse import cents
from slugify import slugify

logging.basicConfig(format="<%(message)s>")


@dataclass
class Command:
    code: str


@dataclass
class Answer:
    text: str
    n: int | None = None


@dataclass
class Basket:
    owner: str
    items: list[str]


ANSWERS = weir.Output("answers", Answer)
STATES = {
    "number": weir.ValueState("number", int),
    "text": weir.ValueState("text", str),
    "basket": weir.ValueState("basket", Basket),
    "baskets": weir.MapState("baskets", str, Basket),
    "table": weir.MapState("table", int, str),
    "names": weir.ListState("names", str),
}


def price(text: str) -> int:
    return cents(text)


def emit_despite(*bad: Any) -> str:
    try:
        ANSWERS.emit(Answer(*bad))
    except TypeError:
        return "caught"
    return "emitted"


NAMES = {each.__name__: each for each in (Answer, Basket, emit_despite, logging, price, slugify)}


@weir.on_record("commands")
def process(ctx: weir.Context, command: Command) -> None:
    result = eval(command.code, {**STATES, **NAMES, "ctx": ctx, "emit": ANSWERS.emit})
    if result is not None:
        ANSWERS.emit(Answer(repr(result)))
