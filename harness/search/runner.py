"""Carries out one script in one run of a test. The sweep, `explore` and a replay all use it, so they agree."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from harness.checks import examination
from harness.checks.names import CONVENTIONS
from harness.controllers.install.release import Release
from harness.errors import ExpectationFailed, Gone, Unsupported
from harness.faults.outline import NotReached
from harness.faults.script import Act, Expect, Glance, Look
from harness.faults.spec import END
from harness.faults.world import LONG_QUIET, Declined, World
from harness.oracle import comparison, health
from harness.oracle.comparison import Observation, Outcome
from harness.oracle.findings import Finding
from harness.oracle.snapshot import Snapshot, UserRules
from harness.run.programs import Pause
from harness.run.testrun import TestRun
from harness.search import diagnosis
from harness.search.observer import Observer
from harness.search.outlining import Outliner
from harness.search.runs import Attempt, Run, judge
from harness.timeline.deadline import Deadline
from harness.timeline.entries import FAULT, HARNESS, TEST, Disturbance, Lifecycle, Step
from harness.timeline.pace import Pace

__tracebackhide__ = True

LATE = 5  # seconds that a fault may add to twice the time of a clean run
_SHORTEST_QUIET, _LONGEST_QUIET = 0.35, 8
_FIRST_RETRY = 1  # seconds after a fault for which no calm counts, since controllers tend to retry after so long
_HASTY = 2  # seconds that a difference gets to heal where it need not be waited out
_BY_DESIGN = 2  # seconds that a wait gets beyond a clean run's, where the fault may rightly keep it from passing
_MOST_LINES = 8


class CaseOver(BaseException):
    """Leaves the test at a checkpoint, when the rest of it is no part of the case."""


class ScriptRunner(Pace):
    """Follows one run from the moment that the controller is up. All its methods are called on the test's thread."""

    def __init__(
        self, test_run: TestRun, attempt: Attempt, recovery: float, rules: UserRules, next_release: Release | None
    ) -> None:
        """`next_release` is the release under test, if the test has a previous one that it could start on."""
        assert test_run.controller
        self._test_run, self._attempt, self._script = test_run, attempt, attempt.script
        self._references, self._timeline = attempt.references, test_run.recording.timeline
        quiet = min(max(1.5 * self._references.outline.pause, _SHORTEST_QUIET), _LONGEST_QUIET)
        self._world = world = World(
            test_run.recording,
            test_run.supervisor,
            test_run.controller,
            test_run.kube,
            recovery,
            quiet if attempt.fault else max(quiet, LONG_QUIET),
            next_release,
            set(self._references.outline.lasting_states),
            attempt.polls,
        )
        self._observer = Observer(world, rules)
        self._outliner = None if attempt.fault else Outliner(world)
        self._thread, self._began = threading.get_ident(), self._timeline.now()
        self._own_timeouts: list[tuple[float, float]] = []
        self._mark = self._since = world.start  # positions in the timeline: of the last Look, and of the last snapshot
        self._has_stepped = False
        self.is_left = False  # the rest of the test is not to run, or may fail
        self.was_cut_short = False  # and so it did
        self.run = Run(has_reused=not self._timeline.of(Lifecycle), artifacts=str(test_run.recording.artifacts))

        test_run.recording.pace, test_run.programs.on_pause = self, self._at_pause
        test_run.supervisor.was_disturbed |= not self._script.spares_the_process
        for act in self._script.on_start:
            self._do(act)

    def allowance(self, timeout: float) -> float:
        """No wait took longer than a whole clean run, so there is no need to sit out a generous timeout."""
        if not self._attempt.fault:
            return timeout
        self._own_timeouts.append((self._timeline.now(), timeout))
        extra = _BY_DESIGN if self.is_left else self._world.recovery
        return min(timeout, math.ceil(self._references.outline.seconds)) + extra + math.floor(self._start_up())

    def _start_up(self) -> float:
        """How long the controller took to start. It may have to do so again, before it can begin to recover."""
        turns = {each.event: each.at for each in reversed(self._timeline.of(Lifecycle))}
        return max(0, turns["ready"] - turns["start"]) if {"start", "ready"} <= turns.keys() else 0

    def checkpoint(self) -> None:
        if self._timeline.actor == TEST and threading.get_ident() == self._thread:
            self._arrive_at(len(self._world.checkpoints) + 1)

    def conclude(self) -> ExpectationFailed | None:
        """Called when the test's body has ended. If the run has findings, it gives a failure for the reports."""
        test_run = self._test_run
        if not self.is_left:
            self._finish_the_test()
        elif not self.was_cut_short:  # it was let go on after a fault that may rightly fail it, and did not fail
            self._note_ending(END)
        if self.is_left:
            self._timeline.excuse_duties()
        checks, test_run.checks = test_run.checks - self._attempt.idle_checks, frozenset()
        self._disarm()
        if self._script.steps and not self._has_stepped:
            self._update(not_reached=self.run.not_reached or "this run had no such checkpoint")
        if self._outliner:
            self._update(outline=self._outliner.outline())
            self._update(health=diagnosis.health_in(self._world, self._observer, self._outliner.pauses()))
        self._update(has_passed=True)
        judgement = judge(self._attempt, self.run, self._references)
        is_sound = not judgement.findings and (not self._attempt.fault or judgement.verdict in ("pass", "slow"))
        self._check(checks if is_sound else checks & examination.NEED_NO_PATIENCE, checks)
        findings = (*judgement.findings, *self.run.violations)
        if findings and not self._attempt.is_control:
            lines = [line for each in findings[:_MOST_LINES] for line in each.message.splitlines()]
            lines += [
                f"if that is as meant: {cure}" for cure in dict.fromkeys(each.cure for each in findings[:3]) if cure
            ]
            return test_run.recording.failure(
                judgement.reason if judgement.findings and judgement.reason else lines.pop(0), lines
            )
        return None

    @property
    def has_broken_down(self) -> bool:
        return bool(self._timeline.breakdown)

    def note_failure(self, failure: Finding) -> None:
        """The test has failed by itself, or the controller has ended."""
        self._disarm()
        if self._timeline.death:
            failure = diagnosis.exit_of(self._timeline, self._timeline.death)
        hint = diagnosis.missed_chance(self._world) if self._attempt.fault and not self._timeline.death else ""
        self._update(has_passed=False, failure=replace(failure, message=f"{failure.message}\n{hint}".strip()))
        if self._script.ending and not self._timeline.death:
            self._update(endings={END: self._observer.snapshot()})

    def end(self) -> None:
        self._test_run.recording.pace = Pace()
        self._disarm()
        self._test_run.supervisor.reviver.wait()
        self._world.on_end.close()

    def _update(self, **fields: Any) -> None:
        self.run = replace(self.run, **fields)

    def _finish_the_test(self) -> None:
        with self._timeline.step("let the cluster come to rest", "check", HARNESS):
            if self._outliner:
                self._world.rest()
            self._arrive_at(END)
            if self._outliner or self._script.rest_of_test == "must pass":
                self._note_ending(END)
        if self._script.ending:
            self._update(lateness=self._lateness())

    def _arrive_at(self, number: int) -> None:
        self._world.checkpoints.append(len(self._timeline.entries))
        if self._script.at_each_checkpoint:
            with self._acting("pause at a checkpoint"):
                for act in self._script.at_each_checkpoint:
                    self._do(act)
        if self._outliner:
            self._outliner.note_checkpoint(number)
        if not self._script.steps or number != self._script.checkpoint or self._has_stepped:
            return
        self._has_stepped = True
        try:
            with self._acting(self._attempt.fault):
                self._carry_out()
        except (NotReached, Gone, Unsupported) as error:
            self._update(not_reached=str(error))
        goes_on = self._script.rest_of_test == "must pass" and not self.run.not_reached
        if self._script.rest_of_test == "if declined" and number != END:
            goes_on = judge(self._attempt, self.run, self._references).verdict == "declined"
        self.is_left = not goes_on or self._script.rest_of_test == "if declined"
        if not goes_on and number != END:
            raise CaseOver

    def _carry_out(self) -> None:
        world = self._world
        world.manifests = world.objects.manifests()
        look = previous = self._look()
        try:
            for step in self._script.steps:
                if isinstance(step, Act):
                    self._do(step)
                elif isinstance(step, Look):
                    look = previous = self._look()
                elif isinstance(step, Glance):
                    world.rest()
                    previous, self._since = self._observer.snapshot(since=self._since), len(self._timeline.entries)
                else:
                    seen, is_equal = self._expect(step, look, previous)
                    self._update(observations=(*self.run.observations, (step, seen)))
                    previous, self._since = seen.found, len(self._timeline.entries)
                    if not is_equal and step.against == "before":
                        break
                    refusals = _new_refusals(seen.found, look) if self._attempt.is_batch else ""
                    if refusals and step.against == "reference":
                        self._update(remark=refusals)
                        return
        except Declined as refusal:
            self._update(**{"remark" if self.run.observations else "declined": str(refusal)})
            if not self.run.observations and not refusal.is_reference_worth_making:
                return
        finally:
            self._update(dropped_edits=world.dropped_edits, notes=(*self.run.notes, *world.notes))
        self._disarm()
        if self._script.reference and not self.run.not_reached:
            self._make_reference(look)

    def _do(self, act: Act) -> None:
        act.action(self._world, *act.arguments)

    def _look(self) -> Snapshot:
        self._world.rest()
        snapshot = self._observer.snapshot()
        self._mark = self._since = len(self._timeline.entries)
        self._world.originals = {self._world.objects.role(each): each for each in self._world.objects.own()}
        return snapshot

    def _expect(self, step: Expect, look: Snapshot, previous: Snapshot) -> tuple[Observation, bool]:
        world, wanted, before = self._world, step.comparison, look
        if wanted.of:
            wanted = replace(wanted, of=self._observer.title_of(world.originals[wanted.of]))
        if step.newest_of:
            original = world.originals[step.newest_of]
            newest = [each for each in world.objects.own() if each.resource == original.resource][-1]
            wanted = replace(
                wanted, of=self._observer.title_of(newest), of_in_reference=self._observer.title_of(original)
            )
        since = self._since
        if step.spans_the_tests_edits and len(world.inputs()) > 1:
            first_edit = world.inputs()[1][0]
            before = previous = self._observer.snapshot(at=first_edit)
            since = first_edit if step.against == "reference" else since

        def observe() -> Observation:
            found = self._observer.snapshot(since=since, mark=self._mark)
            return Observation(wanted, found, before, previous, at_the_look=look)

        def compare(seen: Observation) -> Outcome:
            references = self._references.of(step, seen, None, len(self.run.observations))
            return self._references.compare(seen, references, self._attempt.set_aside) if references else Outcome()

        return self._until_equal(observe, compare)

    def _make_reference(self, look: Snapshot) -> None:
        world = self._world
        try:
            for act in self._script.reference:
                self._since = len(self._timeline.entries)
                self._do(act)
        except Declined as refusal:
            self._update(remark=f"no new object could be made to compare with, since {refusal}")
            return

        def observe() -> Observation:
            return Observation(comparison.Comparison("", "", ""), self._observer.snapshot(since=self._since))

        def compare(seen: Observation) -> Outcome:
            """A new object gets as long as the test's own took, unless the server keeps it from getting that far."""
            shortfall = health.shortfall(seen.found, look)
            return Outcome(refusal=shortfall, can_heal=not seen.found.troubles)

        patience = min(world.recovery, self._references.outline.seconds)
        self._update(reference=self._until_equal(observe, compare, patience)[0].found)

    def _note_ending(self, moment: int) -> None:
        ending, references = self._script.ending, self._references.endings(moment)

        def observe() -> Observation:
            return Observation(ending or comparison.Comparison("", "", ""), self._observer.snapshot(mark=self._mark))

        def compare(seen: Observation) -> Outcome:
            if not ending or not references or not all(each.fired for each in self._world.armed):
                return Outcome()
            return comparison.compare(seen, references, self._references.generated(moment), self._attempt.set_aside)

        self._update(endings={**self.run.endings, moment: self._until_equal(observe, compare)[0].found})

    def _until_equal(
        self, observe: Callable[[], Observation], compare: Callable[[Observation], Outcome], patience: float = 0
    ) -> tuple[Observation, bool]:
        """Looks each time that rest has come, until more time would change nothing or the time for recovery is up."""
        world = self._world
        for fault in self._timeline.of(Disturbance)[-1:] if any(each.fired for each in world.armed) else ():
            world.linger(max(0, fault.at + _FIRST_RETRY - self._timeline.now()))
        deadline = Deadline(self._timeline, patience or world.recovery)
        while True:
            has_rested = world.rest()
            stir, seen = world.last_stir, observe()
            outcome = compare(seen)
            is_equal = not outcome.findings and not outcome.refusal
            is_drifting = seen.comparison.is_note and bool(outcome.notes)
            if not has_rested and self._attempt.fault and self._script.steps:
                self._check(self._test_run.checks & {"quiet"} - self._attempt.idle_checks, patience=_HASTY)
            if (is_equal and not is_drifting) or not outcome.can_heal or not has_rested:
                return seen, is_equal
            is_known = bool(outcome.findings) and {each.key for each in outcome.findings} <= self._attempt.confirmed
            left = deadline.left()
            if self._attempt.is_hasty or is_drifting or is_known:
                left = min(left, stir + _HASTY - self._timeline.now())
            if left <= 0 or not world.stirs_after(stir, left):
                return seen, is_equal

    def _at_pause(self, pause: Pause) -> None:
        """A program that goes on with a delete may be cleaning up, and then the end of the run would show nothing."""
        is_compared = self._outliner or self._script.ending or self._attempt.is_control
        if is_compared and pause.write.verb in ("delete", "deletecollection"):
            with self._timeline.step(f"let the cluster come to rest before {pause.write}", "check", HARNESS):
                self._note_ending(pause.writes_before)
        self.checkpoint()

    def _check(self, names: frozenset[str], asked: frozenset[str] | None = None, patience: float = 0) -> None:
        """A convention that nobody asked for gives notes. So does what outlasts a delete, if a made-up spec may ask."""
        evidence = replace(self._test_run.evidence, patience=patience or max(self._world.recovery, 5))
        only_notes = set(CONVENTIONS) - asked - self._attempt.idle_checks if asked else set()
        if self._script.makes_up_a_spec and "clean" in names:
            only_notes, evidence = {*only_notes, "clean"}, replace(evidence, patience=min(evidence.patience, 5))
        found, notes = list(self.run.violations), list(self.run.notes)
        with self._timeline.step("run the general checks", "check", HARNESS) if names else contextlib.nullcontext():
            for name, violations in examination.violations_of(evidence, {*names, *only_notes}) if names else ():
                findings = [diagnosis.finding_of(name, each) for each in violations]
                findings = [each for each in findings if each.key not in self._attempt.set_aside]
                (notes if name in only_notes else found).extend(findings)
                if name not in only_notes:
                    self._update(failed_checks=self.run.failed_checks | {name})
        self._update(violations=tuple({each.key: each for each in found}.values()), notes=tuple(notes))

    def _disarm(self) -> None:
        world = self._world
        world.on_disarm.close()
        for fault in world.armed if not self._attempt.is_control else ():
            if not fault.fired:
                why = getattr(fault, "error", None) or "this run had too few such requests or events"
                self._update(not_reached=self.run.not_reached or str(why))

    def _lateness(self) -> str:
        for step in self._timeline.of(Step):
            if step.role not in ("wait", "act"):  # a user's own step may hold a wait, and a hold that takes its time
                continue
            allowed = [own for at, own in self._own_timeouts if step.at <= at <= (step.until or 0)]
            took = (step.until or 0) - step.at
            if allowed and took > sum(allowed):
                return f"It took {took:.1f} s to {step.text}, and the test allows {sum(allowed):g} s"
        took, usual = self._timeline.now() - self._began, self._references.outline.seconds
        if took > 2 * usual + LATE:
            return f"It took {took:.1f} s to come right, and a clean run takes {usual:.1f} s"
        return ""

    @contextlib.contextmanager
    def _acting(self, text: str) -> Iterator[None]:
        """A block in which the steps are the fault's, and no wait is a checkpoint."""
        self._timeline.actor = FAULT
        try:
            with self._timeline.step(text, "check"):
                yield
        finally:
            self._timeline.actor = TEST


def _new_refusals(found: Snapshot, before: Snapshot) -> str:
    warnings = [message for reason, message in found.warnings.items() if reason not in before.warnings]
    return "; ".join([*warnings, *(each for each in found.troubles if each not in before.troubles)])
