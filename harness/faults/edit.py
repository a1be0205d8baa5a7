"""One edit of one field, and its text: `spec.replicas=0`, `spec.env[1]={"name":"A"}`, or `spec.tls-` for a removal."""

import copy
import json
import re
from dataclasses import dataclass
from typing import Any

from harness.errors import HarnessError

FieldPath = tuple[str | int, ...]

NOT_EDITED = ("apiVersion", "kind", "metadata", "status")
WORD = "explored"  # in every text that is made up, and so names nothing that exists

# What an edit came to: the server refused it, the controller didn't carry it out, nothing followed, or something did.
REFUSED, DECLINED, NO_EFFECT, CHANGED = "refused", "declined", "none", "changed"

_PLAIN_KEY = r"[A-Za-z_]\w*"
_PART = re.compile(rf'\.(?P<key>{_PLAIN_KEY})|\[(?P<literal>\d{{1,6}}|"(?:[^"\\]|\\.)*")\]', re.ASCII)


@dataclass(frozen=True)
class Edit:
    path: FieldPath
    value: Any = None  # None takes the field away, as in a merge patch

    @classmethod
    def parse(cls, text: str) -> "Edit":
        rest = text if text.startswith("[") else f".{text}"
        path: list[str | int] = []
        try:
            while part := _PART.match(rest):
                path.append(part["key"] or json.loads(part["literal"]))
                rest = rest[part.end() :]
            if path and rest == "-":
                return cls(tuple(path))
            if path and rest.startswith("="):
                return cls(tuple(path), json.loads(rest[1:]))
        except ValueError:
            pass
        raise HarnessError(
            f"{text!r} is not an edit. Write a field and its value in JSON, as in spec.replicas=0 or "
            'spec.image="web:2", or a field and a dash to take it away, as in spec.tls-.'
        )

    def __str__(self) -> str:
        ending = "-" if self.value is None else "=" + json.dumps(self.value, separators=(",", ":"))
        return path_text(self.path) + ending

    def applied_to(self, content: dict[str, Any]) -> dict[str, Any]:
        """A copy with the edit made. An index just past a list's end adds an item. It may raise LookupError."""
        edited = copy.deepcopy(content)
        holder: Any = edited
        try:
            for part in self.path[:-1]:
                holder = holder[part]
            last = self.path[-1]
            if self.value is None:
                del holder[last]
            elif isinstance(holder, list) and last == len(holder):
                holder.append(self.value)
            else:
                holder[last] = self.value
        except TypeError:
            raise LookupError(path_text(self.path)) from None
        return edited


def path_text(path: FieldPath) -> str:
    text = ""
    for part in path:
        is_plain = isinstance(part, str) and re.fullmatch(_PLAIN_KEY, part, re.ASCII)
        text += f".{part}" if is_plain else f"[{json.dumps(part)}]"
    return text.removeprefix(".")
