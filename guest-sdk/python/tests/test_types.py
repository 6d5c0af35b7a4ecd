"""A value either comes back from its bytes as it was, or is refused by name."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum, StrEnum
from typing import Any, NewType, TypedDict

import pytest
import weir
from weir._codecs.values import value_codec
from weir._input import Input


class Size(IntEnum):
    LARGE = 3


class Colour(StrEnum):
    RED = "red"


class Place(TypedDict):
    name: str


@dataclass(frozen=True, slots=True)
class Order:
    id: int
    _: KW_ONLY
    tags: list[str] = field(default_factory=list)
    note: str | None = "none"


def round_trip(annotation: Any, value: object) -> object:
    """Also checks that the cache, which holds plain values, would give what the host does."""
    codec = value_codec(annotation, "state `s`")
    plain = codec.to_plain(value)
    assert repr(codec.decode(codec.encode(plain))) == repr(plain)
    return codec.from_plain(plain) if codec.from_plain else plain


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, -(2**63)),
        (int, 2**63 - 1),
        (NewType("Id", int), 7),
        (float, float("-inf")),
        (str, "né\0"),
        (Decimal, Decimal("0.000000010")),
        (Decimal, Decimal("123456789012345678901234567890.123456789")),
        (Decimal, Decimal("1E+999")),
        (datetime, datetime(9999, 12, 31, 23, 59, 59, 999_000, UTC)),
        (datetime, datetime.max.replace(tzinfo=UTC)),
        (weir.Timestamp, 2**62),
        (Any, None),
        (dict[str, list[int | None]], {"é": [2**70, None]}),
        (Place, {"name": "here"}),
        (Order, Order(1, tags=["a"], note=None)),
    ],
    ids=repr,
)
def test_a_value_comes_back_as_it_was(annotation: Any, value: object) -> None:
    assert repr(round_trip(annotation, value)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, Size.LARGE, 3),
        (str, Colour.RED, "red"),
        (float, 3, 3.0),
        (Decimal, 3, Decimal(3)),
        (bytes, bytearray(b"a"), b"a"),
        (
            datetime,
            datetime(1969, 1, 1, 1, 0, 0, 1999, timezone(timedelta(hours=1))),
            datetime(1969, 1, 1, 0, 0, 0, 1000, UTC),
        ),
    ],
    ids=repr,
)
def test_a_value_of_a_like_type_comes_back_as_the_declared_one(
    annotation: Any, value: object, expected: object
) -> None:
    assert repr(round_trip(annotation, value)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "value", "error", "message"),
    [
        (int, 2**63, OverflowError, "9223372036854775808 does not fit"),
        (int, -(2**63) - 1, OverflowError, "does not fit"),
        (int, 1.0, TypeError, "expected int, but got float 1.0"),
        (int, "1", TypeError, "expected int, but got str '1'"),
        (int, True, TypeError, "expected int, but got bool True"),
        (int, None, TypeError, "expected int, but got None"),
        (bool, 1, TypeError, "expected bool"),
        (float, 2**53 + 1, OverflowError, "no float is exactly"),
        (float, Decimal(1), TypeError, "expected float"),
        (Decimal, 0.1, TypeError, "expected Decimal"),
        (Decimal, Decimal("NaN"), ValueError, "not a finite number"),
        (str, "\ud800", ValueError, "surrogates not allowed"),
        (bytes, "a", TypeError, "expected bytes"),
        (datetime, datetime(2024, 1, 1), ValueError, "no time zone"),
        (list[int], [1.5], TypeError, "expected list"),
        (Any, {1: 2}, TypeError, "JSON"),
        (Any, [(1, 2)], TypeError, "JSON"),
        (Any, float("nan"), ValueError, "not JSON compliant"),
        (Order, {"id": 1}, TypeError, "expected Order, but got dict"),
    ],
    ids=ascii,
)
def test_a_value_that_would_change_is_refused(
    annotation: Any, value: object, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=f"^state `s`: .*{message}"):
        round_trip(annotation, value)


def test_an_absent_field_of_an_input_takes_its_default() -> None:
    orders: list[Order] = []
    source = Input("orders", Order, False, lambda ctx, order: orders.append(order))
    source.for_each(source.function, None, [0, 1], [0, 0], [[1, 2], [None, '["a"]'], [None, "b"]])
    assert [each.optional for each in source.codec.fields] == [False, True, True]
    assert orders == [Order(1), Order(2, tags=["a"], note="b")]


def test_the_ends_of_time_are_the_ends_of_datetime_and_no_other_time_is_clamped() -> None:
    for millis in (-(2**63), 2**63 - 1):
        assert weir.to_millis(weir.to_datetime(millis)) == millis
    with pytest.raises(OverflowError, match="outside the years"):
        weir.to_datetime(2**62)
