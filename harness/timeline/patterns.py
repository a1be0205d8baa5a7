"""Subset matching. It gives the fields that differ, so that a failure can name them."""

import json
from dataclasses import dataclass
from typing import Any

from harness.api.client import Object
from harness.api.values import EMPTY_FIELD, Value
from harness.timeline.contrast import contrast

FieldPath = tuple[str | int, ...]

_WIDTH = 200


@dataclass(frozen=True)
class Mismatch:
    """One field in which an object differs from a pattern."""

    path: FieldPath
    expected: Any
    actual: Any

    def __str__(self) -> str:
        expected, actual = contrast(_spell(self.expected), _spell(self.actual), _WIDTH)
        return f"{show_path(self.path)}: expected {expected}, got {actual}"


def mismatches(pattern: Any, actual: Any, path: FieldPath = (), *, loosely: bool = False) -> list[Mismatch]:
    """With `loosely`, near misses match too: a zero that Go left out, and whatever a Value takes to be near."""
    if isinstance(pattern, dict) and pattern:
        if actual is None or isinstance(actual, dict):
            return _field_mismatches(pattern, actual, path, loosely)
    elif isinstance(pattern, list | tuple) and pattern:
        if isinstance(actual, list):
            return _list_mismatches(list(pattern), actual, path, loosely)
    elif _equal(pattern, actual) or (loosely and isinstance(pattern, Value) and pattern.is_near(actual)):
        return []
    return [Mismatch(path, pattern, actual)]


def near_miss(pattern: Object, content: Object) -> str:
    """Of a pattern that doesn't match: why it may be meant to. Empty if it plainly isn't."""
    if mismatches(pattern, content, loosely=True):
        return ""
    first = mismatches(pattern, content)[0]
    if isinstance(first.expected, Value) and first.expected.why_near:
        return f"{show_path(first.path)} {first.expected.why_near}"
    if first.actual is None:
        return f"{show_path(first.path)} lacks that {show(first.expected)}, which Go often leaves out"
    return f"{show_path(first.path)} has an item that differs only in its spelling, or in a zero that Go leaves out"


def show(value: Any, width: int = _WIDTH) -> str:
    text = _spell(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def show_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _spell(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False, default=repr)


def _equal(pattern: Any, actual: Any) -> bool:
    if isinstance(pattern, dict | list | tuple):
        return actual is None or actual == ({} if isinstance(pattern, dict) else [])
    return isinstance(pattern, bool) == isinstance(actual, bool) and bool(pattern == actual)


def _field_mismatches(pattern: Object, actual: Object | None, path: FieldPath, loosely: bool) -> list[Mismatch]:
    found = []
    for key, wanted in pattern.items():
        if loosely and actual is not None and key not in actual and _is_zero(wanted):
            continue
        found += mismatches(wanted, (actual or {}).get(key), (*path, key), loosely=loosely)
    return found


def _is_zero(wanted: Any) -> bool:
    return wanted is EMPTY_FIELD or (isinstance(wanted, int | float) and wanted == 0)


def _list_mismatches(wanted: list[Any], items: list[Any], path: FieldPath, loosely: bool) -> list[Mismatch]:
    """Give each wanted item one of its own. First come, first served could rob a pickier one, so items are traded."""
    differences = []  # of each wanted item from each item
    for each in wanted:
        differences.append([mismatches(each, item, (*path, i), loosely=loosely) for i, item in enumerate(items)])
    taken: dict[int, int] = {}  # which wanted item has each item

    def assign(want: int, tried: set[int]) -> bool:
        for item, difference in enumerate(differences[want]):
            if not difference and item not in tried:
                tried.add(item)
                if item not in taken or assign(taken[item], tried):
                    taken[item] = want
                    return True
        return False

    unmatched = [want for want in range(len(wanted)) if not assign(want, set())]
    found = []
    for want in unmatched:
        namesakes = [i for i, item in enumerate(items) if i not in taken and _same_key(wanted[want], item)]
        found += differences[want][namesakes[0]] if namesakes else [Mismatch(path, [wanted[want]], items)]
    return found


def _same_key(want: Any, item: Any) -> bool:
    both_objects = isinstance(want, dict) and isinstance(item, dict)
    return both_objects and any(key in want and want[key] == item.get(key) for key in ("type", "name"))
