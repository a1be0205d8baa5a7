"""A request in RBAC's words, and the `on` strings that pick requests out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from harness.api.discovery import Resource, suggest
from harness.errors import HarnessError
from harness.timeline.entries import Request

WRITES = ("create", "update", "patch", "delete", "deletecollection")
VERBS = ("get", "list", "watch", *WRITES)
CHATTER = ("leases", "events")  # written all the time by a healthy controller

_METHODS = {
    "GET": "get",
    "HEAD": "get",
    "POST": "create",
    "PUT": "update",
    "PATCH": "patch",
    "DELETE": "delete",
}
_PATH = re.compile(r"/(?:api|apis/(?P<group>[^/]+))/(?P<version>[^/]+)/(?P<rest>.+)")
_ON = re.compile(r"(?P<verb>\S+)\s+(?P<plural>[^\s./]+)(?:\.(?P<group>[^\s/]+))?(?:/(?P<sub>[^\s/]+))?")


@dataclass
class Call:
    """A request on its way. For a path that is no resource's, such as /version, `resource` is the path."""

    verb: str
    resource: str
    group: str = ""
    namespace: str = ""
    name: str = ""
    object_path: str = ""

    @classmethod
    def parse(cls, method: str, path: str, query: Mapping[str, str]) -> "Call":
        verb = _METHODS.get(method, method.lower())
        if not (found := _PATH.fullmatch(path.rstrip("/"))):
            return cls(verb, path)
        parts, namespace = found["rest"].split("/"), ""
        if parts[0] == "watch" and len(parts) > 1:
            verb, parts = "watch", parts[1:]
        if parts[0] == "namespaces" and len(parts) > 2 and parts[2] not in ("status", "finalize"):
            namespace, parts = parts[1], parts[2:]
        plural, name, sub = [*parts, "", ""][:3]
        if not name and verb == "get":
            verb = "list" if query.get("watch", "false").lower() in ("false", "0") else "watch"
        elif not name and verb == "delete":
            verb = "deletecollection"
        group = found["group"] or ""
        object_path = Resource(group, found["version"], plural, "", namespaced=True).path(namespace, name)
        return cls(verb, f"{plural}/{sub}" if sub else plural, group, namespace, name, object_path)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.verb, self.resource, self.name]))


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

    def matches(self, call: Call | Request) -> bool:
        plural, _, sub = call.resource.partition("/")
        any_sub = self.plural == "*" and not self.sub
        return call.verb in self.verbs and self._covers(plural, call.group) and (any_sub or sub == self.sub)

    def _covers(self, plural: str, group: str) -> bool:
        by_name = plural not in (*CHATTER, "") if self.plural == "*" else plural == self.plural
        return by_name and self.group in (None, group)
