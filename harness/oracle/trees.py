"""How one tree differs from some others. A field may have any value that one of those has, and no other."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.oracle.snapshot import label_of

_MAPS = ("labels", "annotations", "data", "binaryData", "selector", "matchLabels", "nodeSelector")
# An empty one of these selects everything or stands for a choice, and an absent one does not.
_TELLING_WHEN_EMPTY = ("Selector", "selector", "emptyDir", "storageClassName")


@dataclass(frozen=True)
class UnlikeField:
    """One field that has a value which no reference has. None stands for a field that is absent."""

    path: str  # with the name or the index of each item, as in "spec.containers[web].image"
    field: str  # with neither, as in "spec.containers[].image"
    wanted: Any  # in the first reference
    found: Any

    @property
    def is_absent_against_empty(self) -> bool:
        values = (self.wanted, self.found)
        if None not in values or self.field.endswith(("]", ".*", *_TELLING_WHEN_EMPTY)):
            return False
        return any(_is_empty(each) for each in values) and self.field.rpartition(".")[0].split(".")[-1] not in _MAPS


def mismatches(
    found: Any, references: list[Any], is_unordered: Callable[[str], bool], path: str = "", field: str = ""
) -> Iterator[UnlikeField]:
    if any(type(each) is type(found) and each == found for each in references):
        return
    is_map = field.rpartition(".")[2] in _MAPS
    if is_map and any(isinstance(each, dict) and each for each in [found, *references]):
        found, references = found or {}, [each or {} for each in references]
    alike = [each for each in references if type(each) is type(found)]
    if isinstance(found, dict) and alike:
        for key in sorted(set(found).union(*alike)):
            wanted = [each.get(key) for each in alike]
            is_left_over = is_map and wanted[0] is None  # which key it is depends on the case, and not on the cause
            inner = _join(path, key), _join(field, "*" if is_left_over else key)
            yield from mismatches(found.get(key), wanted, is_unordered, *inner)
    elif isinstance(found, list) and alike:
        yield from _in_lists(found, alike, is_unordered, path, field)
    else:
        yield UnlikeField(path, field, references[0], found)


def _in_lists(
    found: list[Any], references: list[list[Any]], is_unordered: Callable[[str], bool], path: str, field: str
) -> Iterator[UnlikeField]:
    named = [_by_name(each) for each in [found, *references]]
    if all(each is not None for each in named):
        ours, *theirs = (each or {} for each in named)
        for name in dict.fromkeys([*ours, *theirs[0]]):
            wanted = [each.get(name) for each in theirs]
            yield from mismatches(ours.get(name), wanted, is_unordered, f"{path}[{name}]", f"{field}[]")
        orders = [list(each) for each in theirs if each.keys() == ours.keys()]
        if orders and list(ours) not in orders and not is_unordered(field):
            yield UnlikeField(f"{path} (order)", f"{field} (order)", orders[0], list(ours))
        return
    if is_unordered(field):
        found, references = _in_order(found), [_in_order(each) for each in references]
    as_long = [each for each in references if len(each) == len(found)]
    if as_long and all(isinstance(item, dict) for item in found):
        # Items with no name stay whole: they are compared with those of one reference, and not of each in turn.
        tries: list[list[UnlikeField]] = []
        for reference in as_long:
            tries.append([])
            for index, (item, wanted) in enumerate(zip(found, reference, strict=True)):
                tries[-1] += mismatches(item, [wanted], is_unordered, f"{path}[{index}]", f"{field}[]")
        yield from min(tries, key=len)
    elif found not in references:
        yield UnlikeField(path, field, references[0], found)


def _by_name(items: list[Any]) -> dict[str, Any] | None:
    named = {label_of(item): item for item in items if isinstance(item, dict)}
    return named if len(named) == len(items) and "" not in named else None


def _in_order(items: list[Any]) -> list[Any]:
    return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return all(_is_empty(part) and not key.endswith(_TELLING_WHEN_EMPTY) for key, part in value.items())
    return value in ("", [])
