"""`quiet`: writes stop when inputs stop. Leases and Events don't count; writes that change nothing do."""

import itertools
from collections import Counter, defaultdict

from harness.checks.evidence import Evidence, Violation
from harness.timeline.diffs import Change, version_changes
from harness.timeline.entries import Request, Version

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    timeline, patience = evidence.timeline, evidence.patience
    began = timeline.now()
    rest = evidence.rest()
    has_come = rest.wait(patience)
    evidence.catch_up()
    if has_come:
        return []
    if retries := [tries for tries in rest.retries() if tries[-1].at >= began]:
        headline = "the controller does not stop trying to {0.verb} {0.resource} {0.name}"
        return [_violation(evidence, headline.format(tries[-1]).strip(), tries) for tries in retries[:3]]
    loops: dict[tuple[str, ...], list[Request]] = defaultdict(list)
    for write in evidence.writes():
        if write.at >= began:
            loops[write.series].append(write)
    # Others may keep the cluster astir, and a controller may finish late. Neither is a loop.
    lasting = {key: writes for key, writes in loops.items() if writes[1:] and writes[-1].at >= began + patience / 2}
    busiest = sorted(lasting.items(), key=lambda loop: -len(loop[1]))[:3]
    return [
        _violation(
            evidence,
            f"the controller does not stop writing: {_title(writes[-1])}, "
            f"{len(writes)} times in {patience:g} s with no input",
            writes,
        )
        for _, writes in busiest
    ]


def _violation(evidence: Evidence, headline: str, writes: list[Request]) -> Violation:
    return Violation(headline, _effects(evidence, writes), about=f"{writes[-1].verb} {writes[-1].resource}")


def _title(write: Request) -> str:
    return f"{write.verb} {write.resource}" + ("" if write.creates else f" {write.name}")


def _effects(evidence: Evidence, writes: list[Request]) -> list[str]:
    last = writes[-1]
    if not 200 <= last.code < 300:
        return [f"it is refused: {last.code or 'no reply'} {last.message}"]
    if last.creates or last.verb not in ("update", "patch"):
        return [f"the last was {last}"]
    versions = [
        each for each in evidence.timeline.of(Version) if each.at >= writes[0].at and last.address == each.address
    ]
    revisions = {write.revision for write in writes}
    pairs = [pair for pair in itertools.pairwise(versions[-50:]) if pair[1].revision in revisions]
    found = [change for pair in pairs for change in version_changes(*pair) if change.path != "metadata.generation"]
    latest: dict[str, Change] = {change.path: change for change in found}
    flapping = Counter(change.path for change in found).most_common(3)
    return [f"it flaps: {latest[path]}" for path, _ in flapping] or ["these writes change nothing"]
