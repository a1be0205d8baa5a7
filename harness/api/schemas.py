"""Reads a pattern beside its kind's schema. `never` would always pass on a pattern that the server can't return.

Each part of a pattern is either understood, as `1024Mi` is understood to mean `1Gi`, or objected to.
"""

import base64
import contextlib
import ipaddress
import math
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any

from harness.api import names, validation, values
from harness.api.client import Api, Object
from harness.api.discovery import CRDS, PODS, SECRETS, Resource, suggest
from harness.errors import HarnessError

__tracebackhide__ = True

_META = "io.k8s.apimachinery.pkg.apis.meta.v1."
_QUANTITY = "io.k8s.apimachinery.pkg.api.resource.Quantity"
_DEFINITION = "x-definition"  # our own note of the built-in definition that a schema is
_ENVELOPE = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"$ref": f"{_META}ObjectMeta"}}
_LABEL_FIELDS = {(f"{_META}ObjectMeta", "labels"), (f"{_META}LabelSelector", "matchLabels")}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list, tuple),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
    "integer or string": (int, float, str),
    "quantity": (int, float, str),
}
# What each rule on a single value demands, in words.
_DEMANDS = {
    "enum": "is one of {}",
    "minLength": "has at least {} characters",
    "maxLength": "has at most {} characters",
    "pattern": "fits the regular expression {}",
    "minimum": "is at least {}",
    "maximum": "is at most {}",
    "exclusiveMinimum": "is above {}",
    "exclusiveMaximum": "is below {}",
    "multipleOf": "is a multiple of {}",
}
_NEVER_IN_JSON = (set, frozenset, bytes, range, re.Pattern, PurePath, date, timedelta)
_FORMATS: dict[str, Callable[[str], object]] = {
    "cidr": ipaddress.ip_interface,
    "date": date.fromisoformat,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
}


class Schemas:
    """The schemas of a cluster's kinds, each fetched when it is first needed."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._definitions: Object = {}
        self._built_in: dict[tuple[str, str, str], Object] = {}
        self._fetched: set[str] = set()

    def understand(self, resource: Resource, crd: Object | None, pattern: Object) -> tuple[Object, list[str]]:
        """The pattern as it is meant, and why the server would not store such an object, if it wouldn't.

        `crd` defines the kind, if it is custom. It is read directly, since OpenAPI lags behind it.
        """
        if crd:
            if "metadata" in pattern or "spec" in pattern:
                self._fetch(PODS)  # for the definition of metadata
            version = next(each for each in crd["spec"]["versions"] if each["name"] == resource.version)
            schema = version["schema"]["openAPIV3Schema"] | {"x-kubernetes-embedded-resource": True}
        else:
            self._fetch(resource)
            schema = self._built_in.get((resource.group, resource.version, resource.kind), {})
        reader = PatternReader(self._definitions, is_custom=bool(crd), is_secret=resource == SECRETS)
        understood = reader.read(pattern, schema, Place(resource.kind))
        if resource == SECRETS and pattern.get("stringData"):
            understood = _with_string_data_as_stored(understood, pattern["stringData"])
        return understood, [*_identity_problems(resource, pattern), *reader.objections]

    def _fetch(self, resource: Resource) -> None:
        if resource.root in self._fetched:
            return
        document = self._api.find(f"/openapi/v3{resource.root}")
        if document is None and resource in (PODS, CRDS):
            raise HarnessError("The API server publishes no OpenAPI v3, so patterns cannot be checked.")
        definitions = document["components"]["schemas"] if document else {}
        self._definitions |= definitions
        for schema in definitions.values():
            for kind in schema.get("x-kubernetes-group-version-kind", []):
                self._built_in[kind["group"], kind["version"], kind["kind"]] = schema
        self._fetched.add(resource.root)


@dataclass(frozen=True)
class Place:
    """Where in an object a part of a pattern is."""

    path: str
    keys: tuple[str, ...] = ()
    is_there: bool = True  # whether an object can be counted on to have this part

    def field(self, key: str, *, is_there: bool) -> "Place":
        return Place(f"{self.path}.{key}", (*self.keys, key), is_there)


class PatternReader:
    """Walks one pattern. A wrong field or type raises at once, and a value that the server would refuse is noted."""

    def __init__(self, definitions: Object, *, is_custom: bool, is_secret: bool) -> None:
        self._definitions = definitions
        self._is_custom = is_custom
        self._is_secret = is_secret
        self.objections: list[str] = []

    def read(self, pattern: Any, schema: Object, place: Place) -> Any:
        if pattern is None:
            return None
        schema = self._resolve(schema)
        self._require_type(pattern, schema, place)
        if isinstance(pattern, dict):
            return self._read_fields(pattern, schema, place)
        if isinstance(pattern, list | tuple):
            return self._read_items(list(pattern), schema, place)
        try:
            return self._read_value(pattern, schema, place)
        except ValueError:
            self._object(place, _sort_of(schema), pattern)
            return pattern

    def _resolve(self, schema: Object) -> Object:
        reference = (schema.get("allOf") or [schema])[0].get("$ref")
        if not reference:
            return schema
        name = reference.rpartition("/")[2]
        definition: Object = self._definitions.get(name, {})
        return definition | {_DEFINITION: name}

    def _require_type(self, pattern: Any, schema: Object, place: Place) -> None:
        if callable(pattern):
            raise HarnessError(
                f"{place.path}: a function inside a dict can never match. "
                'Make the whole pattern a function, as in `lambda it: it["spec"]["replicas"] > 1`.'
            )
        # An object with an equality of its own, such as pytest.approx, may well match a free-form field.
        if isinstance(pattern, _NEVER_IN_JSON) or type(pattern).__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
            raise HarnessError(
                f"{place.path}: the server never returns a {type(pattern).__name__}, so that can never match. "
                "Write it as it is in JSON, or make the whole pattern a function."
            )
        wanted = _type_of(schema)
        allowed = _PYTHON_TYPES.get(wanted)
        if not allowed or (not schema.get("type") and not isinstance(pattern, dict | list | tuple | int | float | str)):
            return
        is_right = bool in allowed if isinstance(pattern, bool) else isinstance(pattern, allowed)
        if isinstance(pattern, float) and wanted.startswith("integer"):
            is_right = pattern.is_integer()
        if not is_right:
            raise HarnessError(f"{place.path} is of type {wanted}, so {self._show(pattern)} can never match.")

    def _read_fields(self, pattern: Object, schema: Object, place: Place) -> Object:
        understood = {}
        for key, value in pattern.items():
            if not isinstance(key, str):
                raise HarnessError(f"{place.path}: the key {key!r} can never match. Write it as a string.")
            field = self._field(schema, key, place)
            is_filled = place.is_there and self._is_always_filled(schema, key, field)
            inner = place.field(key, is_there=is_filled or (not place.keys and key == "spec"))
            if value is None and is_filled:
                self._object(inner, "is required or has a default", value)
            understood[key] = self.read(value, field, inner)
            if isinstance(value, dict) and (schema.get(_DEFINITION), key) in _LABEL_FIELDS:
                self._check_labels(value, inner)
            if isinstance(value, str) and not value and key in schema.get("properties", {}):
                understood[key] = values.EMPTY_FIELD
        return understood

    def _field(self, schema: Object, key: str, place: Place) -> Object:
        fields: dict[str, Object] = schema.get("properties", {})
        if schema.get("x-kubernetes-embedded-resource"):
            fields = fields | _ENVELOPE
        if key in fields:
            return fields[key]
        others = schema.get("additionalProperties")
        if isinstance(others, dict):
            return others
        if others or schema.get("x-kubernetes-preserve-unknown-fields"):
            return {}
        if fields:
            hint = suggest(key, fields) or f" It has {', '.join(sorted(fields))}."
            raise HarnessError(f"{place.path} has no field {key!r}.{hint}")
        if self._is_custom and schema.get("type") == "object" and _DEFINITION not in schema:
            self.objections.append(f"{place.path} has no fields in its CRD, so the server drops {key!r}")
        return {}

    def _is_always_filled(self, parent: Object, key: str, field: Object) -> bool:
        if not self._is_custom or _DEFINITION in parent:  # a built-in schema gives Go's zero values as defaults too
            return bool(field.get("default"))
        return not field.get("nullable") and ("default" in field or key in parent.get("required", []))

    def _check_labels(self, labels: Object, place: Place) -> None:
        for key, value in labels.items():
            problem = names.label_problem(key, value)
            if problem:
                self.objections.append(f"{place.path}: {problem}")

    def _read_items(self, pattern: list[Any], schema: Object, place: Place) -> list[Any]:
        items = schema.get("items", {})
        if schema.get("x-kubernetes-preserve-unknown-fields") and items.get("type") == "object":
            items = items | {"x-kubernetes-preserve-unknown-fields": True}
        if len(pattern) > schema.get("maxItems", math.inf):
            self._object(place, f"has at most {schema['maxItems']} items", pattern)
        if any(item is None for item in pattern) and _type_of(self._resolve(items)) and not items.get("nullable"):
            self._object(place, "has no null items", pattern)
        if self._is_custom and validation.repeats_a_key(pattern, schema):
            self._object(place, "has no two items with the same key", pattern)
        inner = replace(place, path=f"{place.path}[]", is_there=True)
        return [self.read(item, items, inner) for item in pattern]

    def _read_value(self, pattern: Any, schema: Object, place: Place) -> Any:
        if not isinstance(pattern, str | int | float):
            return pattern
        if _type_of(schema) == "quantity":
            return values.quantity(pattern)
        if not schema and place.keys[-3:-1] in (("resources", "limits"), ("resources", "requests")):
            with contextlib.suppress(ValueError):  # a pod's template in a free-form field
                return values.quantity(pattern)
        for rules in [schema, *schema.get("allOf", [])]:
            for rule in _broken_rules(pattern, rules):
                self._object(place, rule, pattern)
        if not isinstance(pattern, str):
            return pattern
        form = schema.get("format", "")
        if form == "date-time":
            return values.time(pattern)
        if form == "byte":
            return values.encoded(pattern)
        if form == "int-or-string" and pattern.isdigit():
            self._object(place, "takes a number without quotes", pattern)
        if form in _FORMATS:
            _FORMATS[form](pattern)
        is_reported = place.keys[:1] == ("status",)
        is_free = (self._is_custom or is_reported) and "enum" not in schema and place.keys[:1] != ("metadata",)
        return values.text(pattern, any_case=is_reported) if pattern and is_free else pattern

    def _object(self, place: Place, rule: str, pattern: object) -> None:
        self.objections.append(f"{place.path} {rule}, so {self._show(pattern)} can never match")

    def _show(self, pattern: object) -> str:
        return "the pattern's value" if self._is_secret else f"the pattern's {pattern!r}"


def _type_of(schema: Object) -> str:
    if schema.get(_DEFINITION) == _QUANTITY:
        return "quantity"
    if schema.get("x-kubernetes-int-or-string"):  # a CRD's quantity is known by the regular expression that it has
        return "quantity" if "KMGTPE" in schema.get("pattern", "") else "integer or string"
    return "integer or string" if schema.get("format") == "int-or-string" else str(schema.get("type", ""))


def _sort_of(schema: Object) -> str:
    if _type_of(schema) == "quantity":
        return "is a quantity, such as '500m' or '1Gi'"
    if schema["format"] == "byte":
        return "is in base64 (for a Secret's plain text, write stringData)"
    if schema["format"] == "date-time":
        return "is a time, such as '2030-01-31T12:00:00Z'"
    return f"has the format {schema['format']}"


def _broken_rules(value: Any, schema: Object) -> Iterator[str]:
    is_int32 = schema.get("format") == "int32"
    if not isinstance(value, str) and (not math.isfinite(value) or (is_int32 and not -(2**31) <= value < 2**31)):
        yield "cannot hold such a number"
        return
    for problem in validation.problems(value, {key: schema[key] for key in schema if key in _DEMANDS}):
        rule = str(problem.validator)
        bound = ", ".join(map(repr, schema[rule])) if rule == "enum" else schema[rule]
        exclusive = f"exclusive{rule.capitalize()}"
        yield _DEMANDS[exclusive if schema.get(exclusive) else rule].format(bound)


def _identity_problems(resource: Resource, pattern: Object) -> Iterator[str]:
    for key, actual in ("kind", resource.kind), ("apiVersion", resource.api_version):
        if pattern.get(key, actual) != actual:
            yield f"{resource.kind}.{key} is {actual!r} here, so the pattern's {pattern[key]!r} can never match"
    name = (pattern.get("metadata") or {}).get("name")
    problem = names.name_problem(name, resource.group, resource.plural) if isinstance(name, str) else ""
    if problem:
        yield f"{resource.kind}.metadata.name: {problem}"


def _with_string_data_as_stored(pattern: Object, string_data: Object) -> Object:
    """The server never returns `stringData`. It encodes each value, and puts it in `data`."""
    data = dict(pattern.get("data") or {})
    for key, text in string_data.items():
        data[key] = None if text is None else base64.b64encode(text.encode()).decode()
    others = {key: value for key, value in pattern.items() if key != "stringData"}
    return others | {"data": data}
