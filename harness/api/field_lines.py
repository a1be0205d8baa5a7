"""Finds the line of the field that a server's refusal is about.

The server names fields in three styles: `.spec.containers[name="a"].image` when it applies,
`unknown field "spec.containers[0].image"` when it creates, and `spec.replicas: Invalid value` when it validates.
"""

import json
import re
from typing import Any

from harness.api.manifests import Document

_MENTION = re.compile(
    r'unknown field "(?P<created>[^"]+)"|(?:^|[\s\[])\.?(?P<other>[\w-]+(?:\.[\w/-]+|\[[^\]]*\])*)(?=: )'
)
_STEP = re.compile(r"([^.\[\]]+)|\[([^\]]*)\]")
_SELECTOR = re.compile(r'(\w+)=("[^"]*"|\d+)')


def place(document: Document, message: str) -> str:
    """The document's source, with the line of the first field that the message names, if it names one."""
    for mention in _MENTION.finditer(message):
        lines, line = document.lines, 0
        for key in _follow(document.object, mention["created"] or mention["other"]):
            lines = lines.of(key)
            line = lines.line or line  # a merged field has no line of its own
        if line:
            return f"{document.source}, line {line}"
    return document.source


def _follow(value: Any, field: str) -> tuple[str | int, ...]:
    """As much of the path as exists: a missing field is blamed on its parent."""
    path: list[str | int] = []
    for name, subscript in _STEP.findall(field):
        key = _index(value, subscript) if isinstance(value, list) else name or subscript
        if key is None or not (isinstance(value, list) or (isinstance(value, dict) and key in value)):
            break
        path.append(key)
        value = value[key]
    return tuple(path)


def _index(items: list[Any], subscript: str) -> int | None:
    if subscript.isdigit():
        return int(subscript) if int(subscript) < len(items) else None
    wanted = _SELECTOR.findall(subscript)
    for index, item in enumerate(items):
        # The server also selects by keys that it defaulted, such as a port's protocol.
        if isinstance(item, dict) and all(json.dumps(item[k]) == text for k, text in wanted if k in item):
            return index
    return None
