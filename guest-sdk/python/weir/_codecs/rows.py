"""Dataclasses as rows."""

import dataclasses
import inspect
import struct
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from typing import Any, get_type_hints

from .._errors import DeclarationError, about
from . import packed
from .annotations import interpret
from .scalars import Scalar, mismatch
from .source import compile_function, listed, naming


@dataclass(frozen=True, slots=True)
class RowField:
    """A field of a row."""

    name: str
    scalar: Scalar
    optional: bool
    attribute: str
    # What an absent value becomes, if not None.
    default: Callable[[], Any] | None
    # How messages refer to it.
    subject: str


class RowCodec:
    """Converts the instances of a dataclass, and gives the source for doing so inside other functions.

    In that source, whose globals are `scope`, a row is `row` and the plain values of its fields are `variables`.
    """

    def __init__(self, row_type: Any, subject: str, *, fills_defaults: bool = False) -> None:
        if not (isinstance(row_type, type) and dataclasses.is_dataclass(row_type)):
            raise DeclarationError(f"{subject}: a row must be a dataclass, which {row_type!r} is not")
        self.row_type: type = row_type
        self.subject = subject
        self.fields = _fields_of(row_type, subject, fills_defaults)
        self.variables = [f"value{number}" for number in range(len(self.fields))]
        self.scope: dict[str, Any] = {"Row": row_type, "require_row": self._require_row}
        for value, field in zip(self.variables, self.fields, strict=True):
            self.scope[f"{value}_to_plain"] = naming(field.subject, field.scalar.to_plain)
            self.scope[f"{value}_default"] = field.default
            if field.scalar.from_plain:
                self.scope[f"{value}_from_plain"] = naming(field.subject, field.scalar.from_plain)

    def taking_apart(self) -> list[str]:
        """Statements that set the variables from `row`, or raise."""
        lines = ["if row.__class__ is not Row: require_row(row)"]
        for value, field in zip(self.variables, self.fields, strict=True):
            is_plain = f"{value} is None or " * field.optional + field.scalar.is_plain.format(value)
            lines += [f"{value} = row.{field.attribute}", f"if not ({is_plain}): {value} = {value}_to_plain({value})"]
        return lines

    def construction(self) -> str:
        """An expression that makes a row of the variables."""
        arguments = {}
        for value, field in zip(self.variables, self.fields, strict=True):
            argument = f"{value}_from_plain({value})" if field.scalar.from_plain else value
            absent = f"{value}_default()" if field.default else "None"
            arguments[field.attribute] = f"{absent} if {value} is None else {argument}" if field.optional else argument
        try:
            # Binding turns keywords, which make the call three times as slow, into positions wherever it can.
            bound = inspect.signature(self.row_type).bind(**arguments)
        except TypeError as error:
            problem = f"{self.row_type.__name__} cannot be made from its fields: {error}"
            raise DeclarationError(f"{self.subject}: {problem}") from None
        return f"Row({listed(bound.args)}{listed(f'{name}={value}' for name, value in bound.kwargs.items())})"

    def _require_row(self, row: object) -> None:
        if not isinstance(row, self.row_type):
            raise about(self.subject, mismatch(row, self.row_type.__name__))


class StoredRowCodec(RowCodec):
    """Converts the rows of one state."""

    def __init__(self, row_type: Any, subject: str) -> None:
        super().__init__(row_type, subject)
        plain = f"({listed(self.variables)})"
        self.to_plain = compile_function("to_plain(row)", [*self.taking_apart(), f"return {plain}"], self.scope)
        body = [f"{plain} = plain", f"return {self.construction()}"]
        self.from_plain = compile_function("from_plain(plain)", body, self.scope)

        self.encode: Callable[[Any], bytes] = self._encode_fields
        self.decode: Callable[[bytes], Any] = self._decode_fields
        if all(field.scalar.code and not field.optional for field in self.fields):
            layout = struct.Struct("<" + "".join(field.scalar.code for field in self.fields))
            self.encode, self.decode = lambda plain: layout.pack(*plain), layout.unpack

    def _encode_fields(self, plain: tuple[Any, ...]) -> bytes:
        parts = []
        for field, value in zip(self.fields, plain, strict=True):
            if field.optional:
                parts.append(b"\0" if value is None else b"\1")
            if value is not None:
                data = field.scalar.encode(value)
                parts.append(data if field.scalar.code else packed.pack(data))
        return b"".join(parts)

    def _decode_fields(self, data: bytes) -> tuple[Any, ...]:
        values: list[Any] = []
        at = 0
        for field in self.fields:
            at += field.optional
            if field.optional and not data[at - 1]:
                values.append(None)
                continue
            code = field.scalar.code
            start, at = (at, at + struct.calcsize(code)) if code else packed.span(data, at)
            values.append(field.scalar.decode(data[start:at]))
        return tuple(values)


def _fields_of(row_type: type, owner: str, fills_defaults: bool) -> list[RowField]:
    annotations = get_type_hints(row_type, include_extras=True)
    fields = []
    for attribute in dataclasses.fields(row_type):
        subject = f"field `{attribute.name}` of {owner}"
        meaning = interpret(annotations[attribute.name], subject)
        name = attribute.name if meaning.name is None else meaning.name
        if not name and meaning.scalar.name not in ("text", "bytes", "json"):
            raise DeclarationError(f"{subject}: a payload must be str, bytes, a list or a dict")
        default = _default_of(attribute) if fills_defaults else None
        optional = meaning.optional or default is not None
        fields.append(RowField(name, meaning.scalar, optional, attribute.name, default, subject))
    return fields


def _default_of(attribute: dataclasses.Field[Any]) -> Callable[[], Any] | None:
    if attribute.default is not MISSING:
        return lambda: attribute.default
    return None if attribute.default_factory is MISSING else attribute.default_factory
