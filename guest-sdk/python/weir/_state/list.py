"""Lists, of a key or of a task."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Generic, TypeVar

from .._call import APPEND, CLEAR, TOUCH, call
from .._codecs import packed
from .base import State, Ttl

_T = TypeVar("_T")

# A list that outgrows this is left to plain calls, which bounds the cost of an append.
_MOST_PAGE_BYTES = 2 << 10


class ListState(State, Generic[_T]):
    """A list for each key. Iteration reads it a page at a time and gives copies; do not change the list meanwhile.

    PRICES = weir.ListState("prices", int)
    PRICES.append(price)
    highest = max(PRICES)
    """

    __slots__ = ("_edited",)
    _kind = "list"

    def __init__(self, name: str, element_type: type[_T], *, ttl: Ttl | timedelta | None = None) -> None:
        super().__init__(name, element_type, ttl)

    def append(self, element: _T) -> None:
        """Adds an element to the end. It never reads the list."""
        self._append(self._slot(), self._pack(element))

    def extend(self, elements: Iterable[_T]) -> None:
        """Adds elements to the end: all of them or, if it raises, none."""
        slot = self._slot()
        for entry in [self._pack(element) for element in elements]:
            self._append(slot, entry)

    def set(self, elements: Iterable[_T]) -> None:
        """Replaces the elements. The new ones may come from iterating over this list."""
        slot, entries = self._slot(), [self._pack(element) for element in elements]
        self.clear()
        for entry in entries:
            self._append(slot, entry)

    def clear(self) -> None:
        """Removes all the elements."""
        slot = self._slot()
        call.change(CLEAR, self._id, slot)
        if self._loaded is not None:
            self._edited[slot] = b""

    def drain(self) -> list[_T]:
        """Removes all the elements and returns them."""
        elements = list(iter(self))
        self.clear()
        return elements

    def __iter__(self) -> Iterator[_T]:
        decode, from_plain = self._codec.decode, self._codec.from_plain
        for data in self._elements(self._slot()):
            yield decode(data) if from_plain is None else from_plain(decode(data))

    def __len__(self) -> int:
        """How many elements there are. It reads them all."""
        return sum(1 for _ in self._elements(self._slot()))

    def __bool__(self) -> bool:
        """Whether there is an element. It refreshes no TTL."""
        slot = self._slot()
        page = self._page(slot)
        return not call.flush().state.is_empty(self._id, slot) if page is None else bool(page)

    def _pack(self, element: _T) -> bytes:
        return packed.pack(self._codec.encode(self._codec.to_plain(element)))

    def _append(self, slot: int, entry: bytes) -> None:
        call.change(APPEND, self._id, slot, entry)
        if self._loaded is not None:
            page = self._page(slot)
            self._edited[slot] = None if page is None or len(page) > _MOST_PAGE_BYTES else page + entry

    def _page(self, slot: int) -> bytes | None:
        """The whole list, if it is known."""
        return self._edited[slot] if slot in self._edited else self._load().content(slot)

    def _elements(self, slot: int) -> Iterator[bytes]:
        whole = self._page(slot)
        if whole is None:
            return self._read_pages(slot)
        if self._load().report_reads:
            call.change(TOUCH, self._id, slot)
        return packed.strings(whole)

    def _read_pages(self, slot: int) -> Iterator[bytes]:
        cursor: int | None = 0
        while cursor is not None:
            page = call.flush().state.list_read(self._id, slot, cursor)
            yield from packed.strings(page.elements)
            cursor = page.next

    def _forget(self) -> None:
        super()._forget()
        # The pages that have changed since they were loaded.
        self._edited: dict[int, bytes | None] = {}


class _TaskList(ListState[_T]):
    __slots__ = ()
    _is_keyed = False

    def __init__(self, name: str, element_type: type[_T]) -> None:
        super().__init__(name, element_type)


class SplitListState(_TaskList[_T]):
    """A list for each task. When parallelism changes, all tasks' elements are dealt round-robin."""

    __slots__ = ()
    _kind = "split-list"


class UnionListState(_TaskList[_T]):
    """A list for each task. On every restore it gets all tasks' elements; keep this task's part in `on_restore`."""

    __slots__ = ()
    _kind = "union-list"
