"""What a timeline holds. `at` is the time in seconds since the test began."""

import marshal
from dataclasses import dataclass, field
from typing import Literal

from harness.api.client import Object
from harness.api.discovery import Resource


@dataclass(frozen=True, slots=True)
class Owner:
    uid: str
    api_version: str
    kind: str


@dataclass(frozen=True, slots=True, eq=False)
class Version:
    """One version of one object. It is kept packed, which is small and which no test can alter."""

    at: float
    resource: Resource
    uid: str
    namespace: str
    name: str
    revision: int  # the resourceVersion; comparable within one kind only
    labels: dict[str, str]
    owners: tuple[Owner, ...]
    deleted: bool
    packed: bytes = field(repr=False)

    @classmethod
    def of(cls, at: float, resource: Resource, content: Object, *, deleted: bool = False) -> "Version":
        meta = content["metadata"]
        return cls(
            at=at,
            resource=resource,
            uid=meta["uid"],
            namespace=meta.get("namespace", ""),
            name=meta["name"],
            revision=int(meta["resourceVersion"]),
            labels=meta.get("labels", {}),
            owners=tuple(Owner(o["uid"], o["apiVersion"], o["kind"]) for o in meta.get("ownerReferences", [])),
            deleted=deleted,
            packed=marshal.dumps({"apiVersion": resource.api_version, "kind": resource.kind} | content),
        )

    @property
    def object(self) -> Object:
        content: Object = marshal.loads(self.packed)
        return content

    @property
    def title(self) -> str:
        return f"{self.resource.kind}/{self.name}"

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace, self.name)


@dataclass(frozen=True, slots=True)
class Gap:
    """The watch on a kind broke, so versions just before this entry may be missing."""

    at: float
    resource: Resource
    changed: frozenset[str]  # the UIDs that differ across the gap


@dataclass(frozen=True, slots=True)
class Request:
    """One request of the controller, recorded when its answer began. Code 0 means that it got none."""

    at: float
    verb: str
    resource: str  # as RBAC spells it, such as "pods" or "rollouts/status"
    name: str
    code: int
    message: str = ""
    group: str = ""
    namespace: str = ""
    revision: int = 0  # the resourceVersion that a write returned
    fault: str = ""  # the fault that acted on it
    uids: tuple[str, ...] = ()  # those in the body of a forbidden write, since admission doesn't name the owner

    def __str__(self) -> str:
        request = " ".join(filter(None, [self.verb, self.resource, self.name]))
        return " ".join(filter(None, [request, "→", str(self.code or "no reply"), self.message]))


Role = Literal["act", "wait", "check", "story"]  # only an act is an input; a story is the user's own Allure step


@dataclass(slots=True)
class Step:
    """Something that the test did. How it ended is filled in when it has."""

    at: float
    text: str
    role: Role = "act"
    until: float | None = None
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Disturbance:
    """A fault acted. For a competing write, `uid` and `patch` say what it put where."""

    at: float
    text: str
    uid: str = ""
    patch: Object | None = None


@dataclass(frozen=True, slots=True)
class LogLine:
    at: float
    text: str


Entry = Version | Gap | Request | Step | Disturbance | LogLine
