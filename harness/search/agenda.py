"""What a search knows and has still to do: the tests to learn, the planned cases, and the results so far."""

import dataclasses
import statistics
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

from harness.faults.outline import Outline
from harness.search import fingerprint
from harness.search.case import Case
from harness.search.exchange import Collected, Done, Job, WarmedUp
from harness.search.plan import GROUPS, MOST_API_CASES, plan
from harness.search.results import ALARM, OTHER_SHARDS, Plan, Results, resumed

_CASES_IN_TURN = 4  # under a budget, for each further test that is learnt
_PAST_THE_MOST = f"past the best {MOST_API_CASES} of their test; with fewer kinds in --faults, each gets more"
_POLLS = "The controller catches up only on a timer, so it was woken before each comparison."
_NO_UPGRADE = "To try `upgrade` too, say which release came before: [previous_release] in kube-harness.toml."


class Agenda:
    """Hands out the jobs of a sweep, and takes in what they came to."""

    def __init__(self, wanted: Plan, earlier: Results | None = None) -> None:
        """`wanted` lacks the tests and the digests, which only a worker can tell. `earlier` is for --resume."""
        self.results = Results(wanted)
        self.outlines: dict[str, list[Outline]] = {}
        self.root = Path.cwd()  # pytest's rootdir
        self.cases_done = 0  # in this search
        self.is_identified = False  # whether it is known what is tested
        self._earlier = earlier
        self._to_learn: deque[str] = deque()
        self._taken: set[Job] = set()  # and not yet finished
        self._tried: set[Case] = set()
        self._planned: deque[Case] | None = None  # None when more has been learnt since the last plan
        self._confirmed: set[str] = set()
        self._cases_in_turn = 0
        self._seconds_of_jobs: deque[float] = deque(maxlen=200)

    def begin(self, collected: Collected) -> None:
        self.root = collected.root
        self.results.tests_left_out.update(collected.left_out)
        self._add_tests(collected.tests)

    def identify(self, worker: WarmedUp) -> None:
        """What another build passed doesn't count, so only now can a search be resumed."""
        if self.is_identified:
            return
        self.is_identified = True
        build = fingerprint.digest([worker.build, fingerprint.of_sources(self.root)])
        self._change_plan(project=self.root.name, build=build, manifests=worker.manifests)
        self._resume()

    @property
    def tests_to_learn(self) -> int:
        """With those that are being learnt."""
        return len(self._to_learn) + sum(not job.faults for job in self._taken)

    def waiting(self) -> int:
        """The number of jobs that could start now. The first job runs alone, until it has shown what is tested."""
        if self._taken and not self.is_identified:
            return 0
        return len(self._to_learn) + len(self._plan())

    def take(self, seconds_left: float | None, width: int) -> Job:
        """Under a budget, cases don't wait until every test is learnt. `width` is the number of jobs at once."""
        is_a_cases_turn = seconds_left is not None and self._cases_in_turn < _CASES_IN_TURN
        if self._to_learn and not (is_a_cases_turn and self.waiting() > len(self._to_learn)):
            self._cases_in_turn = 0
            job = self._job(self._to_learn.popleft())
        else:
            self._cases_in_turn += 1
            job = self._take_cases(seconds_left, width)
        self._taken.add(job)
        return job

    def put_back(self, job: Job) -> None:
        self._taken.remove(job)
        self._tried -= {Case(job.test, fault) for fault in job.faults}
        self._planned = None
        if not job.faults:
            self._to_learn.appendleft(job.test)

    def finish(self, job: Job, done: Done, seconds: float | None = None) -> None:
        self._taken.remove(job)
        results = self.results
        if not job.faults:
            results.cases.pop(Case(job.test, ""), None)
        for result in done.results:
            results.cases[result.case] = result
            if result.verdict == ALARM and result.fault:
                self._confirmed.update(each.key for each in result.findings)
        results.remarks += filter(None, [done.remark])
        if job.faults:
            self.cases_done += len(done.results)
            self._seconds_of_jobs.extend(filter(None, [seconds]))
        elif done.outlines:
            self._learn(job.test, done)
        elif not done.results and not job.wanted:
            results.tests_left_out.setdefault("that pytest skipped", []).append(job.test)

    def cases_left(self) -> int:
        return len(self._plan()) + sum(len(job.faults) for job in self._taken)

    def seconds_of_a_job(self) -> float | None:
        """Until cases have been timed, a clean run is the best guess."""
        known = self._seconds_of_jobs or [runs[0].seconds for runs in self.outlines.values()]
        return statistics.fmean(known) if known else None

    def close(self, why_unfinished: str) -> None:
        """Say in the results what has no result, and why."""
        results, wanted = self.results, self.results.plan
        for job in list(self._taken):
            self.put_back(job)
        if self._to_learn:
            results.tests_left_out[why_unfinished] = list(self._to_learn)
        planned = self._cases(wanted.kinds)
        reasons = {case: why_unfinished if case.is_in_shard(*wanted.shard) else OTHER_SHARDS for case in planned}
        for case in self._cases([kind for kind in GROUPS["all"] if kind not in wanted.kinds]):
            reasons.setdefault(case, "by --faults")
        within_the_most = plan(self.outlines, wanted.kinds, wanted.seed)
        for case in plan(self.outlines, wanted.kinds, wanted.seed, in_full=True):
            if case not in within_the_most and case.is_in_shard(*wanted.shard):
                reasons.setdefault(case, _PAST_THE_MOST)
        for case, reason in reasons.items():
            if case not in results.cases and case not in self._tried:
                results.left_out.setdefault(reason, []).append(case)
        self._mark_main_subjects()

    def _add_tests(self, tests: Iterable[str]) -> None:
        self._to_learn.extend(dict.fromkeys(tests))
        self._change_plan(tests=tuple(self._to_learn))

    def _change_plan(self, **fields: object) -> None:
        self.results.plan = dataclasses.replace(self.results.plan, **fields)  # type: ignore[arg-type]

    def _resume(self) -> None:
        if self._earlier and self.is_identified and self.results.plan.tests:
            so_far, self.results = self.results, resumed(self._earlier, self.results.plan)
            self.results.cases |= so_far.cases
            self.results.health += so_far.health
            self.results.remarks += so_far.remarks
            self.results.tests_left_out = so_far.tests_left_out
            self._earlier = None

    def _learn(self, test: str, done: Done) -> None:
        self.outlines = dict(sorted([*self.outlines.items(), (test, done.outlines)], key=lambda each: each[0]))
        self.results.health += done.health
        self._planned = None
        if done.outlines[0].polls and _POLLS not in self.results.remarks:
            self.results.remarks.append(_POLLS)
        lacks_a_release = "upgrade" in self.results.plan.kinds and not done.outlines[0].has_previous_release
        if lacks_a_release and _NO_UPGRADE not in self.results.remarks:
            self.results.remarks.append(_NO_UPGRADE)

    def _mark_main_subjects(self) -> None:
        """A test may be about an object that goes wrong. But if none ever comes right, the sweep shows little."""
        if not any(each.is_healthy for each in self.results.health):
            self.results.health = [dataclasses.replace(each, is_main=True) for each in self.results.health]

    def _job(self, test: str, *faults: str) -> Job:
        self._tried.update(Case(test, fault) for fault in faults)
        polls = any(runs[0].polls for runs in self.outlines.values())
        return Job(test, faults, confirmed=frozenset(self._confirmed), polls=polls)

    def _take_cases(self, seconds_left: float | None, width: int) -> Job:
        case = self._plan().popleft()
        return self._job(case.test, case.fault)

    def _cases(self, kinds: Collection[str]) -> list[Case]:
        return list(plan(self.outlines, kinds, self.results.plan.seed))

    def _is_open(self, case: Case) -> bool:
        return case not in self._tried and case not in self.results.cases and case.is_in_shard(*self.results.plan.shard)

    def _plan(self) -> deque[Case]:
        if self._planned is None:
            cases, turns = filter(self._is_open, self._cases(self.results.plan.kinds)), self.results.turns()
            self._planned = deque(sorted(cases, key=lambda case: turns.get(case, 0)))
        return self._planned
