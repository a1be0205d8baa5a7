"""What changed between two versions of an object, field by field."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.host.redaction import conceal
from harness.timeline.contrast import contrast
from harness.timeline.entries import Entry, Version
from harness.timeline.patterns import show
from harness.timeline.timeline import Timeline

_WIDTH = 60  # of each side of a change
_BOOKKEEPING = {"metadata.resourceVersion", "metadata.managedFields"}


@dataclass(frozen=True)
class Change:
    path: str
    before: Any
    after: Any

    def __str__(self) -> str:
        before, after = contrast(_text(self.before), _text(self.after), _WIDTH)
        return f"{self.path} {before} → {after}"


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value or '""'
    return show(value, sys.maxsize)


def changes(before: Any, after: Any, path: str = "") -> list[Change]:
    if before == after or path in _BOOKKEEPING:
        return []
    old, new = parts_of(before), parts_of(after)
    is_whole_item = path.endswith("]") and None in (before, after)
    if old is None or new is None or not (old or new) or is_whole_item:
        return [Change(path.removeprefix("."), before, after)]
    found = [c for key in old | new for c in changes(old.get(key), new.get(key), (path + key).removeprefix("."))]
    reordered = isinstance(before, list) and isinstance(after, list) and not found
    return [Change(f"{path} (order)", list(old), list(new))] if reordered else found


def version_changes(previous: Version, version: Version) -> list[Change]:
    """Fit to be shown: they hold no Secret data."""
    kind = version.resource.name
    return changes(conceal(kind, previous.object), conceal(kind, version.object))


def with_previous(timeline: Timeline) -> Iterator[tuple[Entry, Version | None]]:
    """Each entry, and for a version the one before it."""
    last = {(version.resource, version.uid): version for version in timeline.baseline}
    for entry in timeline.entries[:]:
        if isinstance(entry, Version):
            yield entry, last.get((entry.resource, entry.uid))
            last[entry.resource, entry.uid] = entry
        else:
            yield entry, None


def parts_of(value: Any) -> dict[str, Any] | None:
    """A value's parts by their place in a path. Conditions and containers go by name, not by position."""
    if value is None or isinstance(value, dict):
        return {f".{key}": part for key, part in (value or {}).items()}
    if isinstance(value, list):
        for key in ("type", "name"):
            named = {f"[{item[key]}]": item for item in value if isinstance(item, dict) and key in item}
            if len(named) == len(value):
                return named
    return None
