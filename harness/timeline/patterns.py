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


def mismatches(pattern: Any, actual: Any, path: FieldPath = ()) -> list[Mismatch]:
    if isinstance(pattern, dict) and pattern:
        if actual is None or isinstance(actual, dict):
            fields = actual or {}
            return [m for key in pattern for m in mismatches(pattern[key], fields.get(key), (*path, key))]
    elif isinstance(pattern, list | tuple) and pattern:
        if isinstance(actual, list):
            return _list_mismatches(list(pattern), actual, path)
    elif _equal(pattern, actual):
        return []
    return [Mismatch(path, pattern, actual)]


def is_stale(content: Object) -> bool:
    """Whether the status describes an older spec."""
    status = content.get("status")
    return isinstance(status, dict) and is_behind(status, content)


def is_behind(report: Object, content: Object) -> bool:
    """Whether a status or a condition has an `observedGeneration`, and it is behind the object's."""
    observed = str(report.get("observedGeneration"))  # some controllers write it as a string
    return observed.isdigit() and int(observed) < content["metadata"].get("generation", 0)


def show(value: Any, width: int = 200) -> str:
    text = "nothing" if value is None else json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


def show_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _equal(pattern: Any, actual: Any) -> bool:
    if isinstance(pattern, dict | list | tuple):
        return actual is None or actual == ({} if isinstance(pattern, dict) else [])
    return isinstance(pattern, bool) == isinstance(actual, bool) and bool(pattern == actual)


def _list_mismatches(wanted: list[Any], items: list[Any], path: FieldPath) -> list[Mismatch]:
    """Give each wanted item one of its own. First come, first served could rob a pickier one, so items are traded."""
    differences = [[mismatches(want, item, (*path, i)) for i, item in enumerate(items)] for want in wanted]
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
