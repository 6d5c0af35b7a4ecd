"""Lists and dicts, which are carried as JSON."""

import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, is_typeddict

from .._errors import DeclarationError
from .scalars import TEXT, Scalar, mismatch

_Test = Callable[[Any], bool]

_dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def is_nested(annotation: object) -> bool:
    """Whether values of this type are carried as JSON."""
    return (get_origin(annotation) or annotation) in (list, dict, Any, object) or is_typeddict(annotation)


def nested_scalar(annotation: Any) -> Scalar:
    """The JSON scalar for a type. Values are held to the type both ways, so each comes back as it was written."""
    has_type = _test_for(annotation)

    def checked(value: object) -> object:
        if not has_type(value):
            raise mismatch(value, f"{annotation} of JSON values")
        return value

    def to_plain(value: object) -> Any:
        return TEXT.to_plain(_dump(checked(value)))

    return Scalar("json", "", TEXT.encode, TEXT.decode, to_plain, lambda text: checked(json.loads(text)))


def _is_json(value: object) -> bool:
    """Unlike the `json` module, this refuses a tuple or a key that is no str, as either would come back changed."""
    if isinstance(value, list):
        return all(map(_is_json, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(member) for key, member in value.items())
    return value is None or isinstance(value, str | int | float)


def _test_for(annotation: Any) -> _Test:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Any, object):
        return _is_json
    if origin in (Union, UnionType):
        choices = [_test_for(choice) for choice in arguments]
        return lambda value: any(is_choice(value) for is_choice in choices)
    if origin is list:
        is_element = _test_for(arguments[0] if arguments else Any)
        return lambda value: isinstance(value, list) and all(map(is_element, value))
    if is_typeddict(origin) or origin is dict and arguments[:1] in ((), (str,)):
        is_member = _test_for(arguments[1] if origin is dict and arguments else Any)
        return lambda value: (
            isinstance(value, dict) and all(isinstance(key, str) and is_member(item) for key, item in value.items())
        )
    if origin in (int, float):
        return lambda value: isinstance(value, int | origin) and not isinstance(value, bool)
    if origin in (str, bool, NoneType):
        return lambda value: isinstance(value, origin)
    raise DeclarationError(f"JSON cannot hold {annotation!r}, but only str, int, float, bool, list and dict[str, ...]")
