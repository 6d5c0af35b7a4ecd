"""From the host's calls, a batch at a time, to the operator's functions, a row at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, repeat
from typing import Any

from ._call import NO_SLOT, call
from ._codecs import buffers
from ._codecs.columns import Column
from ._context import Context
from ._definition import definition
from ._host import Host
from ._output import Output
from ._state.base import State
from ._time import TimeDomain, Timer


class RowFailed(Exception):
    """An operator's function has raised `error` for a row of the call."""

    def __init__(self, row: int, error: BaseException) -> None:
        self.row, self.error = row, error


def process(host: Host, position: int, rows: int, table: Sequence[Column], slots: bytes) -> None:
    """Runs an input's function on each record."""
    source = definition.inputs[position]
    each_slot, values = buffers.numbers("I", slots) or repeat(NO_SLOT), source.decode(table)
    with _transaction(host) as ctx:
        source.for_each(source.function, ctx, buffers.counting(rows), each_slot, values)


def on_keys(host: Host, position: int, cause: Sequence[Column], rows: int) -> None:
    """Runs an input's visitor on each key, with the record that asked."""
    source = definition.inputs[position]
    if source.visitor is None:
        raise RuntimeError(f"keys are to be visited, but no function has @weir.on_keys({source.name!r})")
    with _transaction(host) as ctx:
        source.for_each(source.visitor, ctx, range(rows), range(rows), map(cycle, source.decode(cause)))


def on_timers(host: Host, domain: TimeDomain, rows: int) -> None:
    """Runs `on_timer` on each timer. A checkpoint may hold timers though the operator no longer has the function."""
    if function := definition.hooks.get("on_timer"):
        _for_each_slot(host, range(rows), lambda ctx: function(ctx, Timer(ctx.time_ms, domain)))


def on_windows(host: Host, rows: int) -> None:
    """Runs `on_window` on each window."""
    function = definition.hooks["on_window"]
    _for_each_slot(host, range(rows), lambda ctx: function(ctx, ctx.window))


def run_hook(host: Host, name: str) -> None:
    """Runs `on_restore` or `on_finish`, if the operator has it."""
    if function := definition.hooks.get(name):
        _for_each_slot(host, [NO_SLOT], function)


def _for_each_slot(host: Host, slots: Iterable[int], function: Callable[[Context], object]) -> None:
    with _transaction(host) as ctx:
        for call.row, call.slot in enumerate(slots):
            function(ctx)


@contextmanager
def _transaction(host: Host) -> Iterator[Context]:
    """Hands the host all that the rows have done, unless one fails. Nothing is kept for the next call."""
    parts: list[State | Output[Any]] = [*definition.states, *definition.outputs]
    call.begin(host)
    try:
        yield Context()
    except BaseException as error:
        raise RowFailed(call.row, error) from error
    else:
        for part in parts:
            part._flush()
        call.flush()
    finally:
        for part in parts:
            part._forget()
        call.end()
