"""What every kind of state has."""

from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, ClassVar, Protocol

from .._call import NO_SLOT, call
from .._codecs.buffers import numbers
from .._codecs.values import value_codec
from .._definition import definition
from .._errors import DeclarationError
from .._host import Cells
from .._time import MILLISECOND, TimeDomain

# The statuses of `bulk.cells`.
NOTHING, LOADED, LEFT_OUT = range(3)


@dataclass(frozen=True, slots=True)
class Ttl:
    """How long an entry lives after it was last written. Each element of a list or a map expires by itself.

    By the event clock, an entry lives at least this long past the newest record that wrote it. `refresh_on_read` has
    reads start its life anew too. `return_expired` lets a read see an entry that has not been reclaimed yet.
    """

    lifetime: timedelta
    _: KW_ONLY
    clock: TimeDomain = TimeDomain.PROCESSING
    refresh_on_read: bool = False
    return_expired: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.lifetime, timedelta) or self.lifetime < MILLISECOND:
            raise DeclarationError(f"a TTL must be a timedelta of at least a millisecond, not {self.lifetime!r}")
        if not isinstance(self.clock, TimeDomain):
            raise DeclarationError(f"the clock of a TTL must be a weir.TimeDomain, not {self.clock!r}")


class Named(Protocol):
    """A handle to state."""

    @property
    def name(self) -> str:
        """What checkpoints and the job file know the state by."""


class Loaded:
    """A state as it was, for every slot, when it was first read."""

    __slots__ = ("_bounds", "data", "report_reads", "status")

    def __init__(self, cells: Cells) -> None:
        self.status, self.data, self.report_reads = cells.status, cells.data, cells.report_reads
        self._bounds = numbers("I", bytes(4) + cells.ends)

    def content(self, slot: int) -> bytes | None:
        """A value, or a collection's one page. It is None if the host has left it out."""
        return None if self.status[slot] == LEFT_OUT else self.data[self._bounds[slot] : self._bounds[slot + 1]]


class State:
    """A declared state."""

    __slots__ = ("_codec", "_id", "_loaded", "_ttl", "name")

    # The case of `state-kind`.
    _kind: ClassVar[str]
    _is_keyed: ClassVar[bool] = True
    _loaded: Loaded | None

    def __init__(self, name: str, value_type: Any, ttl: Ttl | timedelta | None) -> None:
        definition.require_new_name("state", name, definition.states)
        self.name = name
        self._codec = value_codec(value_type, f"state `{name}`")
        self._ttl = ttl if ttl is None or isinstance(ttl, Ttl) else Ttl(ttl)
        self._id = len(definition.states)
        self._forget()
        definition.states.append(self)

    def _slot(self) -> int:
        """The slot that the current row may use."""
        if call.slot != NO_SLOT:
            return call.slot if self._is_keyed else 0
        call.host()
        if self._is_keyed:
            raise RuntimeError(f"state `{self.name}` is keyed, but there is no key here")
        return 0

    def _load(self) -> Loaded:
        if self._loaded is None:
            self._loaded = Loaded(call.flush().bulk.load(self._id))
        return self._loaded

    def _from_plain(self, plain: Any) -> Any:
        from_plain = self._codec.from_plain
        return plain if from_plain is None else from_plain(plain)

    def _decode_value(self, data: bytes) -> Any:
        return self._from_plain(self._codec.decode(data))

    def _flush(self) -> None:
        """Adds to the change list any writes that have waited for the end of the call."""

    def _forget(self) -> None:
        """Drops all that is known of the state, as a call ends."""
        self._loaded = None

    def _merge(self, target: bytes, source: bytes) -> bytes:
        """Combines two values, as two session windows become one."""
        raise RuntimeError(f"state `{self.name}` cannot be merged")
