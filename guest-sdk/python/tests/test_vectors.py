"""The codecs against wit/vectors.json, and on the layouts' edges."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from weir._codecs import columns, packed, scalars
from weir._codecs.rows import StoredRowCodec
from weir._codecs.values import KeyCodec, ScalarCodec

VECTORS = json.loads((Path(__file__).parents[3] / "wit/vectors.json").read_text(encoding="utf-8"))

TYPES: dict[str, Any] = {
    "bool": bool,
    "int": int,
    "float": float,
    "decimal": Decimal,
    "text": str,
    "bytes": bytes,
    "timestamp": datetime,
    "json": Any,
}
FROM_JSON: dict[str, Callable[[Any], Any]] = {
    "decimal": lambda number: Decimal(str(number)),
    "bytes": base64.b64decode,
    "timestamp": datetime.fromisoformat,
}


@dataclass
class Column:
    present: bytes
    ends: bytes
    data: bytes


def assert_codes(codec: ScalarCodec, vector: dict[str, Any]) -> None:
    value = FROM_JSON.get(vector["type"], lambda same: same)(vector["json"])
    assert codec.scalar.name == vector["type"]
    assert codec.encode(codec.to_plain(value)).hex() == vector["bytes"]
    plain = codec.decode(bytes.fromhex(vector["bytes"]))
    assert (codec.from_plain(plain) if codec.from_plain else plain) == value


def table_codec() -> StoredRowCodec:
    fields = [
        (field["name"], TYPES[field["type"]] | None if field["optional"] else TYPES[field["type"]])
        for field in VECTORS["table"]["fields"]
    ]
    return StoredRowCodec(make_dataclass("Row", fields), "the table")


@pytest.mark.parametrize("vector", VECTORS["scalars"], ids=str)
def test_a_scalar_has_its_bytes(vector: dict[str, Any]) -> None:
    assert_codes(ScalarCodec(TYPES[vector["type"]], "the value"), vector)


@pytest.mark.parametrize("vector", VECTORS["map-keys"], ids=str)
def test_a_map_key_has_its_bytes(vector: dict[str, Any]) -> None:
    assert_codes(KeyCodec(TYPES[vector["type"]], "the key"), vector)


def test_a_table_has_its_columns() -> None:
    for field, buffers in zip(table_codec().fields, VECTORS["table"]["columns"], strict=True):
        column = Column(**{name: bytes.fromhex(text) for name, text in buffers.items()})
        values = [row[field.name] for row in VECTORS["table"]["rows"]]
        assert Column(*columns.encode(field.scalar, field.optional, values)) == column
        assert list(columns.decode(field.scalar, column)) == values


def test_a_stored_row_has_its_bytes() -> None:
    codec = table_codec()
    for fields, stored in zip(VECTORS["table"]["rows"], VECTORS["table"]["stored-rows"], strict=True):
        row = codec.row_type(**fields)
        assert codec.encode(codec.to_plain(row)).hex() == stored
        assert codec.from_plain(codec.decode(bytes.fromhex(stored))) == row


@pytest.mark.parametrize(
    "texts",
    [
        ["ab", "cd"],
        ["a", "bcd"],
        ["", "abcd"],
        ["a\0", "cd"],
        ["a", "\0cd"],
        ["é", "cd"],
        ["", ""],
        ["x" * 99, "y" * 99],
    ],
    ids=str,
)
@pytest.mark.parametrize("repeats", [1, 300, 100])
def test_texts_keep_their_bounds_whether_or_not_they_have_one_length(texts: list[str], repeats: int) -> None:
    values = texts * repeats
    column = Column(*columns.encode(scalars.TEXT, False, values))
    assert list(columns.decode(scalars.BYTES, column)) == [text.encode() for text in values]
    assert list(columns.decode(scalars.TEXT, column)) == values


@pytest.mark.parametrize(("length", "prefix"), [(0, "00"), (127, "7f"), (128, "8001"), (16384, "808001")])
def test_a_packed_string_starts_with_its_length(length: int, prefix: str) -> None:
    content = b"\xff" * length
    assert packed.pack(content) == bytes.fromhex(prefix) + content
    assert list(packed.strings(packed.pack(content) * 2)) == [content, content]


def test_a_key_is_not_found_inside_another_entry() -> None:
    page = b"".join(map(packed.pack, [b"a", b"b", b"a\1b", b"\1c" * 100, b"b", b"found"]))
    assert [packed.find(page, key) for key in (b"a", b"b", b"c", b"")] == [b"b", b"found", None, None]
