"""What a sweep knows and has still to do: the tests to learn, the planned cases, and the results so far."""

import statistics
from collections import Counter, deque
from collections.abc import Collection, Iterable

from harness.faults.catalogue import KINDS
from harness.sweep.baseline import Observation
from harness.sweep.exchange import Done, Job
from harness.sweep.plan import MOST_API_CASES, Case, plan
from harness.sweep.results import ERROR, Result

_PAST_THE_MOST = f"past the best {MOST_API_CASES} of their test; with fewer kinds in --faults, each gets more"
_NO_UPGRADE = """To try `upgrade` too, say which release came before, in conftest.py:
    @pytest.fixture(scope="session")
    def previous_release():
        return harness.Release(["old/install.yaml"], command=["old/manager"])"""


class Agenda:
    def __init__(self, kinds: Collection[str], shard: tuple[int, int], earlier: Iterable[Result] = ()) -> None:
        """The `earlier` cases are not run again, but for those in which the harness failed."""
        self._kinds, self._shard = kinds, shard
        self.results = {each.case: each for each in earlier if each.fault and each.verdict != ERROR}
        self.runs: dict[str, list[Observation]] = {}
        self.passed_over: Counter[str] = Counter()  # numbers of tests, by the reason
        self.remarks: list[str] = []
        self.cases_done = 0  # in this sweep
        self._controls: dict[str, list[Observation]] = {}
        self._to_learn: deque[str] = deque()
        self._taken: set[Case] = set()  # and not yet finished
        self._places: dict[Case, int] = {}  # in the order in which they were taken
        self._planned: deque[Case] | None = None  # None when more has been learnt since the last plan
        self._seconds_of_cases: deque[float] = deque(maxlen=200)

    def add_tests(self, tests: Iterable[str]) -> None:
        self._to_learn.extend(dict.fromkeys(tests))

    @property
    def tests_to_learn(self) -> int:
        """With those that are being learnt."""
        return len(self._to_learn) + sum(not case.fault for case in self._taken)

    def waiting(self, *, with_cases: bool = True) -> int:
        """The number of jobs that could start now."""
        if self._to_learn or not with_cases:
            return len(self._to_learn)
        return len(self._plan())

    def take(self) -> Job:
        """The next job. Cases begin when every test has been handed out to be learnt."""
        if self._to_learn:
            job = Job(Case(self._to_learn.popleft(), ""))
        else:
            case = self._plan().popleft()
            job = Job(case, self.runs[case.test], self._controls.get(case.test, []))
        self._taken.add(job.case)
        self._places.setdefault(job.case, len(self._places))
        return job

    def results_in_order(self) -> list[Result]:
        """As they were begun, which depends less on timing than how they ended."""
        return sorted(self.results.values(), key=lambda each: self._places.get(each.case, -1))

    def put_back(self, case: Case) -> None:
        self._taken.remove(case)
        self._planned = None
        if not case.fault:
            self._to_learn.appendleft(case.test)

    def finish(self, case: Case, done: Done, seconds: float | None = None) -> None:
        self._taken.remove(case)
        for result in done.results:
            self.results[result.case] = result
        if done.remark:
            self.remarks.append(done.remark)
        if case.fault:
            self.cases_done += 1
            self._controls.setdefault(case.test, []).extend(done.controls)
            if seconds is not None:
                self._seconds_of_cases.append(seconds)
        elif done.runs:
            self.runs = dict(sorted([*self.runs.items(), (case.test, done.runs)]))
            self._planned = None
            if "upgrade" in self._kinds and not done.runs[0].has_previous_release and _NO_UPGRADE not in self.remarks:
                self.remarks.append(_NO_UPGRADE)
        elif not done.results:
            self.passed_over["skipped"] += 1

    def cases_left(self) -> int:
        return len(self._plan()) + sum(bool(case.fault) for case in self._taken)

    def seconds_of_a_job(self) -> float | None:
        """Until cases have been timed, a clean run is the best guess."""
        known = self._seconds_of_cases or [runs[0].seconds for runs in self.runs.values()]
        return statistics.fmean(known) if known else None

    def left_out(self, why_unfinished: str) -> dict[str, list[Case]]:
        """The cases that have no result, by the reason."""
        ours = set(self._cases(self._kinds, self._shard))
        omitted: dict[str, list[Case]] = {}
        others = [kind for kind in KINDS if kind not in self._kinds]
        for case in self._cases(self._kinds, (1, 1)) + self._cases(others, (1, 1)):
            if case in self.results:
                continue
            if case in ours:
                reason = why_unfinished
            else:
                reason = "for other shards" if case.kind in self._kinds else "by --faults"
            omitted.setdefault(reason, []).append(case)
        planned = set(plan(self.runs, self._kinds))
        for case in plan(self.runs, self._kinds, self._shard, in_full=True):
            if case not in planned and case not in self.results:
                omitted.setdefault(_PAST_THE_MOST, []).append(case)
        return omitted

    def _cases(self, kinds: Collection[str], shard: tuple[int, int]) -> list[Case]:
        return plan(self.runs, kinds, shard)

    def _plan(self) -> deque[Case]:
        if self._planned is None:
            cases = self._cases(self._kinds, self._shard)
            self._planned = deque(case for case in cases if case not in self.results and case not in self._taken)
        return self._planned
