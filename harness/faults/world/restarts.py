"""The controller comes back as another release, or with a view of the past."""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

from harness.faults.base import Alarm, CaseFault, NotReached
from harness.faults.catalogue import END, FaultSpec
from harness.faults.stale_view import NO_STALE_READ, StaleView
from harness.faults.world.stage import Stage
from harness.faults.world.strike import Strike, first_and_last
from harness.host import loop
from harness.timeline.entries import Lifecycle, Request, Version

__tracebackhide__ = True

_LONGEST_STALE_VIEW = 3  # on a stale view, a controller may meet conflicts and never rest


class Upgrade(CaseFault):
    """The test has begun on the previous release. In the control run it stays there."""

    spares_the_ending: ClassVar[bool] = False  # the releases may name things differently

    _has_upgraded = False

    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        upgrades_itself = any(each.event == "upgrade" for each in stage.timeline.of(Lifecycle))
        if stage.next_release and not upgrades_itself:
            for pause in stage.pauses():
                if pause.subjects:
                    yield FaultSpec(kind, nth=pause.number)

    @property
    def has_fired(self) -> bool:
        return self._has_upgraded or self.spec.is_control

    def arm(self) -> None:
        if not self.stage.next_release:
            raise NotReached("`upgrade` needs a `previous_release` fixture that gives the Release to start on.")

    def at_checkpoint(self, number: int) -> None:
        stage = self.stage
        if number != self.spec.nth or self.spec.is_control:
            return
        assert stage.next_release and stage.clean_runs
        usual = stage.clean_runs.peaks
        with stage.acting(str(self.spec)):
            stage.rest()
            before = Counter(child.resource.kind for child in stage.survey.children())
            self._has_upgraded = True
            stage.controller.upgrade(stage.next_release)
            stage.tell("the controller was upgraded")

            def surplus() -> list[str]:
                lines = []
                for kind, count in Counter(child.resource.kind for child in stage.survey.children()).items():
                    if count > max(usual.get(kind, 0), before[kind]):
                        lines.append(f"{kind}: {count} at once, against {usual.get(kind, 0)} on either release alone")
                return lines

            if found := stage.until_right(surplus):
                raise stage.recording.failure("After the upgrade, an object is made twice", found)

    def end(self) -> None:
        self.remark = "" if self.has_fired else "this run had no such checkpoint"


class Rewind(Strike):
    """Its count is not of checkpoints, but of the controller's deletes or the test's edits."""

    spares_the_test: ClassVar[bool] = True
    spares_the_ending: ClassVar[bool] = True
    spares_the_way: ClassVar[bool] = False  # it may go through the past again, if it harms nothing that stayed

    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        if stage.checkpoints[-1].is_calm and any(each.allows_stale for each in stage.timeline.of(Request)):
            for action in ("delete", "edit"):
                for number in first_and_last(list(range(1, len(_revisions_before(action, stage)) + 1))):
                    yield FaultSpec(kind, action, nth=number)

    def at_checkpoint(self, number: int) -> None:
        if number == END:
            self._carry_out(is_at_end=True)

    def strike(self) -> None:
        stage, proxy = self.stage, self.stage.supervisor.proxy
        stage.rest()
        revisions = _revisions_before(self.spec.action, stage)
        if len(revisions) < max(self.spec.nth, 1):
            raise NotReached(f"this run had too few {self.spec.action}s")
        kept = stage.survey.children() + stage.survey.own() + stage.survey.claims()
        rule = StaleView(revision=revisions[self.spec.nth - 1], title=str(self.spec), timeline=stage.timeline)
        stage.controller.kill()
        position = len(stage.timeline.entries)
        loop.call(proxy.add, rule)
        try:
            stage.controller.start()
            stage.rest(_LONGEST_STALE_VIEW)
        finally:
            loop.call(proxy.remove, rule)
        if not rule.fired:
            raise NotReached(NO_STALE_READ)
        stage.tell("the controller catches up")
        stage.rest()
        deleted = {each.address for each in stage.timeline.of(Request, position) if _is_deletion(each)}
        if lost := [each.title for each in kept if each.address in deleted]:
            raise Alarm("On a stale view after a restart, the controller deleted what it should have kept", lost)


def _is_deletion(request: Request) -> bool:
    return request.verb == "delete" and request.is_write and request.has_succeeded


def _revisions_before(action: str, stage: Stage) -> list[int]:
    """The cluster's revision just before each of the controller's deletes, or each of the test's edits."""
    if action == "edit":
        writes = [writes[0] for writes in stage.inputs()]
        return [write.revision - 1 for write in writes if write.revision and not write.creates]
    addresses = {each.address for each in stage.timeline.of(Request, stage.start) if _is_deletion(each)}
    revisions: dict[str, int] = {}
    for version in stage.timeline.of(Version, stage.start):
        if version.address in addresses and version.is_going:
            revisions.setdefault(version.uid, version.revision - 1)
    return sorted(revisions.values())
