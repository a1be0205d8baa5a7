"""A timeline as redacted JSON records: a header, then one for each row. The page shows exactly these."""

from collections.abc import Iterator

from harness.api.client import Object
from harness.api.discovery import EVENTS
from harness.errors import ExpectationFailed
from harness.host.redaction import conceal, redact, redact_all, redact_lines
from harness.timeline.entries import Answered, Disturbance, Gap, Lifecycle, LogLine, NetworkCall, Request, Step, Version
from harness.timeline.excerpt import without_context
from harness.timeline.focus import Focus
from harness.timeline.recording import Recording
from harness.timeline.rows import Row, rows_of

VERSION = 1

_OF_A_REQUEST = ("verb", "group", "resource", "namespace", "name", "code")


def header(recording: Recording, title: str, failure: BaseException | None) -> Object:
    timeline = recording.timeline
    omissions = {
        "The record passed its size limit, and later entries were dropped.": timeline.overflowed,
        "The controller's log passed its size limit, and later lines were dropped.": timeline.log_overflowed,
    }
    return {
        "version": VERSION,
        "test": redact(title),
        "namespace": recording.namespace,
        "failure": None if failure is None else _failure(recording, failure),
        "hints": [] if failure is None else recording.likely_causes(recording),
        "omissions": [text for text, applies in omissions.items() if applies],
    }


def entries(recording: Recording, failure: BaseException | None) -> Iterator[Object]:
    rows = rows_of(recording.timeline)
    focus = getattr(failure, "focus", None)
    log = redacted_log([row.entry for row in rows if isinstance(row.entry, LogLine)])
    causes = dict.fromkeys(row.cause for row in rows if row.cause)
    ids = {write: number for number, write in enumerate(causes, start=1)}
    for row in rows:
        record: Object = {"at": round(row.at, 4)}
        if isinstance(row.entry, LogLine):
            yield record | {"lane": "log", "actor": row.actor, "text": next(log)}
            continue
        lane, fields = _fields(row, focus if isinstance(focus, Focus) else None)
        record |= {"lane": lane, "actor": row.actor, **redact_all(fields)}
        if row.cause:
            record["cause"] = ids[row.cause]
        if isinstance(row.entry, Answered) and row.entry in ids:
            record["id"] = ids[row.entry]
        yield record


def redacted_log(lines: list[LogLine]) -> Iterator[str]:
    """The text of each line. Each actor's are redacted as one text, since a key spans lines."""
    texts: dict[str, list[str]] = {}
    for line in lines:
        texts.setdefault(line.actor, []).append(line.text.replace("\n", " "))
    redacted = {actor: redact_lines(own) for actor, own in texts.items()}
    return (next(redacted[line.actor]) for line in lines)


def _failure(recording: Recording, failure: BaseException) -> Object:
    moment = recording.timeline.now()
    message = without_context(str(failure))  # the excerpt and the hints have their own places here
    if isinstance(failure, ExpectationFailed) and failure.at is not None:
        moment = failure.at
    elif not message.startswith("assert "):
        message = f"{type(failure).__name__}: {message}"
    notes = [note.strip() for note in getattr(failure, "__notes__", [])]
    return {"at": round(moment, 4), "message": redact("\n".join([message, *notes]))}


def _fields(row: Row, focus: Focus | None) -> tuple[str, Object]:
    """The row's lane, and what else its record holds."""
    entry = row.entry
    fields: Object = {"text": row.text} | ({"routine": True} if row.is_routine else {})
    match entry:
        case Step():
            until = None if entry.until is None else round(entry.until, 4)
            return "test", fields | {"role": entry.role, "until": until, "failed": entry.failed}
        case Disturbance() | Gap():
            return "fault", fields
        case Lifecycle():
            return "lifecycle", fields | {"event": entry.event}
        case Request():
            return "request", fields | {name: getattr(entry, name) for name in (*_OF_A_REQUEST, "fault")}
        case Answered():
            return "write", fields | {name: getattr(entry, name) for name in _OF_A_REQUEST}
        case Version():
            fields |= {"subject": row.who, "namespace": entry.namespace}
            if entry.resource == EVENTS:
                return "object", fields | {"event": True}
            return "object", _version(row, entry, fields, focus)
    lane = "call" if isinstance(entry, NetworkCall) else type(entry).__name__.lower()
    return lane, fields | {"failed": getattr(entry, "failed", False)}


def _version(row: Row, version: Version, fields: Object, focus: Focus | None) -> Object:
    fields = fields | {"uid": version.uid, "revision": version.revision}
    if focus and focus.covers(version):
        fields.pop("routine", None)
    else:
        focus = None
    changes = row.changes()
    if changes is not None:
        fields["changes"] = [{"path": each.path, "before": each.before, "after": each.after} for each in changes]
        about = [each.path for each in changes if focus and focus.share(each.path) == 1]
        if about:
            fields["about"] = about
        if row.says_nothing(changes):
            fields["routine"] = True
    elif not version.deleted:
        fields["object"] = conceal(version.resource.name, version.object)
        fields["object"]["metadata"].pop("managedFields", None)
    return fields
