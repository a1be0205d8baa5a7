"""One run of one test, clean or with one fault: armed when the controller is up, and judged once all is at rest.

A sweep and a replay both use it, so that they cannot disagree.
"""

import math
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.faults.catalogue import FaultSpec
from harness.faults.rival import Rival
from harness.host import loop
from harness.run.testrun import TestRun
from harness.sweep.arming import rule_for
from harness.sweep.baseline import Baseline, Observation
from harness.sweep.observer import Observer
from harness.sweep.results import ALARM, NOT_REACHED, PASS, SLOW, UNSTABLE
from harness.sweep.settling import settle
from harness.timeline.entries import Step

__tracebackhide__ = True

RESTARTS = 3  # past these it is a crash loop, and the test hears of it
LATE = 5  # seconds that a fault may add to twice the time of a clean run
_MOST_LINES = 8


class NotReached(HarnessError):
    pass


@dataclass
class Outcome:
    """What is kept of a run. It outlives the timeline, which is large."""

    fault: FaultSpec | None = None
    baseline: Baseline | None = None
    is_rerun: bool = False  # it must not overwrite the first run's timeline
    observation: Observation | None = None
    has_fired: bool = False
    failure: str = ""
    lateness: str = ""
    remark: str = ""
    artifacts: str = ""
    seconds: float = 0

    def verdict(self) -> tuple[str, str]:
        """Of this run alone, with the reason."""
        if self.failure and self.has_fired:
            return ALARM, self.failure
        if self.failure:
            return UNSTABLE, f"Although the fault never fired: {self.failure}"
        if not self.has_fired or not self.observation:
            return NOT_REACHED, self.remark or "The test was skipped"
        return (SLOW, self.lateness) if self.lateness else (PASS, self.remark)


class Trial:
    def __init__(self, test_run: TestRun, outcome: Outcome, recovery: float) -> None:
        assert test_run.controller
        test_run.supervisor.was_disturbed = True  # so that each run meets a new process
        self._test_run, self._outcome, self._recovery = test_run, outcome, recovery
        self._timeline, self._proxy = test_run.recording.timeline, test_run.supervisor.proxy
        self._rule = rule_for(outcome.fault, test_run) if outcome.fault else None
        self._observer = Observer(test_run)
        self._own_timeouts: list[tuple[float, float]] = []
        self._exits = 0
        outcome.artifacts = str(test_run.recording.artifacts)
        loop.call(self._proxy.add, self._rule or self._observer.census)
        if self._rule:
            test_run.supervisor.reviver.forgives_exit = self._forgives_exit
            self._timeline.allowance = self._allowance

    def conclude(self) -> None:
        """Called when the test's body has passed, and before the general checks take its objects away."""
        outcome, rule = self._outcome, self._rule
        with self._timeline.step("let the cluster come to rest", "check"):
            outcome.observation, problems = settle(
                self._test_run, self._observer, rule, outcome.baseline, self._recovery
            )
            self._end_fault()
            if problems:
                more = [f"and {len(problems) - _MOST_LINES} more"] * (len(problems) > _MOST_LINES)
                raise self._test_run.recording.failure(
                    "It did not end as the clean runs did", problems[:_MOST_LINES] + more
                )
        if rule and not outcome.has_fired:
            outcome.remark = f"The fault never fired: {rule.error or 'this run had too few such writes or events'}"
            raise NotReached(f'{outcome.remark}. So it proves nothing about "{rule.title}".')
        if rule:
            outcome.lateness = self._lateness(outcome.observation)

    def explain(self, text: str) -> str:
        """A failure in words that other runs can share."""
        self._end_fault()
        return self._observer.mask()(text)

    def disarm(self) -> None:
        self._end_fault()
        self._test_run.supervisor.reviver.forgives_exit = lambda: False
        self._test_run.supervisor.reviver.wait()
        if isinstance(self._rule, Rival):
            loop.run(self._rule.withdraw())

    def _end_fault(self) -> None:
        if self._rule:
            loop.call(self._proxy.remove, self._rule)
            loop.run(self._proxy.drain())
            self._outcome.has_fired = self._rule.fired > 0

    def _forgives_exit(self) -> bool:
        if not (self._rule and self._rule.fired):
            return False
        self._exits += 1
        self._outcome.remark = "The controller exited by itself, and was restarted"
        return self._exits <= RESTARTS

    def _allowance(self, own: float) -> float:
        """No wait took longer than a whole clean run, so there is no need to sit out a generous timeout."""
        assert self._outcome.baseline
        self._own_timeouts.append((self._timeline.now(), own))
        return min(own, math.ceil(self._outcome.baseline.seconds)) + self._recovery

    def _lateness(self, observation: Observation) -> str:
        assert self._outcome.baseline
        for step in self._timeline.of(Step):
            allowed = [own for at, own in self._own_timeouts if step.at <= at <= (step.until or 0)]
            if allowed and (took := (step.until or 0) - step.at) > sum(allowed):
                return f"It took {took:.1f} s to {step.text}, and the test allows {sum(allowed):g} s"
        if observation.seconds > 2 * (usual := self._outcome.baseline.seconds) + LATE:
            return f"It took {observation.seconds:.1f} s to come right, and a clean run takes {usual:.1f} s"
        return ""
