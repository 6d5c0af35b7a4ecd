"""All that an operator's modules have declared."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final

from ._errors import DeclarationError

if TYPE_CHECKING:
    from ._input import Input
    from ._output import Output
    from ._state.base import State


@dataclass(slots=True)
class Definition:
    """The one instance is `definition`. The host knows each thing by its position."""

    inputs: list[Input] = field(default_factory=list)
    outputs: list[Output[Any]] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    # By the names of their decorators.
    hooks: dict[str, Callable[..., object]] = field(default_factory=dict)
    is_complete: bool = False

    def require_open(self, subject: str) -> None:
        if self.is_complete:
            raise DeclarationError(f"{subject} is declared too late; declare it when main.py is imported")

    def require_new_name(self, what: str, name: str, others: list[Any]) -> None:
        """Checks the name of an input, output or state by the host's rules, while the line at fault is known."""
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,255}", name)):
            raise DeclarationError(f"the {what} name {name!r} must be 1 to 255 letters, digits, `_` or `-`")
        self.require_open(f"{what} `{name}`")
        if any(other.name == name for other in others):
            raise DeclarationError(f"two {what}s are named `{name}`")

    def complete(self) -> None:
        """Ends the declarations, once `main.py` has been imported."""
        if not self.inputs:
            raise DeclarationError('the operator has no input; put @weir.on_record("NAME") above a function')
        if "on_window" in self.hooks and "on_timer" in self.hooks:
            raise DeclarationError("a windowed operator has no timers; keep either @weir.on_window or @weir.on_timer")
        self.is_complete = True


definition: Final = Definition()
