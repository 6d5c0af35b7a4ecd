"""What the SDK needs of the host.

Only `_component` imports the generated bindings, so the rest can be imported and type-checked without them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ._codecs.columns import Column


class Cells(Protocol):
    """`bulk.cells`."""

    status: bytes
    ends: bytes
    data: bytes
    report_reads: bool


class ListPage(Protocol):
    """`state.list-page`."""

    elements: bytes
    next: int | None


class CallInterface(Protocol):
    """`call`."""

    def keys(self) -> Column: ...
    def times(self) -> bytes: ...
    def watermarks(self) -> bytes: ...
    def windows(self) -> bytes: ...
    def now(self) -> int: ...
    def task(self) -> tuple[int, int]: ...
    def config(self, name: str) -> str | None: ...


class StateInterface(Protocol):
    """The reads of `state`. Writes go in the change list."""

    def value_get(self, state: int, slot: int) -> bytes | None: ...
    def list_read(self, state: int, slot: int, cursor: int) -> ListPage: ...
    def map_get(self, state: int, slot: int, key: bytes) -> bytes | None: ...
    def map_read(self, state: int, slot: int, after: bytes | None) -> bytes: ...
    def is_empty(self, state: int, slot: int) -> bool: ...
    def visit_keys(self, state: int) -> None: ...


class BulkInterface(Protocol):
    """`bulk`."""

    def load(self, state: int) -> Cells: ...
    def apply(self, changes: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class Host:
    """The imports of the `weir:operator` world."""

    call: CallInterface
    state: StateInterface
    bulk: BulkInterface
    # Takes an output, the number of rows, each column's buffers, and the origins.
    emit: Callable[[int, int, list[tuple[bytes, bytes, bytes]], bytes], None]
