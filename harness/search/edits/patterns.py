"""Spells out texts that a regular expression matches.

The libraries for this make random texts of hundreds of characters, which a field's other rules then refuse.
"""

import contextlib
import importlib
import re
import warnings
from typing import Any

_PARSER = importlib.import_module("re._parser")  # it has no public name, and no type stubs
_OF_CLASS = {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": "-"}


def texts_matching(pattern: str, length: int) -> list[str]:
    """Short ones, and one of at least this length if it repeats anything. The caller checks them."""
    with contextlib.suppress(re.error), warnings.catch_warnings(action="ignore"):  # it is in Go's dialect
        nodes = _PARSER.parse(pattern)
        texts = [_spelled(nodes, turn) for turn in (0, 1, 2, length)]
        return [text for text in texts if text]
    return []


def _spelled(nodes: Any, turn: int) -> str:
    """`turn` picks each alternative, and says how often to repeat."""
    text = ""
    for operation, argument in nodes:
        match operation.name:
            case "LITERAL":
                text += chr(argument)
            case "RANGE":
                text += chr(min(argument[0] + 1 + turn % 3, argument[1]))
            case "CATEGORY":
                text += _OF_CLASS.get(argument.name, "a")
            case "ANY" | "NOT_LITERAL" | "NEGATE":
                text += "a"
            case "IN":
                text += _spelled(argument[:1], turn)
            case "SUBPATTERN":
                text += _spelled(argument[3], turn)
            case "BRANCH":
                text += _spelled(argument[1][turn % len(argument[1])], turn)
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, inner = argument
                times = max(fewest, min(turn, most))
                text += _spelled(inner, min(turn, 2)) * times
    return text
