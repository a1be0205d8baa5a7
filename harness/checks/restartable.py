"""`restartable`: the controller doesn't undo a `kubectl rollout restart` of a workload. That would roll it twice."""

import itertools
from collections import defaultdict

from harness.api.noise import RESTART_ANNOTATION
from harness.checks.evidence import Evidence, Violation
from harness.timeline.entries import Request, Version

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    provenance = evidence.timeline.provenance
    histories = defaultdict(list)
    for version in evidence.timeline.of(Version):
        if version.resource.group == "apps":
            histories[version.uid].append(version)
    violations = []
    for history in histories.values():
        asked = None  # the mark of a restart that somebody else asked for
        for before, after in itertools.pairwise(history):
            write = provenance.author(after)
            if not isinstance(write, Request):
                asked = _mark_of(after) if _mark_of(after) != _mark_of(before) else asked
            elif asked and not _mark_of(after):
                headline = f"{after.title} was restarted with kubectl, and the controller undid that"
                details = [f"it took {RESTART_ANNOTATION} off the pod template: {write}"]
                violations.append(Violation(headline, details, after.at, about=after.resource.kind))
                break
    return violations


def _mark_of(workload: Version) -> str | None:
    meta = workload.object.get("spec", {}).get("template", {}).get("metadata", {})
    mark: str | None = meta.get("annotations", {}).get(RESTART_ANNOTATION)
    return mark
