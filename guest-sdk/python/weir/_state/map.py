"""Maps, of a key or broadcast."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, Generic, TypeVar, overload

from .._call import CLEAR, PUT, REMOVE, TOUCH_ENTRY, call
from .._codecs import packed
from .._codecs.values import KeyCodec
from .base import State, Ttl

_K = TypeVar("_K")
_V = TypeVar("_V")
_Default = TypeVar("_Default")

_REQUIRED: Any = object()

# A view stops growing at this many entries, which bounds its memory and the cost of sorting it.
_MOST_KNOWN_ENTRIES = 512


class _View:
    """What is known of one slot's map."""

    __slots__ = ("known", "page")

    def __init__(self, page: bytes | None) -> None:
        # Plain keys and values that were read or written. None marks a key that was removed.
        self.known: dict[Any, Any] = {}
        # All the other entries, undecoded, unless only the host has them.
        self.page = page


class MapState(State, Generic[_K, _V]):
    """A sorted map for each key, which is used as a dict is. A read gives a copy of the value.

    Iteration goes in key order, a page at a time. Entries that it has given may be changed or removed meanwhile.

    SPEND = weir.MapState("spend", str, int)
    SPEND[merchant] = SPEND.get(merchant, 0) + amount
    """

    __slots__ = ("_keys", "_views")
    _kind = "map"

    def __init__(
        self, name: str, key_type: type[_K], value_type: type[_V], *, ttl: Ttl | timedelta | None = None
    ) -> None:
        self._keys = KeyCodec(key_type, f"the key of state `{name}`")
        super().__init__(name, value_type, ttl)

    @overload
    def get(self, key: _K) -> _V | None: ...
    @overload
    def get(self, key: _K, default: _Default) -> _V | _Default: ...
    def get(self, key: _K, default: object = None) -> object:
        """The value under a key, or `default` if there is none."""
        plain = self._read(self._keys.to_plain(key))
        return default if plain is None else self._from_plain(plain)

    def __getitem__(self, key: _K) -> _V:
        plain = self._read(self._keys.to_plain(key))
        if plain is None:
            raise KeyError(key)
        value: _V = self._from_plain(plain)
        return value

    def __contains__(self, key: _K) -> bool:
        return self._read(self._keys.to_plain(key)) is not None

    def __setitem__(self, key: _K, value: _V) -> None:
        self._write(self._keys.to_plain(key), self._codec.to_plain(value))

    def __delitem__(self, key: _K) -> None:
        self.pop(key)

    def discard(self, key: _K) -> None:
        """Removes an entry if it is there. Unlike `del`, it never reads the map."""
        self._write(self._keys.to_plain(key), None)

    @overload
    def pop(self, key: _K) -> _V: ...
    @overload
    def pop(self, key: _K, default: _Default) -> _V | _Default: ...
    def pop(self, key: _K, default: object = _REQUIRED) -> object:
        """Removes an entry and returns its value. If there is none, it returns `default` or raises KeyError."""
        value = self[key] if default is _REQUIRED else self.get(key, default)
        self.discard(key)
        return value

    def update(self, entries: Mapping[_K, _V] | Iterable[tuple[_K, _V]]) -> None:
        """Adds or replaces entries."""
        for key, value in entries.items() if isinstance(entries, Mapping) else entries:
            self[key] = value

    def clear(self) -> None:
        """Removes all the entries."""
        slot = self._slot()
        call.change(CLEAR, self._id, slot)
        self._views[slot] = _View(b"")

    def items(self, *, after: _K | None = None) -> Iterator[tuple[_K, _V]]:
        """The entries: all of them, or those whose keys come after one."""
        return ((self._key(key), self._from_plain(plain)) for key, plain in self._entries(after))

    def keys(self, *, after: _K | None = None) -> Iterator[_K]:
        """The keys: all of them, or those that come after one."""
        return (self._key(key) for key, _ in self._entries(after))

    def values(self) -> Iterator[_V]:
        """The values, in the order of their keys."""
        return (self._from_plain(plain) for _, plain in self._entries(None))

    def __iter__(self) -> Iterator[_K]:
        return self.keys()

    def __len__(self) -> int:
        """How many entries there are. It reads them all."""
        return sum(1 for _ in self._entries(None))

    def __bool__(self) -> bool:
        """Whether there is an entry. It refreshes no TTL."""
        slot = self._slot()
        view = self._view(slot)
        if any(plain is not None for plain in view.known.values()):
            return True
        if view.page is None:
            return not call.flush().state.is_empty(self._id, slot)
        return any(self._keys.decode(key) not in view.known for key, _ in packed.pairs(view.page))

    def _key(self, plain: Any) -> Any:
        return plain if self._keys.from_plain is None else self._keys.from_plain(plain)

    def _view(self, slot: int) -> _View:
        view = self._views.get(slot)
        if view is None:
            view = self._views[slot] = _View(self._load().content(slot))
        return view

    def _read(self, key: Any) -> Any:
        slot = self._slot()
        view = self._view(slot)
        if key in view.known:
            return view.known[key]
        key_bytes = self._keys.encode(key)
        if view.page is None:
            # No change need be applied first, as one to this entry would be in the view.
            data = call.host().state.map_get(self._id, slot, key_bytes)
        else:
            data = packed.find(view.page, key_bytes)
            if data is not None and self._load().report_reads:
                call.change(TOUCH_ENTRY, self._id, slot, packed.pack(key_bytes))
        if data is None:
            return None
        plain = self._codec.decode(data)
        # What a plain call gives of keyed state may have expired, and is then to be seen only once.
        if (view.page is not None or not self._is_keyed) and len(view.known) < _MOST_KNOWN_ENTRIES:
            view.known[key] = plain
        return plain

    def _write(self, key: Any, plain: Any) -> None:
        slot = self._slot()
        view = self._view(slot)
        packed_key = packed.pack(self._keys.encode(key))
        if plain is None:
            call.change(REMOVE, self._id, slot, packed_key)
        else:
            call.change(PUT, self._id, slot, packed_key + packed.pack(self._codec.encode(plain)))
        view.known[key] = plain
        if len(view.known) > _MOST_KNOWN_ENTRIES:
            call.flush()
            self._views[slot] = _View(None)

    def _entries(self, after: _K | None) -> Iterable[tuple[Any, Any]]:
        slot = self._slot()
        view = self._view(slot)
        start = None if after is None else self._keys.to_plain(after)
        # Where reads refresh, the host hands over entries one by one, and so refreshes only those that are reached.
        if view.page is None or self._load().report_reads:
            return self._read_pages(slot, None if start is None else self._keys.encode(start))
        if view.page:
            view.known, view.page = dict(self._decode(view.page)) | view.known, b""
        entries = view.known.items()
        return sorted([entry for entry in entries if entry[1] is not None and (start is None or entry[0] > start)])

    def _read_pages(self, slot: int, after: bytes | None) -> Iterator[tuple[Any, Any]]:
        while page := call.flush().state.map_read(self._id, slot, after):
            for key, plain in self._decode(page):
                yield key, plain
            after = self._keys.encode(key)

    def _decode(self, page: bytes) -> Iterator[tuple[Any, Any]]:
        return ((self._keys.decode(key), self._codec.decode(value)) for key, value in packed.pairs(page))

    def _forget(self) -> None:
        super()._forget()
        self._views: dict[int, _View] = {}


class BroadcastState(MapState[_K, _V]):
    """A map that is the same in every task. Every function may read it, but only a broadcast input's may write it."""

    __slots__ = ()
    _kind = "broadcast"
    _is_keyed = False

    def __init__(self, name: str, key_type: type[_K], value_type: type[_V]) -> None:
        super().__init__(name, key_type, value_type)
