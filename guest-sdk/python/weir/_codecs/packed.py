"""Packed byte strings, and the pages that are made of them."""

from collections.abc import Iterator

_ONE_BYTE = [bytes([number]) for number in range(0x80)]


def pack(content: bytes) -> bytes:
    """The length in LEB128, then the bytes."""
    length = len(content)
    if length < 0x80:
        return _ONE_BYTE[length] + content
    prefix = bytearray()
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return b"".join((prefix, _ONE_BYTE[length], content))


def span(page: bytes, at: int) -> tuple[int, int]:
    """Where the content of the packed string at a position starts and ends."""
    length = page[at]
    if length >= 0x80:
        length, shift = length & 0x7F, 7
        while page[at] >= 0x80:
            at += 1
            length |= (page[at] & 0x7F) << shift
            shift += 7
    return at + 1, at + 1 + length


def strings(page: bytes) -> Iterator[bytes]:
    """The elements of a list's page."""
    end, size = 0, len(page)
    while end < size:
        start, end = span(page, end)
        yield page[start:end]


def pairs(page: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of a map's page."""
    each = strings(page)
    return zip(each, each, strict=True)


def find(page: bytes, key: bytes) -> bytes | None:
    """The value under a key in a map's page."""
    wanted, at = pack(key), 0
    # The same bytes may also lie within another entry, so a match counts only if an entry starts there.
    while (match := page.find(wanted, at)) >= 0:
        while at < match:
            at = span(page, span(page, at)[1])[1]
        if at == match:
            start, end = span(page, at + len(wanted))
            return page[start:end]
    return None
