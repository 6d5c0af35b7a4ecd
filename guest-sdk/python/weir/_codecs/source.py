"""Compiles the functions that run for each record, for each row type, as `dataclasses` compiles `__init__`.

A loop over the fields, or a call for each, would cost more than all the rest of a record's handling.
"""

from collections.abc import Callable, Iterable
from typing import Any

from .._errors import about


def compile_function(signature: str, body: Iterable[str], scope: dict[str, Any]) -> Callable[..., Any]:
    """The function `def SIGNATURE: BODY`, whose globals are a copy of `scope`."""
    names = dict(scope)
    # Its file is this one, so that tracebacks leave it out with the rest of the SDK.
    exec(compile("\n    ".join([f"def {signature}:", *body]), __file__, "exec"), names)  # noqa: S102
    function: Callable[..., Any] = names[signature.partition("(")[0]]
    return function


def listed(items: Iterable[str]) -> str:
    """Source for the members of a tuple, however few."""
    return "".join(f"{item}, " for item in items)


def naming(subject: str, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """As `convert`, with errors that name their subject."""

    def named(value: object) -> Any:
        try:
            return convert(value)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise about(subject, error) from None

    return named
