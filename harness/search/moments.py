"""The part of a failed case's timeline that goes into the results: enough to tell its story with no other file."""

import json
from collections import deque
from pathlib import Path
from typing import Any

from harness.report.artifacts import LINES
from harness.search.results import Moment
from harness.timeline.diffs import Change
from harness.timeline.rows import is_clock

_BEFORE_THE_FAULT, _AFTER_THE_FAULT, _AT_THE_END = 15, 40, 25
_LONGEST_TEXT, _LONGEST_VALUE = 300, 60


def moments_in(artifacts: Path) -> tuple[Moment, ...]:
    """What led up to the fault, what came of it, and how the run ended. The file is redacted already."""
    before: deque[Moment] = deque(maxlen=_BEFORE_THE_FAULT)
    after: list[Moment] = []
    end: deque[Moment] = deque(maxlen=_AT_THE_END)
    count_before = count_at_end = 0
    for moment in _story(artifacts / LINES):
        if not after and moment.lane != "fault":
            before.append(moment)
            count_before += 1
        elif len(after) < _AFTER_THE_FAULT:
            after.append(moment)
        else:
            end.append(moment)
            count_at_end += 1
    return (*_gap(count_before - len(before)), *before, *after, *_gap(count_at_end - len(end)), *end)


def _story(file: Path) -> list[Moment]:
    story = []
    with file.open(encoding="utf-8") as lines:
        next(lines)  # the header
        for line in lines:
            entry = json.loads(line)
            if entry["lane"] != "log" and not entry.get("routine"):
                lane = "fault" if entry.get("fault") else entry["lane"]
                story.append(Moment(f"{entry['at']:.2f}", lane, _text(entry)))
    return sorted(story, key=lambda moment: float(moment.at))


def _text(entry: dict[str, Any]) -> str:
    changes = []
    for change in entry.get("changes", []):
        if not is_clock(Change(change["path"], change["before"], change["after"])):
            before = "" if change["before"] is None else f"{_short(change['before'])} → "
            changes.append(f"{change['path']}: {before}{_short(change['after'])}")
    who = entry.get("subject") or (entry["actor"] if entry["lane"] in ("write", "lifecycle") else "")
    text = f"{who} {'; '.join(changes) or entry['text']}".strip()
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def _short(value: object) -> str:
    if isinstance(value, dict) and "type" in value and "status" in value:  # a condition, whose type is in the path
        value = value["status"]
    text = "nothing" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def _gap(count: int) -> list[Moment]:
    return [Moment("", "gap", f"{count} more in the whole timeline")] if count else []
