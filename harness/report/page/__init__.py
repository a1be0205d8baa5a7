"""timeline.html: one file that needs no network. The data is JSON, and the script puts it in as text only.

The page is made from timeline.jsonl, whose lines are copied one at a time, so the record is never in memory twice.
"""

import base64
import bisect
import hashlib
import html
import json
import math
import textwrap
from importlib import resources
from pathlib import Path
from string import Template
from typing import BinaryIO, NamedTuple

from harness.api.client import Object
from harness.timeline.crashes import ERROR_LINE

MOST_ENTRIES = 50_000
_MOST_BYTES = 24_000_000
_SCRIPTS = ("rows.js", "overview.js", "controls.js")
_LONGEST_OPEN = 600  # characters of a message that show unfolded
_STORY = ("test", "fault", "lifecycle")
_NEAR = 1000  # so many entries on each side of the failure count as its context, whatever their lane


class _StoredRow(NamedTuple):
    """What is needed of an entry in order to choose it, and where it is in the file."""

    at: float
    offset: int
    size: int
    is_story: bool
    is_bulk: bool


def write(jsonl: Path, page: Path) -> None:
    with jsonl.open("rb") as source, page.open("wb") as target:
        header = json.loads(source.readline())
        lines = _survey(source)
        shown = _nearest(lines, header["failure"]["at"] if header["failure"] else math.inf)
        if len(shown) < len(lines):
            note = f"This page has {len(shown):,} of {len(lines):,} entries, and its filter sees no others."
            note += " All are in timeline.jsonl."
            header["omissions"].append(note)
        opening, closing = _frame(header)
        target.write(opening + b"[" + _inert(json.dumps(header | {"errorLine": ERROR_LINE}).encode()))
        for line in shown:
            source.seek(line.offset)
            target.write(b"," + _inert(source.read(line.size)))
        target.write(b"]" + closing)


def _frame(header: Object) -> list[bytes]:
    """The page before its data, and after."""
    files = resources.files(__name__)
    script = "\n".join((files / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    page = Template((files / "page.html").read_text(encoding="utf-8")).substitute(
        test=_escaped(header["test"]),
        verdict=_verdict(header),
        style=(files / "style.css").read_text(encoding="utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data="\0",
    )
    return page.encode(errors="replace").split(b"\0")


def _verdict(header: Object) -> str:
    """It is plain HTML, so that it shows even where scripts are forbidden."""
    notices = [_failure(header["failure"]["message"])] if header["failure"] else []
    if header["hints"]:
        told = header["failure"]["message"] if header["failure"] else ""
        hints = sorted(header["hints"], key=lambda hint: hint.partition("\n")[0] in told)  # what is new comes first
        notices.append(_notice("hints", "Likely cause", "".join(map(_block, hints))))
    if header["omissions"]:
        notices.append(_notice("omissions", "Not everything is here", "".join(map(_block, header["omissions"]))))
    return "".join(notices)


def _failure(message: str) -> str:
    """A long message is folded, or it would push the likely cause out of sight."""
    headline, _, details = message.partition("\n")
    details = textwrap.dedent(details)
    if len(headline) > _LONGEST_OPEN // 2:
        details = f"{headline}\n{details}"
        headline = headline[: _LONGEST_OPEN // 2] + "…"
    body = _block(details)
    if len(details) > _LONGEST_OPEN or details.count("\n") > 5:
        body = f"<details><summary>The whole message</summary>{body}</details>"
    return _notice("failure", headline, body)


def _notice(kind: str, title: str, body: str) -> str:
    return f'<div class="{kind}"><b>{_escaped(title)}</b>{body}</div>'


def _block(text: str) -> str:
    return f"<pre>{_escaped(text)}</pre>"


def _escaped(text: str) -> str:
    return html.escape(text).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _inert(data: bytes) -> bytes:
    return data.replace(b"<", b"\\u003c")


def _survey(source: BinaryIO) -> list[_StoredRow]:
    lines = []
    offset = source.tell()
    for text in source:
        entry = json.loads(text)
        is_bulk = entry["lane"] == "log" or "routine" in entry
        lines.append(_StoredRow(entry["at"], offset, len(text), entry["lane"] in _STORY, is_bulk))
        offset += len(text)
    return sorted(lines)


def _nearest(lines: list[_StoredRow], failed_at: float) -> list[_StoredRow]:
    """As many as a browser can take: steps and faults first, a flood of log lines last, and the nearer the sooner."""
    moment = bisect.bisect(lines, failed_at, key=lambda line: line.at)

    def rank(index: int) -> tuple[bool, bool, int]:
        distance = abs(index - moment)
        return not lines[index].is_story, lines[index].is_bulk and distance > _NEAR, distance

    kept, room = [], _MOST_BYTES
    for index in sorted(range(len(lines)), key=rank)[:MOST_ENTRIES]:
        if lines[index].size <= room:
            room -= lines[index].size
            kept.append(lines[index])
    return sorted(kept)
