"""The controller comes back as another release, or with a view of the past."""

from collections.abc import Iterator

from harness.faults.kinds.inputs import recreate
from harness.faults.outline import NotReached, Outline
from harness.faults.script import Expect, Kind, Look, Script, do, first_and_last
from harness.faults.spec import END, FaultSpec
from harness.faults.stale_view import NO_STALE_READ, StaleView
from harness.faults.world import World
from harness.host import loop
from harness.oracle.comparison import Comparison
from harness.oracle.snapshot import AT_ONCE, REMOVED
from harness.timeline.entries import Request, Version, Write

__tracebackhide__ = True

_LONGEST_STALE_VIEW = 3  # on a stale view, a controller may meet conflicts and never rest


class Upgrade(Kind):
    """The test begins on the previous release. The two may name things differently, so only counts are compared."""

    name = "upgrade"
    example = "#2"
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        for checkpoint in outline.with_subjects if outline.has_previous_release else ():
            yield FaultSpec(self.name, nth=checkpoint.number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = "After the upgrade, an object is made twice"
        comparison = Comparison("upgrade", story, "either release alone has", "nothing", counts=(AT_ONCE,))
        return Script(
            checkpoint=spec.nth,
            steps=(do(_upgrade), Look(), Expect(comparison, "clean runs")),
            rest_of_test="must pass",
            control=Script(rest_of_test="must pass", starts_on_previous_release=True),
            starts_on_previous_release=True,
            spares_the_process=False,
        )


class Rewind(Kind):
    """The controller restarts on a view of the past, and then catches up. It must harm nothing that the run had kept.

    The count is of the controller's deletes or the test's edits. For `recreate` it is of checkpoints: the object is
    deleted and made again there, and the view is from its deletion.
    """

    name = "rewind"
    example = "delete #1"
    actions = ("delete", "edit", "recreate")
    has_target = False

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        if not outline.rewinds:
            return
        for checkpoint in [each for each in outline.replayable if each.held][:1]:
            yield FaultSpec(self.name, "recreate", nth=checkpoint.number)
        for action in ("delete", "edit") if outline.checkpoints and outline.checkpoints[-1].number == END else ():
            for number in first_and_last(list(range(1, outline.rewinds[action] + 1))):
                yield FaultSpec(self.name, action, nth=number)

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        story = "After a restart on a stale view, things are not as they were"
        expect = Expect(Comparison("rewind", story, "before it had", counts=(REMOVED,), has_history="found"))
        if spec.action != "recreate":
            return Script(steps=(do(_rewind, spec.action, spec.nth or 1), expect), spares_the_process=False)
        held = outline.at(spec.nth).held
        if not held:
            raise NotReached("no object of the test's has a finalizer at that checkpoint")
        acts = do(recreate, held[-1]), Look(), do(_rewind_to_its_deletion, held[-1]), expect
        return Script(checkpoint=spec.nth, steps=acts, spares_the_process=False)


def revisions_before(world: World, action: str) -> list[int]:
    """The cluster's revision just before each of the controller's deletes, or each of the test's edits."""
    if action == "edit":
        writes = [world.timeline.entries[begin] for begin, _ in world.inputs()]
        return [each.revision - 1 for each in writes if isinstance(each, Write) and each.revision and not each.creates]
    addresses = set()
    for request in world.timeline.of(Request, world.start):
        if request.verb == "delete" and request.is_write and request.has_succeeded:
            addresses.add(request.address)
    revisions: dict[str, int] = {}
    for version in world.timeline.of(Version, world.start):
        if version.address in addresses and version.is_going:
            revisions.setdefault(version.uid, version.revision - 1)
    return sorted(revisions.values())


def _upgrade(world: World) -> None:
    if not world.next_release:
        raise NotReached("`upgrade` needs a previous release, in kube-harness.toml or as the fixture previous_release")
    world.controller.upgrade(world.next_release)
    world.tell("the controller was upgraded")


def _rewind(world: World, action: str, nth: int) -> None:
    revisions = revisions_before(world, action)
    if len(revisions) < nth:
        raise NotReached(f"this run had too few {action}s")
    _restart_on(world, revisions[nth - 1])


def _rewind_to_its_deletion(world: World, role: str) -> None:
    old = world.find(role, [each for each in world.objects.own(also_gone=True) if each.deleted])
    going = [each for each in world.timeline.of(Version) if each.uid == old.uid and each.is_going]
    _restart_on(world, going[0].revision, last_to_catch_up=old)


def _restart_on(world: World, revision: int, last_to_catch_up: Version | None = None) -> None:
    """Each kind has a watch of its own, and one may lag behind the others."""
    proxy = world.supervisor.proxy
    view = StaleView(revision=revision, title="rewind", timeline=world.timeline)
    world.controller.kill()
    loop.call(proxy.add, view)
    try:
        world.controller.start()
        world.linger(1)
        world.rest(_LONGEST_STALE_VIEW)
        if last_to_catch_up and view.fired:
            world.tell(f"the controller catches up on all but {last_to_catch_up.resource.plural}")
            loop.call(view.keep_only, last_to_catch_up.resource, loop.call(proxy.watches))
            world.rest(_LONGEST_STALE_VIEW)
    finally:
        loop.call(proxy.remove, view)
    if not view.fired:
        raise NotReached(NO_STALE_READ)
    world.tell("the controller catches up")
    world.rest()
