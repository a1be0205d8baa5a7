"""The timeline as text, cut down to what a person needs in order to follow one test."""

from harness.api.discovery import EVENTS, NAMESPACES
from harness.host.redaction import redact
from harness.timeline.diffs import version_changes, with_previous
from harness.timeline.entries import Disturbance, Entry, Gap, Lifecycle, LogLine, Request, Step, Version, Write
from harness.timeline.scope import Scope
from harness.timeline.timeline import Timeline

_BEFORE, _AFTER, _WIDTH = 14, 4, 160
_CLOCKS = ("Time", "Timestamp", "observedGeneration", "generation", "At")

Row = tuple[Entry, Version | None]


def excerpt(timeline: Timeline, namespace: str, around: float) -> str:
    """The few lines around a moment."""
    rows = relevant(timeline)
    split = sum(entry.at <= around for entry, _ in rows)
    return render(rows[max(0, split - _BEFORE) : split + _AFTER], _WIDTH)


def relevant(timeline: Timeline, namespace: str = "") -> list[Row]:
    """The test's own part of the timeline, less logs, successful reads and routine."""
    return [row for row in with_previous(timeline) if is_relevant(*row, timeline.scope)]


def render(rows: list[Row], width: int | None = None) -> str:
    described = [(entry.at, *describe(entry, previous)) for entry, previous in rows]
    column = max((len(who) for _, who, _ in described), default=0)
    lines = (" ".join(f"  {at:+6.2f}  {who:<{column}}  {redact(what)}".splitlines()) for at, who, what in described)
    return "\n".join(line if not width or len(line) <= width else line[: width - 1] + "…" for line in lines)


def describe(entry: Entry, previous: Version | None) -> tuple[str, str]:
    """Who acted, and what they did."""
    match entry:
        case Step():
            return entry.actor, entry.text
        case Disturbance():
            return "fault", entry.text
        case Lifecycle():
            return entry.actor, entry.event
        case Request() | Write():
            return entry.actor, str(entry)
        case LogLine():
            return "log", entry.text
        case Gap():
            return "harness", f"lost the watch on {entry.resource.name}"
        case Version() if entry.resource == EVENTS:
            event = entry.object
            about = event.get("involvedObject", {})
            what = f"{event.get('type')} {event.get('reason')}: {event.get('message')}"
            return f"{about.get('kind')}/{about.get('name')}", what
        case Version():
            return entry.title, _describe_change(entry, previous)


def _describe_change(version: Version, previous: Version | None) -> str:
    if version.deleted or previous is None:
        return "deleted" if version.deleted else "created"
    found = version_changes(previous, version)
    telling = [change for change in found if not change.path.endswith(_CLOCKS)] or found
    return ", ".join(map(str, sorted(telling, key=lambda change: change.path.count(".") + change.path.count("["))))


def is_relevant(entry: Entry, previous: Version | None, scope: Scope) -> bool:
    match entry:
        case LogLine() | Write():
            return False
        case Lifecycle():
            return entry.event in ("crash", "death")
        case Request():
            return scope.admits(entry.namespace) and (entry.is_write or not 0 < entry.code < 400)
        case Version() if entry.resource == EVENTS:
            return entry.namespace in scope and entry.object.get("type") == "Warning" and not entry.deleted
        case Version():
            return entry.namespace in scope and entry.resource != NAMESPACES and not entry.is_noise
    return True
