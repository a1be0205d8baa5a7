"""Shortens two long texts to the part in which they differ, since their first lines are often the same."""

from harness.host.redaction import redact

_CONTEXT = 20  # characters that are kept on each side of the difference
_STEP = 4096


def contrast(one: str, other: str, width: int) -> tuple[str, str]:
    """Each is redacted first, because a secret is hard to know once both of its ends are cut off."""
    one, other = redact(one), redact(other)
    if max(len(one), len(other)) <= width:
        return one, other
    same_start, same_end = same_ends(one, other)
    start = same_start - _CONTEXT if same_start > width // 2 else 0
    left_off = max(0, same_end - _CONTEXT)
    return _window(one, start, left_off, width), _window(other, start, left_off, width)


def same_ends(one: str, other: str) -> tuple[int, int]:
    """How many characters both begin with, and how many others both end with."""
    start = _shared(one, other)
    return start, _shared(one[start:][::-1], other[start:][::-1])


def _window(text: str, start: int, left_off: int, width: int) -> str:
    start = max(0, start)
    end = min(len(text) - left_off, start + width)
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _shared(one: str, other: str) -> int:
    """The length of what both begin with."""
    size, limit = 0, min(len(one), len(other))
    while size + _STEP <= limit and one[size : size + _STEP] == other[size : size + _STEP]:
        size += _STEP
    while size < limit and one[size] == other[size]:
        size += 1
    return size
