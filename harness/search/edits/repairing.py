"""Mends an edit that the server refuses, mostly for a rule in CEL.

The rules are not evaluated here, since the server is their exact judge. A broken rule only suggests what to try: the
fields that it mentions, and the values that it spells out.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from harness.api.client import Object
from harness.api.validation import fits
from harness.faults.edit import Edit, FieldPath
from harness.search.edits import values
from harness.search.edits.planning import REFUSED, PlannedEdit, value_at
from harness.search.edits.shapes import part_of

# Makes a dry run of an object. It gives the server's message, or "" if the object is accepted.
Refusal = Callable[[Object], str]

_MOST_TRIES = 16  # for each broken rule
_MOST_RULES = 3


def accepted(planned: PlannedEdit, content: Object, schema: Object, refusal: Refusal) -> PlannedEdit | None:
    """The edit, or one of the same field that the server accepts, which may also change the fields around it."""
    before = value_at(content, planned.path)

    def still_edits(candidate: Object) -> bool:
        now = value_at(candidate, planned.path)
        is_one_edit = candidate | {planned.path[0]: None} == content | {planned.path[0]: None}
        return is_one_edit and now != before and (now is None) == (planned.value is None)

    edited = planned.edit.applied_to(content)
    mended = repaired(edited, schema, refusal, still_edits)
    if mended is not None:
        return planned if mended is edited else replace(planned, edit=_difference(content, mended, ()))
    if planned.value is not None and planned.risk != REFUSED:  # perhaps a webhook, or a pattern that only Go can read
        for value in values.values_for(planned.name, planned.schema, before)[:3]:
            other = planned.with_value(value)
            if value != planned.value and not refusal(other.edit.applied_to(content)):
                return other
    return None


def repaired(
    content: Object, schema: Object, refusal: Refusal, is_allowed: Callable[[Object], bool] = bool
) -> Object | None:
    """The object, with a field changed for each rule that it breaks. None if that isn't enough."""
    message = refusal(content)
    for _ in range(_MOST_RULES):
        if not message:
            break
        broken = list(_broken_rules(content, schema, (), message))
        cures = itertools.chain.from_iterable(_cures(content, *each) for each in broken)
        candidates = filter(is_allowed, (cure.applied_to(content) for cure in cures))
        for candidate in itertools.islice(candidates, _MOST_TRIES):
            answer = refusal(candidate)
            still_broken = list(_broken_rules(candidate, schema, (), answer))
            if not answer or (still_broken and any(each not in still_broken for each in broken)):
                content, message = candidate, answer
                break
        else:
            return None
    return None if message else content


def _broken_rules(value: Any, schema: Object, path: FieldPath, message: str) -> Iterator[tuple[FieldPath, Object, str]]:
    """Each with its place and the schema there. The server quotes a rule's message, or else the rule."""
    for rule in schema.get("x-kubernetes-validations", []):
        if "messageExpression" in rule or rule.get("message", rule["rule"]).strip() in message:
            yield path, schema, rule["rule"]
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _broken_rules(part, part_of(schema, key, part) or {}, (*path, key), message)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _broken_rules(item, schema.get("items", {}), (*path, index), message)


def _cures(content: Object, path: FieldPath, schema: Object, rule: str) -> Iterator[Edit]:
    spelled: list[Any] = []
    for text in re.findall(r"""["']([^"']*)["']""", rule):
        spelled += [text, f"{text}a", f"a{text}"]  # it may be asked for as a prefix or a suffix
    for number in re.findall(r"\b\d+\b", rule):
        spelled += [int(number), int(number) + 1, int(number) - 1]

    by_field = []
    for mention in dict.fromkeys(re.findall(r"\bself((?:\.\w+)*)", rule)):
        place, part = path, schema
        for name in mention.split(".")[1:]:
            name = name.strip("_")  # a word of CEL's own is written as in __namespace__
            if name in part.get("properties", {}) and value_at(content, place) is not None:
                place, part = (*place, name), part["properties"][name]
        if place:
            current = value_at(content, place)
            choices = [each for each in spelled if fits(each, part)] + values.values_for(str(place[-1]), part, current)
            by_field.append([Edit(place, value) for value in [None, *choices] if value != current])
    for turn in itertools.zip_longest(*by_field):
        yield from filter(None, turn)


def _difference(before: Any, after: Any, path: FieldPath) -> Edit:
    """One edit, of the smallest block that holds all that differs."""
    keys: list[Any] = []
    if isinstance(before, dict) and isinstance(after, dict):
        keys = list(before | after)
    elif isinstance(before, list) and isinstance(after, list) and len(after) - len(before) in (0, 1):
        keys = list(range(len(after)))
    changed = [key for key in keys if value_at(before, (key,)) != value_at(after, (key,))]
    if len(changed) != 1 and path:
        return Edit(path, after)
    step = (changed[0],)
    return _difference(value_at(before, step), value_at(after, step), (*path, *step))
