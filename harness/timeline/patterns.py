"""Subset matching. It gives the fields that differ, so that a failure can name them."""

import json
from dataclasses import dataclass
from typing import Any

from harness.api.client import Object

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Mismatch:
    path: FieldPath
    expected: Any
    actual: Any

    def __str__(self) -> str:
        return f"{show_path(self.path)}: expected {show(self.expected)}, got {show(self.actual)}"


def mismatches(pattern: Any, actual: Any, path: FieldPath = (), *, as_go: bool = False) -> list[Mismatch]:
    """With `as_go`, a field that an object lacks matches 0 and False."""
    if isinstance(pattern, dict) and pattern:
        if actual is None or isinstance(actual, dict):
            fields = actual or {}
            keys = (key for key in pattern if not as_go or actual is None or key in actual or pattern[key] != 0)
            return [m for key in keys for m in mismatches(pattern[key], fields.get(key), (*path, key), as_go=as_go)]
    elif isinstance(pattern, list | tuple) and pattern:
        if isinstance(actual, list):
            return _list_mismatches(list(pattern), actual, path, as_go)
    elif _equal(pattern, actual):
        return []
    return [Mismatch(path, pattern, actual)]


def omitted_zero(pattern: Object, content: Object) -> str:
    """Of a pattern that doesn't match: why it may be meant to, if all that differs is a zero that isn't there."""
    if mismatches(pattern, content, as_go=True):
        return ""
    return f"{show_path(mismatches(pattern, content)[0].path)} lacks that 0 or false, which Go often leaves out"


def show(value: Any, width: int = 200) -> str:
    text = "nothing" if value is None else json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


def show_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _equal(pattern: Any, actual: Any) -> bool:
    if isinstance(pattern, dict | list | tuple):
        return actual is None or actual == ({} if isinstance(pattern, dict) else [])
    return isinstance(pattern, bool) == isinstance(actual, bool) and bool(pattern == actual)


def _list_mismatches(wanted: list[Any], items: list[Any], path: FieldPath, as_go: bool) -> list[Mismatch]:
    """Give each wanted item one of its own. First come, first served could rob a pickier one, so items are traded."""
    differences = [[mismatches(want, item, (*path, i), as_go=as_go) for i, item in enumerate(items)] for want in wanted]
    taken: dict[int, int] = {}

    def assign(want: int, tried: set[int]) -> bool:
        for item, difference in enumerate(differences[want]):
            if not difference and item not in tried:
                tried.add(item)
                if item not in taken or assign(taken[item], tried):
                    taken[item] = want
                    return True
        return False

    found = []
    for want in [want for want in range(len(wanted)) if not assign(want, set())]:
        namesakes = [i for i, item in enumerate(items) if i not in taken and _same_key(wanted[want], item)]
        found += differences[want][namesakes[0]] if namesakes else [Mismatch(path, [wanted[want]], items)]
    return found


def _same_key(want: Any, item: Any) -> bool:
    both_objects = isinstance(want, dict) and isinstance(item, dict)
    return both_objects and any(key in want and want[key] == item.get(key) for key in ("type", "name"))
