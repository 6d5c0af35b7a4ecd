"""Buffers of numbers, handled whole."""

import struct
from collections.abc import Collection, Sequence
from typing import Any

_COUNTED: list[int] = []


def counting(count: int) -> list[int]:
    """As `range`, of numbers that were made once. Making one costs as much as several steps of the interpreter."""
    _COUNTED.extend(range(len(_COUNTED), count))
    return _COUNTED[:count]


def numbers(code: str, data: bytes) -> Sequence[Any]:
    """The numbers of a `struct` code that fill a buffer. WebAssembly is little-endian, as the layouts are."""
    return memoryview(data).cast(code)  # type: ignore[call-overload, no-any-return]


def pack_numbers(code: str, values: Collection[Any]) -> bytes:
    """Undoes `numbers`."""
    return struct.Struct(f"<{len(values)}{code}").pack(*values)


def scatter(source: bytes, width: int, target: bytearray, offset: int, stride: int) -> None:
    """Copies values that lie side by side to places that are `stride` apart, with no step for each value."""
    for byte in range(width):
        target[offset + byte :: stride] = source[byte::width]
