"""A fault as one line of text, such as "crash_after create pods #2": in a plan, a result and `--harness-fault`.

It names its target by verb, resource and count. A place among all writes would differ from run to run.
Every pytest run imports this module, to check markers, so it stays light.
"""

import re
from dataclasses import dataclass

from harness.errors import HarnessError

_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_EVENTS = ("added", "modified", "deleted")

# What each kind of fault can act on: a write by its verb, or a watch event by its type.
KINDS = {
    "crash_after": _WRITES,
    "lose_reply": _WRITES,
    "fail": _WRITES,
    "conflict": ("update", "patch"),
    "miss_events": _EVENTS,
    "delay_watch": _EVENTS,
}

_FORM = re.compile(r"(?P<kind>\S+)\s+(?P<action>\S+)\s+(?P<resource>[\w.-]+(?:/[\w-]+)?)(?:\s+#(?P<nth>[0-9]{1,9}))?")


@dataclass(frozen=True)
class FaultSpec:
    kind: str
    action: str
    resource: str
    nth: int = 1

    @classmethod
    def parse(cls, text: str) -> "FaultSpec":
        if not (found := _FORM.fullmatch(text.strip())):
            raise HarnessError(
                f'{text!r} is not "FAULT ACTION RESOURCE [#N]", such as "crash_after create pods #2" '
                'or "miss_events deleted pods #1".'
            )
        spec = cls(found["kind"], found["action"], found["resource"], int(found["nth"] or 1))
        if spec.kind not in KINDS:
            raise HarnessError(f"{text!r}: there is no fault {spec.kind!r}. Use {', '.join(KINDS)}.")
        if spec.action not in KINDS[spec.kind]:
            raise HarnessError(f"{text!r}: {spec.kind} acts on {', '.join(KINDS[spec.kind])}, not on {spec.action!r}.")
        if spec.nth < 1:
            raise HarnessError(f"{text!r}: the count starts at #1.")
        return spec

    def __str__(self) -> str:
        return f"{self.kind} {self.action} {self.resource} #{self.nth}"

    def begins_with(self, words: object) -> bool:
        return is_beginning(words) and f"{self} ".startswith(" ".join([*str(words).split(), ""]))

    @property
    def is_on_a_watch(self) -> bool:
        return self.action in _EVENTS


def is_beginning(words: object) -> bool:
    """Whether some fault could begin so: "conflict", "fail create" or "fail create pods"."""
    kind, *rest = words.split() or [""] if isinstance(words, str) else [""]
    return kind in KINDS and (not rest or rest[0] in KINDS[kind]) and len(rest) <= 3
