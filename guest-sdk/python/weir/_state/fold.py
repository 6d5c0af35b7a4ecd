"""Reducing and aggregating state: values that the SDK folds inputs into."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Generic, Protocol, Self, TypeVar, overload

from .._errors import DeclarationError
from .base import Ttl
from .value import ValueState

_T = TypeVar("_T")
_In_contra = TypeVar("_In_contra", contravariant=True)
_Out_co = TypeVar("_Out_co", covariant=True)
_Default = TypeVar("_Default")


class Aggregate(Protocol[_In_contra, _Out_co]):
    """An accumulator for `AggregatingState`: a dataclass that starts from its defaults."""

    def add(self, value: _In_contra, /) -> None:
        """Folds in an input."""

    def merge(self, other: Self, /) -> None:
        """Folds in another accumulator, as two session windows become one."""

    def result(self) -> _Out_co:
        """The result so far."""


class _Reduced(ValueState[Any]):
    """A value that the host can have merged."""

    __slots__ = ("combine",)
    _kind = "reducing"

    def __init__(self, name: str, value_type: Any, combine: Callable[[Any, Any], Any], ttl: Ttl | timedelta | None):
        super().__init__(name, value_type, ttl=ttl)
        self.combine = combine

    def _merge(self, target: bytes, source: bytes) -> bytes:
        merged = self.combine(self._decode_value(target), self._decode_value(source))
        return self._codec.encode(self._codec.to_plain(merged))


class _Accumulated(_Reduced):
    __slots__ = ()
    _kind = "aggregating"


class _Fold:
    __slots__ = ("_value", "name")

    def __init__(self, value: _Reduced) -> None:
        self._value, self.name = value, value.name

    def clear(self) -> None:
        """Forgets all that was added."""
        self._value.clear()


class ReducingState(_Fold, Generic[_T]):
    """For each key, what a function makes of all the values that were added. It takes the value so far first.

    HIGHEST = weir.ReducingState("highest", int, max)
    """

    __slots__ = ()

    def __init__(
        self, name: str, value_type: type[_T], reduce: Callable[[_T, _T], _T], *, ttl: Ttl | timedelta | None = None
    ) -> None:
        if not callable(reduce):
            raise DeclarationError(f"state `{name}` needs a function of two values, not {reduce!r}")
        super().__init__(_Reduced(name, value_type, reduce, ttl))

    def add(self, value: _T) -> None:
        """Folds in a value. The first is kept as it is."""
        so_far = self._value.get()
        self._value.set(value if so_far is None else self._value.combine(so_far, value))

    @overload
    def get(self) -> _T | None: ...
    @overload
    def get(self, default: _Default) -> _T | _Default: ...
    def get(self, default: object = None) -> object:
        """The value so far, or `default` if none was added."""
        return self._value.get(default)


class AggregatingState(_Fold, Generic[_In_contra, _Out_co]):
    """For each key, an accumulator of the inputs that were added.

    MEAN = weir.AggregatingState("mean", Mean)
    """

    __slots__ = ("_start",)

    def __init__(
        self, name: str, accumulator: type[Aggregate[_In_contra, _Out_co]], *, ttl: Ttl | timedelta | None = None
    ) -> None:
        if not all(hasattr(accumulator, method) for method in ("add", "merge", "result")):
            raise DeclarationError(f"state `{name}` needs a dataclass with the methods add, merge and result")
        if any(each.default is each.empty for each in inspect.signature(accumulator).parameters.values()):
            raise DeclarationError(f"state `{name}`: each field of {accumulator.__name__} needs a default")
        super().__init__(_Accumulated(name, accumulator, _merged, ttl))
        self._start = accumulator

    def add(self, value: _In_contra) -> None:
        """Folds in an input."""
        accumulator = self._value.get()
        if accumulator is None:
            accumulator = self._start()
        accumulator.add(value)
        self._value.set(accumulator)

    @overload
    def get(self) -> _Out_co | None: ...
    @overload
    def get(self, default: _Default) -> _Out_co | _Default: ...
    def get(self, default: object = None) -> object:
        """The result so far, or `default` if no input was added."""
        accumulator = self._value.get()
        return default if accumulator is None else accumulator.result()


def _merged(target: Aggregate[Any, Any], source: Aggregate[Any, Any]) -> Aggregate[Any, Any]:
    target.merge(source)
    return target
