"""The scalar types: which Python values each accepts, and their bytes."""

import operator
import reprlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from .._time import to_datetime, to_millis

# A decimal that is further than this from 1, in digits, is written with an exponent.
_MOST_ZEROS = 64


@dataclass(frozen=True, slots=True)
class Scalar:
    """A scalar of the WIT package, as one Python type stands for it."""

    name: str
    # The `struct` code of a type with a fixed width, or else empty.
    code: str
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    # Makes a value plain, or raises.
    to_plain: Callable[[Any], Any]
    # Makes a plain value the operator's, unless it is that already.
    from_plain: Callable[[Any], Any] | None = None
    # Source that is true only if `{0}` is plain as it is, which spares most values the call of `to_plain`.
    is_plain: str = "False"


def mismatch(value: object, expected: str) -> TypeError:
    """The error for a value of the wrong type."""
    found = "None" if value is None else f"{type(value).__name__} {reprlib.repr(value)}"
    return TypeError(f"expected {expected}, but got {found}")


def _plain_bool(value: object) -> bool:
    if not isinstance(value, bool):
        raise mismatch(value, "bool")
    return value


def _plain_int(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise mismatch(value, "int")
    if not -(2**63) <= value < 2**63:
        raise OverflowError(f"{Decimal(value):.25g} does not fit in a signed 64-bit integer")
    return operator.index(value)


def _plain_float(value: object) -> float:
    if not isinstance(value, float | int) or isinstance(value, bool):
        raise mismatch(value, "float")
    if isinstance(value, int) and float(value) != value:
        raise OverflowError(f"no float is exactly {value}")
    return float(value)


def _plain_decimal(value: object) -> str:
    if not isinstance(value, Decimal | int) or isinstance(value, bool):
        raise mismatch(value, "Decimal")
    number = Decimal(value)
    if not number.is_finite():
        raise ValueError(f"{number} is not a finite number")
    return format(number, "f" if abs(number.adjusted()) <= _MOST_ZEROS else "E")


def _plain_text(value: object) -> str:
    if not isinstance(value, str):
        raise mismatch(value, "str")
    # This refuses a lone surrogate, and leaves a subclass behind.
    return value.encode().decode()


def _plain_bytes(value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise mismatch(value, "bytes")
    return bytes(value)


def _plain_datetime(value: object) -> int:
    if not isinstance(value, datetime):
        raise mismatch(value, "datetime")
    return to_millis(value)


def _fixed(name: str, code: str, to_plain: Callable[[Any], Any], is_plain: str) -> Scalar:
    layout = struct.Struct(f"<{code}")
    return Scalar(name, code, layout.pack, lambda data: layout.unpack(data)[0], to_plain, is_plain=is_plain)


BOOL = _fixed("bool", "?", _plain_bool, "{0}.__class__ is bool")
INT = _fixed("int", "q", _plain_int, "{0}.__class__ is int and {0}.bit_length() < 64")
FLOAT = _fixed("float", "d", _plain_float, "{0}.__class__ is float")
MILLIS = replace(INT, name="timestamp")
DATETIME = Scalar("timestamp", INT.code, INT.encode, INT.decode, _plain_datetime, to_datetime)
BYTES = Scalar("bytes", "", bytes, bytes, _plain_bytes, is_plain="{0}.__class__ is bytes")
TEXT = Scalar("text", "", str.encode, bytes.decode, _plain_text, is_plain="{0}.__class__ is str and {0}.isascii()")
DECIMAL = Scalar("decimal", "", str.encode, bytes.decode, _plain_decimal, Decimal)
