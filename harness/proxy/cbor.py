"""Reads the CBOR that Kubernetes writes, in which every length is definite and strings are byte strings."""

from typing import Any

MAGIC = b"\xd9\xd9\xf7"  # the tag "this is CBOR", with which Kubernetes begins each document

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(7)


def read(data: bytes, at: int = 0) -> tuple[Any, int]:
    """The item at a position, and where it ends. IndexError means that it isn't all there yet.

    We have no use for floats and booleans, and give None for them.
    """
    major, argument, at = _read_head(data, at)
    if major in (_BYTES, _TEXT):
        return _take(data, at, argument).decode(errors="replace"), at + argument
    if major in (_ARRAY, _MAP):
        items = []
        for _ in range(argument if major == _ARRAY else 2 * argument):
            item, at = read(data, at)
            items.append(item)
        return items if major == _ARRAY else dict(zip(items[::2], items[1::2], strict=True)), at
    if major == _TAG:
        return read(data, at)
    return {_UNSIGNED: argument, _NEGATIVE: -1 - argument}.get(major), at


def write(value: object) -> bytes:
    """Enough for a Status: mappings, strings, and numbers that are not negative."""
    if isinstance(value, dict):
        return _head(_MAP, len(value)) + b"".join(write(key) + write(item) for key, item in value.items())
    if isinstance(value, bytes):  # written already
        return value
    if isinstance(value, int):
        return _head(_UNSIGNED, value)
    text = str(value).encode()
    return _head(_TEXT, len(text)) + text


def _read_head(data: bytes, at: int) -> tuple[int, int, int]:
    major, short = divmod(data[at], 32)
    if short < 24:
        return major, short, at + 1
    if short > 27:
        raise ValueError("an item of indefinite length")
    size = 2 ** (short - 24)
    return major, int.from_bytes(_take(data, at + 1, size)), at + 1 + size


def _take(data: bytes, at: int, size: int) -> bytes:
    if at + size > len(data):
        raise IndexError("the data ends within an item")
    return data[at : at + size]


def _head(major: int, argument: int) -> bytes:
    return bytes([32 * major + argument]) if argument < 24 else bytes([32 * major + 26]) + argument.to_bytes(4)
