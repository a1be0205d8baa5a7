"""The agenda of `explore`: first the samples are chosen, and then their edits take turns with the sweep's faults.

A real schema allows thousands of edits. While there are more than the budget can try one by one, two of three jobs of
edits are batches. One edit of a batch may hide that another sets off no update, so the jobs between go on one by one,
in the order of the plan, whether or not a batch has passed an edit already.
"""

import itertools
import os
import random
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.faults.catalogue import API_KINDS, EDIT, SEQUENCE
from harness.faults.kinds.edits import AND, THEN
from harness.faults.spec import END, FaultSpec
from harness.search import edits, keeping, scripts, since
from harness.search.agenda import Agenda
from harness.search.case import Case
from harness.search.choosing import Chosen, Wanted
from harness.search.edits import PlannedEdit
from harness.search.exchange import Collected, Done, Job
from harness.search.overview import many
from harness.search.plan import plan, sure_faults
from harness.search.results import ALARM, PASS, Plan, Result, Results
from harness.search.scripts import SampleTest

_BATCH = 32
_SHARE_OF_EDITS = 0.5  # of the workers' time
_FOLLOWS_EVERY_EDIT = 3  # so many fields must have shown a difference, with none that passed
_MOST_SEQUENCES = 40  # of one sample
_AFTER_AN_EDIT = ("undo", "slow_rollout", "edit_unready", "edit_midway", "rewind", "skip", "fresh", "upgrade")
_TURNS = ("alone", "other", "batch", "other", "batch")


class Exploration(Agenda):
    """Hands out the jobs of one `explore`."""

    def __init__(
        self, wanted: Plan, earlier: Results | None, samples: Wanted, folder: Path, since_ref: str | None
    ) -> None:
        super().__init__(wanted, earlier)
        self.tests: dict[str, SampleTest] = {}  # by node ID
        self.failed_checks: dict[str, frozenset[str]] = defaultdict(frozenset)  # by the sample
        self._samples, self._folder, self._since = samples, folder, since_ref
        self._edits: dict[Case, PlannedEdit] = {}
        self._alone: deque[Case] = deque()
        self._batches: deque[list[Case]] = deque()
        self._groups: deque[list[Case]] = deque()  # split from a batch, or set off by a result. They go first
        self._tried_alone: set[Case] = set()
        self._switched: dict[Case, Case] = {}  # for an edit with its switches on, the one without
        self._set_aside: dict[str, frozenset[str]] = defaultdict(frozenset)
        self._is_touched: Callable[[str, str], bool] = lambda kind, field: False
        self._turns = itertools.cycle(_TURNS)

    def begin(self, collected: Collected) -> None:
        self.root = collected.root
        self._to_learn.extend(collected.tests)  # the one test in which samples are tried

    def waiting(self) -> int:
        waiting = super().waiting()
        return waiting + len(self._alone) + len(self._groups) if self.tests else waiting

    def cases_left(self) -> int:
        return super().cases_left() + sum(case not in self.results.cases for case in self._alone)

    def finish(self, job: Job, done: Done, seconds: float | None = None) -> None:
        super().finish(job, replace(done, health=[]), seconds)
        if done.chosen:
            self._begin_with(done.chosen)
            return
        self.failed_checks[str(self.tests[job.test].sample.candidate)] |= done.failed_checks
        self._tried -= {Case(job.test, fault) for group in done.again for fault in group}
        self._groups.extend([Case(job.test, fault) for fault in group] for group in done.again if group)
        for result in done.results if len(job.faults) == 1 else ():
            self._follow_up(result, done.has_no_effect)
        if done.outlines and self.tests[job.test].edits and EDIT in self.results.plan.kinds:
            self._queue_edits(job.test)

    def close(self, why_unfinished: str) -> None:
        super().close(why_unfinished)
        untried = [case for case in self._edits if case not in self.results.cases and case not in self._switched]
        for case in untried:
            is_ours = case.is_in_shard(*self.results.plan.shard)
            self.results.left_out.setdefault(why_unfinished if is_ours else "for other shards", []).append(case)
        self.results.remarks += self._reach()

    def _mark_main_subjects(self) -> None:
        """The choice of samples has done that."""

    def _begin_with(self, chosen: Chosen) -> None:
        if chosen.error:
            raise HarnessError(chosen.error)
        if self._since:
            changes = since.changes(self._samples.root, self._since, chosen.crds)
            self._is_touched = changes.touches
            self.results.remarks.append(str(changes))
        tests = scripts.tests_of(chosen.samples)
        keeping.write_swept(self._folder, [each for each in tests if not each.sample.fatal])
        file = Path(os.path.relpath(self._folder / keeping.SWEPT, self.root)).as_posix()
        self.tests = {f"{file}::{each.name}": each for each in tests}
        kinds = set(self.results.plan.kinds)
        self._add_tests(name for name, each in self.tests.items() if _is_of_use(each, kinds))
        self.results.remarks += chosen.remarks
        for name, each in self.tests.items():
            if each.is_shortest:
                self.results.health.append(replace(each.sample.health, test=name))
            if each.sample.fatal:
                alarm = Result(name, "", ALARM, f"{each.sample.candidate} was made", findings=(each.sample.fatal,))
                self.results.cases[alarm.case] = alarm
        self._resume()

    def _queue_edits(self, test: str) -> None:
        """The samples take turns. What one of them tries of a kind, the others put off."""
        sample = self.tests[test].sample
        kind, turns = sample.candidate.main["kind"], self.results.turns()
        known = {
            (self.tests[case.test].sample.candidate.main["kind"], str(each.edit)) for case, each in self._edits.items()
        }
        cases = {}
        for planned in self.tests[test].edits:
            case = Case(test, str(FaultSpec(EDIT, str(planned.edit), sample.role)))
            self._edits[case], cases[id(planned)] = planned, case

        def turn(planned: PlannedEdit) -> tuple[bool, int, bool]:
            is_repeat = (kind, str(planned.edit)) in known
            return not self._is_touched(kind, planned.field), turns.get(cases[id(planned)], 0), is_repeat

        ordered = sorted((each for each in self.tests[test].edits if self._is_open(cases[id(each)])), key=turn)
        mixed = itertools.zip_longest(self._alone, [cases[id(each)] for each in ordered])
        self._alone = deque(case for pair in mixed for case in pair if case)
        batches = [[cases[id(each)] for each in batch] for batch in edits.batches(ordered, _BATCH) if batch[1:]]
        self._batches = deque(each for pair in itertools.zip_longest(self._batches, batches) for each in pair if each)

    def _job(self, test: str, *faults: str) -> Job:
        if test not in self.tests:
            return Job(test, wanted=self._samples)
        idle_checks = self.failed_checks[str(self.tests[test].sample.candidate)]
        return replace(super()._job(test, *faults), set_aside=self._set_aside[test], idle_checks=idle_checks)

    def _take_cases(self, seconds_left: float | None, width: int) -> Job:
        jobs_left = width * (seconds_left or 0) / (self.seconds_of_a_job() or 1)
        fits = seconds_left is None or len(self._alone) <= _SHARE_OF_EDITS * jobs_left
        while True:
            turn = next(self._turns)
            if turn == "other" and self._plan():
                return super()._take_cases(seconds_left, width)
            cases = [] if turn == "other" else self._next_edits(in_a_batch=turn == "batch" and not fits)
            if cases:
                if len(cases) == 1:
                    self._tried_alone.update(cases)
                    self._alone = deque(case for case in self._alone if case != cases[0])
                return self._job(cases[0].test, *(case.fault for case in cases))

    def _next_edits(self, *, in_a_batch: bool) -> list[Case]:
        """A group of one goes in a single edit's turn, and a larger one in a batch's."""
        for group in self._groups:
            if (len(group) > 1) == in_a_batch or not self._alone:
                self._groups.remove(group)
                return [case for case in group if case not in self._tried_alone] or group[:1]
        while in_a_batch and self._batches:
            batch = list(filter(self._is_open, self._batches.popleft()))
            if batch:
                return batch
        return [self._alone[0]] if self._alone else []

    def _follow_up(self, result: Result, has_no_effect: bool) -> None:
        planned, test = self._edits.get(result.case), self.tests[result.test]
        if not planned:
            return
        plain = self._switched.get(result.case)
        if plain and not has_no_effect:  # it does something after all
            self.results.cases[plain] = replace(self.results.cases[plain], notes=())
        switches = edits.with_switches_on(planned, test.sample.edits) if has_no_effect and not plain else []
        if switches:
            scene, whole = (AND.join(map(str, edits.merged(each))) for each in (switches[:-1], switches))
            case = Case(result.test, str(FaultSpec(EDIT, f"{scene}{THEN}{whole}", test.sample.role)))
            self._edits[case], self._switched[case] = planned, result.case
            self._groups.append([case])
        if result.verdict == ALARM:  # an alarm takes long, and the field's other values would most likely raise it too
            self._alone = deque(sorted(self._alone, key=lambda case: self._edits[case].field == planned.field))
            self._set_aside_what_follows_every_edit(result.test)

    def _set_aside_what_follows_every_edit(self, test: str) -> None:
        fields: dict[str, set[str]] = defaultdict(set)
        for case, result in self.results.cases.items():
            if case.test == test and case in self._edits:
                if result.verdict == PASS and not result.waiver:
                    return
                for finding in result.findings:
                    fields[finding.key].add(".".join(self._edits[case].field.split(".")[:2]))
        everywhere = max(map(len, fields.values()), default=0)
        keys = {key for key, of_key in fields.items() if len(of_key) == everywhere >= _FOLLOWS_EVERY_EDIT}
        for key in sorted(keys - self._set_aside[test]):
            self.results.remarks.append(f"`{key}` followed every edit, so it is reported once and was then set aside.")
        self._set_aside[test] |= keys

    def _cases(self, kinds: Collection[str]) -> list[Case]:
        """Each fault goes to the shortest test that has a place for it."""
        seed = self.results.plan.seed
        shortest = {name: runs for name, runs in self.outlines.items() if self.tests[name].is_shortest}
        at_creation = {
            (self.tests[case.test].sample.role, case.fault) for case in plan(shortest, kinds, seed, in_full=True)
        }
        in_order = {name: self.outlines[name] for name in self.tests if name in self.outlines}
        cases = []
        for case, spec in plan(in_order, kinds, seed).items():
            test = self.tests[case.test]
            if test.is_shortest or ((test.sample.role, case.fault) not in at_creation and _belongs_to(test, spec)):
                cases.append(case)
        sequences = [case for name in shortest for case in self._sequences(name)] if SEQUENCE in kinds else []
        turns = itertools.zip_longest(*[iter(cases)] * 8, sequences)
        return [case for turn in turns for case in turn if case]

    def _sequences(self, name: str) -> Iterator[Case]:
        """A few inputs, with up to two faults. A fault on a request is one that the edit after it has a place for."""
        sample, chance = self.tests[name].sample, random.Random(self.results.plan.seed)
        stories = [
            each
            for each, test in self.tests.items()
            if test.sample is sample and test.story and len(test.story.patches) == 1
        ]
        if not stories or any(each not in self.outlines for each in stories):
            return
        plain, role = self.outlines[name][0], sample.role
        pods = [
            FaultSpec(kind, target=pod)
            for kind in ("evict_pod", "unready_pod")
            for pod in plain.checkpoints[-1].ready_pods
        ]
        inputs = [
            (FaultSpec("recreate", target=role), sure_faults(self.outlines[name])),
            (FaultSpec("neighbour", target=role), []),
        ]
        for story in stories:
            faults = []
            for spec in sure_faults(self.outlines[story]):
                nth = spec.nth - plain.actions.get(f"{spec.action} {spec.target}", 0)
                faults += [replace(spec, nth=nth)] * (nth > 0)
            edit = self.tests[story].story
            inputs += [(FaultSpec(EDIT, str(edit.edits[0]), role), faults)] if edit else []
        for _ in range(_MOST_SEQUENCES):
            parts, faults_left = [], 2
            for step, faults in chance.sample(inputs, min(len(inputs), chance.randint(2, 3))):
                chosen = chance.sample([*faults, *pods], min(faults_left, chance.randint(0, 2), len(faults + pods)))
                parts += [*chosen, step]
                faults_left -= len(chosen)
            if faults_left < 2:
                yield Case(name, str(FaultSpec(SEQUENCE, parts=tuple(parts))))

    def _reach(self) -> list[str]:
        fields: dict[str, set[str]] = defaultdict(set)
        tried: dict[str, list[str]] = defaultdict(list)
        for case, planned in self._edits.items():
            kind = self.tests[case.test].sample.candidate.main["kind"]
            fields[kind].add(planned.field)
            tried[kind] += [planned.field] * (case in self.results.cases)
        lines = []
        for kind, of_kind in fields.items():
            reached = f"{len(set(tried[kind]))} of its {many(len(of_kind), 'field')}"
            lines.append(f"{kind}: {many(len(tried[kind]), 'edit')} of {reached}.")
        return lines


def _is_of_use(test: SampleTest, kinds: set[str]) -> bool:
    if test.sample.fatal:
        return False
    return test.is_shortest or (EDIT in kinds if test.serves_edits else kinds != {EDIT})


def _belongs_to(test: SampleTest, spec: FaultSpec) -> bool:
    """Whether a longer test has anything to add to the shortest, under this fault."""
    if test.serves_edits:
        return False
    if spec.kind in API_KINDS:  # with several edits, a fault would only shift which of them the controller sees
        return not test.story or len(test.story.patches) == 1
    if test.deletes:
        return spec.kind == "upgrade" and spec.nth == END
    is_first_step = bool(test.story) and spec.action == "recreate"
    return spec.kind in _AFTER_AN_EDIT and not is_first_step
