"""The timeline as the reports show it: each write before its effect, and the routine told from the rest.

The excerpt, timeline.txt, timeline.jsonl and the page are all made from these rows, so they agree.
"""

import math
from collections import deque
from dataclasses import dataclass

from harness.api.calls import Address
from harness.api.discovery import EVENTS, NAMESPACES, NODES
from harness.timeline.diffs import Change, version_changes, with_previous
from harness.timeline.entries import (
    CLUSTER,
    FAULT,
    HARNESS,
    TEST,
    Answered,
    Disturbance,
    Entry,
    Gap,
    Lifecycle,
    LogLine,
    NetworkCall,
    Request,
    Step,
    Version,
    Write,
)
from harness.timeline.timeline import Timeline

_CLOCKS = ("Time", "Timestamp", "observedGeneration", "generation", "At")
_LATEST_REPLY = 1.0  # seconds by which the reply to a delete may trail its effect
_TURNS = {
    "start": "starts",
    "ready": "is ready",
    "stop": "is stopped",
    "kill": "is killed",
    "crash": "is crashed by a fault",
    "death": "exits unasked",
    "upgrade": "is upgraded",
}


@dataclass(slots=True, eq=False)
class Row:
    entry: Entry
    at: float  # for a write whose reply came after its effect, the time of the effect
    previous: Version | None = None  # of a version: the one before it
    cause: Answered | None = None  # of a version: the write that made it
    is_routine: bool = False

    @property
    def actor(self) -> str:
        if isinstance(self.entry, Version):
            return self.cause.actor if self.cause else CLUSTER
        return HARNESS if isinstance(self.entry, Gap) else self.entry.actor

    @property
    def who(self) -> str:
        """The object that the row is about, or else its actor."""
        if not isinstance(self.entry, Version):
            return self.actor
        if self.entry.resource != EVENTS:
            return self.entry.title
        about = self.entry.object.get("involvedObject", {})
        return f"{about.get('kind')}/{about.get('name')}"

    @property
    def text(self) -> str:
        """What happened. For a changed object it is only "changed", and `changes` has the rest."""
        match self.entry:
            case Step() | Disturbance() | LogLine():
                return self.entry.text
            case Lifecycle():
                return _TURNS.get(self.entry.event, self.entry.event)
            case Gap():
                return f"lost the watch on {self.entry.resource.name}"
            case Version() if self.entry.resource == EVENTS:
                event = self.entry.object
                return f"{event.get('type')} {event.get('reason')}: {event.get('message')}"
            case Version() if self.entry.deleted:
                return "deleted"
            case Version():
                return "changed" if self.previous else "created"
        return str(self.entry)

    def changes(self) -> list[Change] | None:
        """None unless an object was changed. They are worked out each time, since they may be large."""
        version = self.entry
        if not isinstance(version, Version) or not self.previous or version.deleted or version.resource == EVENTS:
            return None
        return version_changes(self.previous, version)

    def says_nothing(self, changes: list[Change] | None) -> bool:
        """Whether no field changed, or the cluster only moved a clock, as in a node's heartbeat."""
        if changes is None:
            return False
        return not changes or (self.actor in (CLUSTER, HARNESS) and all(map(is_clock, changes)))


def is_clock(change: Change) -> bool:
    return change.path.endswith(_CLOCKS) and not change.path.endswith("deletionTimestamp")


def rows_of(timeline: Timeline) -> list[Row]:
    """Other namespaces are other tests' or, on a shared cluster, other people's, so their objects are left out."""
    rows = []
    for entry, previous in with_previous(timeline):
        is_unshown = isinstance(entry, Version) and (entry.namespace not in timeline.scope or _is_lock(entry))
        if not is_unshown:
            rows.append(Row(entry, entry.at, previous))
    _find_causes(rows, timeline)
    started = _end_of_start_up(rows)
    for row in rows:
        row.is_routine = _is_routine(row, timeline, is_start_up=row.at <= started)
    return _causes_first(rows)


def controller_log(timeline: Timeline) -> list[LogLine]:
    """The lines of all the controller's processes, less those of programs that the test or the harness ran."""
    return [line for line in timeline.of(LogLine) if line.actor not in (TEST, FAULT, HARNESS, CLUSTER)]


def _is_lock(version: Version) -> bool:
    return version.is_chatter and version.resource != EVENTS


def _find_causes(rows: list[Row], timeline: Timeline) -> None:
    deletes: dict[Address, deque[Answered]] = {}
    for row in rows:
        write = row.entry
        if isinstance(write, Answered) and _is_deletion(write):
            deletes.setdefault(write.address, deque()).append(write)
    born: dict[str, float] = {}
    for row in rows:
        version = row.entry
        if not isinstance(version, Version):
            continue
        if not row.previous:
            born[version.uid] = version.at
        row.cause = timeline.provenance.author(version)
        waiting = deletes.get(version.address)
        if waiting and row.previous and version.is_going and not row.previous.is_going:
            while waiting and waiting[0].at < born.get(version.uid, 0):  # those were of an earlier namesake
                waiting.popleft()
            if waiting and waiting[0].at < version.at + _LATEST_REPLY:
                row.cause = waiting.popleft()


def _is_deletion(write: Answered) -> bool:
    return write.stores and write.has_succeeded and (write.verb == "delete" or write.subresource == "eviction")


def _causes_first(rows: list[Row]) -> list[Row]:
    """A watch often tells of a write sooner than its reply does."""
    writes: dict[object, Row] = {row.entry: row for row in rows if isinstance(row.entry, Answered)}
    ordered: dict[Row, None] = {}  # a row that is placed already stays where it is
    for row in sorted(rows, key=lambda each: each.at):
        write = writes.get(row.cause)
        if write and write not in ordered:
            write.at = row.at
            ordered[write] = None
        ordered[row] = None
    return list(ordered)


def _end_of_start_up(rows: list[Row]) -> float:
    """When the test first did something, or sooner if the harness had started the controller by then."""
    end, has_started = 0.0, False
    for row in rows:
        entry = row.entry
        if has_started and row.at > end:
            break
        if isinstance(entry, Step | Write) and entry.actor == TEST:
            return math.nextafter(row.at, 0)
        if isinstance(entry, Step) and entry.role == "act":  # the first may only end an earlier test's controller
            end = math.inf if entry.until is None else entry.until
        has_started |= isinstance(entry, Lifecycle) and entry.event == "start" and row.at <= end
    return end


def _is_routine(row: Row, timeline: Timeline, *, is_start_up: bool) -> bool:
    entry = row.entry
    match entry:
        case Step():
            return is_start_up and entry.until is not None and not entry.failed
        case Lifecycle():
            return entry.event not in ("crash", "death") and (is_start_up or entry.event in ("ready", "upgrade"))
        case Gap():
            return is_start_up
        case NetworkCall():
            return entry.was_answered and not entry.is_write and not entry.fault
        case Write():  # its step or its fault has a row, and so has its effect
            return True
        case Request():
            return _is_routine_request(entry, is_start_up) or not timeline.scope.admits(entry.namespace)
        case Version() if entry.resource == EVENTS:
            return entry.deleted or entry.object.get("type") != "Warning"
        case Version():
            is_made_at_start = is_start_up and row.actor != TEST
            return is_made_at_start or entry.is_noise or _is_upkeep(row, entry, timeline)
    return False


def _is_routine_request(request: Request, is_start_up: bool) -> bool:
    if request.fault and request.verb != "watch":
        return False
    if 0 < request.code < 400:
        return is_start_up or not request.is_write
    return request.code in (404, 409) and (is_start_up or request.is_chatter)


def _is_upkeep(row: Row, version: Version, timeline: Timeline) -> bool:
    """What the harness installed, and the control plane's own objects, whose start may trail into the first test."""
    if row.actor not in (CLUSTER, HARNESS) or version.resource == NODES:
        return False
    if version.resource == NAMESPACES:
        return not version.is_going
    creator = timeline.provenance.creator(version.uid)
    if creator == HARNESS:
        return not version.is_going
    is_built_in = not version.namespace and version.resource.group.endswith(".k8s.io")
    is_api_service = (version.namespace, version.title) == ("default", "Service/kubernetes")
    return creator == CLUSTER and (is_built_in or is_api_service) and not version.owners
