"""Where records come from."""

from collections.abc import Callable, Iterable, Sequence

from ._call import call
from ._codecs import columns
from ._codecs.columns import Column
from ._codecs.rows import RowCodec
from ._codecs.source import compile_function, listed


class Input:
    """A stream that the operator reads, and its functions. A field that has a default may be absent."""

    def __init__(self, name: str, row_type: type, is_broadcast: bool, function: Callable[..., object]) -> None:
        self.name, self.is_broadcast, self.function = name, is_broadcast, function
        self.visitor: Callable[..., object] | None = None
        self.codec = codec = RowCodec(row_type, f"input `{name}`", fills_defaults=True)
        body = [
            f"for call.row, call.slot, {listed(codec.variables)} in zip(rows, slots, *columns):",
            f"    function(ctx, {codec.construction()})",
        ]
        # Calls a function on each row, given an iterable of plain values for each field.
        self.for_each = compile_function(
            "for_each(function, ctx, rows, slots, columns)", body, codec.scope | {"call": call}
        )

    def decode(self, table: Sequence[Column]) -> list[Iterable[object]]:
        """The plain values of each column."""
        return [columns.decode(field.scalar, column) for field, column in zip(self.codec.fields, table, strict=True)]
