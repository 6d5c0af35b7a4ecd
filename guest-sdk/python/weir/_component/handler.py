"""The `handler` export."""

from collections.abc import Iterator
from contextlib import contextmanager

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import bulk, call, output, state, types

from .. import _dispatch as dispatch
from .._definition import definition
from .._host import Host
from .._time import TimeDomain
from .descriptor import describe
from .report import report


def _emit(position: int, rows: int, columns: list[tuple[bytes, bytes, bytes]], origins: bytes) -> None:
    output.emit(position, types.Table(rows, [types.Column(*buffers) for buffers in columns]), origins)


_HOST = Host(call, state, bulk, _emit)


class Handler(exports.Handler):
    """Hands each call to the SDK. An exception that left one would trap, and lose its message."""

    def describe(self) -> types.Descriptor:
        return describe(definition)

    def process(self, input: int, records: types.Table, slots: bytes) -> None:
        with _reporting():
            dispatch.process(_HOST, input, records.rows, records.columns, slots)

    def on_timers(self, domain: types.TimeDomain, rows: int) -> None:
        with _reporting():
            dispatch.on_timers(_HOST, TimeDomain(domain.value), rows)

    def on_windows(self, rows: int) -> None:
        with _reporting():
            dispatch.on_windows(_HOST, rows)

    def merge(self, state: int, target: bytes, source: bytes) -> bytes:
        with _reporting():
            return definition.states[state]._merge(target, source)

    def check(self, state: int, value: bytes) -> None:
        with _reporting():
            definition.states[state]._decode_value(value)

    def on_keys(self, input: int, cause: types.Table, rows: int) -> None:
        with _reporting():
            dispatch.on_keys(_HOST, input, cause.columns, rows)

    def on_restore(self) -> None:
        with _reporting():
            dispatch.run_hook(_HOST, "on_restore")

    def on_finish(self) -> None:
        with _reporting():
            dispatch.run_hook(_HOST, "on_finish")


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except dispatch.RowFailed as failed:
        raise Err(types.Failure(failed.row, report(failed.error))) from None
    except BaseException as error:  # noqa: BLE001
        raise Err(types.Failure(None, report(error))) from None
