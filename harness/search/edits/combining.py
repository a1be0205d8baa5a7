"""Edits that go together: many at once, a field with its switches, and the few from which sequences are told.

Most edits are carried out rightly, so one run can clear a whole batch of them. That holds only if none hides another.
"""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from harness.api.client import Object
from harness.api.validation import fits
from harness.api.values import parse_quantity
from harness.faults.edit import Edit, FieldPath
from harness.search.edits.planning import COUNT, SWITCHES_OFF, PlannedEdit, value_at

_GATES = ("enabled", "enable", "disabled", "disable")  # each decides whether the rest of its block is heeded
_MOST_OPEN = 12  # batches of one sort in which an edit looks for room
_ROLLING = ("image|imagename|version|tag", r"env|resources|requests\.\*|limits\.\*", "podannotations|tolerations")
_STORAGE = re.compile(r"storage|volume|persist|disk|capacity|pvc", re.IGNORECASE)


class _Clash(Exception):
    """Two values can't be made one."""


def are_independent(first: Edit, second: Edit) -> bool:
    """Whether both can be made at once, so that each still shows what it would show alone."""
    if first.path != second.path:
        return not _reaches(first, second) and not _reaches(second, first)
    try:
        both = _union(first.value, second.value, is_strict=True, is_item=isinstance(first.path[-1], int))
    except _Clash:
        return False
    return both not in (first.value, second.value)


def merged(edits: Sequence[Edit]) -> list[Edit]:
    """Those that add the same block become one."""
    by_path: dict[FieldPath, Any] = {}
    for edit in edits:
        by_path[edit.path] = _union(by_path.get(edit.path, edit.value), edit.value)
    return [Edit(path, value) for path, value in by_path.items()]


def applied(edits: Sequence[Edit], content: Object) -> Object:
    for edit in merged(edits):
        content = edit.applied_to(content)
    return content


def batches(plan: Sequence[PlannedEdit], size: int = 16) -> list[list[PlannedEdit]]:
    """In the order of their first edits. A risky edit joins only a few of the same risk, or none."""
    found: list[list[PlannedEdit]] = []
    with_room: dict[tuple[str, bool], list[list[PlannedEdit]]] = {}
    for planned in plan:
        most = {"": size, SWITCHES_OFF: 1}.get(planned.risk, max(1, size // 4))
        if _is_one_way(planned):
            found.append([planned])
            continue
        choices = with_room.setdefault((planned.risk, planned.is_late), [])
        for batch in choices:
            if all(are_independent(planned.edit, other.edit) for other in batch):
                break
        else:
            batch = []
            found.append(batch)
            choices.append(batch)
        batch.append(planned)
        choices[:] = [each for each in choices if len(each) < most][-_MOST_OPEN:]
    return found


def with_switches_on(planned: PlannedEdit, plan: Sequence[PlannedEdit]) -> list[Edit]:
    """The switches beside its field and those of the blocks around it, and then the edit. Empty if there are none."""
    switches: list[Edit] = []
    for other in plan:
        block = other.path[:-1]
        is_around = other.name in _GATES and planned.path[: len(block)] == block
        is_near = other.path != planned.path and (is_around or block == planned.path[:-1])
        on = not other.name.lower().startswith(("disable", "skip"))
        if is_near and other.value is on and other.risk != SWITCHES_OFF:
            with contextlib.suppress(_Clash):
                if merged([*switches, planned.edit, other.edit]) != merged([*switches, planned.edit]):
                    switches.append(other.edit)
    return [*switches, planned.edit] if switches else []


@dataclass(frozen=True)
class Stories:
    """The edits from which sequences are made, each sort with the likeliest first."""

    roll: list[PlannedEdit]  # each should replace the pods
    counts: list[tuple[Edit, Edit, Edit]]  # low, high and between, as in 1, 3, 2
    growth: list[PlannedEdit]  # of storage
    switches: list[PlannedEdit]


def stories(plan: Sequence[PlannedEdit], content: Object) -> Stories:
    early = [each for each in plan if not each.is_late and not each.risk and each.value is not None]
    early.sort(key=lambda each: (value_at(content, each.path) is None, len(each.path), each.distance))
    first_of_each: dict[str, PlannedEdit] = {}
    largest: dict[str, PlannedEdit] = {}
    for each in early:
        first_of_each.setdefault(each.field, each)
        so_far = largest[each.field].value if each.field in largest else value_at(content, each.path)
        if _STORAGE.search(str(each.path)) and _bytes(each.value) > _bytes(so_far):
            largest[each.field] = each
    firsts = list(first_of_each.values())

    roll = []
    for names in _ROLLING:
        roll += [each for each in firsts if re.search(f"({names})$", each.field, re.IGNORECASE)]
    counts = []
    for each in firsts:
        if COUNT.search(each.name) and type(each.value) is int:
            numbers = [number for number in range(1, 10) if fits(number, each.schema)]
            if len(numbers) >= 3:
                low, between, high = (each.with_value(number).edit for number in numbers[:3])
                counts.append((low, high, between))
    switches: dict[FieldPath, PlannedEdit] = {}
    for each in sorted(firsts, key=lambda each: "enable" not in str(each.edit).lower()):
        if each.is_switch and each.value != {}:
            switches.setdefault(each.edit.path, each)
    return Stories(roll, counts, list(largest.values()), list(switches.values()))


def _is_one_way(planned: PlannedEdit) -> bool:
    """Many controllers won't take back a count or a volume's size, and then the rest can't be taken back either."""
    return bool(COUNT.search(planned.name) or (_STORAGE.search(str(planned.path)) and _bytes(planned.value)))


def _bytes(value: Any) -> Fraction:
    """Zero for what is not a quantity with a unit."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and value.endswith(("i", "M", "G", "T")):
            return parse_quantity(value)
    return Fraction()


def _reaches(edit: Edit, other: Edit) -> bool:
    last = edit.path[-1]
    moves_items = isinstance(last, int) and edit.value is None
    reach = edit.path[:-1] if moves_items or last in _GATES else edit.path
    return other.path[: len(reach)] == reach


def _union(first: Any, second: Any, *, is_strict: bool = False, is_item: bool = False) -> Any:
    if first == second:
        return first
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second) == 1:
        return [_union(first[0], second[0], is_strict=is_strict, is_item=True)]
    if not isinstance(first, dict) or not isinstance(second, dict):
        raise _Clash
    both = first | second
    if is_strict:
        of_one = first.keys() ^ second.keys()
        # The blocks of an item are mostly alternatives, such as a volume's sources.
        has_rivals = is_item and sum(isinstance(both[key], dict) for key in of_one) > 1
        if has_rivals or not of_one.isdisjoint(_GATES):
            raise _Clash
    for key in first.keys() & second.keys():
        both[key] = _union(first[key], second[key], is_strict=is_strict)
    return both
