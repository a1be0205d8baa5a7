"""A pod fails, turns unready or is evicted, perhaps after a long time in which nothing happened."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from harness.api.client import ApiError, Object
from harness.api.times import moved_back
from harness.faults import steps
from harness.faults.objects import merge_patch
from harness.faults.outline import Checkpoint, NotReached, Outline
from harness.faults.script import Act, Expect, Kind, Look, Script, Step, do, first_and_last
from harness.faults.spec import FaultSpec
from harness.faults.world import World
from harness.network.faults import CutOff
from harness.oracle import health
from harness.oracle.comparison import Comparison
from harness.oracle.snapshot import ENTERED
from harness.timeline.entries import FAULT, NetworkCall, Version
from harness.timeline.writes import client_of

__tracebackhide__ = True

_DAY = 24 * 3600


def as_before(rule: str, story: str) -> Expect:
    """Something is lost, and must come back unless the status says that it hasn't."""
    declined_by = frozenset({health.UNHEALTHY})
    return Expect(Comparison(rule, story, "before it had", "parts", declined_by=declined_by, has_history="found"))


class OnAPod(Kind):
    """A fault on one Ready pod of each role."""

    example = "web-* #2"

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        numbers: dict[str, list[int]] = defaultdict(list)
        for checkpoint in outline.checkpoints:
            for role in checkpoint.ready_pods if self.fits(checkpoint) else ():
                numbers[role].append(checkpoint.number)
        for role, of_role in numbers.items():
            for number in first_and_last(of_role):
                yield FaultSpec(self.name, target=role, nth=number)

    def fits(self, checkpoint: Checkpoint) -> bool:
        return True

    def acts(self, role: str) -> tuple[Act, ...]:
        raise NotImplementedError


class FailPod(OnAPod):
    """A running pod ends with status 1. If the status tells of that, the owner must not go on as if all were well."""

    name = "fail_pod"

    def acts(self, role: str) -> tuple[Act, ...]:
        return (do(_fail, role),)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = as_before("lost", f"Pod/{spec.target} failed, and things are not as before")
        return Script(checkpoint=spec.nth, steps=(*self.acts(spec.target), expect), rest_of_test="if declined")


class UnreadyPod(OnAPod):
    """A pod is unready until the controller has done all that it does in answer."""

    name = "unready_pod"

    def acts(self, role: str) -> tuple[Act, ...]:
        return do(steps.make_unready, role), do(World.linger, 1), do(steps.rest), do(steps.release_pods)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = as_before("unready", f"Pod/{spec.target} was unready for a while, and things are not as before")
        return Script(checkpoint=spec.nth, steps=(*self.acts(spec.target), expect))


class EvictPod(OnAPod):
    """A pod is evicted."""

    name = "evict_pod"

    def acts(self, role: str) -> tuple[Act, ...]:
        return (do(_evict, role),)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        expect = as_before("lost", f"Pod/{spec.target} was evicted, and things are not as before")
        return Script(checkpoint=spec.nth, steps=(*self.acts(spec.target), expect))


class CutOffPod(OnAPod):
    """The controller can't reach a pod that runs on. The restart stands for its next look."""

    name = "cut_off"

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        return (spec for spec in super().places(outline) if spec.target in outline.called_pods)

    def acts(self, role: str) -> tuple[Act, ...]:
        return do(_cut_off, role), do(steps.restart), do(World.linger, 1), do(steps.rest), do(_reconnect)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = f"The controller could not reach Pod/{spec.target} for a while, and things are not as before"
        return Script(checkpoint=spec.nth, steps=(*self.acts(spec.target), as_before("unreachable", story)))


class Age(OnAPod):
    """Time and an unready pod together must bring no state that neither brings alone. Each comes alone first."""

    name = "age"

    def fits(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.has_times

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        flap = UnreadyPod().acts(spec.target)
        story = f"A day later, Pod/{spec.target} turning unready brings what neither brings alone"
        expect = Expect(Comparison("age", story, "either alone has", "nothing", counts=(ENTERED,)))
        acts: tuple[Step, ...] = (*flap, do(steps.rest), do(_let_a_day_pass), Look(), *flap, expect)
        return Script(checkpoint=spec.nth, steps=acts)


def _fail(world: World, role: str) -> None:
    pod = steps.pod_of(world, role)
    with steps.unless_it_goes():
        pod.finish(1)


def _evict(world: World, role: str) -> None:
    pod = steps.pod_of(world, role)
    try:
        pod.evict()
    except ApiError as error:
        raise NotReached(str(error)) from None  # a disruption budget forbids it
    world.wait(lambda: not pod)


def _cut_off(world: World, role: str) -> None:
    """Of several pods in one role, a controller may call only one, such as the primary."""
    called = {call.uid for call in world.timeline.of(NetworkCall)}
    pod = world.find(role, [each for each in world.objects.ready_pods() if each.uid in called])
    world.tell(f"the controller is cut off from {pod.title}")
    steps.add_network_fault(world, CutOff(title=f"cut_off {pod.name}", pods=lambda each: each.uid == pod.uid))


def _reconnect(world: World) -> None:
    for fault in world.armed:
        if isinstance(fault, CutOff):
            world.cluster.network.remove(fault)


def _let_a_day_pass(world: World) -> None:
    """The controller is down meanwhile, so it never sees some things aged and others not, which time can't do."""
    world.controller.stop()
    world.cluster.catch_up()
    world.tell("a day passes")
    own = {each.uid for each in world.objects.own()}
    for version in world.timeline.live():
        family = [version, *world.objects.ancestors(version)]
        is_the_tests = any(each.uid in own or world.timeline.provenance.is_the_controllers(each.uid) for each in family)
        if is_the_tests and not version.is_chatter and not world.objects.is_older(version.uid):
            _move_times_back(world, version)
    world.controller.start()


def _move_times_back(world: World, version: Version) -> None:
    """Not those of a spec, since a new generation or a rollout would follow. The server keeps creationTimestamp."""
    api, content = client_of(FAULT, world.recording.recorder), version.object
    status_path = f"{version.path}/status" if "status" in version.resource.subresources else version.path
    parts: dict[str, Object] = {status_path: {"status": content.get("status")}}
    parts.setdefault(version.path, {})["metadata"] = {"annotations": content["metadata"].get("annotations")}
    for path, part in parts.items():
        patch = merge_patch(part, moved_back(part, _DAY))
        if patch:
            with contextlib.suppress(ApiError):  # a webhook is down with the controller, or the time is immutable
                api.call("PATCH", path, patch)
