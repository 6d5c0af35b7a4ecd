"""Fails a few frames down, with a cause."""


def cents(text: str) -> int:
    try:
        return int(text)
    except ValueError as error:
        raise LookupError(f"no price in {text}") from error
