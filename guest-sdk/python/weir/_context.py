"""What an operator's function can see and do."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any, TypeVar, overload

from ._call import DELETE_TIMER, NO_SLOT, REGISTER_TIMER, call
from ._codecs import buffers, columns, scalars
from ._codecs.values import ScalarCodec
from ._definition import definition
from ._errors import about
from ._state.base import Named
from ._time import LOWEST_MILLIS, TimeDomain, Window, to_datetime, to_millis

_T = TypeVar("_T")
_Default = TypeVar("_Default")

_TIMER_MILLIS = ScalarCodec(int, "the time of a timer")


class Context:
    """The current record, timer or window: its key and time, and the way to set timers.

    Each time comes as a `datetime` in UTC and, under a name that ends in `_ms`, as milliseconds since 1970.
    """

    def __init__(self) -> None:
        self._keys: Sequence[str] = ()

    @property
    def key(self) -> str:
        """The key. One of several fields is a JSON array of their texts. It is empty where there is no key."""
        try:
            return self._keys[call.slot]
        except IndexError:
            if call.slot == NO_SLOT:
                return ""
        self._keys = columns.decode(scalars.TEXT, call.host().call.keys())
        return self._keys[call.slot]

    @property
    def time(self) -> datetime:
        """The record's event time, the timer's time or the window's last millisecond. It raises if there is none."""
        return to_datetime(self.time_ms)

    @property
    def time_ms(self) -> int:
        """`time` in milliseconds."""
        time = self._times[call.row]
        if time == LOWEST_MILLIS:
            raise RuntimeError("there is no event time here; name the input's `time` field in the job file")
        return time

    @property
    def watermark(self) -> datetime | None:
        """The watermark, once there is one. A record whose time is at or before it is late."""
        millis = self.watermark_ms
        return None if millis is None else to_datetime(millis)

    @property
    def watermark_ms(self) -> int | None:
        """`watermark` in milliseconds."""
        watermark = self._watermarks[call.row]
        return None if watermark == LOWEST_MILLIS else watermark

    @property
    def now(self) -> datetime:
        """The processing time. It stands still during a batch."""
        return to_datetime(self.now_ms)

    @cached_property
    def now_ms(self) -> int:
        """`now` in milliseconds."""
        return call.host().call.now()

    @property
    def window(self) -> Window:
        """The window that the record is being added to. It raises in an operator that has no `on_window`."""
        if "on_window" not in definition.hooks or call.slot == NO_SLOT:
            raise RuntimeError("there is no window here")
        return Window(self._bounds[2 * call.slot], self._bounds[2 * call.slot + 1])

    @cached_property
    def task(self) -> int:
        """This task's number, from 0."""
        return call.host().call.task()[0]

    @cached_property
    def parallelism(self) -> int:
        """How many tasks run the operator."""
        return call.host().call.task()[1]

    @overload
    def config(self, name: str) -> str | None: ...
    @overload
    def config(self, name: str, *, default: _Default) -> str | _Default: ...
    @overload
    def config(self, name: str, parse: Callable[[str], _T]) -> _T | None: ...
    @overload
    def config(self, name: str, parse: Callable[[str], _T], default: _Default) -> _T | _Default: ...
    def config(self, name: str, parse: Callable[[str], Any] = str, default: object = None) -> Any:
        """A value from the operator's `config` table in the job file, or `default` if it is not set.

        `parse` gets a string as it is and anything else as JSON, so it may be `int`, `bool`, `Decimal` or `json.loads`.
        """
        text = _config_text(name)
        if text is None:
            return default
        try:
            return scalars.BOOL.to_plain(json.loads(text)) if parse is bool else parse(text)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise about(f"config `{name}` is {text!r}", error) from None

    def register_timer(self, time: datetime | int, domain: TimeDomain = TimeDomain.EVENT) -> None:
        """Asks for `on_timer` for this key once the domain's clock reaches `time`. Setting one twice sets it once."""
        _change_timer(REGISTER_TIMER, time, domain)

    def delete_timer(self, time: datetime | int, domain: TimeDomain = TimeDomain.EVENT) -> None:
        """Removes a timer of this key, if it is there."""
        _change_timer(DELETE_TIMER, time, domain)

    def visit_keys(self, keyed_state: Named) -> None:
        """While handling a broadcast record, has the input's `on_keys` called for every key that holds a state.

        The visit comes before the next record.
        """
        call.host().state.visit_keys([state.name for state in definition.states].index(keyed_state.name))

    @cached_property
    def _times(self) -> Sequence[int]:
        return buffers.numbers("q", call.host().call.times())

    @cached_property
    def _watermarks(self) -> Sequence[int]:
        return buffers.numbers("q", call.host().call.watermarks())

    @cached_property
    def _bounds(self) -> Sequence[int]:
        return buffers.numbers("q", call.host().call.windows())


@cache
def _config_text(name: str) -> str | None:
    return call.host().call.config(name)


def _change_timer(code: int, time: datetime | int, domain: TimeDomain) -> None:
    if "on_timer" not in definition.hooks:
        raise RuntimeError("a timer was set, but no function has @weir.on_timer")
    if call.slot == NO_SLOT:
        raise RuntimeError("a timer belongs to a key, but there is no key here")
    if type(domain) is not TimeDomain:
        raise about("the domain of a timer", scalars.mismatch(domain, "weir.TimeDomain"))
    millis = to_millis(time) if isinstance(time, datetime) else _TIMER_MILLIS.to_plain(time)
    call.change(code, domain, call.slot, _TIMER_MILLIS.encode(millis))
