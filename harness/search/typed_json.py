"""Dataclasses to JSON data and back. Their annotations are the file's schema, so it is written down only once."""

import dataclasses
import json
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

T = TypeVar("T")

_WORDS = {str: "a text", int: "a whole number", float: "a number", bool: "true or false"}


def to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: to_json(each) for name, each in vars(value).items()}
    if isinstance(value, tuple | list):
        return [to_json(each) for each in value]
    return value


def from_json(form: type[T], value: Any, where: str) -> T:
    """Raises a ValueError that says where the value doesn't fit. Fields that the form lacks are skipped."""
    return cast(T, _read(form, value, where))


def _read(form: Any, value: Any, where: str) -> Any:
    origin, inner = get_origin(form), get_args(form)
    if origin is UnionType:  # something or None
        return None if value is None else _read(inner[0], value, where)
    if form in _WORDS:
        _require(type(value) is form or (form is float and type(value) is int), where, _WORDS[form], value)
        return value
    if origin is dict:
        _require(isinstance(value, dict), where, "an object", value)
        return {name: _read(inner[1], each, f'"{name}" of {where}') for name, each in value.items()}
    if dataclasses.is_dataclass(form):
        return _read_dataclass(form, value, where)

    _require(isinstance(value, list), where, "a list", value)
    if origin is list or Ellipsis in inner:
        return origin(_read(inner[0], each, f"an item of {where}") for each in value)
    forms = inner or tuple(form.__annotations__.values())  # a tuple of a fixed length, plain or named
    _require(len(value) == len(forms), where, f"a list of {len(forms)}", value)
    items = [_read(each, item, f"an item of {where}") for each, item in zip(forms, value, strict=True)]
    return tuple(items) if inner else form(*items)


def _read_dataclass(form: Any, value: Any, where: str) -> Any:
    _require(isinstance(value, dict), where, "an object", value)
    arguments = {}
    for field in dataclasses.fields(form):
        if field.name in value:
            arguments[field.name] = _read(field.type, value[field.name], f'"{field.name}" of {where}')
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f'{where} has no "{field.name}"')
    return form(**arguments)


def _require(fits: bool, where: str, wanted: str, value: Any) -> None:
    if not fits:
        raise ValueError(f"{where} must be {wanted}, but it is {json.dumps(value)[:100]}")
