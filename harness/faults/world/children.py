"""Something that the controller made is deleted behind its back."""

from collections.abc import Iterator

from harness.faults.base import Alarm, NotReached
from harness.faults.catalogue import FaultSpec
from harness.faults.world.stage import Stage
from harness.faults.world.strike import Strike
from harness.faults.world.survey import has_finished
from harness.timeline.entries import FAULT, Version
from harness.timeline.writes import client_of

__tracebackhide__ = True


class DeleteChild(Strike):
    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        if stage.checkpoints[-1].is_calm:
            for child in _needed_children(stage):
                yield FaultSpec(kind, target=_role(stage, child))

    def strike(self) -> None:
        stage, survey = self.stage, self.stage.survey
        stage.rest()
        alike = [each for each in _needed_children(stage) if _role(stage, each) == self.spec.target]
        if not alike:
            raise NotReached(f"this run had no {self.spec.target} at its end")
        child = alike[-1]
        owners = survey.owners(child)
        statuses = survey.statuses(owners)
        stage.tell(f"delete {child.title}")
        client_of(FAULT, stage.recording.recorder).delete(child.path, child.uid, propagationPolicy="Background")

        def problems() -> list[str]:
            now = [
                each for each in survey.children() if _role(stage, each) == self.spec.target and each.uid != child.uid
            ]
            if len(now) >= len(alike) or survey.statuses(owners) != statuses:
                return []
            return [f"the status of {', '.join(each.title for each in owners)} does not say so"]

        found = stage.until_right(problems)
        latest = stage.timeline.find(child.uid, child.resource)
        if found and latest and not latest.deleted:
            raise NotReached(f"{child.title} is held by a finalizer, and did not go")
        if found:
            raise Alarm(f"{child.title} was deleted, and is not made again", found)


def _role(stage: Stage, child: Version) -> str:
    return f"{child.resource.kind}/{stage.survey.role(child).rpartition('/')[2]}"


def _needed_children(stage: Stage) -> list[Version]:
    """What has run to its end need not be made again, and nor need the children of what has."""
    needed = []
    for child in stage.survey.children():
        owners = stage.survey.owners(child)
        if owners and not any(map(has_finished, [child, *stage.survey.ancestors(child)])):
            needed.append(child)
    return needed
