"""Whole columns of plain values."""

from collections.abc import Sequence, Sized
from typing import Any, Protocol

from .buffers import numbers, pack_numbers, scatter
from .scalars import BYTES, Scalar

_LEAST_EVEN_ROWS, _MOST_EVEN_WIDTH = 128, 40
_EVEN_ENDS: dict[int, bytes] = {}


class Column(Protocol):
    """The `column` of the WIT package."""

    present: bytes
    ends: bytes
    data: bytes


def decode(scalar: Scalar, column: Column) -> Sequence[Any]:
    """A column's values, with None for each that is absent."""
    values: Sequence[Any]
    if scalar.code:
        values = numbers(scalar.code, column.data)
    elif scalar is BYTES:
        values = _split(column.data, column.ends)
    elif column.data.isascii():
        values = _split_evenly(column.data, column.ends) or _split(column.data.decode(), column.ends)
    else:
        values = [data.decode() for data in _split(column.data, column.ends)]
    if column.present:
        return [value if is_present else None for value, is_present in zip(values, column.present, strict=True)]
    return values


def encode(scalar: Scalar, optional: bool, values: Sequence[Any]) -> tuple[bytes, bytes, bytes]:
    """The `present`, `ends` and `data` of a column."""
    present = b""
    if optional and None in values:
        present = bytes([value is not None for value in values])
        filler = 0 if scalar.code else scalar.decode(b"")
        values = [filler if value is None else value for value in values]
    if scalar.code:
        return present, b"", pack_numbers(scalar.code, values)
    if scalar is BYTES:
        return present, _ends_of(values), b"".join(values)
    data = "".join(values).encode()
    if not data.isascii():
        return present, _ends_of([text.encode() for text in values]), data
    return present, _ends_if_even(values, data) or _ends_of(values), data


def _split(whole: str | bytes, ends: bytes) -> list[Any]:
    start = 0
    return [whole[start : (start := end)] for end in numbers("I", ends)]


def _ends_of(values: Sequence[Sized]) -> bytes:
    end = 0
    return pack_numbers("I", [end := end + len(value) for value in values])


# Ids and codes tend to have one length. With a separator between them, such texts are split and measured with no step
# of the interpreter for each.


def _split_evenly(data: bytes, ends: bytes) -> list[str] | None:
    count = len(ends) // 4
    width = _even_width(data, count)
    if not width or ends != _even_ends(width, count):
        return None
    separated = bytearray((width + 1) * count - 1)
    scatter(data, width, separated, 0, width + 1)
    return separated.decode().split("\0")


def _ends_if_even(texts: Sequence[str], data: bytes) -> bytes | None:
    width = _even_width(data, len(texts))
    if not width or "\0".join(texts)[width :: width + 1] != "\0" * (len(texts) - 1):
        return None
    return _even_ends(width, len(texts))


def _even_width(data: bytes, count: int) -> int:
    """The length that each text would have, or 0 if the separator will not do or gain nothing."""
    if count < _LEAST_EVEN_ROWS or len(data) % count or len(data) > count * _MOST_EVEN_WIDTH or 0 in data:
        return 0
    return len(data) // count


def _even_ends(width: int, count: int) -> bytes:
    if len(_EVEN_ENDS.get(width, b"")) < 4 * count:
        _EVEN_ENDS[width] = pack_numbers("I", range(width, width * (count + 1), width))
    return _EVEN_ENDS[width][: 4 * count]
