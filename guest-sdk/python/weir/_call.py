"""The call that is under way: its current row, and the changes that the host has not seen yet."""

import struct
from collections.abc import Collection
from typing import Final

from ._codecs.buffers import pack_numbers, scatter
from ._host import Host

# The codes of `wit/README.md`.
CLEAR, SET, APPEND, PUT, REMOVE, TOUCH, TOUCH_ENTRY, REGISTER_TIMER, DELETE_TIMER = range(9)

# The slot of a row that has no key. It is past the end of any list, so that one IndexError stands for both this and a
# list that has not been fetched yet, and the common case tests for neither.
NO_SLOT: Final = 2**30 - 1

# Both keep a list well under the host's limit of 262,144 changes.
_MOST_CHANGE_BYTES = 1 << 20
_MOST_SETS = 1 << 16

_header = struct.Struct("<BxHI").pack


class Call:
    """The one instance is `call`."""

    __slots__ = ("_changes", "_host", "row", "slot")

    def __init__(self) -> None:
        self._changes = bytearray()
        self._host: Host | None = None
        self.row = 0
        self.slot = NO_SLOT

    def begin(self, host: Host) -> None:
        self._host = host

    def end(self) -> None:
        """Drops whatever has not been applied."""
        self._changes.clear()
        self._host, self.row, self.slot = None, 0, NO_SLOT

    def host(self) -> Host:
        """The host, which may not have seen the latest changes. It raises outside a call."""
        if self._host is None:
            raise RuntimeError("state and outputs can be used only while weir is calling the operator's functions")
        return self._host

    def change(self, code: int, state: int, slot: int, rest: bytes = b"") -> None:
        """Adds a change to the list."""
        changes = self._changes
        changes += _header(code, state, slot) + rest
        if len(changes) >= _MOST_CHANGE_BYTES:
            self.flush()

    def flush(self) -> Host:
        """Applies the list, and gives the host."""
        host = self.host()
        if self._changes:
            host.bulk.apply(bytes(self._changes))
            self._changes.clear()
        return host

    def set_all(self, state: int, slots: Collection[int], code: str, values: Collection[object]) -> None:
        """Applies a `SET` for each slot, of values that have this `struct` code."""
        width = struct.calcsize(code)
        blank = _header(SET, state, 0) + bytes([width]) + bytes(width)
        changes = bytearray(blank) * len(slots)
        scatter(pack_numbers("I", slots), 4, changes, 4, len(blank))
        scatter(pack_numbers(code, values), width, changes, len(blank) - width, len(blank))
        step = _MOST_SETS * len(blank)
        for start in range(0, len(changes), step):
            self.flush().bulk.apply(bytes(changes[start : start + step]))


call: Final = Call()
