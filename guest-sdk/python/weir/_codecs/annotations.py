"""What a type annotation says about a field."""

from dataclasses import dataclass, is_dataclass
from datetime import datetime
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, NewType, TypeAlias, Union, get_args, get_origin

from .._errors import DeclarationError
from . import scalars
from .nested import is_nested, nested_scalar
from .scalars import Scalar


@dataclass(frozen=True, slots=True)
class Field:
    """Gives a field another name than its attribute's. In an input it may be a path.

    place: Annotated[str, weir.Field("properties.place")]
    """

    name: str


PAYLOAD = Field("")
"""Marks the whole record as it was read, or the only field of an output that is written as it is."""

Timestamp: TypeAlias = Annotated[int, scalars.MILLIS]
"""A timestamp as milliseconds since 1970. It is quicker than `datetime`, and holds any time."""

_SCALARS: dict[object, Scalar] = {
    bool: scalars.BOOL,
    int: scalars.INT,
    float: scalars.FLOAT,
    Decimal: scalars.DECIMAL,
    str: scalars.TEXT,
    bytes: scalars.BYTES,
    datetime: scalars.DATETIME,
}


@dataclass(slots=True)
class Meaning:
    """A field's scalar, whether it may be None, and the name that a `Field` gives it."""

    scalar: Scalar
    optional: bool = False
    name: str | None = None


def interpret(annotation: Any, subject: str) -> Meaning:
    """What an annotation means. `subject` is the field or state that it belongs to."""
    try:
        return _interpret(annotation)
    except DeclarationError as error:
        raise DeclarationError(f"{subject}: {error}") from None


def _interpret(annotation: Any) -> Meaning:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        meaning = _interpret(arguments[0])
        for mark in arguments[1:]:
            if isinstance(mark, Field):
                meaning.name = mark.name
            elif isinstance(mark, Scalar):
                meaning.scalar = mark
        return meaning
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        meaning = _interpret(arguments[arguments[0] is NoneType])
        meaning.optional = True
        return meaning
    if isinstance(annotation, NewType):
        return _interpret(annotation.__supertype__)
    if origin is None and hasattr(annotation, "__value__"):  # The alias of a `type` statement.
        return _interpret(annotation.__value__)
    if is_nested(annotation):
        return Meaning(nested_scalar(annotation))
    if is_dataclass(annotation):
        raise DeclarationError('rows do not nest; use a dict, or reach into a record with weir.Field("outer.inner")')
    if annotation not in _SCALARS:
        choices = "bool, int, float, Decimal, str, bytes, datetime, weir.Timestamp, list, dict or Any"
        raise DeclarationError(f"weir has no type for {annotation!r}; use {choices}")
    return Meaning(_SCALARS[annotation])
