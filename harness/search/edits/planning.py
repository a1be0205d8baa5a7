"""The edits that a schema allows of one object, in the order in which a budget is best spent on them.

Most of a large schema is copies of Kubernetes' own types, which a controller passes on whole or not at all. A few edits
of each copy tell which, so the others come last. Fields' names guide the order and the batches, and never a verdict.
"""

import dataclasses
import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.api.client import Object
from harness.api.validation import IS_OPEN, IS_RESOURCE, problems
from harness.faults.edit import NOT_EDITED, WORD, Edit, FieldPath
from harness.search.edits import values
from harness.search.edits.shapes import NEEDED, KubernetesTypes, part_of, type_of

# The risks of an edit: how it is likely to hide others that are made with it.
REFUSED, STOPS_PODS, SWITCHES_OFF = "refused", "stops pods", "switches off"

COUNT = re.compile(
    r"(replicas|instances|members|nodes|shards|parallelism|(^|replica|instance|member|node|cluster|worker)(count|size))$",
    re.IGNORECASE,
)
_PAUSE = re.compile(r"pause|suspend|hibernat|maintenance|^stop|shutdown|dryrun|unmanaged|^disabled?$", re.IGNORECASE)
_NAMES_ANOTHER = re.compile(
    r"secret|configmap|refs?'|(claim|class|account|node|scheduler)name|nodeselector|mounts|gates"
)
# The parts of Kubernetes' types that users set most, and that controllers most often copy one by one.
_OFTEN_SET = {"replicas", "tolerations", "nodeSelector", "labels", "annotations", "env", "resources", "image", "type"}
_OFTEN_SET |= {"storageClassName", "affinity", "volumes", "serviceAccountName", "runAsUser"}
_ALTERNATIVES = ("emptyDir", "value", "exec")  # of a volume, a variable and a probe: each rules out the other blocks
_RULES_OF_A_WHOLE = {"oneOf", "anyOf", "allOf", "not", "enum", "minProperties", "maxProperties"}
_MOST_OF_A_FIELD = 4
_MOST_ITEMS = 2  # of a list or a map; the others are of the same make
_FEWEST_EARLY = 2  # edits inside each of Kubernetes' types


@dataclass(frozen=True)
class PlannedEdit:
    """An edit, and what is known of it before it is tried."""

    edit: Edit
    field: str  # in the schema, as in "spec.containers[].image"
    distance: int  # how many blocks must be added to reach the field, and how many of its edits come first
    risk: str = ""
    is_switch: bool = False  # a boolean, or a block that is added
    is_late: bool = False  # one of the many inside a type of Kubernetes' own
    path: FieldPath = ()  # the field's. The edit's own is shorter if it adds the blocks around it
    schema: Object = dataclasses.field(default_factory=dict, compare=False, repr=False)  # the field's

    @property
    def name(self) -> str:
        return self.field.rpartition(".")[2].removesuffix("[]")

    @property
    def value(self) -> Any:
        return value_at(self.edit.value, self.path[len(self.edit.path) :])

    def with_value(self, value: Any) -> "PlannedEdit":
        return replace(self, edit=_setting(self.edit, self.path, value))


@dataclass(frozen=True)
class _Place:
    """A field of the schema, which the object may not have, nor even the blocks around it."""

    name: str
    field: str
    path: FieldPath
    schema: Object
    current: Any
    is_required: bool = True
    opening: Edit | None = None  # adds the blocks around it
    distance: int = 0
    embedded_in: str = ""  # the field, above this one, that has a type of Kubernetes' own
    ruled_at: int = 0  # the depth of a holder with a rule on its parts together, such as unique names

    def edit(self, value: Any) -> Edit:
        return _setting(self.opening, self.path, value) if self.opening else Edit(self.path, value)


def plan(content: Object, schema: Object, seed: int, types: KubernetesTypes | None = None) -> list[PlannedEdit]:
    """The top fields take turns, so that a large one can't crowd out the others."""
    whole = schema | {IS_RESOURCE: True}
    known_problems = len(list(problems(content, whole)))
    verdicts: dict[FieldPath, bool] = {}

    def fits_its_holder(planned: PlannedEdit, reach: int) -> bool:
        """Beyond the reach of the holder's rule, one edit answers for its neighbours."""
        key = planned.path[: reach + 1]
        if len(planned.path) <= reach or key not in verdicts:
            verdicts[key] = len(list(problems(planned.edit.applied_to(content), whole))) <= known_problems
        return verdicts[key]

    by_type: dict[str, list[PlannedEdit]] = {}
    seen = set()
    for place in _places(content, schema, types or KubernetesTypes({})):
        for planned in _edits_of(place):
            text = repr(planned.edit)
            if text not in seen and (not place.ruled_at or fits_its_holder(planned, place.ruled_at + 2)):
                by_type.setdefault(place.embedded_in, []).append(planned)
            seen.add(text)
    found = by_type.pop("", [])
    for field, inside in by_type.items():
        is_tried_whole = values.has_usual_block(field.rpartition(".")[2].removesuffix("[]"))
        found += _with_most_late(inside, content, 0 if is_tried_whole else _FEWEST_EARLY)
    chance = random.Random(seed)
    early = _in_turns([each for each in found if not each.is_late], chance)
    return early + _in_turns([each for each in found if each.is_late], chance)


def value_at(value: Any, path: FieldPath) -> Any:
    """None if there is none."""
    try:
        for part in path:
            value = value[part]
    except (LookupError, TypeError):
        return None
    return value


def _setting(edit: Edit, path: FieldPath, value: Any) -> Edit:
    """The same edit, with another value at a path inside what it sets."""

    def put(holder: Any, rest: FieldPath) -> Any:
        if not rest:
            return value
        changed = holder.copy()
        changed[rest[0]] = put(value_at(holder, rest[:1]), rest[1:])
        return changed

    return Edit(edit.path, put(edit.value, path[len(edit.path) :]))


def _in_turns(edits: list[PlannedEdit], chance: random.Random) -> list[PlannedEdit]:
    chance.shuffle(edits)
    edits.sort(key=lambda each: each.distance)
    by_top_field: dict[str, list[PlannedEdit]] = {}
    for each in edits:
        top_field = ".".join(each.field.replace("[]", "").split(".")[:2])
        by_top_field.setdefault(top_field, []).append(each)
    return [each for turn in itertools.zip_longest(*by_top_field.values()) for each in turn if each]


def _with_most_late(edits: list[PlannedEdit], content: Object, fewest: int) -> list[PlannedEdit]:
    """Early are the nearest few, and one of each field that the sample has or that users often set."""
    marked = []
    taken: set[tuple[str, str]] = set()
    for each in sorted(edits, key=lambda each: (each.risk == REFUSED, each.distance)):
        is_present = value_at(content, each.path) is not None
        is_often_set = each.name in _OFTEN_SET and 0 not in each.path[len(each.edit.path) :]  # not in a new item
        key = each.field if is_present else each.name, each.risk
        is_wanted = is_present or (is_often_set and each.risk in ("", STOPS_PODS)) or len(taken) < fewest
        if is_wanted and key not in taken:
            taken.add(key)
            marked.append(replace(each, distance=min(each.distance, 2)))
        else:
            marked.append(replace(each, is_late=True))
    return marked


def _places(content: Object, schema: Object, types: KubernetesTypes) -> Iterator[_Place]:
    editable = {key: part for key, part in content.items() if key not in NOT_EDITED}
    pending = [place for place in _fields_in(_Place("", "", (), schema, editable)) if place.name not in NOT_EDITED]
    while pending:
        place = pending.pop(0)
        if place.schema.get(IS_OPEN) and "properties" not in place.schema:
            place = replace(place, schema=types.guess(place.field, place.current) or place.schema)
        inner = place
        known = types.recognised(place.schema) if place.field != "spec" else None
        if known:
            inner = replace(place, schema=known, embedded_in=place.embedded_in or place.field)
        form = type_of(place.schema)
        if place.field != "spec" or place.current is None or form != "object":
            yield place
        if form == "object" and isinstance(place.current, dict | None):
            pending += _fields_in(inner)
        elif form == "array" and isinstance(place.current, list | None):
            pending += _items_in(inner)


def _fields_in(place: _Place) -> Iterator[_Place]:
    schema, present = place.schema, place.current or {}
    declared = list(schema.get("properties", {}))
    others = [key for key in present if key not in declared]
    is_map = isinstance(schema.get("additionalProperties"), dict)
    if is_map:
        others = others[:_MOST_ITEMS] + ([] if place.current is None else _new_keys(place))
    elif schema.get(IS_OPEN) and place.name.lower().endswith(("labels", "annotations")):
        others.append(WORD)
    around = _first_value(place) if place.current is None else None
    required = [*schema.get("required", []), *schema.get(NEEDED, [])]
    ruled_at = place.ruled_at if _RULES_OF_A_WHOLE.isdisjoint(schema) else len(place.path)
    for key in [*declared, *others]:
        part = part_of(schema, key, present.get(key))
        if part is None or (key == "status" and "properties" in part):  # that of an embedded object means nothing
            continue
        yield _Place(
            name="claimResources" if key == "resources" and "accessModes" in declared else key,
            field=f"{place.field}.{'*' if is_map else key}".removeprefix("."),
            path=(*place.path, key),
            schema=part,
            current=present.get(key),
            is_required=key in required and "default" not in part,
            opening=None if around is None else place.edit(_making_room(around, schema, key)),
            distance=place.distance + (key not in present),
            embedded_in=place.embedded_in,
            ruled_at=ruled_at,
        )


def _items_in(place: _Place) -> Iterator[_Place]:
    schema, present = place.schema, place.current or []
    fewest = schema.get("minItems", 0)
    has_keys = schema.get("x-kubernetes-list-type", "atomic") != "atomic" and bool(present)
    item = replace(
        place,
        field=f"{place.field}[]",
        schema=schema.get("items") or {},
        is_required=len(present) <= fewest,
        ruled_at=len(place.path) if has_keys or fewest > 1 else place.ruled_at,
    )
    for index, current in enumerate(present[:_MOST_ITEMS]):
        yield replace(item, path=(*place.path, index), current=current)
    if len(present) < schema.get("maxItems", len(present) + 1):
        opening = place.edit(values.smallest(place.name, schema)) if place.current is None else None
        path = (*place.path, len(present))
        yield replace(item, path=path, current=None, opening=opening, distance=place.distance + 1)


def _first_value(place: _Place) -> Object:
    """A reference, a probe or a list's new item must make sense as a whole. Any other block needs what is required."""
    known = values.values_for(place.name, place.schema)
    is_whole = bool(known) and ("name" in known[0] or "exec" in known[0])
    return dict(known[0] if is_whole else values.smallest(place.name, place.schema))


def _making_room(block: Object, schema: Object, key: str) -> Object:
    """Without the fields that rule this one out."""
    rivals = list(_ALTERNATIVES) if type_of(part_of(schema, key) or {}) == "object" else []
    choices = [choice.get("required", []) for choice in schema.get("oneOf", [])]
    if any(key in choice for choice in choices[1:]):
        rivals += choices[0]
    return {name: part for name, part in block.items() if name not in rivals or name in schema.get("required", [])}


def _new_keys(place: _Place) -> list[str]:
    keys = [key for known in values.values_for(place.name, place.schema) for key in known if key not in place.current]
    return keys[:_MOST_ITEMS] or [f"{WORD}-2"]


def _edits_of(place: _Place) -> Iterator[PlannedEdit]:
    usual = place.schema.get("default") if place.current is None else place.current
    is_whole = isinstance(place.current, dict | list)  # its parts have edits of their own
    sensible = [] if is_whole else values.values_for(place.name, place.schema, place.current)[:_MOST_OF_A_FIELD]
    edges = values.edges_for(place.name, place.schema, place.current)
    choices = [value for value in sensible if value != usual]
    if place.current is not None and not place.is_required:
        choices.insert(1, None)
    choices += [value for value in edges if value != usual and value not in choices]
    for turn, value in enumerate(choices):
        edit = place.edit(value)
        says_little = place.current in (None, {}) and value in (None, {}, [])
        is_half = place.path[-1] in ("name", "key") if value is None else value in ({}, [{}]) and "[]" in place.field
        is_edge = is_half or value in edges
        yield PlannedEdit(
            edit=edit,
            field=place.field,
            distance=place.distance + min(turn, 2) + 2 * says_little,
            risk=_risk_of(place, edit, value) or (REFUSED if is_edge else ""),
            is_switch=isinstance(value, bool) or (isinstance(value, dict) and "properties" in place.schema),
            path=place.path,
            schema=place.schema,
        )


def _risk_of(place: _Place, edit: Edit, value: Any) -> str:
    is_all_off = place.path == ("spec", "enabled") and not value
    if is_all_off or (value and _PAUSE.search(place.name)) or (value == 0 and COUNT.search(place.name)):
        return SWITCHES_OFF
    before_made_up = f"{edit.path} {edit.value}".lower().rpartition(WORD)[0]
    return STOPS_PODS if _NAMES_ANOTHER.search(before_made_up) else ""
