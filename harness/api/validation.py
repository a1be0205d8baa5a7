"""Checks a value against a CRD's schema, with no server.

Such a schema is JSON Schema's fourth draft with a few changes, and only those are written here. A field that the
server would drop counts as a problem. Formats and the rules in CEL are left to the server.
"""

import re
import warnings
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft4Validator, ValidationError, validators

from harness.api.client import Object

IS_OPEN = "x-kubernetes-preserve-unknown-fields"
IS_RESOURCE = "x-kubernetes-embedded-resource"  # set this to check a whole object, with its kind and metadata
IS_INT_OR_STRING = "x-kubernetes-int-or-string"

_STANDARD = Draft4Validator.VALIDATORS


def problems(value: Any, schema: Object) -> Iterator[ValidationError]:
    yield from _Validator(schema).iter_errors(value)


def fits(value: Any, schema: Object) -> bool:
    return next(problems(value, schema), None) is None


def repeats_a_key(items: list[Any], schema: Object) -> bool:
    """Whether two items of a list that is a set or a map are the same. One that leaves out a key may be any."""
    sort, keys = schema.get("x-kubernetes-list-type"), schema.get("x-kubernetes-list-map-keys", [])
    seen = []
    for item in items:
        if sort == "set" and not isinstance(item, dict | list):
            identity = item
        elif sort == "map" and isinstance(item, dict) and all(key in item for key in keys):
            identity = [item[key] for key in keys]
        else:
            continue
        if identity in seen:
            return True
        seen.append(identity)
    return False


def _type(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if value is None and schema.get("nullable"):
        return
    yield from _STANDARD["type"](validator, wanted, value, schema)
    if isinstance(value, dict) and not schema.get(IS_OPEN) and not schema.get("additionalProperties"):
        envelope = ("apiVersion", "kind", "metadata") if schema.get(IS_RESOURCE) else ()
        for name in value:
            if name not in schema.get("properties", {}) and name not in envelope:
                yield ValidationError(f"there is no field {name!r}")


def _properties(validator: Any, fields: Object, value: Any, schema: Any) -> Iterator[ValidationError]:
    """A field with no value is as good as absent."""
    for name, part in value.items() if isinstance(value, dict) else ():
        if name in fields and part is not None:
            more = {IS_OPEN: True} if name == "metadata" and schema.get(IS_RESOURCE) else {}
            yield from validator.descend(part, fields[name] | more, path=name)


def _items(validator: Any, item: Object, value: Any, schema: Any) -> Iterator[ValidationError]:
    yield from _STANDARD["items"](validator, item | {IS_OPEN: True} if schema.get(IS_OPEN) else item, value, schema)


def _required(validator: Any, names: list[str], value: Any, schema: Any) -> Iterator[ValidationError]:
    without_default = [name for name in names if "default" not in schema.get("properties", {}).get(name, {})]
    yield from _STANDARD["required"](validator, without_default, value, schema)


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    """The pattern is in Go's dialect. If Python can't read it, or may misread it, there is no telling."""
    if not isinstance(value, str) or "[:" in pattern:
        return
    try:
        with warnings.catch_warnings(action="error"):
            found = re.search(pattern, value, re.ASCII)
    except (re.error, Warning):
        return
    if not found:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _int_or_string(validator: Any, is_set: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    if is_set:
        yield from _STANDARD["type"](validator, ["integer", "string"], value, schema)


def _list_type(validator: Any, sort: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if not isinstance(value, list):
        return
    fields = schema.get("items", {}).get("properties", {})
    defaults = {name: part.get("default") for name, part in fields.items()}
    items = [defaults | item if isinstance(item, dict) else item for item in value]
    if repeats_a_key(items, schema):
        yield ValidationError("two items have the same key")


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft4Validator,
    {
        "type": _type,
        "properties": _properties,
        "items": _items,
        "required": _required,
        "pattern": _pattern,
        IS_INT_OR_STRING: _int_or_string,
        "x-kubernetes-list-type": _list_type,
    },
)
