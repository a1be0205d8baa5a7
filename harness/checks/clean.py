"""`clean`: once the test's objects are deleted, they and all that the controller made go away."""

import contextlib
from collections.abc import Callable

from harness.api.client import ApiError
from harness.api.discovery import CRDS, NAMESPACES
from harness.checks.evidence import Evidence, Violation
from harness.clusters.removal import our_finalizers
from harness.nodes.protocol import is_good_answer
from harness.timeline.entries import HARNESS, TEST, Version
from harness.timeline.rest import Rest

__tracebackhide__ = True


def check(evidence: Evidence) -> list[Violation]:
    timeline = evidence.timeline
    evidence.cluster.catch_up()
    own = []
    for creation in timeline.provenance.creations(TEST):
        version = timeline.find(creation.uid)
        if version and not version.deleted and version.resource not in (NAMESPACES, CRDS):
            own.append(version)
    custom = {crd.name for crd in timeline.live(CRDS)}
    first = [each for each in own if each.resource.name in custom]

    def remaining(objects: list[Version]) -> list[Version]:
        found = (timeline.find(each.uid, each.resource) for each in objects)
        return [version for version in found if version and not _has_gone(version)]

    def left() -> list[Version]:
        evidence.catch_up()
        return remaining(own) + _made(evidence)

    evidence.cluster.nodes.reset(keeping=is_good_answer)  # a pod on a failed node would never finish terminating
    # Custom objects go first, since their finalizers may need the rest, such as a Secret.
    _delete(evidence, first)
    rest = evidence.rest()
    evidence.wait(lambda: not remaining(first) or rest.has_come(), poll=0.02)
    _delete(evidence, [each for each in own if each not in first])
    if _await_none(evidence, left, rest):
        return []
    return [_explain(each, is_own=timeline.provenance.creator(each.uid) == TEST) for each in left()]


def _delete(evidence: Evidence, objects: list[Version]) -> None:
    if not objects:
        return
    kinds = ", ".join(sorted({each.resource.plural for each in objects}))
    with evidence.timeline.step(f"delete the test's {kinds}", actor=HARNESS):
        for each in reversed(objects):
            with contextlib.suppress(ApiError):  # a webhook may refuse; what stays is reported
                evidence.cluster.api.delete(each.path, each.uid, propagationPolicy="Background")


def _await_none(evidence: Evidence, left: Callable[[], list[Version]], rest: Rest) -> bool:
    def are_gone() -> bool:
        if not left():
            return True
        if rest.has_come():
            _let_go(evidence)
        return False

    return evidence.wait(are_gone, poll=0.05)


def _let_go(evidence: Evidence) -> None:
    """Take off the finalizers that the test or a fault added, for which no controller will ever come."""
    scope = evidence.timeline.scope
    for version in (each for each in evidence.timeline.live() if each.at and each.namespace in scope):
        meta = version.object["metadata"]
        if "deletionTimestamp" in meta and (ours := our_finalizers(version.object)):
            others = [name for name in meta["finalizers"] if name not in ours]
            patch = {"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": others}}
            with contextlib.suppress(ApiError):  # it changed meanwhile, and is looked at again
                evidence.cluster.api.call("PATCH", version.path, patch)


def _made(evidence: Evidence) -> list[Version]:
    """What the controller created for the test's objects, and is still there."""
    timeline, rendered = evidence.timeline, evidence.supervisor.rendered
    assert rendered
    provenance = timeline.provenance
    lasting = evidence.lasting | {each.uid for each in evidence.supervisor.installed}
    closing = {each.name for each in timeline.live(NAMESPACES) if each.is_going}
    made: dict[str, Version] = {}
    for version in timeline.live():
        if not provenance.is_the_controllers(version.uid) or version.is_chatter or version.resource == CRDS:
            continue
        is_for_itself = provenance.was_made_at_start(version.uid) and version.namespace in rendered.namespaces
        if is_for_itself or lasting & {version.uid, *(owner.uid for owner in version.owners)}:
            continue
        goes_with_namespace = version.namespace in closing and "finalizers" not in version.object["metadata"]
        if not (goes_with_namespace or _has_gone(version) or _was_orphaned(evidence, version)):
            made[version.uid] = version
    return list(made.values())


def _has_gone(version: Version) -> bool:
    """With no finalizer, only a kubelet or the namespace controller is left to act, and they take their time.

    A volume stays for as long as its claim does. If the claim should have gone, that is found by itself.
    """
    meta = version.object["metadata"]
    holders = set(meta.get("finalizers", [])) - {"kubernetes.io/pv-protection"}
    return version.deleted or ("deletionTimestamp" in meta and not holders)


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


def _explain(version: Version, *, is_own: bool) -> Violation:
    meta = version.object["metadata"]
    kind = version.resource.kind
    where = "" if version.namespace else " (cluster-scoped)"
    if "deletionTimestamp" in meta:
        return Violation(
            f"{version.title}{where} does not go: it is held by the finalizer {', '.join(meta['finalizers'])}",
            about=kind,
        )
    if is_own:
        return Violation(f"{version.title}{where} could not be deleted: the server refused", about=kind)
    owners = ", ".join(f"{owner['kind']}/{owner['name']}" for owner in meta.get("ownerReferences", []))
    return Violation(
        f"{version.title}{where}, which the controller made, outlives the test's objects",
        [f"it is owned by {owners}" if owners else "it has no owner reference, and nothing deleted it"],
        about=kind,
    )
