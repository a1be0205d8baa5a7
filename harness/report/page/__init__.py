"""timeline.html: one file that needs no network. The data is JSON, and the script puts it in as text only."""

import base64
import bisect
import hashlib
import json
from importlib import resources
from string import Template

from harness.api.client import Object

MOST_ENTRIES = 50_000
_MOST_CHARACTERS = 24_000_000


def render(header: Object, entries: list[Object]) -> str:
    files = resources.files(__name__)
    script = (files / "script.js").read_text(encoding="utf-8")
    shown = _nearest(sorted(entries, key=lambda entry: entry["at"]), header["failure"])
    if len(shown) < len(entries):
        note = f"This page has {len(shown):,} of {len(entries):,} entries. All are in timeline.jsonl."
        header = header | {"omissions": [*header["omissions"], note]}
    return Template((files / "page.html").read_text(encoding="utf-8")).substitute(
        style=(files / "style.css").read_text(encoding="utf-8"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps({"header": header, "entries": shown}, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _nearest(entries: list[Object], failure: Object) -> list[Object]:
    """As many as a browser can take: steps and faults first, a flood of log lines last, and the nearer the sooner."""
    moment = bisect.bisect(entries, failure["at"], key=lambda entry: entry["at"])

    def rank(index: int) -> tuple[bool, bool, int]:
        entry = entries[index]
        is_bulk = entry["lane"] == "log" or "routine" in entry
        return entry["lane"] not in ("test", "fault"), is_bulk and abs(index - moment) > 1000, abs(index - moment)

    kept, room = [], _MOST_CHARACTERS
    for index in sorted(range(len(entries)), key=rank)[:MOST_ENTRIES]:
        room -= len(str(entries[index]))
        if room < 0:
            break
        kept.append(index)
    return [entries[index] for index in sorted(kept)]
