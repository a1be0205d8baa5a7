"""The `on` strings that pick requests out, for faults, `requests()` and `without_permission`."""

import re
from dataclasses import dataclass, replace

from harness.api import noise
from harness.api.calls import VERBS, WRITES, Call
from harness.api.discovery import Resource, suggest
from harness.errors import HarnessError

_ON = re.compile(r"(?P<verb>\S+)\s+(?P<plural>[^\s./]+)(?:\.(?P<group>[^\s/]+))?(?:/(?P<sub>[^\s/]+))?")


@dataclass(frozen=True)
class On:
    """Parsed from "VERB RESOURCE[.GROUP][/SUB]"."""

    verbs: tuple[str, ...]
    plural: str
    group: str | None
    sub: str

    @classmethod
    def parse(cls, text: str, served: list[Resource], *, in_a_role: bool = False) -> "On":
        """Whatever could never match is refused: an empty list of requests proves nothing."""
        if not isinstance(text, str) or not (found := _ON.fullmatch(text.strip())):
            raise HarnessError(f'{text!r} is not "VERB RESOURCE[.GROUP][/SUB]", such as "update jobs.batch/status".')
        verb = found["verb"]
        if verb not in (*VERBS, "write", "*"):
            raise HarnessError(f"{text!r}: {verb!r} is not a verb. Use {', '.join(VERBS)} or write.")
        verbs = {"write": WRITES, "*": VERBS}.get(verb, (verb,))
        on = cls(verbs, found["plural"], found["group"], found["sub"] or "")
        if not (resources := on.resources(served)):
            hint = suggest(on.plural, (each.plural for each in served)) or " Use the plural, as in a role."
            raise HarnessError(f"{text!r}: the cluster has no such resource.{hint}")
        subs = {sub for each in resources for sub in each.subresources}
        if on.sub == "finalizers":
            if not in_a_role:
                raise HarnessError(f"No request is {text!r}: only roles have that. Aim at `write {on.plural}`.")
        elif on.sub and on.sub not in subs:
            raise HarnessError(f"{text!r}: there is no subresource {on.sub!r}. It has {', '.join(sorted(subs))}.")
        return on

    def resources(self, served: list[Resource]) -> list[Resource]:
        return [each for each in served if self._covers(each.plural, each.group)]

    def matches(self, call: Call) -> bool:
        """A dry run matches nothing. An apply that creates is a `create` too, and a streaming list a `list` too."""
        if call.is_dry_run or not self._covers(call.plural, call.group):
            return False
        if self.plural == "*" and (call.is_chatter or (call.verb in WRITES and not call.stores)):
            return False
        if call.subresource != self.sub and (self.sub or self.plural != "*"):
            return False
        if call.lists and "list" in self.verbs:
            return True
        return call.verb in self.verbs or (call.creates and "create" in self.verbs)

    def finds(self, call: Call) -> bool:
        """For looking a request up. Who asks whether anything was deleted means a `deletecollection` too."""
        if call.verb == "deletecollection" and "delete" in self.verbs:
            return replace(self, verbs=(call.verb,)).matches(call)
        return self.matches(call)

    def _covers(self, plural: str, group: str) -> bool:
        if self.group not in (None, group):
            return False
        if self.plural == "*":
            return bool(plural) and not noise.is_chatter(group, plural)
        return plural == self.plural
