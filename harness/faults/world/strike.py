"""What most faults in the world share: the test is kept at one checkpoint, and is left there once it is judged."""

from typing import ClassVar, TypeVar

from harness.errors import Gone, Unsupported
from harness.faults.base import Alarm, CaseFault, CaseOver, NotReached
from harness.faults.catalogue import END
from harness.timeline.entries import Version

__tracebackhide__ = True

T = TypeVar("T")


class Strike(CaseFault):
    spares_the_test: ClassVar[bool] = False
    spares_the_ending: ClassVar[bool] = False

    _has_struck = False
    _alarm: Alarm | None = None
    _goes_on = False  # a strike sets it to let the rest of the test run

    @property
    def has_fired(self) -> bool:
        return self._has_struck

    def strike(self) -> None:
        """Disturb the cluster and judge it. It raises Alarm or NotReached."""
        raise NotImplementedError

    def at_checkpoint(self, number: int) -> None:
        if number == self.spec.nth:
            self._carry_out(is_at_end=number == END)

    def judge(self, *, test_has_passed: bool) -> None:
        if self._alarm:
            raise self._alarm

    def end(self) -> None:
        if not self._has_struck:
            self.remark = self.remark or "this run had no such checkpoint"

    def _carry_out(self, *, is_at_end: bool) -> None:
        self._has_struck = True
        try:
            with self.stage.acting(str(self.spec)):
                self.strike()
        except Alarm as alarm:
            self._alarm = alarm
        except (NotReached, Gone, Unsupported) as error:
            self._has_struck = False
            self.remark = str(error)
        if not is_at_end and not self._goes_on:
            raise CaseOver

    def _target(self, candidates: list[Version]) -> Version:
        """The newest that has the fault's role."""
        for version in reversed(candidates):
            if self.stage.survey.role(version) == self.spec.target:
                return version
        raise NotReached(f"this run had no {self.spec.target} at that point")


def first_and_last(places: list[T]) -> list[T]:
    """The places between seldom show anything new."""
    return places[:1] + places[1:][-1:]
