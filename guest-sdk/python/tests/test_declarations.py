"""Each mistake in declaring an operator is named as soon as `main.py` is imported."""

import re
from collections.abc import Iterator

import pytest
import weir
from weir._call import call
from weir._definition import Definition, definition

PRELUDE = """
from dataclasses import InitVar, dataclass
from datetime import timedelta
from typing import Annotated
import weir

@dataclass
class Row:
    n: int

def row(**annotations):
    return dataclass(type("Made", (), {"__annotations__": annotations}))

def process(ctx, row: Row): ...
def untyped(ctx, row): ...
def of_dicts(ctx, row: dict): ...
def yielding(ctx, row: Row): yield row
"""


def run(source: str) -> None:
    exec(PRELUDE + source, {"__name__": __name__})  # noqa: S102


@pytest.fixture(autouse=True)
def blank_operator() -> Iterator[None]:
    call.end()
    yield
    Definition.__init__(definition)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "the operator has no input"),
        ("weir.on_record(process)", "takes the name of an input"),
        ("weir.on_record('a b')(process)", "must be 1 to 255 letters"),
        ("weir.on_record('a')(untyped)", "annotate `row` of `untyped`"),
        ("weir.on_record('a')(of_dicts)", "input `a`: a row must be a dataclass"),
        ("weir.on_record('a')(yielding)", "`yielding` must not be async or yield"),
        ("weir.on_record('a')(process); weir.on_broadcast('a')(process)", "two inputs are named `a`"),
        ("weir.on_record('a')(process); weir.on_keys('a')(process)", "must come after @weir.on_broadcast('a')"),
        ("weir.on_broadcast('a')(process); weir.on_keys('a')(of_dicts)", "needs a function that takes a Row"),
        ("weir.on_finish(process)", "`process` must take (ctx)"),
        ("weir.on_timer(untyped); weir.on_timer(untyped)", "two functions have @weir.on_timer"),
        ("weir.on_record('a')(process); weir.on_timer(untyped); weir.on_window(untyped)", "has no timers"),
        ("weir.Output('o', row(n=complex))", "field `n` of output `o`: weir has no type for <class 'complex'>"),
        ("weir.Output('o', row(n=int | str))", "weir has no type for int | str"),
        ("weir.Output('o', row(n=Row))", "rows do not nest"),
        ("weir.Output('o', row(n=dict[int, int]))", "JSON cannot hold dict[int, int]"),
        ("weir.Output('o', row(n=Annotated[int, weir.PAYLOAD]))", "a payload must be str"),
        ("weir.Output('o', row(n=int, p=Annotated[str, weir.PAYLOAD]))", "must be its only field"),
        ("weir.Output('o', row(n=int, m=Annotated[int, weir.Field('n')]))", "have the same name"),
        ("weir.ValueState('s', int); weir.ListState('s', int)", "two states are named `s`"),
        ("weir.ValueState('s', int | None)", "state `s`: None cannot be stored"),
        ("weir.ValueState('s', row(n=int, m=InitVar[int]))", "Made cannot be made from its fields"),
        ("weir.ValueState('s', int, ttl=60)", "a TTL must be a timedelta"),
        ("weir.ValueState('s', int, ttl=timedelta(0))", "at least a millisecond"),
        ("weir.MapState('s', float, int)", "the key of state `s` must be"),
        ("weir.ReducingState('s', int, 0)", "needs a function"),
        ("weir.AggregatingState('s', Row)", "the methods add, merge and result"),
    ],
)
def test_a_mistake_is_named(source: str, message: str) -> None:
    with pytest.raises(weir.DeclarationError, match=re.escape(message)):
        run(source)
        definition.complete()


@pytest.mark.parametrize(
    "source",
    [
        "weir.ValueState('s', int).set(1)",
        "weir.SplitListState('s', int).append(1)",
        "weir.Output('o', Row).emit(Row(1))",
    ],
)
def test_state_and_outputs_cannot_be_used_during_the_import(source: str) -> None:
    with pytest.raises(RuntimeError, match="only while weir is calling"):
        run(source)


def test_nothing_can_be_declared_after_the_import() -> None:
    run("weir.on_record('a')(process)")
    definition.complete()
    with pytest.raises(weir.DeclarationError, match="state `s` is declared too late"):
        weir.ValueState("s", int)
