"""A failed test's files, in a folder of its own. Each is written line by line, since a record may be large."""

import contextlib
import itertools
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.api.discovery import EVENTS, SECRETS
from harness.errors import HarnessError
from harness.host.redaction import learn_secret, redact, redact_lines
from harness.report import page, records
from harness.timeline.excerpt import as_text, learn_names
from harness.timeline.recording import Recording
from harness.timeline.rows import Row, controller_log
from harness.timeline.timeline import Timeline

PAGE, LINES = "timeline.html", "timeline.jsonl"
TEXT, EVENT_LIST, LOG = "timeline.txt", "events.txt", "controller.log"
_MOST_ROWS = 10_000


def write(recording: Recording, failure: BaseException | None, title: str) -> Path:
    """Write a recording's files, and return the path of the page. `failure` is None for a run that passed."""
    folder, timeline = recording.artifacts, recording.timeline
    if not timeline.breakdown:  # a Secret of a moment ago may be in the log already, and not yet in the record
        with contextlib.suppress(HarnessError):
            recording.recorder.catch_up(SECRETS)
    learn_secrets(timeline)
    learn_names(timeline)
    folder.mkdir(parents=True, exist_ok=True)
    header = records.header(recording, title, failure)
    _write_lines(folder / LINES, map(json.dumps, itertools.chain([header], records.entries(recording, failure))))
    page.write(folder / LINES, folder / PAGE)
    _write_lines(folder / TEXT, as_text(timeline, recording.namespace, _MOST_ROWS))
    _write_lines(folder / EVENT_LIST, _events(timeline))
    _write_lines(folder / LOG, _log(timeline))
    return folder / PAGE


def _events(timeline: Timeline) -> Iterator[str]:
    for event in timeline.live(EVENTS):
        if event.at and event.namespace in timeline.scope:
            row = Row(event, event.at)
            yield redact(f"{row.at:+.2f} {row.who}: {row.text}")


def _log(timeline: Timeline) -> Iterator[str]:
    lines = controller_log(timeline)
    has_several = len({line.actor for line in lines}) > 1
    for line, text in zip(lines, records.redacted_log(lines), strict=True):
        yield f"[{line.actor}] {text}" if has_several else text


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for line in lines:
            print(line, file=file)


def redact_files(folder: Path) -> None:
    """For what another program wrote, such as kind's logs, which hold the controller's."""
    for path in [each for each in folder.rglob("*") if each.is_file() and not each.is_symlink()]:
        draft = path.with_name(f"{path.name}.redacting")
        with path.open("rb") as source, draft.open("wb") as target:
            lines = (line.removesuffix(b"\n").decode(errors="surrogateescape") for line in source)
            for line in redact_lines(lines):
                target.write(line.encode(errors="surrogateescape") + b"\n")
        draft.replace(path)


def discard(folder: Path) -> None:
    """Remove what an earlier run of the test left, if it is ours."""
    if (folder / LINES).exists():
        shutil.rmtree(folder, ignore_errors=True)


def learn_secrets(timeline: Timeline) -> None:
    for secret in timeline.latest(SECRETS):
        learn_secret(secret.object)
