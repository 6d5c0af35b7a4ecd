"""Where rows go."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ._call import call
from ._codecs import buffers, columns
from ._codecs.rows import RowCodec
from ._codecs.source import compile_function
from ._definition import definition
from ._errors import DeclarationError

_Row = TypeVar("_Row")

# Rows go to the host when this many are waiting.
_MOST_PENDING_ROWS = 8192


class Output(Generic[_Row]):
    """A stream that the operator writes, whose fields are those of a dataclass.

    ALERTS = weir.Output("alerts", Alert)
    """

    __slots__ = ("_codec", "_columns", "_origins", "_position", "_room", "emit", "name")

    emit: Callable[[_Row], None]
    """Emits a row as it is now, with the current time and watermark. If this raises, nothing was emitted."""

    def __init__(self, name: str, row_type: type[_Row]) -> None:
        definition.require_new_name("output", name, definition.outputs)
        self.name = name
        self._codec = RowCodec(row_type, f"output `{name}`")
        fields = self._codec.fields
        if any(not field.name and (len(fields) > 1 or field.optional) for field in fields):
            raise DeclarationError(f"the payload of output `{name}` must be its only field, and not optional")
        if len({field.name for field in fields}) < len(fields):
            raise DeclarationError(f"two fields of output `{name}` have the same name")
        self._position = len(definition.outputs)
        # The pending rows. `emit` holds on to these very lists.
        self._columns: list[list[Any]] = [[] for _ in fields]
        self._origins: list[int] = []
        self._forget()
        self.emit = self._compile_emit()
        definition.outputs.append(self)

    def _compile_emit(self) -> Callable[[_Row], None]:
        variables = self._codec.variables
        body = [
            *self._codec.taking_apart(),
            "if len(origins) >= output._room: output._flush()",
            *(f"{value}_column.append({value})" for value in variables),
            "origins.append(call.row)",
        ]
        pending = {f"{value}_column": column for value, column in zip(variables, self._columns, strict=True)}
        scope = self._codec.scope | pending | {"origins": self._origins, "output": self, "call": call}
        return compile_function("emit(row)", body, scope)

    def _flush(self) -> None:
        host = call.host()
        if self._origins:
            pending = zip(self._codec.fields, self._columns, strict=True)
            table = [columns.encode(field.scalar, field.optional, values) for field, values in pending]
            host.emit(self._position, len(self._origins), table, buffers.pack_numbers("I", self._origins))
            self._forget()
        self._room = _MOST_PENDING_ROWS

    def _forget(self) -> None:
        for pending in (*self._columns, self._origins):
            pending.clear()
        # With no room, the next row starts with a flush, which fails outside a call.
        self._room = 0
