"""The one way to check an argument of the public face, so that a wrong type is refused where it is given.

What an argument may be is written as an annotation: `require("env", env, dict[str, str] | None)`.
A message names the type that was given and never the value, which may be a secret.
"""

import json
import math
import os
import types
import typing
from collections.abc import Callable, Mapping

from harness.errors import HarnessError

__tracebackhide__ = True

_NAMES: dict[object, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    types.NoneType: "None",
    list: "a list",
    dict: "a dict",
    os.PathLike: "a path",
    Callable: "a function",
}


def require(name: str, value: object, form: object, example: str = "") -> None:
    """Raise a HarnessError unless the value has this form.

    A form is a class, `list[...]`, `dict[..., ...]`, or a union of these. A tuple will do for a list, any mapping
    for a dict and a whole number for a float, but True is not a number.
    """
    problem = _problem(name, value, form)
    if problem:
        raise HarnessError(f"{problem}. For example: {example}" if example else f"{problem}.")


def require_json(name: str, value: object) -> None:
    """For what is sent to the server as it is."""
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise HarnessError(f"{name} cannot be sent as JSON: {error}. Write that value as a string.") from None


def seconds(name: str, value: float, *, zero: bool = True) -> float:
    """A checked duration."""
    if not _is_a(value, float) or not math.isfinite(value) or value < 0 or (value == 0 and not zero):
        raise HarnessError(f"{name}={value!r} must be a number of seconds, {'0 or more' if zero else 'above 0'}.")
    return value


def whole_number(name: str, value: int, *, least: int = 0) -> int:
    """A checked count."""
    if not _is_a(value, int) or value < least:
        raise HarnessError(f"{name}={value!r} must be a whole number, {least} or more.")
    return value


def _problem(name: str, value: object, form: object) -> str:
    is_union = typing.get_origin(form) in (types.UnionType, typing.Union)
    choices = typing.get_args(form) if is_union else (form,)
    problems = [_problem_inside(name, value, choice) for choice in choices if _is_a(value, _class_of(choice))]
    if problems:
        return problems[0] if all(problems) else ""
    wanted = " or ".join(_name_of(_class_of(choice)) for choice in choices)
    return f"{name} must be {wanted}, not {_name_of(type(value))}"


def _problem_inside(name: str, value: object, form: object) -> str:
    """What is wrong with the items of a list or a dict."""
    inner = typing.get_args(form)
    items: list[tuple[str, object, object]] = []
    if inner and isinstance(value, Mapping):
        for key, item in value.items():
            items.append((f"Each key of {name}", key, inner[0]))
            items.append((f"{name}[{key!r}]", item, inner[1]))
    elif inner and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            items.append((f"{name}[{index}]", item, inner[0]))
    for item_name, item, item_form in items:
        problem = _problem(item_name, item, item_form)
        if problem:
            return problem
    return ""


def _class_of(form: object) -> type:
    return typing.cast(type, typing.get_origin(form) or form)


def _is_a(value: object, wanted: type) -> bool:
    if wanted is typing.Any:
        return True
    if wanted in (int, float):
        return isinstance(value, int | wanted) and not isinstance(value, bool)
    if wanted is list:
        return isinstance(value, list | tuple)
    return isinstance(value, Mapping if wanted is dict else wanted)


def _name_of(kind: type) -> str:
    article = "an" if kind.__name__[0] in "AEIOUaeiou" else "a"
    return _NAMES.get(kind, f"{article} {kind.__name__}")
