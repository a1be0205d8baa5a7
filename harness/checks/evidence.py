"""What every check is given: one test's record, and whose each object and write in it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.api.discovery import EVENTS, LEASES, NAMESPACES
from harness.clusters.applying import Applied
from harness.controllers.controller import Controller
from harness.controllers.rbac.denials import is_injected
from harness.controllers.supervisor import Supervisor
from harness.host import loop
from harness.objects.subject import Context
from harness.proxy.calls import CHATTER, WRITES
from harness.timeline.entries import Entry, Request, Version
from harness.timeline.recording import Recording
from harness.timeline.timeline import Timeline

__tracebackhide__ = True


@dataclass(frozen=True)
class Finding:
    headline: str
    details: list[str] = field(default_factory=list)
    at: float | None = None  # the moment that shows it, if that is not the end


@dataclass(frozen=True, repr=False)
class Evidence:
    context: Context
    controller: Controller
    applied: list[Applied]
    spared: set[str]  # UIDs of what was there before the test, or came with the release

    @property
    def recording(self) -> Recording:
        return self.context.recording

    @property
    def timeline(self) -> Timeline:
        return self.context.recording.timeline

    @property
    def supervisor(self) -> Supervisor:
        return self.controller._supervisor

    def scope(self) -> set[str]:
        """The test's namespaces, with "" for cluster scope. Earlier tests' namespaces may still be emptying."""
        return self.controller._namespaces(self.spared) | {each.namespace for each in self.applied}

    def writes(self) -> list[Request]:
        scope = self.scope()
        return [each for each in self.timeline.of(Request) if is_write(each) and each.namespace in scope]

    def history(self, uid: str) -> list[Version]:
        found = [each for each in [*self.timeline.baseline, *self.timeline.of(Version)] if each.uid == uid]
        return [each for each in found if each.resource == found[0].resource]  # a kind may be watched in two versions

    def catch_up(self) -> None:
        """Return once the record holds the effect of every write that the controller has made."""
        loop.run(self.supervisor.proxy.drain())
        for resource in self.recording.recorder.discovery.preferred():
            is_written = self.timeline.last_written(resource)
            if is_written and "watch" in resource.verbs and resource.plural not in CHATTER:
                self.recording.recorder.reach_writes(resource)
        self.timeline.check()


def is_write(request: Request) -> bool:
    """Reviews are questions, though they are asked with a POST."""
    is_review = request.group in ("authentication.k8s.io", "authorization.k8s.io")
    return request.verb in WRITES and request.resource.partition("/")[0] not in (*CHATTER, "") and not is_review


def is_change(entry: Entry) -> bool:
    return isinstance(entry, Version) and entry.resource not in (EVENTS, LEASES, NAMESPACES)


def is_about(request: Request, version: Version) -> bool:
    return target_of(request) == (version.resource.group, version.resource.plural, version.namespace, version.name)


def unhealed(requests: Iterable[Request]) -> list[Request]:
    """The refused requests that did not get through later, less those that a fault refused."""
    refused: dict[tuple[str, ...], Request] = {}
    for request in requests:
        key = (request.verb, request.resource, *target_of(request))
        if request.code >= 400 and not is_injected(request) and "is being terminated" not in request.message:
            refused[key] = request
        elif 200 <= request.code < 300:
            refused.pop(key, None)
            refused.pop((*key[:-1], ""), None)  # the server was to choose the name
    return list(refused.values())


def is_failed_write(request: Request) -> bool:
    """A 404 or a 409 is part of life, and a 403 has a check of its own."""
    return (
        is_write(request) and request.code >= 400 and request.code not in (403, 404, 409) and not is_injected(request)
    )


def target_of(request: Request) -> tuple[str, str, str, str]:
    return request.group, request.resource.partition("/")[0], request.namespace, request.name
