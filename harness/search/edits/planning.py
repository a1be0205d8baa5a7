"""The edits that a schema allows of one object, in the order in which a budget is best spent on them."""

import itertools
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.api.client import Object
from harness.faults.edit import NOT_EDITED, WORD, Edit, FieldPath
from harness.search.edits import values

_NEEDED = re.compile(r"(image|version|replicas|size|port|name|schedule)$", re.IGNORECASE)
_MOST_OF_A_FIELD = 5
_MOST_ITEMS = 2  # of a list or a map; the others are of the same make


@dataclass(frozen=True)
class PlannedEdit:
    edit: Edit
    field: str  # in the schema, as in "spec.containers[].image"
    distance: int  # how many blocks must be added to reach the field, and how many of its edits come first


@dataclass(frozen=True)
class _Place:
    """A field of the schema, which the object may not have, nor even the blocks around it."""

    name: str
    field: str
    schema: Object
    current: Any
    is_required: bool
    path: FieldPath  # as far as the object has it, and one part more
    wrap: Callable[[Any], Any] = lambda value: value  # gives the value at `path` that has this one in its place
    distance: int = 0


def plan(content: Object, schema: Object, seed: int) -> list[PlannedEdit]:
    """The top fields take turns, so that an embedded pod template can't crowd out the others."""
    chance = random.Random(seed)
    by_top_field: dict[str, list[PlannedEdit]] = {}
    seen = set()
    for place in _places(content, schema):
        for turn, edit in enumerate(_edits_of(place)):
            if str(edit) not in seen:
                seen.add(str(edit))
                is_empty = (edit.value if place.current is None else place.current) == {}  # and so says little
                planned = PlannedEdit(edit, place.field, place.distance + turn + 2 * is_empty)
                by_top_field.setdefault(top_field_of(place.field), []).append(planned)
    groups = list(by_top_field.values())
    for group in groups:
        chance.shuffle(group)
        group.sort(key=lambda each: each.distance)
    chance.shuffle(groups)
    groups.sort(key=lambda group: group[0].distance)
    return [each for turn in itertools.zip_longest(*groups) for each in turn if each]


def top_field_of(field: str) -> str:
    return ".".join(field.replace("[]", "").split(".")[:2])


def fields_of(content: Object, schema: Object) -> set[str]:
    return {place.field for place in _places(content, schema)}


def smallest_object(crd: Object) -> Object:
    """In the version that is stored."""
    version = _stored_version(crd)
    schema, kind = version["schema"]["openAPIV3Schema"], crd["spec"]["names"]["kind"]
    content: Object = {
        "apiVersion": f"{crd['spec']['group']}/{version['name']}",
        "kind": kind,
        "metadata": {"name": _only_name(schema) or "sample"},
    }
    for name, part in schema.get("properties", {}).items():
        if name not in NOT_EDITED and (name == "spec" or name in values.required_by(schema)):
            content[name] = values.smallest(name, part)
    return content


def filled_object(crd: Object, *, with_blocks: bool = False) -> Object:
    """Also with what a workload can't do without, and maybe with each optional block at the top of its spec."""
    content = smallest_object(crd)
    spec = _stored_version(crd)["schema"]["openAPIV3Schema"].get("properties", {}).get("spec", {})
    for name, part in spec.get("properties", {}).items():
        is_block = values.type_of(part) == "object"
        is_wanted = with_blocks if is_block else _NEEDED.search(name)
        if (is_wanted or values.holds_a_pod(part)) and "default" not in part:
            content["spec"].setdefault(name, values.smallest(name, part))
    return content


def _only_name(schema: Object) -> str:
    """Some kinds allow one object, by a fixed name."""
    for rule in schema.get("x-kubernetes-validations", []):
        found = re.search(r"""metadata\.name *== *["']([-a-z0-9.]+)""", rule.get("rule", ""))
        if found:
            return found[1]
    name = schema.get("properties", {}).get("metadata", {}).get("properties", {}).get("name")
    return str(values.smallest("name", name)) if name and not values.fits("sample", name) else ""


def _stored_version(crd: Object) -> Object:
    served: list[Object] = [each for each in crd["spec"]["versions"] if each["served"]] or crd["spec"]["versions"]
    return max(served, key=lambda each: each["storage"])


def _places(content: Object, schema: Object) -> Iterator[_Place]:
    editable = {key: part for key, part in content.items() if key not in NOT_EDITED}
    for place in _inside(_Place("", "", schema, editable, is_required=True, path=())):
        if place.name not in NOT_EDITED:
            yield from _with_descendants(place)


def _with_descendants(place: _Place) -> Iterator[_Place]:
    if place.field != "spec" or place.current is None or values.type_of(place.schema) != "object":
        yield place
    for inner in _inside(place):
        yield from _with_descendants(inner)


def _inside(place: _Place) -> Iterator[_Place]:
    form = values.type_of(place.schema)
    if form == "object" and isinstance(place.current, dict | None):
        yield from _fields_in(place)
    elif form == "array" and isinstance(place.current, list | None):
        yield from _items_in(place)


def _fields_in(place: _Place) -> Iterator[_Place]:
    schema, present = place.schema, place.current or {}
    declared = list(schema.get("properties", {}))
    keys = [key for key in present if key not in declared]
    is_map = isinstance(schema.get("additionalProperties"), dict)
    if is_map:
        keys = keys[:_MOST_ITEMS]
        if place.current is not None:
            keys.append(_new_key(place))
    elif values.part_of(schema, WORD) and place.name.lower().endswith(("labels", "annotations")):
        keys.append(WORD)
    around = None if place.current is not None else _first_value(place.name, schema)
    for key in [*declared, *keys]:
        part = values.part_of(schema, key, present.get(key))
        if part is None or (key == "status" and "properties" in part):  # that of an embedded object means nothing
            continue
        field = f"{place.field}.{'*' if is_map else key}".removeprefix(".")
        is_required = key in schema.get("required", []) and "default" not in part
        if around is None:
            distance = int(key not in present)
            yield _Place(key, field, part, present.get(key), is_required, (*place.path, key), distance=distance)
        else:

            def wrap(value: Any, key: str = key) -> Any:
                return place.wrap(around | {key: value})

            yield _Place(key, field, part, None, is_required, place.path, wrap, place.distance + 1)


def _items_in(place: _Place) -> Iterator[_Place]:
    item, field = place.schema.get("items") or {}, f"{place.field}[]"
    if place.current is None:
        yield _Place(
            place.name, field, item, None, True, place.path, lambda value: place.wrap([value]), place.distance + 1
        )
        return
    is_required = len(place.current) <= place.schema.get("minItems", 0)
    for index, current in enumerate(place.current[:_MOST_ITEMS]):
        yield _Place(place.name, field, item, current, is_required, (*place.path, index))
    if len(place.current) < place.schema.get("maxItems", len(place.current) + 1):
        yield _Place(place.name, field, item, None, True, (*place.path, len(place.current)), distance=1)


def _edits_of(place: _Place) -> list[Edit]:
    is_whole = isinstance(place.current, dict | list)  # its parts have edits of their own
    others = [] if is_whole else values.values_for(place.name, place.schema, place.current)
    if place.current is None:
        others = [value for value in others if value != place.schema.get("default")]
    edits = [Edit(place.path, place.wrap(value)) for value in others[:_MOST_OF_A_FIELD]]
    if place.current is not None and not place.is_required:
        edits.insert(1, Edit(place.path))
    return edits


def _first_value(name: str, schema: Object) -> Object:
    """A new item of a list needs to make sense as a whole. Any other block needs only what is required."""
    known = values.values_for(name, schema)
    is_named = bool(known) and "name" in known[0]
    return dict(known[0] if is_named else values.smallest(name, schema))


def _new_key(place: _Place) -> str:
    for known in values.values_for(place.name, place.schema):
        for key in known:
            if key not in place.current:
                return str(key)
    return f"{WORD}-2"
