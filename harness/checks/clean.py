"""`clean`: once the test's objects are deleted, they and all that the controller made go away."""

import contextlib
from collections.abc import Callable

from harness.api.client import ApiError
from harness.api.discovery import CRDS, NAMESPACES
from harness.checks.evidence import Evidence, Finding, is_write, target_of
from harness.checks.rest import Rest
from harness.clusters.applying import Applied
from harness.clusters.removal import our_finalizers
from harness.timeline.entries import Request, Step, Version

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Finding]:
    cluster, timeline = evidence.context.cluster, evidence.timeline
    lasting = evidence.spared | {each.uid for each in evidence.supervisor.installed}
    own = {each.uid: each for each in evidence.applied if each.uid in cluster.created - lasting}
    own = {uid: each for uid, each in own.items() if each.resource not in (NAMESPACES, CRDS)}
    custom = {crd.name for crd in timeline.live(CRDS)}
    first = [each for each in own.values() if each.resource.name in custom]

    def remaining(objects: list[Applied]) -> list[Version]:
        found = (timeline.find(each.uid, each.resource) for each in objects)
        return [version for version in found if version and not _has_gone(version)]

    def left() -> list[Version]:
        evidence.catch_up()
        return remaining(list(own.values())) + [each for each in _made(evidence, lasting) if each.uid not in own]

    cluster.nodes.reset()  # a pod on a failed node would never finish terminating
    evidence.context.swept.update(own)
    # Custom objects go first, since their finalizers may need the rest, such as a Secret.
    _delete(evidence, first)
    rest = Rest(evidence)
    timeline.wait(lambda: not remaining(first) or rest.has_come(), evidence.recording.timeout, poll=0.02)
    _delete(evidence, [each for each in own.values() if each not in first])
    if _await_none(evidence, left, rest):
        return []
    return [_explain(each, is_own=each.uid in own) for each in left()]


def _delete(evidence: Evidence, objects: list[Applied]) -> None:
    if objects:
        with evidence.timeline.step(f"delete the test's {', '.join(sorted({o.resource.plural for o in objects}))}"):
            for each in reversed(objects):
                with contextlib.suppress(ApiError):  # a webhook may refuse; what stays is reported
                    evidence.recording.api.delete(each.path, each.uid, propagationPolicy="Background")


def _await_none(evidence: Evidence, left: Callable[[], list[Version]], rest: Rest) -> bool:
    def are_gone() -> bool:
        if not left():
            return True
        if rest.has_come():
            _let_go(evidence)
        return False

    return evidence.timeline.wait(are_gone, evidence.recording.timeout, poll=0.05)


def _let_go(evidence: Evidence) -> None:
    """Take off the finalizers that the test or a fault added, for which no controller will ever come."""
    scope = evidence.scope()
    for version in (each for each in evidence.timeline.live() if each.at and each.namespace in scope):
        meta = version.object["metadata"]
        if "deletionTimestamp" in meta and (ours := our_finalizers(version.object)):
            others = [name for name in meta["finalizers"] if name not in ours]
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": others}}
            with contextlib.suppress(ApiError):  # it changed meanwhile, and is looked at again
                evidence.recording.api.call("PATCH", version.path, patch)


def _made(evidence: Evidence, lasting: set[str]) -> list[Version]:
    """What the controller created for the test's objects, and is still there."""
    timeline, rendered = evidence.timeline, evidence.supervisor.rendered
    assert rendered
    starts = [step for step in timeline.of(Step) if step.text.endswith("the controller") and step.until]

    def is_for_itself(request: Request) -> bool:
        at_start = any(step.at <= request.at <= (step.until or 0) for step in starts)
        return at_start and request.namespace == rendered.namespace

    creations = (each for each in timeline.of(Request) if each.code == 201 and each.revision and is_write(each))
    made = {target_of(each) for each in creations if not is_for_itself(each)}
    kinds = {target[:2] for target in made} - {(CRDS.group, CRDS.plural)}
    resources = [
        each for each in evidence.recording.recorder.discovery.preferred() if (each.group, each.plural) in kinds
    ]
    closing = {each.name for each in timeline.live(NAMESPACES) if "deletionTimestamp" in each.object["metadata"]}
    return [
        each
        for resource in resources
        for each in timeline.live(resource)
        if (resource.group, resource.plural, each.namespace, each.name) in made
        and not lasting & {each.uid, *(owner.uid for owner in each.owners)}
        and not _has_gone(each)
        and not (each.namespace in closing and "finalizers" not in each.object["metadata"])
        and not _was_orphaned(evidence, each)
    ]


def _has_gone(version: Version) -> bool:
    """With no finalizer, only a kubelet or the namespace controller is left to act, and they take their time."""
    meta = version.object["metadata"]
    return version.deleted or ("deletionTimestamp" in meta and not meta.get("finalizers"))


def _was_orphaned(evidence: Evidence, version: Version) -> bool:
    """Whether the test asked for it to stay, by deleting its owner with propagation="Orphan"."""
    if version.owners:
        owners = (evidence.timeline.find(owner.uid) for owner in version.owners)
        return any(
            owner and not owner.deleted and not owner.owners and _was_orphaned(evidence, owner) for owner in owners
        )
    former = {owner.uid for each in evidence.history(version.uid) for owner in each.owners}
    histories = (each for uid in former for each in evidence.history(uid))
    return any("orphan" in each.object["metadata"].get("finalizers", []) for each in histories)


def _explain(version: Version, *, is_own: bool) -> Finding:
    meta = version.object["metadata"]
    where = "" if version.namespace else " (cluster-scoped)"
    if "deletionTimestamp" in meta:
        return Finding(
            f"{version.title}{where} does not go: it is held by the finalizer {', '.join(meta['finalizers'])}"
        )
    if is_own:
        return Finding(f"{version.title}{where} could not be deleted: the server refused")
    owners = ", ".join(f"{owner['kind']}/{owner['name']}" for owner in meta.get("ownerReferences", []))
    return Finding(
        f"{version.title}{where}, which the controller made, outlives the test's objects",
        [f"it is owned by {owners}" if owners else "it has no owner reference, and nothing deleted it"],
    )
