"""`omit=`: leaves out objects of manifests that aren't the user's to edit. An entry is `Kind` or `Kind/name`."""

import difflib
import re
from collections.abc import Sequence

from harness.api.manifests import Document
from harness.arguments import require
from harness.errors import HarnessError

__tracebackhide__ = True

_ENTRY = re.compile(r"[A-Za-z][A-Za-z0-9]*(/[^/]+)?")
_EXAMPLE = 'omit=["ServiceMonitor", "Deployment/scheduler"]'


def frozen_entries(argument: str, entries: Sequence[str]) -> tuple[str, ...]:
    require(argument, entries, list[str], _EXAMPLE)
    for entry in entries:
        if not _ENTRY.fullmatch(entry):
            raise HarnessError(f"{argument} has {entry!r}, but takes Kind or Kind/name, as in {_EXAMPLE}")
    return tuple(entries)


def without(documents: list[Document], entries: Sequence[str]) -> list[Document]:
    return [document for document in documents if _names(document).isdisjoint(entries)]


def require_matches(documents: list[Document], entries: Sequence[str]) -> None:
    """A misspelt entry would leave in just what it was meant to leave out."""
    known: set[str] = set()
    for document in documents:
        known |= _names(document)
    for entry in entries:
        if entry not in known:
            raise HarnessError(f"omit= has {entry!r}, which matches nothing in the manifests. {_cure(entry, known)}")


def _names(document: Document) -> set[str]:
    kind, meta = document.object["kind"], document.object["metadata"]
    return {kind, f"{kind}/{meta.get('name') or meta.get('generateName')}"}


def _cure(entry: str, known: set[str]) -> str:
    kind = entry.partition("/")[0]
    of_that_kind = sorted(name for name in known if name.startswith(f"{kind}/"))
    if of_that_kind:
        return f"Remove it, or choose from {', '.join(of_that_kind)}."
    close = difflib.get_close_matches(entry, sorted(known), n=1, cutoff=0.8)
    if close:
        return f"Did you mean {close[0]!r}?"
    kinds = sorted(name for name in known if "/" not in name)
    return f"Remove it, or choose from {', '.join(kinds)}." if kinds else "Remove it."
