"""What a failed expectation is about, so that the reports can show that first. No verdict depends on it."""

import re
from collections.abc import Iterable, Iterator
from types import CodeType

from harness.timeline.entries import Version

_DEEPEST = 20


class Focus:
    def __init__(self, uids: Iterable[str], pattern: object = None) -> None:
        """`uids` are of the subject's objects. `pattern` is a dict, a function, or a list of those."""
        self._uids = frozenset(uids)
        self._words: set[str] = set()
        for word in _words(pattern, _DEEPEST):
            self._words.update(_steps(word))

    def covers(self, version: Version) -> bool:
        return version.uid in self._uids

    def share(self, path: str) -> float:
        """How much of a field's path the pattern names: 1 for a field that it is about."""
        steps = _steps(path)
        return sum(step in self._words for step in steps) / max(1, len(steps))


def _steps(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path)


def _words(pattern: object, depth: int) -> Iterator[str]:
    """The strings in a dict. In a function, its string constants, which are mostly the keys that it reads."""
    parts: list[object] = []
    if isinstance(pattern, str):
        yield pattern[:300]
    elif isinstance(pattern, dict):
        parts = [*pattern, *pattern.values()]
    elif isinstance(pattern, list | tuple):
        parts = list(pattern)
    elif isinstance(pattern, CodeType):
        parts = list(pattern.co_consts)
    elif callable(pattern):
        parts = [getattr(pattern, "__code__", None)]
    for part in parts if depth else []:
        yield from _words(part, depth - 1)
