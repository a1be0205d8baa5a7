"""Fields that the user has told a sweep not to compare, each written "Kind status.path"."""

import json
import re
from dataclasses import dataclass

from harness.errors import HarnessError

EXAMPLE = "Website status.attempts"


@dataclass(frozen=True)
class Ignored:
    """A field, and all that is inside it. A star stands for any text, and `[]` for any item of a list."""

    kind: str
    path: str

    @classmethod
    def parse(cls, text: object) -> "Ignored":
        found = re.fullmatch(r"\s*([A-Z][A-Za-z0-9]*|\*)\s+(\S.*?)\s*", text) if isinstance(text, str) else None
        if not found or not found[2].strip("*."):
            raise HarnessError(f'{text!r} is not a kind and a field, such as "{EXAMPLE}".')
        return cls(found[1], found[2].removeprefix("."))

    def covers(self, kind: str, path: str) -> bool:
        if self.kind not in (kind, "*"):
            return False
        pattern = re.escape(self.path).replace(r"\*", ".*").replace(r"\[\]", r"\[[^]]*\]")
        return bool(re.fullmatch(rf"{pattern}([.\[].*)?", path))


def marker_for(subject: str) -> str:
    """The marker that leaves out the field of a difference, such as "Pod/web-* status.phase". An object has none."""
    title, _, path = subject.partition(" ")
    field = json.dumps(f"{title.partition('/')[0]} {path}", ensure_ascii=False)
    return f'@pytest.mark.harness_ignore({field}, reason="...")' if path else ""
