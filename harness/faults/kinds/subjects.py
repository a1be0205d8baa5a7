"""One of the test's objects in other circumstances: with another name, a neighbour, or a slow deletion."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from harness.api.client import Object
from harness.api.discovery import NAMESPACES
from harness.faults import steps
from harness.faults.outline import Checkpoint, NotReached, Outline
from harness.faults.script import Expect, Kind, Script, do
from harness.faults.spec import FaultSpec
from harness.faults.world import Declined, World
from harness.nodes.protocol import PodRule
from harness.oracle import health
from harness.oracle.comparison import Comparison
from harness.oracle.findings import Finding
from harness.oracle.snapshot import REMADE, REMOVED
from harness.timeline.entries import Request, Version

__tracebackhide__ = True

_LONGEST_NAME, _LONGEST_LABEL = 253, 63
_SLOW_STOP = 2  # seconds


class OnASubject(Kind):
    """A fault on each of the test's objects that the controller works on, at the first checkpoint that has it."""

    example = "Rollout/web #2"

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in outline.replayable[:1]:
            for role in self.targets(checkpoint):
                yield FaultSpec(self.name, target=role, nth=checkpoint.number)

    def targets(self, checkpoint: Checkpoint) -> tuple[str, ...]:
        return checkpoint.subjects if checkpoint.children else ()


class Foreground(OnASubject):
    """It is deleted in the foreground, so it stays until its children have gone, and their pods are slow to stop."""

    name = "foreground"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"{spec.target} is being deleted in the foreground, and its children are made again"
        expect = Expect(Comparison("foreground", story, "it should have", "nothing", counts=(REMADE,)))
        return Script(checkpoint=spec.nth, steps=(do(_delete_in_the_foreground, spec.target), expect))


class Rename(OnASubject):
    """It is made under awkward names. Of two long ones that differ only at their ends, each needs its own children.

    Nearly every controller puts the name in a label, and so serves none that is longer than a label may be. That is
    only a note, and the rest is tried with a name that fills the label.
    """

    name = "rename"
    example = "long Rollout/web #2"
    actions = ("long", "dotted")

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for place in super().places(outline):
            for action in self.actions:
                yield FaultSpec(self.name, action, place.target, place.nth)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        how = "the longest name that its kind allows" if spec.action == "long" else "a dot in its name"
        signs = frozenset({health.BAD_START})
        story = f"With {how}, {spec.target} gets other children"
        comparison = Comparison(f"{spec.action}-name", story, "with a plain name it has", "shape", declined_by=signs)
        acts = do(_replace, spec.target, spec.action), Expect(comparison, newest_of=spec.target)
        if spec.action == "dotted":
            return Script(checkpoint=spec.nth, steps=acts)
        story = f"A second {spec.target}, whose long name differs only at its end, doesn't get children of its own"
        second = Expect(
            replace(comparison, story=story, declined_by=frozenset({health.WARNING})), newest_of=spec.target
        )
        return Script(checkpoint=spec.nth, steps=(*acts, do(_create_twin, spec.target), second))


class Neighbour(OnASubject):
    """A second object of its kind comes and goes: beside it, or under its name in another namespace."""

    name = "neighbour"
    actions = ("", "namesake")

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for place in super().places(outline):
            yield place
            if place.target in outline.at(place.nth).namespaced:
                yield FaultSpec(self.name, "namesake", place.target, place.nth)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        who = f"An object with the name of {spec.target} in another namespace" if spec.action else "A second object"
        story = f"{who} was made, and that changed the children of {spec.target}"
        made = Comparison("neighbour", story, "before it had", counts=(REMOVED,), of=spec.target)
        story = f"{who} came and went, and {spec.target} is not as before"
        gone = Comparison("neighbour", story, "before it had", counts=(REMOVED,), has_history="found")
        acts = do(add_neighbour, spec.target, bool(spec.action)), Expect(made), do(_remove_neighbour), Expect(gone)
        return Script(checkpoint=spec.nth, steps=acts)


class LateBinding(Kind):
    """Claims bind only when a pod uses them, as on stock kind and most clouds."""

    name = "late_binding"
    example = "#2"
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in [each for each in outline.replayable if each.has_claims and each.ready_pods][:1]:
            yield FaultSpec(self.name, nth=checkpoint.number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = "Claims bind only when a pod uses them, and it doesn't get as far"
        expect = Expect(Comparison("binding", story, "if they bind at once it has", has_history="reference"))
        return Script(checkpoint=spec.nth, steps=(do(steps.clear), do(_bind_late), do(steps.create_missing), expect))


def add_neighbour(world: World, role: str, is_elsewhere: bool = False) -> None:
    subject = world.find(role, world.objects.subjects())
    position = len(world.timeline.entries)
    if is_elsewhere:
        namespace = f"{world.recording.namespace}-b"
        steps.create(world, {"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": namespace}})
        for each in world.objects.own():
            if each.namespace == subject.namespace:
                steps.create(world, steps.copy_of(each, world.manifests, namespace=namespace))
    else:
        steps.create(world, steps.copy_of(subject, world.manifests, name=f"{subject.name}-b"))
    world.rest()
    if not any(each.is_write for each in world.timeline.of(Request, position)):
        raise NotReached("the controller did nothing for the second object")


def _remove_neighbour(world: World) -> None:
    for each in reversed(world.objects.own()):
        if each.address not in world.manifests:
            steps.delete(world, each)


def _delete_in_the_foreground(world: World, role: str) -> None:
    subject = world.find(role, world.objects.subjects())
    world.add_pod_rule(PodRule("stop slowly", lambda pod: pod.namespace in world.timeline.scope, after=_SLOW_STOP))
    world.tell(f"delete {subject.title} in the foreground")
    world.api.delete(subject.path, subject.uid, propagationPolicy="Foreground")
    world.timeline.wait(lambda: world.latest(subject).deleted, 2 * _SLOW_STOP)
    steps.release_pods(world)


def _replace(world: World, role: str, how: str) -> None:
    subject = world.find(role, world.objects.subjects())
    steps.delete(world, subject)
    if how == "dotted":
        steps.create(world, steps.copy_of(subject, world.manifests, name=f"{subject.name}.b"))
        return
    position = len(world.timeline.entries)
    made = _create_long(world, role, "a", _LONGEST_NAME)
    world.rest()
    if _refused_as_a_label(world, made.name, position):
        steps.delete(world, made)
        world.rest()
        for request in _refused_as_a_label(world, made.name, position):
            request.is_injected = True
        kind = made.resource.kind
        message = f"{kind} puts its name in a label, so children are refused if it has over {_LONGEST_LABEL} characters"
        world.notes.append(Finding(f"long-name {kind} label", message))
        _create_long(world, role, "a", _LONGEST_LABEL)


def _refused_as_a_label(world: World, name: str, position: int) -> list[Request]:
    cause = f'labels: invalid value: "{name}"'  # the server's form, for matchLabels too
    return [each for each in world.timeline.of(Request, position) if cause in each.message.lower()]


def _create_twin(world: World, role: str) -> None:
    _create_long(world, role, "b", len(world.objects.own()[-1].name))


def _create_long(world: World, role: str, last: str, at_most: int) -> Version:
    """A schema, a rule in CEL or a webhook may limit the name, so the server is asked."""
    subject = world.originals[role]

    def named(length: int) -> Object:
        return steps.copy_of(subject, world.manifests, name=subject.name.ljust(length - 1, "x") + last)

    allowed, too_long = len(subject.name) + 1, at_most + 1
    while too_long - allowed > 1:
        length = (allowed + too_long) // 2
        too_long, earlier = length, too_long
        with contextlib.suppress(Declined):
            steps.create(world, named(length), dryRun="All")
            allowed, too_long = length, earlier
    return steps.create(world, named(allowed))


def _bind_late(world: World) -> None:
    world.tell("claims will bind only when a pod uses them")
    world.cluster.backend.add_ons.bind_on_first_use()
