"""The values and map keys of state."""

from dataclasses import is_dataclass
from typing import Any

from .._errors import DeclarationError
from .annotations import interpret
from .rows import StoredRowCodec
from .source import compile_function, naming

_SIGN_BIT = 1 << 63


class ScalarCodec:
    """Converts the scalars of one state."""

    def __init__(self, annotation: Any, subject: str) -> None:
        meaning = interpret(annotation, subject)
        if meaning.optional:
            raise DeclarationError(f"{subject}: None cannot be stored, except in a field of a dataclass")
        self.scalar = scalar = meaning.scalar
        self.encode, self.decode = scalar.encode, scalar.decode
        source = f"return value if {scalar.is_plain.format('value')} else slowly(value)"
        self.to_plain = compile_function("to_plain(value)", [source], {"slowly": naming(subject, scalar.to_plain)})
        self.from_plain = naming(subject, scalar.from_plain) if scalar.from_plain else None


class KeyCodec(ScalarCodec):
    """Converts the keys of one map, whose bytes sort as their plain values do."""

    def __init__(self, annotation: Any, subject: str) -> None:
        super().__init__(annotation, subject)
        if self.scalar.name in ("int", "timestamp"):
            self.encode = lambda plain: (plain + _SIGN_BIT).to_bytes(8, "big")
            self.decode = lambda data: int.from_bytes(data, "big") - _SIGN_BIT
        elif self.scalar.name not in ("bool", "text", "bytes"):
            raise DeclarationError(f"{subject} must be str, bytes, int, bool, datetime or weir.Timestamp")


def value_codec(annotation: Any, subject: str) -> ScalarCodec | StoredRowCodec:
    """The codec for a state of this type."""
    return StoredRowCodec(annotation, subject) if is_dataclass(annotation) else ScalarCodec(annotation, subject)
