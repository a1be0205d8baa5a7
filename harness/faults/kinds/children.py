"""Somebody else deletes or edits what the controller made."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime

from harness.api.client import ApiError, Object
from harness.api.noise import RESTART_ANNOTATION
from harness.faults import steps
from harness.faults.kinds.pods import as_before
from harness.faults.outline import Checkpoint, NotReached, Outline
from harness.faults.script import Expect, Kind, Script, do
from harness.faults.spec import FaultSpec
from harness.faults.world import World
from harness.oracle import health
from harness.oracle.comparison import Comparison
from harness.oracle.snapshot import REMADE
from harness.timeline.entries import FAULT, Version
from harness.timeline.writes import client_of

__tracebackhide__ = True

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")


class OnAChild(Kind):
    """A fault on one child of each role, at the last checkpoint that has any."""

    example = "Service/web"

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in [each for each in outline.with_subjects if self.targets(each)][-1:]:
            for role in self.targets(checkpoint):
                yield FaultSpec(self.name, target=role, nth=checkpoint.number)

    def targets(self, checkpoint: Checkpoint) -> list[str]:
        return list(checkpoint.children)


class DeleteChild(OnAChild):
    """A child is deleted."""

    name = "delete_child"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = as_before("lost", f"{spec.target} was deleted, and things are not as before")
        return Script(checkpoint=spec.nth, steps=(do(delete_child, spec.target), expect))


class DeleteJob(OnAChild):
    """A finished Job is deleted, as its time to live would do. The restart stands for the controller's next look."""

    name = "delete_job"
    example = "Job/migrate"

    def targets(self, checkpoint: Checkpoint) -> list[str]:
        return list(checkpoint.finished_jobs)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"{spec.target} had finished and was deleted, and it runs again"
        expect = Expect(Comparison("finished", story, "it should have", "nothing", counts=(REMADE,)))
        acts = do(delete_child, spec.target), do(steps.rest), do(steps.restart), do(World.linger, 1)
        return Script(checkpoint=spec.nth, steps=(*acts, expect))


class EditChild(OnAChild):
    """One field of a child is changed. Many controllers leave it so on purpose, so that is only a note."""

    name = "edit_child"
    example = "ConfigMap/web"

    def targets(self, checkpoint: Checkpoint) -> list[str]:
        kinds = ("Deployment", "StatefulSet", "Service", "ConfigMap")
        return [role for role in checkpoint.children if role.partition("/")[0] in kinds]

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"Somebody else edited {spec.target}, and it stays so"
        expect = Expect(Comparison("drift", story, "before it had", has_history="found", is_note=True))
        return Script(checkpoint=spec.nth, steps=(do(_edit, spec.target), expect))


class RestartChild(OnAChild):
    """`kubectl rollout restart` of a child. The convention `restartable` tells whether the controller undoes it."""

    name = "restart_child"
    example = "Deployment/web"

    def targets(self, checkpoint: Checkpoint) -> list[str]:
        return [role for role in checkpoint.children if role.partition("/")[0] in _WORKLOADS]

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"{spec.target} was restarted, and things do not come back"
        expect = Expect(
            Comparison("restart", story, "before it had", "shape", declined_by=frozenset({health.UNHEALTHY}))
        )
        return Script(checkpoint=spec.nth, steps=(do(_restart, spec.target), expect))


def delete_child(world: World, role: str) -> None:
    child = world.find(role, world.objects.children())
    world.tell(f"delete {child.title}")
    client_of(FAULT, world.recording.recorder).delete(child.path, child.uid, propagationPolicy="Background")
    world.rest()
    if not world.latest(child).deleted:
        raise NotReached(f"{child.title} is held by a finalizer, and did not go")


def other_data(content: Object) -> Object:
    """A Secret's or a ConfigMap's data with each value changed, in a way that most of their readers will take."""
    is_secret = content["kind"] == "Secret"
    data = {}
    for key, stored in content.get("data", {}).items():
        value = base64.b64decode(stored) if is_secret else stored.encode()
        if value.isdigit():
            value = b"%d" % (int(value) + 1)
        else:
            value += b"\n" if b"\n" in value or value.startswith((b"{", b"[")) else b"2"
        data[key] = (base64.b64encode(value) if is_secret else value).decode()
    return data


def _edit(world: World, role: str) -> None:
    child = world.find(role, world.objects.children())
    content = child.object
    if child.resource.kind == "ConfigMap":
        patch: Object = {"data": other_data(content) or {"edited": "yes"}}
    elif child.resource.kind == "Service":
        patch = {"spec": {"selector": {"edited": "yes"}}}
    else:
        patch = {"spec": {"replicas": content["spec"]["replicas"] + 1}}
    _patch(world, child, patch)


def _restart(world: World, role: str) -> None:
    annotations = {RESTART_ANNOTATION: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
    child = world.find(role, world.objects.children())
    _patch(world, child, {"spec": {"template": {"metadata": {"annotations": annotations}}}})


def _patch(world: World, child: Version, patch: Object) -> None:
    world.tell(f"somebody else edits {child.title}")
    try:
        client_of(FAULT, world.recording.recorder).call("PATCH", child.path, patch)
    except ApiError as error:
        raise NotReached(f"the server refused to edit {child.title}: {error}") from None
