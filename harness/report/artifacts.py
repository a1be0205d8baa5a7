"""A failed test's files, in a folder of its own."""

import contextlib
import json
import shutil
from pathlib import Path

from harness.api.discovery import EVENTS, SECRETS
from harness.errors import HarnessError
from harness.host.redaction import learn_secret, redact
from harness.report import page, records
from harness.timeline.excerpt import describe, relevant, render
from harness.timeline.recording import Recording

PAGE, LINES = "timeline.html", "timeline.jsonl"
TEXTS = ("timeline.txt", "events.txt", "controller.log")
_MOST_ROWS = 10_000


def write(recording: Recording, failure: BaseException, title: str) -> Path:
    """Write a recording's files, and return the path of the page."""
    folder, timeline = recording.artifacts, recording.timeline
    _learn_secrets(recording)
    header, entries = records.header(recording, title, failure), list(records.entries(recording))
    events = [event for event in timeline.live(EVENTS) if event.namespace == recording.namespace]
    files = {
        LINES: "\n".join(json.dumps(record) for record in [header, *entries]),
        PAGE: page.render(header, entries),
        "timeline.txt": render(relevant(timeline, recording.namespace)[-_MOST_ROWS:]),
        "events.txt": redact("\n".join("{:+.2f} {}: {}".format(each.at, *describe(each, None)) for each in events)),
        "controller.log": "\n".join(entry["text"] for entry in entries if entry["lane"] == "log"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n", encoding="utf-8", errors="replace")
    return folder / PAGE


def redact_files(folder: Path) -> None:
    """For what another program wrote, such as kind's logs, which hold the controller's."""
    for path in (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink()):
        text = path.read_bytes().decode(errors="surrogateescape")
        if (redacted := redact(text)) != text:
            path.write_bytes(redacted.encode(errors="surrogateescape"))


def discard(folder: Path) -> None:
    """Remove what an earlier run of the test left, if it is ours."""
    if (folder / LINES).exists():
        shutil.rmtree(folder, ignore_errors=True)


def _learn_secrets(recording: Recording) -> None:
    """One that was made a moment ago may be in the log already, and not yet in the record."""
    if not recording.timeline.breakdown:
        with contextlib.suppress(HarnessError):
            recording.recorder.catch_up(SECRETS)
    for secret in recording.timeline.latest(SECRETS):
        learn_secret(secret.object)
