"""One run of one test, clean or with one fault: armed when the controller is up, and judged once all is at rest.

A sweep and a replay both use it, so that they cannot disagree.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.controllers.install.release import Release
from harness.errors import Breakdown, ControllerDied
from harness.faults import kinds
from harness.faults.base import Alarm, CaseFault, CaseOver, NotReached
from harness.faults.catalogue import API_KINDS, END, FaultSpec
from harness.faults.world.stage import Stage
from harness.host import loop
from harness.run.programs import Pause
from harness.run.testrun import TestRun
from harness.sweep.baseline import Baseline, Difference, Observation
from harness.sweep.ignoring import Ignored, marker_for
from harness.sweep.observer import Observer
from harness.sweep.results import ALARM, ERROR, NOT_REACHED, PASS, SLOW, UNSTABLE
from harness.sweep.settling import missed_chance, settle
from harness.timeline.entries import HARNESS, TEST, Lifecycle, Step

__tracebackhide__ = True

RESTARTS = 3  # past these it is a crash loop, and the test hears of it
LATE = 5  # seconds that a fault may add to twice the time of a clean run
_BY_DESIGN = 2  # seconds that a wait gets beyond a clean run's, where the fault may rightly keep it from passing
_FOR_REST = 5  # seconds that an unhurried run waits at a checkpoint, at most
_MOST_LINES, _MOST_DIFFERENCES = 8, 50
# These leave nothing behind in a process that withstood them. A broken watch would: its back-off grows each time.
_HARMLESS_TO_THE_PROCESS = ("crash_after", "lose_reply", "fail", "conflict", "delay_watch", "edit")


@dataclass
class Outcome:
    """What is kept of a run. It outlives the timeline, which is large."""

    fault: FaultSpec | None = None
    baseline: Baseline | None = None
    is_rerun: bool = False  # it must not overwrite the first run's timeline
    control: "Outcome | None" = None  # a run with what the fault brings along, but without the fault
    may_reuse: bool = False  # the process of an earlier run, if it is still there
    is_unhurried: bool = False  # the controller gets to rest at each checkpoint
    has_reused: bool = False
    observation: Observation | None = None
    last_seen: Observation | None = None  # of a run that failed, however far it got
    has_fired: bool = False
    failure: str = ""
    is_breakdown: bool = False  # the failure is the harness's or the cluster's
    cause: str = ""  # equal for runs that failed in the same way
    differences: list[Difference] = field(default_factory=list)
    lateness: str = ""
    remark: str = ""
    effect: str = ""
    artifacts: str = ""
    seconds: float = 0

    @property
    def is_explained(self) -> bool:
        """Whether its control run went wrong too, so that the fault itself is not to blame."""
        return bool(self.control and self.control.failure)

    def excuse_by_control(self) -> bool:
        """Forget a failure that is the control run's too. Returns whether it was."""
        if not (self.control and self.control.failure and self.cause == self.control.cause) or self.is_breakdown:
            return False
        assert self.fault
        why = (
            "on the previous release alone" if self.fault.kind == "upgrade" else "with the harness's marks and no race"
        )
        self.remark = f"It goes just as wrong {why}: {self.failure}"
        self.failure, self.observation = "", None
        return True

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
    def __init__(
        self,
        test_run: TestRun,
        outcome: Outcome,
        recovery: float,
        ignored: Sequence[Ignored] = (),
        next_release: Release | None = None,
    ) -> None:
        """`next_release` is the release under test, if the test has a previous one that it could start on."""
        assert test_run.controller
        self._outcome = outcome
        self._test_run = test_run
        self._recording = test_run.recording
        self._supervisor = test_run.supervisor
        self._timeline = timeline = test_run.recording.timeline
        self._stage = Stage(
            test_run.recording,
            test_run.supervisor,
            test_run.controller,
            test_run.kube,
            recovery,
            outcome.baseline,
            next_release,
            ignored,
        )
        self._observer = Observer(self._stage)
        self._fault = kinds.fault_for(outcome.fault, self._stage) if outcome.fault else None
        self._interim: dict[int, Observation] = {}
        self._own_timeouts: list[tuple[float, float]] = []
        self._exits = 0
        self.was_left = False  # the rest of the test is not to run
        outcome.has_reused = not timeline.of(Lifecycle)
        outcome.artifacts = str(test_run.recording.artifacts)

        test_run.programs.on_pause = self._at_pause
        timeline.test_thread = threading.get_ident()
        timeline.on_checkpoint = self._at_checkpoint
        if not self._fault:
            loop.call(self._supervisor.proxy.add, self._observer.census)
            return
        if self._fault.spec.kind not in _HARMLESS_TO_THE_PROCESS:
            self._supervisor.was_disturbed = True
        if not self._fault.spares_the_process:
            self._supervisor.reviver.forgives_exit = self._forgives_exit
        test_run.checks -= self._fault.idle_checks
        timeline.allowance = self._allowance
        timeline.on_waiting = self._fault.while_waiting
        self._fault.arm()

    def excuses(self, error: BaseException) -> bool:
        """Whether what ended the test is by the fault's design. If so, the fault's own judge has the last word."""
        fault = self._fault
        if not fault or isinstance(error, Breakdown | ControllerDied):
            return False
        is_by_design = not isinstance(error, CaseOver) and fault.has_fired and not fault.spares_the_test
        self.was_left = is_by_design or isinstance(error, CaseOver)
        return self.was_left

    def conclude(self) -> None:
        """Called when the test's body has ended, and before the general checks take its objects away."""
        outcome, fault, stage = self._outcome, self._fault, self._stage
        if fault and not self.was_left:
            fault.at_checkpoint(END)
        self._stop_following()
        if fault and not fault.spares_the_test and (fault.has_fired or self.was_left):
            self._timeline.excuse_duties()
        with self._timeline.step("let the cluster come to rest", "check", HARNESS):
            if fault and (self.was_left or not fault.spares_the_test):
                observation = self._observer.observe()
            else:
                baseline = outcome.baseline if not fault or fault.spares_the_ending else None
                observation = self._compare_at_rest(baseline, "It did not end as the clean runs did")
            outcome.observation = replace(observation, interim=self._interim, is_unhurried=outcome.is_unhurried)
            self._end_fault()
        if not fault:
            stage.note_checkpoint(is_end=True)
            has_previous = stage.next_release is not None
            outcome.observation = replace(
                outcome.observation, openings=kinds.openings(stage), has_previous_release=has_previous
            )
        elif not fault.has_fired:
            outcome.remark = f"The fault never fired: {fault.remark}"
            raise NotReached(f'{outcome.remark}. So it proves nothing about "{fault.spec}".')
        else:
            self._judge(fault, outcome.observation)
            self._test_run.checks -= fault.idle_checks

    @property
    def has_broken_down(self) -> bool:
        return bool(self._timeline.breakdown)

    def explain(self, text: str) -> str:
        """A failure in words that other runs can share."""
        self._end_fault()
        if self._outcome.has_fired and not self.has_broken_down:
            self._outcome.last_seen = self._outcome.observation or self._observer.observe()
            if excuse := missed_chance(self._stage):
                text += f"\n  {excuse}"
        return self._stage.survey.mask()(text)

    def disarm(self) -> None:
        self._stop_following()
        self._end_fault()
        self._supervisor.reviver.forgives_exit = lambda: False
        self._supervisor.reviver.wait()
        if self._fault:
            self._fault.disarm()

    def _at_checkpoint(self) -> None:
        if self._outcome.is_unhurried:
            self._stage.rest(_FOR_REST)
        checkpoint = self._stage.note_checkpoint()
        if self._fault:
            self._fault.at_checkpoint(checkpoint.number)

    def _stop_following(self) -> None:
        self._timeline.on_checkpoint = self._timeline.on_waiting = None

    def _at_pause(self, pause: Pause) -> None:
        """A program that goes on with a delete may be cleaning up, and then the end of the run would show nothing."""
        fault = self._fault
        baseline = self._outcome.baseline and self._outcome.baseline.interim.get(pause.writes_before)
        is_compared = not fault or (baseline and fault.spares_the_ending)
        if is_compared and pause.write.verb in ("delete", "deletecollection"):
            with self._timeline.step(f"let the cluster come to rest before {pause.write}", "check", HARNESS):
                headline = f"Before the test's {pause.write}, it was not as in the clean runs"
                self._interim[pause.writes_before] = self._compare_at_rest(baseline, headline)
        self._timeline.checkpoint()

    def _judge(self, fault: CaseFault, observation: Observation) -> None:
        outcome = self._outcome
        assert outcome.baseline
        try:
            fault.judge(test_has_passed=not self.was_left)
        except Alarm as alarm:
            outcome.cause = fault.cause or f"{fault.spec.kind} {fault.spec.target}"
            raise self._recording.failure(alarm.headline, _shortened(alarm.details)) from None
        counts = outcome.baseline.retry_counts(observation) if fault.spares_the_ending else []
        outcome.remark = outcome.remark or fault.remark or "; ".join(counts)
        if fault.spec.kind in API_KINDS:  # the others take their own time
            outcome.lateness = self._lateness(observation)

    def _compare_at_rest(self, baseline: Baseline | None, headline: str) -> Observation:
        observation, problems = settle(self._stage, self._observer, self._fault, baseline)
        if not problems:
            return observation
        self._outcome.observation = observation
        self._outcome.differences = baseline.side_by_side(observation)[:_MOST_DIFFERENCES] if baseline else []
        lines = _shortened(problems)
        # No marker would cure it if an object as a whole is wrong.
        markers = [marker_for(each.subject) for each in self._outcome.differences]
        if markers and all(markers):
            lines += [f"if that is as meant: {marker}" for marker in list(dict.fromkeys(markers))[:3]]
        raise self._recording.failure(headline, lines)

    def _end_fault(self) -> None:
        if self._fault:
            self._fault.end()
            self._outcome.has_fired, self._outcome.effect = self._fault.has_fired, self._fault.effect
            self._outcome.cause = self._outcome.cause or self._fault.cause

    def _forgives_exit(self) -> bool:
        if not (self._fault and self._fault.has_fired):
            return False
        self._exits += 1
        self._outcome.remark = "The controller exited by itself, and was restarted"
        return self._exits <= RESTARTS

    def _allowance(self, own: float) -> float:
        """No wait took longer than a whole clean run, so there is no need to sit out a generous timeout."""
        assert self._outcome.baseline
        self._own_timeouts.append((self._timeline.now(), own))
        is_by_design = self._fault and self._fault.has_fired and not self._fault.spares_the_test
        extra = _BY_DESIGN if is_by_design and self._timeline.actor == TEST else self._stage.recovery
        return min(own, math.ceil(self._outcome.baseline.seconds)) + extra

    def _lateness(self, observation: Observation) -> str:
        assert self._outcome.baseline
        for step in self._timeline.of(Step):
            if step.role not in ("wait", "act"):  # a user's own step may hold a wait, and a hold that takes its time
                continue
            allowed = [own for at, own in self._own_timeouts if step.at <= at <= (step.until or 0)]
            if allowed and (took := (step.until or 0) - step.at) > sum(allowed):
                return f"It took {took:.1f} s to {step.text}, and the test allows {sum(allowed):g} s"
        if observation.seconds > 2 * (usual := self._outcome.baseline.seconds) + LATE:
            return f"It took {observation.seconds:.1f} s to come right, and a clean run takes {usual:.1f} s"
        return ""


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], f"and {len(lines) - _MOST_LINES} more"]


def after_control(baseline: Baseline, control: Outcome) -> Baseline:
    """A baseline that lets pass what a fault brings along, as its control run shows it."""
    seen = control.last_seen or control.observation
    return baseline.excusing(seen) if seen else baseline
