"""`generation`: at rest, `observedGeneration` has caught up, on the kinds whose status the controller writes."""

from harness.api.client import Object
from harness.checks.evidence import Evidence, Violation
from harness.timeline.entries import Version
from harness.timeline.selection import Selection

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    written = {(write.group, write.resource) for write in evidence.writes() if write.verb in ("update", "patch")}
    kinds = [
        each
        for each in evidence.recording.recorder.discovery.preferred()
        if (each.group, each.plural + ("/status" if "status" in each.subresources else "")) in written
    ]
    scope = evidence.timeline.scope
    for kind in kinds:
        evidence.recording.recorder.catch_up_on(
            Selection(kind, each.namespace, each.name)
            for each in evidence.writes()
            if each.address[:2] == (kind.group, kind.plural)
        )

    def findings() -> list[Violation]:
        objects = (each for kind in kinds for each in evidence.timeline.live(kind) if each.namespace in scope)
        return [finding for each in objects if each.at and (finding := _judge(each))]

    return [] if evidence.wait(lambda: not findings()) else findings()


def _judge(version: Version) -> Violation | None:
    content = version.object
    generation, observed = content["metadata"].get("generation", 0), _observed(content.get("status"))
    if observed is None or observed >= generation or "deletionTimestamp" in content["metadata"]:
        return None
    return Violation(
        f"{version.title} has observedGeneration {observed}, but generation {generation}",
        ["whoever waits on its status cannot tell that the new spec was seen"],
        version.at,
        version.resource.kind,
    )


def _observed(status: Object | None) -> int | None:
    """With none of its own, a status is as new as its newest condition. Others' conditions may lag."""
    if not isinstance(status, dict):
        return None
    conditions = status.get("conditions")
    reports = [status] if "observedGeneration" in status or not isinstance(conditions, list) else conditions
    values = (str(each.get("observedGeneration")) for each in reports if isinstance(each, dict))
    return max((int(value) for value in values if value.removeprefix("-").isdigit()), default=None)
