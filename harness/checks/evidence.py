"""What every check is given: one test's record, and the controller that it is about."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from harness.api import noise
from harness.api.discovery import NAMESPACES
from harness.clusters.running import RunningCluster
from harness.controllers.supervisor import Supervisor
from harness.host import loop
from harness.timeline.deadline import Deadline
from harness.timeline.entries import Lifecycle, Request, Version
from harness.timeline.recording import Recording
from harness.timeline.rest import WINDOW, Rest
from harness.timeline.timeline import Timeline

__tracebackhide__ = True


@dataclass(frozen=True)
class Violation:
    """One thing that a check found."""

    headline: str
    details: list[str] = field(default_factory=list)
    at: float | None = None  # the moment that shows it, if that is not the end
    about: str = ""  # the kind, request or function that it is about, which is the same in any run


@dataclass(frozen=True, repr=False)
class Evidence:
    """What the checks of one test look at."""

    recording: Recording
    supervisor: Supervisor
    lasting: set[str]  # UIDs of what was there before the test, or came with the release
    first_locks: dict[
        str, list[str]
    ]  # the paths of the leader locks that each process had when the test got the controller
    patience: float  # seconds that the controller gets to put a matter right

    @property
    def cluster(self) -> RunningCluster:
        return self.supervisor.cluster

    @property
    def timeline(self) -> Timeline:
        return self.recording.timeline

    def requests(self) -> list[Request]:
        """Less those in earlier tests' namespaces, where a reused controller may still be at work."""
        return [each for each in self.timeline.of(Request) if self.timeline.scope.admits(each.namespace)]

    def writes(self) -> list[Request]:
        return [each for each in self.requests() if each.is_write]

    def last_upgrade(self) -> float:
        """Since when the release that runs now has been the one installed."""
        return max((each.at for each in self.timeline.of(Lifecycle) if each.event == "upgrade"), default=0)

    def history(self, uid: str) -> list[Version]:
        found = [each for each in [*self.timeline.baseline, *self.timeline.of(Version)] if each.uid == uid]
        return [each for each in found if each.resource == found[0].resource]  # a kind may be watched in two versions

    def rest(self, window: float = WINDOW) -> Rest:
        return Rest(self.timeline, self.supervisor.is_busy, window)

    def wait(self, condition: Callable[[], bool], poll: float = 1) -> bool:
        return Deadline(self.timeline, self.patience).wait(condition, poll)

    def catch_up(self) -> None:
        """Return once the record holds the effect of every write that the controller has made."""
        loop.run(self.supervisor.proxy.drain())
        for resource in self.recording.recorder.watchable():
            if self.timeline.last_written(resource) and not noise.is_chatter(resource.group, resource.plural):
                self.recording.recorder.reach_writes(resource)
        self.timeline.check()


def unhealed(requests: Iterable[Request]) -> list[Request]:
    """The refused requests that did not get through later, less those that a fault refused."""
    refused: dict[tuple[str, ...], Request] = {}
    for request in requests:
        key = (request.verb, request.resource, *request.address)
        if request.code >= 400 and not request.is_injected and "is being terminated" not in request.message:
            refused[key] = request
        elif request.has_succeeded and not request.is_dry_run:
            refused.pop(key, None)
            refused.pop((*key[:-1], ""), None)  # the server was to choose the name
    return list(refused.values())


def lacks_its_namespace(request: Request, timeline: Timeline) -> bool:
    """Whether it failed to create something in a namespace that never existed. One that was deleted is a race."""
    if not (request.code == 404 and request.creates and request.namespace):
        return False
    return all(each.name != request.namespace for each in timeline.latest(NAMESPACES))
