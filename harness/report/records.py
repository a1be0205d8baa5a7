"""A timeline as redacted JSON records: a header, then one for each entry. The page shows exactly these."""

from collections.abc import Iterator

from harness.api.client import Object
from harness.api.discovery import EVENTS, LEASES
from harness.host.redaction import conceal, redact, redact_all
from harness.report.hints import likely_causes
from harness.timeline.diffs import version_changes, with_previous
from harness.timeline.entries import Disturbance, Entry, Gap, Lifecycle, LogLine, Request, Step, Version, Write
from harness.timeline.excerpt import describe, is_relevant
from harness.timeline.recording import Recording

VERSION = 1


def header(recording: Recording, title: str, failure: BaseException) -> Object:
    timeline = recording.timeline
    omissions = {
        "The record passed its size limit, and later entries were dropped.": timeline.overflowed,
        "The controller's log passed its size limit, and later lines were dropped.": timeline.log_overflowed,
    }
    return {
        "version": VERSION,
        "test": redact(title),
        "namespace": recording.namespace,
        "failure": _failure(recording, failure),
        "hints": [redact(hint) for hint in likely_causes(recording)],
        "omissions": [text for text, applies in omissions.items() if applies],
    }


def entries(recording: Recording) -> Iterator[Object]:
    timeline = recording.timeline
    rows = list(with_previous(timeline))
    # Redacted as one text, since a key spans lines.
    log = iter(redact("\n".join(e.text.replace("\n", " ") for e, _ in rows if isinstance(e, LogLine))).split("\n"))
    for entry, previous in rows:
        if isinstance(entry, LogLine):
            yield {"at": round(entry.at, 4), "lane": "log", "text": next(log)}
        elif isinstance(entry, Write):
            continue
        elif not isinstance(entry, Version) or (entry.resource != LEASES and entry.namespace in timeline.scope):
            routine = {} if is_relevant(entry, previous, timeline.scope) else {"routine": True}
            lane, fields = _fields(entry, previous)
            yield {"at": round(entry.at, 4), "lane": lane, **redact_all(fields), **routine}


def _failure(recording: Recording, failure: BaseException) -> Object:
    at = getattr(failure, "at", None)
    message = str(failure)
    if isinstance(at, float | int):
        message = message.partition("\n\n")[0]  # the rest is an excerpt of this same timeline
    else:
        message = message if message.startswith("assert ") else f"{type(failure).__name__}: {message}"
    notes = [note.strip() for note in getattr(failure, "__notes__", [])]
    moment = at if isinstance(at, float | int) else recording.timeline.now()
    return {"at": round(moment, 4), "message": redact("\n".join([message, *notes]))}


def _fields(entry: Entry, previous: Version | None) -> tuple[str, Object]:
    who, text = describe(entry, previous) if not isinstance(entry, Version) or entry.resource == EVENTS else ("", "")
    match entry:
        case Step():
            until = None if entry.until is None else round(entry.until, 4)
            return "test", {"text": text, "role": entry.role, "until": until, "failed": entry.failed}
        case Disturbance() | Gap() | Lifecycle():
            return "fault", {"text": text}
        case Request():
            names = ("verb", "group", "resource", "namespace", "name", "code", "fault")
            return "request", {"text": text} | {name: getattr(entry, name) for name in names}
        case Version() if entry.resource == EVENTS:
            return "object", {"subject": who, "text": text, "namespace": entry.namespace, "event": True}
        case Version():
            return "object", _version(entry, previous)
    raise AssertionError(entry)


def _version(version: Version, previous: Version | None) -> Object:
    fields = {
        "subject": version.title,
        "namespace": version.namespace,
        "uid": version.uid,
        "revision": version.revision,
    }
    if version.deleted:
        return fields | {"text": "deleted"}
    if previous is None:
        content = conceal(version.resource.name, version.object)
        content["metadata"].pop("managedFields", None)
        return fields | {"text": "created", "object": content}
    changes = [{"path": c.path, "before": c.before, "after": c.after} for c in version_changes(previous, version)]
    return fields | {"text": "changed", "changes": changes}
