"""The decorators that give an operator its functions."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from ._context import Context
from ._definition import definition
from ._errors import DeclarationError
from ._input import Input
from ._time import Timer, Window

_OnRow = TypeVar("_OnRow", bound=Callable[[Context, Any], None])
_OnTimer = TypeVar("_OnTimer", bound=Callable[[Context, Timer], None])
_OnWindow = TypeVar("_OnWindow", bound=Callable[[Context, Window], None])
_Hook = TypeVar("_Hook", bound=Callable[[Context], None])


def on_record(name: str) -> Callable[[_OnRow], _OnRow]:
    """Declares an input, whose fields are those of the dataclass that the function takes.

    @weir.on_record("txns")
    def process(ctx: weir.Context, txn: Txn) -> None: ...
    """
    return _input(name, is_broadcast=False)


def on_broadcast(name: str) -> Callable[[_OnRow], _OnRow]:
    """Declares an input of which every task gets every record. Only its function may write `BroadcastState`."""
    return _input(name, is_broadcast=True)


def on_keys(name: str) -> Callable[[_OnRow], _OnRow]:
    """Declares what `Context.visit_keys` calls for each key, with the record of this broadcast input that asked."""

    def declare(function: _OnRow) -> _OnRow:
        subject = f"@weir.on_keys({name!r})"
        definition.require_open(subject)
        visited = next((each for each in definition.inputs if each.name == name and each.is_broadcast), None)
        if visited is None:
            raise DeclarationError(f"{subject} must come after @weir.on_broadcast({name!r})")
        if visited.visitor:
            raise DeclarationError(f"two functions have {subject}")
        if _row_type(function) is not visited.codec.row_type:
            raise DeclarationError(f"{subject} needs a function that takes a {visited.codec.row_type.__name__}")
        visited.visitor = function
        return function

    _require_name(name)
    return declare


def on_timer(function: _OnTimer) -> _OnTimer:
    """Declares the function for each timer that is due. A key's timers come in time order."""
    _hook("on_timer", function, "ctx", "timer")
    return function


def on_window(function: _OnWindow) -> _OnWindow:
    """Declares the function for each complete window. Keyed state then belongs to a key and a window."""
    _hook("on_window", function, "ctx", "window")
    return function


def on_restore(function: _Hook) -> _Hook:
    """Declares a function that runs once in each task after a restore, before any record."""
    _hook("on_restore", function, "ctx")
    return function


def on_finish(function: _Hook) -> _Hook:
    """Declares a function that runs once in each task when the input has drained, after the last timer."""
    _hook("on_finish", function, "ctx")
    return function


def _input(name: str, is_broadcast: bool) -> Callable[[_OnRow], _OnRow]:
    def declare(function: _OnRow) -> _OnRow:
        definition.require_new_name("input", name, definition.inputs)
        definition.inputs.append(Input(name, _row_type(function), is_broadcast, function))
        return function

    _require_name(name)
    return declare


def _hook(name: str, function: Callable[..., object], *parameters: str) -> None:
    definition.require_open(f"@weir.{name}")
    _require_parameters(function, *parameters)
    if name in definition.hooks:
        raise DeclarationError(f"two functions have @weir.{name}")
    definition.hooks[name] = function


def _require_name(name: object) -> None:
    if callable(name):
        raise DeclarationError('this decorator takes the name of an input, as in @weir.on_record("txns")')


def _require_parameters(function: Callable[..., object], *parameters: str) -> inspect.BoundArguments:
    # Calling one of these would run none of its code.
    kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(is_kind(function) for is_kind in kinds):
        raise DeclarationError(f"`{function.__name__}` must not be async or yield; send rows with `Output.emit`")
    try:
        return inspect.signature(function).bind(*parameters)
    except TypeError:
        raise DeclarationError(f"`{function.__name__}` must take ({', '.join(parameters)})") from None


def _row_type(function: Callable[..., object]) -> Any:
    *_, parameter = _require_parameters(function, "ctx", "row").arguments
    row_type = get_type_hints(function).get(parameter)
    if row_type is None:
        raise DeclarationError(
            f"annotate `{parameter}` of `{function.__name__}` with a dataclass of the fields to read"
        )
    return row_type
