"""From a case's first run to its verdict. An alarm stands only if it comes again with the load eased."""

from dataclasses import dataclass
from typing import Protocol

from harness.sweep.baseline import Baseline, Observation
from harness.sweep.results import ALARM, ERROR, NOT_REACHED, PASS, SLOW, UNSTABLE
from harness.sweep.trial import Outcome, after_control


class Reruns(Protocol):
    """How a test is run again."""

    def run(self, outcome: Outcome) -> Outcome:
        """Fills the outcome in, and returns it."""

    def ease_the_load(self, *, only_if_crowded: bool = False) -> bool:
        """Waits for a quieter machine. Returns whether the runs so far shared a busy one with other cases."""


@dataclass(frozen=True)
class Judgement:
    verdict: str
    reason: str
    outcome: Outcome  # the run that shows it
    waiver: str = ""
    remark: str = ""  # of a run that was set aside


class Confirmation:
    """For one test, on one worker."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self.controls: list[Observation] = []  # clean runs that showed this worker something new
        self.may_reuse = True  # whether a case's first run may spare itself the start of a new controller process
        self._has_control = self._has_unhurried_run = False

    def excuse(self, control: Observation) -> bool:
        """Lets pass what is different in a further clean run. Returns whether anything was."""
        if self.baseline.agrees_with(control):
            return False
        self.baseline = self.baseline.excusing(control)
        return True

    def judge(self, first: Outcome, waiver: str | None, reruns: Reruns) -> Judgement:
        verdict, reason = first.verdict()
        if verdict == ERROR:
            reruns.ease_the_load()
            return self._afresh(first, waiver, reruns, f"The harness failed in a first run: {reason}")
        if verdict in (SLOW, UNSTABLE) and reruns.ease_the_load(only_if_crowded=True):
            return self._afresh(first, waiver, reruns, f"A first run, on a crowded machine, was {verdict}: {reason}")
        if verdict in (SLOW, UNSTABLE) and first.has_reused:
            return self._afresh(first, waiver, reruns, f"A first run, on a reused process, was {verdict}: {reason}")
        if verdict == NOT_REACHED and first.has_reused:  # a process may do some things only once
            return self._afresh(first, waiver, reruns, "")
        return self._confirm(first, waiver, reruns)

    def _afresh(self, first: Outcome, waiver: str | None, reruns: Reruns, remark: str) -> Judgement:
        """The first run says nothing about the fault. It is set aside, but not hidden."""
        judgement = self._confirm(reruns.run(Outcome(first.fault, self.baseline)), waiver, reruns)
        if judgement.verdict == PASS and remark and not judgement.waiver:
            return Judgement(PASS, remark, judgement.outcome, remark=remark)
        return judgement

    def _confirm(self, first: Outcome, waiver: str | None, reruns: Reruns) -> Judgement:
        verdict, reason = first.verdict()
        if verdict == ALARM and waiver:
            return Judgement(PASS, f"Waived ({waiver}): {reason}", first, waiver)
        if verdict in (PASS, SLOW, NOT_REACHED, ERROR):
            return Judgement(verdict, reason, first)
        reruns.ease_the_load()
        if first.observation and (self._learns_more(reruns) or self._was_cut_short(first, reruns)):
            return self._confirm(reruns.run(Outcome(first.fault, self.baseline)), waiver, reruns)
        if verdict == ALARM:
            control = first.fault and first.fault.control and reruns.run(Outcome(first.fault.control, self.baseline))
            if control and control.is_breakdown:
                return Judgement(
                    ERROR, f"{control.failure}\nThat was in the control run of an alarm: {reason}", control
                )
            baseline = after_control(self.baseline, control) if control else self.baseline
            again = reruns.run(Outcome(first.fault, baseline, is_rerun=True, control=control or None))
            if control and again.verdict()[0] in (PASS, NOT_REACHED) and again.is_explained:
                return Judgement(*again.verdict(), again)
            if again.verdict()[0] == ERROR:
                return Judgement(ERROR, f"{again.failure}\nThat was in the rerun of an alarm: {reason}", again)
            if again.verdict()[0] == PASS and first.has_reused and self._comes_of_reuse(first, reruns):
                remark = f"It fails only on a process that has served other cases, so each now gets a new one: {reason}"
                return Judgement(PASS, remark, again, remark=remark)
            if again.verdict()[0] != ALARM:
                return Judgement(UNSTABLE, f"Once, and not in a rerun: {reason}", first)
        return Judgement(verdict, reason, first)

    def _comes_of_reuse(self, first: Outcome, reruns: Reruns) -> bool:
        """A process may count what it has done, and show that in an object. A race would not come back on cue."""
        reused = reruns.run(Outcome(first.fault, self.baseline, is_rerun=True, may_reuse=True))
        self.may_reuse = False
        return reused.has_reused and reused.verdict()[0] == ALARM and reused.cause == first.cause

    def _learns_more(self, reruns: Reruns) -> bool:
        """The clean runs may have been on another cluster, whose own ports and certificates are in the objects."""
        if self._has_control:
            return False
        self._has_control = True
        return self._learn_from(reruns.run(Outcome()))

    def _was_cut_short(self, first: Outcome, reruns: Reruns) -> bool:
        """A test may kill the controller, or delete an object, before all is made. With a fault it may come later."""
        if self._has_unhurried_run or not (first.observation and self.baseline.surplus(first.observation)):
            return False
        self._has_unhurried_run = True
        return self._learn_from(reruns.run(Outcome(is_unhurried=True)))

    def _learn_from(self, control: Outcome) -> bool:
        if not control.observation or not self.excuse(control.observation):
            return False
        self.controls.append(control.observation)
        return True
