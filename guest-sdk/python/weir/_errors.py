"""The SDK's own exceptions."""


class DeclarationError(Exception):
    """A mistake in an operator's rows, states, outputs or functions. It stops `weir build`."""

    __module__ = "weir"


def about(subject: str, error: Exception) -> Exception:
    """An error of the same built-in kind whose message says which field or state it is about."""
    kind = next((kind for kind in (TypeError, OverflowError) if isinstance(error, kind)), ValueError)
    return kind(f"{subject}: {error}")
