"""An exception as the operator's author should see it: its message first, then the stack without the SDK's frames."""

import traceback
from collections.abc import Iterator

from . import modules

_HIDDEN = (
    modules.SDK,
    "<frozen importlib",
    f"{modules.STANDARD_LIBRARY}importlib/",
    f"{modules.STANDARD_LIBRARY}contextlib",
)


def report(error: BaseException) -> str:
    """The message and stack of an exception, and of those that led to it."""
    text = "caused by ".join(_message_and_stack(each) for each in _chain(error))
    for root in (modules.PROJECT, modules.DEPENDENCIES, modules.STANDARD_LIBRARY):
        text = text.replace(f'File "{root}', 'File "')
    return as_utf8(text.rstrip())


def as_utf8(text: str) -> str:
    """Escapes lone surrogates, on which the bindings would trap."""
    return text.encode(errors="backslashreplace").decode()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _message_and_stack(error: BaseException) -> str:
    places = [(frame.f_code, line or 0) for frame, line in traceback.walk_tb(error.__traceback__)]
    frames = [
        (code.co_filename, line, code.co_name, modules.source_line(code.co_filename, line))
        for code, line in places
        if not code.co_filename.startswith(_HIDDEN)
    ]
    message = traceback.format_exception_only(error)
    # A syntax error gives its place, indented, before its message.
    place = [line for line in message if line.startswith(" ")] if isinstance(error, SyntaxError) else []
    return "".join([*message[len(place) :], *traceback.format_list(frames), *place])
