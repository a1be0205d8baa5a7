"""A request in RBAC's words, and the one definition of a write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.api import noise

WRITES = ("create", "update", "patch", "delete", "deletecollection")
VERBS = ("get", "list", "watch", *WRITES)

_METHODS = {"GET": "get", "HEAD": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_PATH = re.compile(r"(?P<root>/(?:api|apis/(?P<group>[^/]+))/[^/]+)/(?P<rest>.+)")
# These are asked with a POST, and store nothing.
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")
_UNSTORED_SUBRESOURCES = ("token", "exec", "attach", "portforward", "proxy")


class Address(NamedTuple):
    """Where an object is, in any version of its kind. A namesake made later has the same address."""

    group: str
    plural: str
    namespace: str
    name: str


@dataclass(eq=False, slots=True)
class Call:
    """For a path that is no resource's, such as /version, `resource` is the path."""

    verb: str
    resource: str  # as a role spells it, such as "pods" or "rollouts/status"
    group: str = ""
    namespace: str = ""
    name: str = ""
    object_path: str = ""
    actor: str = ""
    is_dry_run: bool = False
    is_lock: bool = False  # it renews a leader lock that is not a Lease
    allows_stale: bool = False  # it is a list that a lagging server may answer
    creates: bool = False  # also true of an apply whose object isn't there yet
    is_streamed_list: bool = False  # a watch that begins with all the objects, in place of a list (WatchList)
    states: tuple[str, ...] = ()  # what a write of a status says, as in "phase=Running" and "Ready=True"

    @staticmethod
    def parse(method: str, path: str, query: Mapping[str, str]) -> "Call":
        verb = _METHODS.get(method, method.lower())
        found = _PATH.fullmatch(path.rstrip("/"))
        if not found:
            return Call(verb, path)
        parts = found["rest"].split("/")
        if parts[0] == "watch" and len(parts) > 1:
            verb, parts = "watch", parts[1:]
        namespace = ""
        if parts[0] == "namespaces" and len(parts) > 2 and parts[2] not in ("status", "finalize"):
            namespace, parts = parts[1], parts[2:]
        plural, name, sub = [*parts, "", ""][:3]
        if not name and verb == "get":
            verb = "watch" if is_set(query, "watch") else "list"
        elif not name and verb == "delete":
            verb = "deletecollection"
        steps = [found["root"], namespace and f"namespaces/{namespace}", plural, name]
        return Call(
            verb=verb,
            resource=f"{plural}/{sub}" if sub else plural,
            group=found["group"] or "",
            namespace=namespace,
            name=name,
            object_path="/".join(filter(None, steps)),
            allows_stale=verb == "list" and query.get("resourceVersion") == "0",
            is_dry_run="dryRun" in query,
            creates=verb == "create" and not sub,
            is_streamed_list=verb == "watch" and is_set(query, "sendInitialEvents"),
        )

    def __str__(self) -> str:
        return " ".join(filter(None, [self.verb, self.resource, self.name]))

    @property
    def plural(self) -> str:
        return self.resource.partition("/")[0]

    @property
    def subresource(self) -> str:
        return self.resource.partition("/")[2]

    @property
    def address(self) -> Address:
        return Address(self.group, self.plural, self.namespace, self.name)

    @property
    def lists(self) -> bool:
        return self.verb == "list" or self.is_streamed_list

    @property
    def is_chatter(self) -> bool:
        return self.is_lock or noise.is_chatter(self.group, self.plural)

    @property
    def stores(self) -> bool:
        """Whether it changes what the cluster holds, if it succeeds. A dry run or a review only asks."""
        if self.verb not in WRITES or not self.plural or self.is_dry_run:
            return False
        return self.group not in _REVIEW_GROUPS and self.subresource not in _UNSTORED_SUBRESOURCES

    @property
    def is_write(self) -> bool:
        """Whether it is a sign of work, which the upkeep of Leases and Events is not."""
        return self.stores and not self.is_chatter


def is_set(query: Mapping[str, str], name: str) -> bool:
    """As the server reads a boolean."""
    return query.get(name, "false").lower() not in ("false", "0")
