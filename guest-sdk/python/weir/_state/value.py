"""Value state."""

from datetime import timedelta
from itertools import compress
from typing import Any, Final, Generic, TypeVar, overload

from .._call import CLEAR, SET, TOUCH, call
from .._codecs.buffers import counting, numbers
from .._codecs.packed import pack
from .._codecs.values import ScalarCodec
from .base import LOADED, NOTHING, State, Ttl

_T = TypeVar("_T")
_Default = TypeVar("_Default")

_UNREAD: Final = object()


class ValueState(State, Generic[_T]):
    """One value for each key. A read gives a copy, so a change to it counts only once it is `set`.

    VISITS = weir.ValueState("visits", int)
    VISITS.set(VISITS.get(0) + 1)
    """

    __slots__ = ("_cells", "_code", "_has_clears", "_is_written", "_restore", "_to_plain")
    _kind = "value"

    # For each slot a plain value, None or `_UNREAD`. Both lists are empty until the state is loaded.
    _cells: list[Any]
    _is_written: list[bool]
    _has_clears: bool

    def __init__(self, name: str, value_type: type[_T], *, ttl: Ttl | timedelta | None = None) -> None:
        super().__init__(name, value_type, ttl)
        self._to_plain, self._restore = self._codec.to_plain, self._codec.from_plain
        # Scalars of a fixed width are decoded and encoded for all slots at once.
        self._code = self._codec.scalar.code if isinstance(self._codec, ScalarCodec) else ""

    @overload
    def get(self) -> _T | None: ...
    @overload
    def get(self, default: _Default) -> _T | _Default: ...
    def get(self, default: object = None) -> object:
        """The value, or `default` if there is none."""
        try:
            plain = self._cells[call.slot]
        except IndexError:
            plain = _UNREAD
        if plain is _UNREAD:
            plain = self._read()
        if plain is None:
            return default
        return plain if self._restore is None else self._restore(plain)

    def set(self, value: _T) -> None:
        """Replaces the value."""
        plain = self._to_plain(value)
        try:
            self._is_written[call.slot] = True
        except IndexError:
            self._mark_written()
        self._cells[call.slot] = plain

    def clear(self) -> None:
        """Removes the value."""
        self._mark_written()
        self._cells[call.slot] = None
        self._has_clears = True

    def pop(self) -> _T | None:
        """Removes the value and returns it, if there is one."""
        value = self.get()
        self.clear()
        return value

    def _read(self) -> Any:
        slot = self._loaded_slot()
        if self._cells[slot] is _UNREAD:
            loaded = self._load()
            data = loaded.content(slot)
            if data is None:
                # The host returns an expired value only once, so this is not kept.
                data = call.host().state.value_get(self._id, slot)
                return None if data is None else self._codec.decode(data)
            if loaded.report_reads:
                call.change(TOUCH, self._id, slot)
            self._cells[slot] = self._codec.decode(data)
        return self._cells[slot]

    def _mark_written(self) -> None:
        slot = self._loaded_slot()
        self._is_written[slot] = True

    def _loaded_slot(self) -> int:
        slot = self._slot()
        if self._cells:
            return slot
        loaded = self._load()
        self._is_written = [False] * len(loaded.status)
        values = numbers(self._code, loaded.data) if self._code and not loaded.report_reads else ()
        if len(values) == len(loaded.status):
            self._cells = list(values)
        else:
            each = iter(values)
            self._cells = [
                None if status == NOTHING else next(each, _UNREAD) if status == LOADED else _UNREAD
                for status in loaded.status
            ]
        return slot

    def _flush(self) -> None:
        """Writes each slot's last value, which is all that the host needs."""
        slots = list(compress(counting(len(self._cells)), self._is_written))
        values = list(compress(self._cells, self._is_written))
        if self._code and not self._has_clears:
            call.set_all(self._id, slots, self._code, values)
            return
        for slot, plain in zip(slots, values, strict=True):
            if plain is None:
                call.change(CLEAR, self._id, slot)
            else:
                call.change(SET, self._id, slot, pack(self._codec.encode(plain)))

    def _forget(self) -> None:
        super()._forget()
        self._cells, self._is_written, self._has_clears = [], [], False
