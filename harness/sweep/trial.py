"""One run of one test, clean or with one fault: armed when the controller is up, and judged once all is at rest.

A sweep and a replay both use it, so that they cannot disagree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.errors import HarnessError
from harness.faults.catalogue import FaultSpec
from harness.faults.rival import Rival
from harness.host import loop
from harness.run.programs import Pause
from harness.run.testrun import TestRun
from harness.sweep.arming import rule_for
from harness.sweep.baseline import Baseline, Difference, Observation
from harness.sweep.ignoring import Ignored, marker_for
from harness.sweep.observer import Observer
from harness.sweep.results import ALARM, ERROR, NOT_REACHED, PASS, SLOW, UNSTABLE
from harness.sweep.settling import settle
from harness.timeline.entries import Lifecycle, Step

__tracebackhide__ = True

RESTARTS = 3  # past these it is a crash loop, and the test hears of it
LATE = 5  # seconds that a fault may add to twice the time of a clean run
_MOST_LINES, _MOST_DIFFERENCES = 8, 50
# These leave nothing behind in a process that withstood them. A broken watch would: its back-off grows each time.
_HARMLESS_TO_THE_PROCESS = ("crash_after", "lose_reply", "fail", "conflict", "delay_watch")


class NotReached(HarnessError):
    pass


@dataclass
class Outcome:
    """What is kept of a run. It outlives the timeline, which is large."""

    fault: FaultSpec | None = None
    baseline: Baseline | None = None
    is_rerun: bool = False  # it must not overwrite the first run's timeline
    may_reuse: bool = False  # the process of an earlier run, if it is still there
    has_reused: bool = False
    observation: Observation | None = None
    has_fired: bool = False
    failure: str = ""
    is_breakdown: bool = False  # the failure is the harness's or the cluster's
    cause: str = ""  # equal for runs that failed in the same way
    differences: list[Difference] = field(default_factory=list)
    lateness: str = ""
    remark: str = ""
    artifacts: str = ""
    seconds: float = 0

    def verdict(self) -> tuple[str, str]:
        """Of this run alone, with the reason."""
        if self.is_breakdown:
            return ERROR, self.failure
        if self.failure and self.has_fired:
            return ALARM, self.failure
        if self.failure:
            return UNSTABLE, f"Although the fault never fired: {self.failure}"
        if not self.has_fired or not self.observation:
            return NOT_REACHED, self.remark or "The test was skipped"
        return (SLOW, self.lateness) if self.lateness else (PASS, self.remark)


class Trial:
    def __init__(self, test_run: TestRun, outcome: Outcome, recovery: float, ignored: Sequence[Ignored] = ()) -> None:
        assert test_run.controller
        if outcome.fault and outcome.fault.kind not in _HARMLESS_TO_THE_PROCESS:
            test_run.supervisor.was_disturbed = True
        outcome.has_reused = not test_run.recording.timeline.of(Lifecycle)
        self._test_run, self._outcome, self._recovery = test_run, outcome, recovery
        self._timeline, self._proxy = test_run.recording.timeline, test_run.supervisor.proxy
        self._rule = rule_for(outcome.fault, test_run) if outcome.fault else None
        self._observer = Observer(test_run, ignored)
        self._interim: dict[int, Observation] = {}
        test_run.programs.on_pause = self._at_pause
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
            observation = self._compare_at_rest(outcome.baseline, "It did not end as the clean runs did")
            outcome.observation = replace(observation, interim=self._interim)
            self._end_fault()
        if rule and not outcome.has_fired:
            outcome.remark = f"The fault never fired: {rule.error or 'this run had too few such writes or events'}"
            raise NotReached(f'{outcome.remark}. So it proves nothing about "{rule.title}".')
        if rule:
            outcome.lateness = self._lateness(outcome.observation)

    @property
    def has_broken_down(self) -> bool:
        return bool(self._timeline.breakdown)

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

    def _at_pause(self, pause: Pause) -> None:
        """A program that goes on with a delete may be cleaning up, and then the end of the run would show nothing."""
        if pause.write.verb not in ("delete", "deletecollection"):
            return
        baseline = self._outcome.baseline and self._outcome.baseline.interim.get(pause.writes_before)
        if baseline or not self._outcome.fault:
            with self._timeline.step(f"let the cluster come to rest before {pause.write}", "check"):
                headline = f"Before the test's {pause.write}, it was not as in the clean runs"
                self._interim[pause.writes_before] = self._compare_at_rest(baseline, headline)

    def _compare_at_rest(self, baseline: Baseline | None, headline: str) -> Observation:
        observation, problems = settle(self._test_run, self._observer, self._rule, baseline, self._recovery)
        if not problems:
            return observation
        self._outcome.observation = observation
        self._outcome.differences = baseline.side_by_side(observation)[:_MOST_DIFFERENCES] if baseline else []
        lines = problems[:_MOST_LINES]
        if len(problems) > _MOST_LINES:
            lines.append(f"and {len(problems) - _MOST_LINES} more")
        # No marker would cure it if an object as a whole is wrong.
        markers = [marker_for(each.subject) for each in self._outcome.differences]
        if markers and all(markers):
            lines += [f"if that is as meant: {marker}" for marker in list(dict.fromkeys(markers))[:3]]
        raise self._test_run.recording.failure(headline, lines)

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
