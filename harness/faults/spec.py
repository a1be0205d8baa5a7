"""One case's fault as data, and as a line of text: in a plan, a result and `--harness-fault`.

A fault on the API names its target by verb, resource and count, as in "crash_after create pods #2". One in the world
names a role and a checkpoint, as in "evict_pod web-* #3", or no checkpoint for the test's end. A place among all
writes, or an object's own name, would differ from run to run.
"""

import re
from dataclasses import dataclass

END = 0  # in place of a checkpoint's number


@dataclass(frozen=True)
class FaultSpec:
    """Which fault, and where. `faults.catalogue` reads one from its text."""

    kind: str
    action: str = ""
    target: str = ""  # a resource, a call or a role
    nth: int = END  # counts requests or events, or in the world, checkpoints
    state: str = ""  # in place of a count: the first write of a status that says this
    parts: tuple["FaultSpec", ...] = ()  # of a sequence

    def __str__(self) -> str:
        place = f"to {self.state}" if self.state else self.nth and f"#{self.nth}"
        words = [self.kind, self.action, self.target, place, "; ".join(map(str, self.parts))]
        return " ".join(str(word) for word in words if word)

    def begins_with(self, words: object) -> bool:
        """A write that is named by its state may have any count."""
        beginning = words.split() if isinstance(words, str) else []
        if self.state and len(beginning) == 4 and beginning[3].startswith("#"):
            del beginning[3]
        return bool(beginning) and f"{self} ".startswith(" ".join([*beginning, ""]))


def split_outside_json(text: str, separator: str) -> list[str]:
    """A text in quotes is a value, whatever is in it."""
    parts, start = [], 0
    for found in re.finditer(rf'"(?:[^"\\]|\\.)*"|({re.escape(separator)})', text):
        if found[1]:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]
