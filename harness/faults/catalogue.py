"""The faults of a sweep by name, and one fault as a line of text: in a plan, a result and `--harness-fault`.

A fault on the API names its target by verb, resource and count, as in "crash_after create pods #2". For a write of
a status, a state may take the count's place, as in "conflict update jobs/status to Complete=True". One in the world
names a role and a checkpoint, as in "evict_pod web-* #3", or no checkpoint for the test's end. A place among all
writes, or an object's own name, would differ from run to run. An edit names a field, a value and a role, as in
"edit spec.replicas=0 Website/shop".

Every pytest run imports this module, to check markers, so it stays light. `faults.kinds` has what each kind does.
"""

import dataclasses
import re
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.faults.edit import Edit

_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_EVENTS = ("added", "modified", "deleted")

# What each can act on: a write by its verb, or a watch event by its type.
API_KINDS = {
    "crash_after": _WRITES,
    "lose_reply": _WRITES,
    "fail": _WRITES,
    "conflict": ("update", "patch"),
    "miss_events": _EVENTS,
    "delay_watch": _EVENTS,
}
# For each, an example of what follows its name. Only `recreate` and `rewind` have more than one way to act.
WORLD_KINDS = {
    "fail_pod": "web-* #2",
    "unready_pod": "web-* #2",
    "evict_pod": "web-* #2",
    "age": "web-* #2",
    "delete_child": "Service/web",
    "upgrade": "#2",
    "rewind": "delete #1",
    "recreate": "Rollout/web #2",
    "skip": "#2",
    "fresh": "#2",
    "undo": "#2",
}
EDIT = "edit"  # only `explore` plans these, since they come from a schema and not from a clean run
KINDS = (*API_KINDS, *WORLD_KINDS, EDIT)
END = 0  # in place of a checkpoint's number

_ON_THE_API = re.compile(
    r"(?P<action>\S+) (?P<target>[\w.-]+(?:/[\w-]+)?)(?: #(?P<nth>[0-9]{1,9})|(?<=/status) to (?P<state>\S+=\S+))?"
)
_IN_THE_WORLD = re.compile(
    r"(?:(?P<action>unseen|delete|edit)(?: |$))?(?:(?P<target>[^\s#]+)(?: |$))?(?:#(?P<nth>[0-9]{1,9}))?"
)
_AN_EDIT = re.compile(r"edit +(?P<action>.+?) +(?P<target>[A-Z]\w*/[^\s\"]+)(?: +#(?P<nth>[0-9]{1,9}))?")
_WORLD_ACTIONS = {"recreate": ("", "unseen"), "rewind": ("delete", "edit")}
_WITH_NO_TARGET = ("upgrade", "rewind", "skip", "fresh", "undo")
_WITH_A_CONTROL = ("conflict", "upgrade")


@dataclass(frozen=True)
class FaultSpec:
    kind: str
    action: str = ""
    target: str = ""  # a resource, or a role
    nth: int = END  # counts requests or events, or in the world, checkpoints
    is_control: bool = False
    state: str = ""  # in place of a count: the first write of a status that says this

    @classmethod
    def parse(cls, text: str) -> "FaultSpec":
        kind, *words = text.split() or [""]
        if kind == EDIT:
            spec = _parse_edit(text)
        elif kind in WORLD_KINDS:
            spec = _parse_world(text, kind, " ".join(words))
        else:
            spec = _parse_api(text, kind, " ".join(words))
        if text.split()[-1].strip("#0") == "" and "#" in text:
            raise HarnessError(f"{text!r}: the count starts at #1.")
        return spec

    def __str__(self) -> str:
        place = f"to {self.state}" if self.state else self.nth and f"#{self.nth}"
        words = [self.kind, self.action, self.target, place, self.is_control and "(control)"]
        return " ".join(str(word) for word in words if word)

    def begins_with(self, words: object) -> bool:
        """A write that is named by its state may have any count."""
        beginning = str(words).split()
        if self.state and len(beginning) == 4 and beginning[3].startswith("#"):
            del beginning[3]
        return is_beginning(words) and f"{self} ".startswith(" ".join([*beginning, ""]))

    @property
    def is_on_a_watch(self) -> bool:
        return self.action in _EVENTS

    @property
    def control(self) -> "FaultSpec | None":
        """A run with all that the fault brings along but the fault itself, if it brings anything."""
        has_one = self.kind in _WITH_A_CONTROL and not self.is_control
        return dataclasses.replace(self, is_control=True) if has_one else None


def is_beginning(words: object) -> bool:
    """Whether some fault could begin so: "conflict", "fail create" or "fail create pods"."""
    if not isinstance(words, str) or not words.split():
        return False
    kind, *rest = words.split()
    if kind in API_KINDS and rest and rest[0] not in API_KINDS[kind]:
        return False
    return kind in KINDS and len(rest) <= (4 if rest[2:3] == ["to"] else 3)


def _parse_api(text: str, kind: str, rest: str) -> FaultSpec:
    found = _ON_THE_API.fullmatch(rest)
    if not found:
        raise HarnessError(
            f'{text!r} is not "FAULT ACTION RESOURCE [#N]", such as "crash_after create pods #2" '
            'or "miss_events deleted pods #1", nor a fault in the world, such as "evict_pod web-* #2".'
        )
    if kind not in API_KINDS:
        raise HarnessError(f"{text!r}: there is no fault {kind!r}. Use {', '.join(KINDS)}.")
    if found["action"] not in API_KINDS[kind]:
        raise HarnessError(f"{text!r}: {kind} acts on {', '.join(API_KINDS[kind])}, not on {found['action']!r}.")
    if found["state"] and found["action"] not in ("update", "patch"):
        raise HarnessError(f"{text!r}: only an update or a patch of a status has a state. Give a count, such as #1.")
    if found["state"]:
        return FaultSpec(kind, found["action"], found["target"], state=found["state"])
    return FaultSpec(kind, found["action"], found["target"], int(found["nth"] or 1))


def _parse_edit(text: str) -> FaultSpec:
    found = _AN_EDIT.fullmatch(text.strip())
    if not found:
        raise HarnessError(f'{text!r} is not in the form of "edit spec.replicas=0 Website/shop".')
    return FaultSpec(EDIT, str(Edit.parse(found["action"])), found["target"], int(found["nth"] or END))


def _parse_world(text: str, kind: str, rest: str) -> FaultSpec:
    found = _IN_THE_WORLD.fullmatch(rest)
    if found:
        spec = FaultSpec(kind, found["action"] or "", found["target"] or "", int(found["nth"] or END))
        if spec.action in _WORLD_ACTIONS.get(kind, ("",)) and bool(spec.target) != (kind in _WITH_NO_TARGET):
            return spec
    raise HarnessError(f'{text!r} is not in the form of "{kind} {WORLD_KINDS[kind]}". Copy it from a sweep\'s replay.')
