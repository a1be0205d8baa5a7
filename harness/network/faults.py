"""What a fault on the controller's calls is: which calls it is for, whose turn it is, and what it then does."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from harness.errors import HarnessError
from harness.network.allowed import is_host, split_port
from harness.timeline.entries import CLUSTER, Disturbance, NetworkCall, Version
from harness.timeline.timeline import Timeline

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_DIAL, _ANY = "dial", "ANY"

Effect = Literal["fail", "lose_reply", "crash_after"]


def is_about_calls(on: object) -> bool:
    """Whether the target of a fault is a call, and not a request to the API server, whose verbs are in lower case."""
    return isinstance(on, str) and on.strip().partition(" ")[0] in (*METHODS, _DIAL, _ANY)


@dataclass(frozen=True)
class CallPattern:
    """Parsed from "dial HOST[:PORT]" or "METHOD HOST[:PORT][/PATH]". The host and the path are globs."""

    method: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, text: str) -> "CallPattern":
        method, _, rest = text.strip().partition(" ") if isinstance(text, str) else ("", "", "")
        place, slash, path = rest.strip().partition("/")
        host, port = split_port(place.lower())
        if not is_about_calls(text) or not is_host(host) or port is None or (slash and method == _DIAL):
            raise HarnessError(
                f'{text!r} is not "METHOD HOST[:PORT][/PATH]" or "dial HOST[:PORT]", '
                'such as "POST api.example.com/buckets" or "dial db-0:5432".'
            )
        return cls(method, host, port, slash + path or "*")

    def matches(self, call: NetworkCall) -> bool:
        if self.method == _DIAL:
            is_the_kind = call.kind != "http"
        else:
            is_the_kind = call.kind == "http" and self.method in (_ANY, call.method)
        names = [name for name in (call.host, call.pod, call.service) if name]
        is_the_host = any(fnmatchcase(name, self.host) for name in names) and self.port in (0, call.port)
        return is_the_kind and is_the_host and (call.path == self.path or fnmatchcase(call.path, self.path))


@dataclass(eq=False, kw_only=True)
class NetworkFault:
    """In force from `Network.add` until `Network.remove`."""

    title: str
    actors: Collection[str] | None = None  # by default, each of the controller's processes
    times: int | None = 1
    is_the_tests: bool = False  # and not a search's
    fired: int = 0
    error: HarnessError | None = None

    def acts_on(self, actor: str) -> bool:
        return actor != CLUSTER and (self.actors is None or actor in self.actors)

    def fire(self, timeline: Timeline, call: NetworkCall) -> None:
        self.fired += 1
        timeline.add(Disturbance(timeline.now(), f"{self.title}: {call.target}"))


@dataclass(eq=False, kw_only=True)
class CallFault(NetworkFault):
    """Acts on `times` calls, from the `nth` that matches. A reply can be lost only if the call has succeeded."""

    effect: Effect
    on: CallPattern
    nth: int = 1
    code: int = 503  # with which an HTTP request fails
    message: str | None = None
    crash: Callable[[str], Awaitable[None]] | None = None  # given the actor that made the call
    _seen: int = 0

    def is_for(self, call: NetworkCall) -> bool:
        return self.acts_on(call.actor) and self.on.matches(call)

    def takes(self, call: NetworkCall) -> bool:
        """Count a call, and say whether it is one to act on."""
        if not self.is_for(call):
            return False
        self._seen += 1
        return self._seen >= self.nth and (self.times is None or self._seen < self.nth + self.times)


@dataclass(eq=False, kw_only=True)
class CutOff(NetworkFault):
    """Ends the controller's connections to some pods, and refuses its dials. The pods' peers still reach them."""

    pods: Callable[[Version], bool]  # may block on the API server
    times: int | None = None
