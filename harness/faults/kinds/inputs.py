"""The test's inputs, played in another way. A controller that acts on the state and not on the way there ends alike."""

from collections.abc import Iterator

from harness.api.discovery import PODS
from harness.faults import steps
from harness.faults.kinds.children import other_data
from harness.faults.outline import NotReached, Outline, Patch
from harness.faults.script import Expect, Glance, Kind, Script, Step, do, first_and_last
from harness.faults.spec import FaultSpec
from harness.faults.world import World
from harness.oracle import health
from harness.oracle.comparison import Comparison
from harness.timeline.entries import Version

__tracebackhide__ = True

A_NEW_OBJECT = (do(steps.clear), do(steps.create_missing))


def as_a_new_object(story: str, rule: str = "edit") -> Comparison:
    signs = frozenset({health.WARNING, health.CONDITION})
    story = f"{story}. That leads elsewhere than a new object with that spec does"
    return Comparison(rule, story, "a new object has", declined_by=signs, has_history="found")


def taken_back(story: str) -> Expect:
    """A controller that stays stuck has a bad condition too, so that declines nothing here."""
    signs = frozenset({health.WARNING, health.GROWN_CLAIM})
    story = f"{story}, and that was taken back. Things do not return to how they were"
    return Expect(Comparison("edit", story, "before it had", declined_by=signs, has_history="found"))


class Recreate(Kind):
    """One of the test's objects is deleted and made again under its name, perhaps with no event of either."""

    name = "recreate"
    example = "Rollout/web #2"
    actions = ("", "unseen")

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in first_and_last(outline.replayable):
            for role in checkpoint.subjects:
                yield FaultSpec(self.name, target=role, nth=checkpoint.number)
                if role not in checkpoint.held:  # it could not go without the controller's seeing it
                    yield FaultSpec(self.name, "unseen", role, checkpoint.number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"{spec.target} was deleted and made again, and does not reach the state of the old one"
        signs = frozenset({health.EARLIER_REFUSAL})
        comparison = Comparison("recreate", story, "the old one had", declined_by=signs, has_history="reference")
        acts = do(_recreate_unseen if spec.action else recreate, spec.target)
        expect = Expect(comparison, spans_the_tests_edits=True)
        return Script(checkpoint=spec.nth, steps=(acts, expect), spares_the_process=not spec.action)


class Fresh(Kind):
    """The test's edits must have led where their last version does by itself."""

    name = "fresh"
    example = "#2"
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in reversed(outline.replayable):
            if checkpoint.inputs > 1:
                yield FaultSpec(self.name, nth=checkpoint.number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = Expect(as_a_new_object("The test made its edits"), "reference", spans_the_tests_edits=True)
        return Script(checkpoint=spec.nth, steps=(expect,), reference=A_NEW_OBJECT)


class Skip(Kind):
    """The controller never sees the state between the last two inputs, as if they had come in quick succession."""

    name = "skip"
    example = "#2"
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        numbers: dict[int, int] = {}
        for checkpoint in outline.checkpoints:
            if checkpoint.inputs > 1 and checkpoint.can_replay:
                numbers.setdefault(checkpoint.inputs, checkpoint.number)
        for number in reversed(numbers.values()):
            yield FaultSpec(self.name, nth=number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        # A new object may have a spec that can't be reached by an edit. But whether an edit of an object that stands is
        # carried out must not depend on which events the controller happens to get.
        signs = frozenset({health.EARLIER_REFUSAL} if outline.at(spec.nth).inputs == 2 else ())
        story = "It ends differently when it doesn't see the state between two inputs"
        comparison = Comparison("skip", story, "seeing each gives", declined_by=signs, has_history="reference")
        acts = do(_play_again_with_a_skip), Expect(comparison, spans_the_tests_edits=True)
        return Script(checkpoint=spec.nth, steps=acts, spares_the_process=False)


class BeforeAnEdit(Kind):
    """A fault at a checkpoint that the test follows with an edit. The case makes that edit itself."""

    example = "#2"
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in outline.with_subjects:
            if checkpoint.next_edits:
                yield FaultSpec(self.name, nth=checkpoint.number)

    def edits(self, spec: FaultSpec, outline: Outline) -> tuple[tuple[Patch, ...], ...]:
        edits = outline.at(spec.nth).next_edits
        if not edits:
            raise NotReached("the test makes no edit after that checkpoint")
        return edits


class Undo(BeforeAnEdit):
    """The next edit turns out bad, since no new pod gets Ready, and is taken back."""

    name = "undo"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        edit = self.edits(spec, outline)[0]
        bad_edit = do(steps.hold_new_pods), do(steps.change, edit), Glance(), do(_release_good_pods)
        expect = taken_back("An edit made no Ready pod")
        return Script(checkpoint=spec.nth, steps=(*bad_edit, do(steps.change, edit, True), expect))


class Disturbed(BeforeAnEdit):
    """An edit is made at a bad time, and must lead where it does at a good one."""

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in outline.replayable:
            if checkpoint.next_edits and checkpoint.ready_pods:
                yield FaultSpec(self.name, nth=checkpoint.number)

    def compared(
        self, spec: FaultSpec, story: str, acts: tuple[Step, ...], edits: tuple[tuple[Patch, ...], ...]
    ) -> Script:
        signs = frozenset({health.WARNING})
        comparison = Comparison(
            "disturbed", story, "with no disturbance it has", declined_by=signs, has_history="found"
        )
        reference = list(A_NEW_OBJECT)
        for edit in edits:
            reference += [do(steps.rest), do(steps.change, edit)]
        acts = (*acts, do(steps.rest), do(steps.release_pods), Expect(comparison, "reference"))
        return Script(checkpoint=spec.nth, steps=acts, reference=tuple(reference))


class SlowRollout(Disturbed):
    """New pods are held unready during the edit. The convention `truthful` tells whether the status hides that."""

    name = "slow_rollout"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        edits = self.edits(spec, outline)[:1]
        acts = do(steps.hold_new_pods), do(steps.change, edits[0]), do(steps.rest), do(World.linger, 1.5)
        return self.compared(spec, "New pods were slow to turn Ready after an edit, and it ends otherwise", acts, edits)


class EditUnready(Disturbed):
    """The edit is made while a pod is unready."""

    name = "edit_unready"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        edits, pods = self.edits(spec, outline)[:1], outline.at(spec.nth).ready_pods
        if not pods:
            raise NotReached("no pod is Ready at that checkpoint")
        acts = do(steps.make_unready, pods[0]), do(steps.rest), do(steps.change, edits[0])
        return self.compared(spec, "An edit was made while a pod was unready, and it ends otherwise", acts, edits)


class EditMidway(Disturbed):
    """The edit is made while the one before it, or the object's creation, is still under way."""

    name = "edit_midway"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        edits = self.edits(spec, outline)[:2]
        begun = (do(steps.change, edits[0]),) if len(edits) == 2 else A_NEW_OBJECT
        acts = do(steps.hold_new_pods), *begun, do(steps.rest), do(steps.change, edits[-1])
        return self.compared(spec, "An edit was made while the last was under way, and it ends otherwise", acts, edits)


class OnANamedObject(Kind):
    """A fault on a Secret or a ConfigMap of the test's that a subject's spec names."""

    example = "Secret/login"

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in outline.replayable[:1]:
            for role in checkpoint.named:
                yield FaultSpec(self.name, target=role, nth=checkpoint.number)


class Rotate(OnANamedObject):
    """Its values change."""

    name = "rotate"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = Expect(as_a_new_object(f"The values of {spec.target} were changed", "rotate"), "reference")
        return Script(checkpoint=spec.nth, steps=(do(_rotate, spec.target), expect), reference=A_NEW_OBJECT)


class ComeLate(OnANamedObject):
    """It is made after the object that names it, as when a tool applies a folder in another order."""

    name = "come_late"

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"{spec.target} came after the object that names it, which ends otherwise"
        expect = Expect(Comparison("late", story, "in the usual order it has", has_history="reference"))
        acts = do(steps.clear), do(steps.delete_own, spec.target), do(_create_subjects), do(steps.rest)
        return Script(checkpoint=spec.nth, steps=(*acts, do(steps.create_missing), expect))


def recreate(world: World, role: str) -> None:
    steps.delete_own(world, role)
    steps.create_missing(world)


def _recreate_unseen(world: World, role: str) -> None:
    with world.unseen():
        recreate(world, role)


def _play_again_with_a_skip(world: World) -> None:
    states = [world.objects.manifests(end) for _, end in world.inputs()]
    if len(states) < 2:
        raise NotReached("this run had made fewer than two inputs at that point")
    steps.clear(world)
    for manifests in states[:-2]:
        steps.play(world, manifests)
        world.rest()
    with world.unseen():
        for manifests in states[-2:]:
            steps.play(world, manifests)


def _release_good_pods(world: World) -> None:
    """It is the edit that is bad. A pod that is just like one from before it would have been Ready."""
    held = set().union(*(rule.taken for rule in world.pod_rules))
    good = [_template(pod) for pod in world.timeline.latest(PODS) if pod.uid not in held]
    for pod in world.timeline.live(PODS):
        if pod.uid in held and not pod.is_going and pod.object["spec"].get("nodeName"):
            world.cluster.nodes.set_ready(pod.object, _template(pod) in good)
    steps.release_pods(world)


def _template(pod: Version) -> object:
    containers = []
    for container in pod.object["spec"]["containers"]:
        containers.append({key: value for key, value in container.items() if key != "volumeMounts"})
    labels = {key: value for key, value in pod.labels.items() if "index" not in key and "pod-name" not in key}
    return containers, labels


def _rotate(world: World, role: str) -> None:
    named = world.find(role, world.objects.own())
    world.tell(f"change the values of {named.title}")
    steps.send(world, "PATCH", named.path, {"data": other_data(named.object)})


def _create_subjects(world: World) -> None:
    gone = {each.address for each in world.objects.subjects(also_gone=True) if each.deleted}
    steps.play(
        world, {address: world.manifests[address] for address in world.manifests if address in gone}, only_missing=True
    )
