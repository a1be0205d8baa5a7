"""The agenda of an exploration: edits beside the sweep's own faults, each fault on the shortest test that has it."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Sequence

from harness.explore.scripts import Script
from harness.faults.catalogue import API_KINDS, EDIT, END, FaultSpec
from harness.sweep.agenda import Agenda
from harness.sweep.exchange import Done, Job
from harness.sweep.plan import Case, plan
from harness.sweep.results import ALARM, Result

_EDITS_IN_TURN = 3  # for each other fault
_CASES_IN_TURN = 4  # for each further test that is learnt, so that results come early


class Itinerary(Agenda):
    def __init__(
        self, scripts: Sequence[Script], kinds: Collection[str], shard: tuple[int, int], earlier: Iterable[Result]
    ) -> None:
        self._scripts = {each.name: each for each in scripts}
        super().__init__(kinds, shard, [each for each in earlier if _name_in(each.test) in self._scripts])
        self._fields: dict[Case, tuple[str, str]] = {}  # of each edit: the kind, and the field in its schema
        self._cases_in_turn = 0

    def script_of(self, test: str) -> Script:
        return self._scripts[_name_in(test)]

    def field_of(self, case: Case) -> tuple[str, str] | None:
        return self._fields.get(case)

    def add_tests(self, tests: Iterable[str]) -> None:
        only_edits = set(self._kinds) == {EDIT}
        super().add_tests(test for test in tests if self.script_of(test).is_shortest or not only_edits)

    def waiting(self, *, with_cases: bool = True) -> int:
        """Unlike a user's tests, these need no clean runs once no case can follow."""
        if not with_cases and self._to_learn:
            self.passed_over["that the search did not get to"] += len(self._to_learn)
            self._to_learn.clear()
        return len(self._to_learn) + (len(self._plan()) if with_cases else 0)

    def take(self) -> Job:
        if not (self._to_learn and self._plan() and self._cases_in_turn < _CASES_IN_TURN):
            self._cases_in_turn = 0
            return super().take()
        self._cases_in_turn += 1
        to_learn, self._to_learn = self._to_learn, deque()
        try:
            return super().take()
        finally:
            self._to_learn = to_learn

    def finish(self, case: Case, done: Done, seconds: float | None = None) -> None:
        super().finish(case, done, seconds)
        if any(each.verdict == ALARM for each in done.results):
            self._planned = None

    def _cases(self, kinds: Collection[str], shard: tuple[int, int]) -> list[Case]:
        edits = [case for case in self._edits() if case.is_in_shard(*shard)] if EDIT in kinds else []
        # An alarm takes long, and the field's other values would most likely raise the same one.
        alarmed = {self._fields.get(case) for case, result in self.results.items() if result.verdict == ALARM}
        edits.sort(key=lambda case: self._fields[case] in alarmed)
        every = plan(self.runs)
        shortest = {
            (str(self.script_of(each.test).subject.candidate), each.fault)
            for each in every
            if self.script_of(each.test).is_shortest
        }
        others = [case for case in plan(self.runs, kinds, shard) if not self._is_repeat(case, shortest)]
        others.sort(key=lambda case: case.kind != "undo")  # it is an edit too, and there are few
        # What is done keeps its place, so that a new plan goes on in the same rhythm.
        turns = itertools.zip_longest(*[iter(edits)] * _EDITS_IN_TURN, others)
        return [case for turn in turns for case in turn if case]

    def _edits(self) -> list[Case]:
        """The samples take turns. What one of them has tried of a kind, the others put off."""
        of_each = []
        for test in self.runs:
            script = self.script_of(test)
            subject, cases = script.subject, []
            for planned in subject.edits if script.is_shortest else ():
                cases.append(Case(test, str(FaultSpec(EDIT, str(planned.edit), subject.role))))
                self._fields[cases[-1]] = subject.candidate.main["kind"], planned.field
            of_each.append(cases)
        first, again, seen = list[Case](), list[Case](), set()
        for case in filter(None, itertools.chain(*itertools.zip_longest(*of_each))):
            edit = self._fields[case][0], case.fault.rpartition(" ")[0]
            (again if edit in seen else first).append(case)
            seen.add(edit)
        return first + again

    def _is_repeat(self, case: Case, shortest: set[tuple[str, str]]) -> bool:
        """Whether it strikes while the sample is being made, which the shortest test shows as well."""
        script, spec = self.script_of(case.test), FaultSpec.parse(case.fault)
        if script.is_shortest or spec.kind in ("undo", "rewind"):
            return False
        if spec.kind in API_KINDS:
            return (str(script.subject.candidate), case.fault) in shortest
        if spec.nth == END:  # after an edit, the same pods and children stand as before it
            return spec.kind not in ("skip", "fresh", "upgrade") and not script.deletes
        return spec.nth <= script.waits


def _name_in(test: str) -> str:
    return test.partition("::")[2].partition("[")[0]
