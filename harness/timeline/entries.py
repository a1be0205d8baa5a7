"""What a timeline holds. `at` is the time in seconds since the test began.

Whatever was done has an actor: one of the names below, or the name of one of the controller's processes. A Version
only shows an effect, and `Provenance` knows whose it is.
"""

import marshal
from dataclasses import dataclass, field
from typing import Literal

from harness.api import calls, noise
from harness.api.calls import Address
from harness.api.client import Object, Sent
from harness.api.discovery import NODES, Resource

TEST = "test"
FAULT = "fault"
HARNESS = "harness"
CLUSTER = "cluster"
CONTROLLER = "controller"  # the name of a release's only process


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

    @property
    def address(self) -> Address:
        return Address(self.resource.group, self.resource.plural, self.namespace, self.name)

    @property
    def is_going(self) -> bool:
        """Whether it is deleted or terminating."""
        return self.deleted or "deletionTimestamp" in self.object["metadata"]

    @property
    def is_chatter(self) -> bool:
        group, plural = self.resource.group, self.resource.plural
        return noise.is_chatter(group, plural) or noise.is_lock(group, plural, self.packed)

    @property
    def is_heartbeat(self) -> bool:
        """Whether it is chatter or a node's, and so no sign that anything has got further."""
        return self.is_chatter or self.resource == NODES

    @property
    def is_noise(self) -> bool:
        """Whether any healthy cluster makes and changes such an object by itself."""
        group, plural = self.resource.group, self.resource.plural
        is_furniture = noise.is_furniture(group, plural, self.name) or noise.BUILT_IN_LABEL in self.labels
        return self.is_chatter or noise.is_derived(group, plural) or is_furniture


@dataclass(frozen=True, slots=True)
class Gap:
    """The watch on a kind broke, so versions just before this entry may be missing."""

    at: float
    resource: Resource
    changed: frozenset[str]  # the UIDs that differ across the gap


@dataclass(eq=False, slots=True, kw_only=True)
class Answered(calls.Call):
    """A call and its outcome, recorded when its answer began. Code 0 means that it got none."""

    at: float
    actor: str
    code: int
    message: str = ""
    uid: str = ""  # of the object that a write returned
    revision: int = 0  # the resourceVersion that a write returned

    def __str__(self) -> str:
        words = [calls.Call.__str__(self), self.is_dry_run and "(dry run)", "→", self.code or "no reply", self.message]
        return " ".join(str(word) for word in words if word)

    @property
    def has_succeeded(self) -> bool:
        return 200 <= self.code < 300


@dataclass(eq=False, slots=True, kw_only=True)
class Request(Answered):
    """One request of the controller."""

    sent_at: float = 0  # when it came to the proxy
    fault: str = ""  # the fault that acted on it
    is_injected: bool = False  # a fault made up the answer, or called for it
    uids: tuple[str, ...] = ()  # those in the body of a forbidden write, since admission doesn't name the owner

    @property
    def has_failed(self) -> bool:
        """Whether the server refused a write. A 404 or a 409 is part of life, and a 403 has a check of its own."""
        return self.is_write and self.code >= 400 and self.code not in (403, 404, 409) and not self.is_injected

    @property
    def series(self) -> tuple[str, ...]:
        """Equal for the rounds of one loop, which may make a new name each time."""
        return self.verb, self.resource, self.namespace, "" if self.creates else self.name


@dataclass(eq=False, slots=True, kw_only=True)
class Write(Answered):
    """A write that is not the controller's. The test's own are its inputs, and can be sent again."""

    sent: Sent | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Lifecycle:
    """A turn in the life of one of the controller's processes, which is the actor.

    The test or the harness asks for a `stop` or a `kill`, a fault causes a `crash`, and a `death` comes unasked.
    """

    at: float
    event: Literal["start", "ready", "stop", "kill", "crash", "death", "upgrade"]
    actor: str = CONTROLLER


Role = Literal["act", "wait", "check", "story"]  # only an act is an input; a story is the user's own Allure step


@dataclass(slots=True)
class Step:
    """Something that the test did. How it ended is filled in when it has."""

    at: float
    text: str
    role: Role = "act"
    until: float | None = None
    failed: bool = False
    actor: str = TEST
    steers: bool = False  # it gives a pod or a node an order, which no write shows


@dataclass(frozen=True, slots=True)
class Disturbance:
    """A fault acted. For a competing write, `uid` and `patch` say what it put where."""

    at: float
    text: str
    uid: str = ""
    patch: Object | None = None
    actor: str = FAULT


@dataclass(frozen=True, slots=True)
class LogLine:
    at: float
    text: str
    actor: str = CONTROLLER


@dataclass(frozen=True, slots=True)
class Command:
    """A command that `exec` sent to a pod, and how it ended. A node can't tell who sent it."""

    at: float
    namespace: str
    pod: str
    uid: str
    container: str
    text: str
    code: int
    is_answered: bool  # by a rule
    actor: str = CLUSTER

    def __str__(self) -> str:
        outcome = f"exit {self.code}" if self.is_answered else "no rule answers it"
        return f"exec in Pod/{self.pod} ({self.container}): {self.text} → {outcome}"

    @property
    def failed(self) -> bool:
        return self.code != 0


@dataclass(frozen=True, slots=True)
class LogRequest:
    """A request for a container's log that came to a simulated node, which can't tell who sent it."""

    at: float
    namespace: str
    pod: str
    uid: str
    container: str
    is_answered: bool
    actor: str = CLUSTER

    def __str__(self) -> str:
        outcome = "read" if self.is_answered else "no rule gives it one"
        return f"log of Pod/{self.pod} ({self.container}) → {outcome}"

    @property
    def failed(self) -> bool:
        return not self.is_answered


# What a call would need to be answered: a host that is played or allowed, one that is allowed, a rule for its port,
# a route, a certificate that it accepts, or a test's function that works. Nothing helps if what it calls is down.
Lack = Literal["", "host", "allow", "rule", "route", "certificate", "function"]


@dataclass(frozen=True, slots=True)
class NetworkCall:
    """A host process's dial beyond loopback, a name that it was refused, or its HTTP request to what a rule serves."""

    at: float
    actor: str
    kind: Literal["name", "dial", "http"]
    host: str  # as the process named it
    port: int  # 0 for a name
    was_answered: bool = False
    method: str = ""
    path: str = ""
    code: int = 0
    pod: str = ""  # where it led in the cluster
    namespace: str = ""
    uid: str = ""
    service: str = ""
    outside: str = ""  # the kube.outside(host) that took it
    far_port: int = 0  # the pod's, where a Service maps it
    fault: str = ""  # the fault that acted on it
    why: str = ""  # it was not answered
    lacks: Lack = ""

    def __str__(self) -> str:
        verb = "look up" if self.kind == "name" else self.method or "dial"
        place = f"{self._at(self.host)}{self.path}" + (f" (Pod/{self.pod})" if self.pod else "")
        if self.fault:
            return f"{verb} {place} → {'no reply' if self.was_answered else self.code or 'refused'}"
        return f"{verb} {place} → {self.why or self.code or 'connected'}"

    @property
    def target(self) -> str:
        """What a fault would name it by. It has no address of a pod or a Service, which differ from run to run."""
        return f"{self.method or 'dial'} {self._at(self.service or self.pod or self.host)}{self.path}"

    @property
    def is_write(self) -> bool:
        return self.method not in ("", "GET", "HEAD", "OPTIONS")

    @property
    def failed(self) -> bool:
        return not self.was_answered

    def _at(self, host: str) -> str:
        if not self.port or (self.kind == "http" and self.port in (80, 443)):
            return f"[{host}]" if ":" in host else host
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"


@dataclass(frozen=True, slots=True)
class ProgramExit:
    """A program of a `will_run` failed, or could not be started. The text has its last lines."""

    at: float
    text: str
    actor: str = CLUSTER
    failed: bool = True

    def __str__(self) -> str:
        return self.text


Entry = (
    Version
    | Gap
    | Request
    | Write
    | Lifecycle
    | Step
    | Disturbance
    | LogLine
    | NetworkCall
    | ProgramExit
    | Command
    | LogRequest
)
