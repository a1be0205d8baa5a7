"""`kept`: what a competing write put on an object is still there, unless the test or a third party took it."""

import itertools
from collections.abc import Iterator
from typing import Any

from harness.api.client import Object
from harness.checks.evidence import Evidence, Violation
from harness.clusters.removal import our_finalizers
from harness.errors import HarnessError
from harness.timeline.diffs import parts_of
from harness.timeline.entries import TEST, Disturbance, Gap, Request, Version, Write
from harness.timeline.patterns import mismatches

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    found: dict[tuple[str, str], Violation] = {}
    for write in evidence.timeline.of(Disturbance):
        if write.patch and (version := evidence.timeline.find(write.uid)):
            evidence.recording.recorder.catch_up(version.resource, version.namespace, version.name)
            found |= {(write.uid, path): finding for path, finding in _losses(evidence, write.uid, write.patch)}
    return list(found.values())


def _losses(evidence: Evidence, uid: str, patch: Object) -> Iterator[tuple[str, Violation]]:
    history = evidence.history(uid)
    if any(uid in gap.changed for gap in evidence.timeline.of(Gap)):
        raise HarnessError(f"The check `kept` cannot judge {history[0].title}, since its history has a gap.")
    matches = [not mismatches(patch, each.object) for each in history]
    start = next((index for index in range(1, len(history)) if matches[index] and not matches[index - 1]), None)
    if start is None:
        return  # it changed nothing
    before, *since = (dict(_fields(each.object)) for each in history[start - 1 :])
    for path, value in _fields(patch):
        # A status is the controller's to rewrite, so there only an addition is another's, and only its loss counts.
        is_status = path.startswith("status.")
        if value is None or (path in before if is_status else before.get(path) == value):
            continue
        has_it = [path in fields if is_status else fields.get(path) == value for fields in since]
        drops = [index for index, (had, has) in enumerate(itertools.pairwise(has_it), 1) if had and not has]
        culprit = _writer(evidence, history[start + drops[-1]]) if drops and not has_it[-1] else None
        if has_it[-1] and path.startswith("metadata.finalizers[") and history[-1].deleted:
            culprit = _last_writer(evidence, history[-2])
        if culprit:
            headline = f"{history[0].title} lost {path}, which another writer had put there"
            yield (
                path,
                Violation(
                    headline,
                    [f"the controller undid it at {culprit.at:+.2f} s: {culprit}"],
                    culprit.at,
                    f"{history[0].resource.kind} {path}",
                ),
            )


def _last_writer(evidence: Evidence, last: Version) -> Request | None:
    """The write that empties the finalizers deletes the object, and leaves no version to show what it took.

    If one of the controller's own was among them, and it wrote last, then it took them all.
    """
    content = last.object
    has_only_ours = our_finalizers(content) == content["metadata"].get("finalizers")
    if has_only_ours or any(_is_test_since(each, last) for each in evidence.timeline.of(Write)):
        return None
    writes = (each for each in reversed(evidence.writes()) if each.address == last.address and "/" not in each.resource)
    return next((each for each in writes if each.revision >= last.revision), None)


def _is_test_since(write: Write, version: Version) -> bool:
    return write.actor == TEST and write.uid == version.uid and write.revision >= version.revision


def _writer(evidence: Evidence, version: Version) -> Request | None:
    author = evidence.timeline.provenance.author(version)
    return author if isinstance(author, Request) else None


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The smallest things that can be lost. A finalizer or a condition is one such thing."""
    parts = parts_of(value)
    if path == "metadata.finalizers":
        yield from ((f"{path}[{name}]", name) for name in value or [])
    elif not parts or (path.startswith("status.") and path.endswith("]")):
        yield path, value
    else:
        for key, part in parts.items():
            yield from _fields(part, (path + key).removeprefix("."))
