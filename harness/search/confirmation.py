"""From a case to its verdict. A finding stands if it comes again with the load eased, and no reference has it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from harness.faults import catalogue, steps
from harness.faults.outline import NotReached
from harness.faults.script import Script, do
from harness.faults.spec import FaultSpec
from harness.oracle import comparison
from harness.oracle.findings import Finding
from harness.oracle.snapshot import CREATED, DELETED
from harness.search.results import ALARM, DECLINED, ERROR, NOT_REACHED, PASS, SLOW, UNSTABLE
from harness.search.runs import CLEAN_RUNS, Attempt, Judgement, References, Run, judge

# A test may cut the controller short, say by a delete, and with a fault it may come later. This one lets it finish.
_UNHURRIED = Script(at_each_checkpoint=(do(steps.rest),))
_PATIENT = Script(steps=(do(steps.await_a_timer),))
_MOST_RUNS = 3  # of one case, and so of its own reference: enough to learn what is generated
_MOST_CLEAN_RUNS = 8


class Runs(Protocol):
    """How one test is run."""

    def run(self, attempt: Attempt) -> Run: ...

    def ease_the_load(self, suspicion: Judgement | None = None, *, only_if_crowded: bool = False) -> bool:
        """Waits for a quieter machine. Returns whether the runs so far shared a busy one with other cases."""


@dataclass(frozen=True)
class Verdict:
    """What a case came to, and the run that shows it."""

    judgement: Judgement
    run: Run
    repeats: tuple[int, int] = (0, 0)


class Confirmation:
    """Tries the cases of one test, on one cluster."""

    def __init__(self, runs: Runs, clean: tuple[Run, ...] = ()) -> None:
        self._runs = runs
        self.references = References(clean)
        self.idle_checks = _lasting(clean)  # they fail with no fault, and are set aside so that they hide nothing else
        self.polls = self.references.outline.polls
        self._may_reuse = True  # whether a case's first run may spare itself the start of a new controller process

    @property
    def violations(self) -> list[Finding]:
        """What the checks found with no fault."""
        runs = self.references.clean[:CLEAN_RUNS]
        return list({each.key: each for run in runs for each in run.violations}.values())

    def learn(self) -> Run:
        """Makes the clean runs, and gives the last. If their statuses differ, the controller may be one that polls."""
        last = self._make_clean_runs()
        if last.has_passed and not self.polls and self._may_lag():
            self.polls = self._runs.run(self._attempt(_PATIENT)).outline.polls
            return self._make_clean_runs() if self.polls else last
        return last

    def _may_lag(self) -> bool:
        outcome = self.disagreements()
        rows = [row for each in (*outcome.findings, *outcome.notes) for row in each.differences]
        statuses_differ = any(row.subject.partition(" ")[2].startswith("status") for row in rows)
        return statuses_differ and any(run.outline.ends_unanswered for run in self.references.clean)

    def _make_clean_runs(self) -> Run:
        """They stop at one that doesn't pass."""
        self.references, self.idle_checks = References(), self.idle_checks - _lasting(self.references.clean)
        while True:
            run = self._runs.run(self._attempt(Script()))
            if not run.has_passed:
                return run
            self.references = References((*self.references.clean, run))
            self.idle_checks |= _lasting([run])
            if len(self.references.clean) == CLEAN_RUNS:
                return run

    def disagreements(self) -> comparison.Outcome:
        return comparison.disagreements(self.references.endings()[:CLEAN_RUNS], self.references.generated())

    def first_look(self, spec: FaultSpec, set_aside: frozenset[str]) -> Verdict:
        """One hasty run, for many edits at once. Nothing that it finds is confirmed."""
        attempt = replace(self._case(spec, set_aside), may_reuse=self._may_reuse, is_hasty=True, is_batch=True)
        return self._try(attempt)

    def verdict_on(
        self, spec: FaultSpec, set_aside: frozenset[str] = frozenset(), confirmed: frozenset[str] = frozenset()
    ) -> Verdict:
        try:
            attempt = replace(self._case(spec, set_aside), confirmed=confirmed)
        except NotReached as why:
            return Verdict(Judgement(NOT_REACHED, f"The fault never fired: {why}"), Run())
        # Before its own reference is known, a run can't tell what to wait for.
        first = self._try(replace(attempt, may_reuse=self._may_reuse, is_hasty=bool(attempt.script.reference)))
        verdict, is_suspicion = first.judgement.verdict, bool(attempt.script.reference) and not first.judgement.is_final
        if verdict == ERROR:
            self._runs.ease_the_load()
            first = self._afresh(attempt, first, "The harness failed in a first run")
        elif verdict == SLOW and (self._runs.ease_the_load(only_if_crowded=True) or first.run.has_reused):
            first = self._afresh(attempt, first, "A first run, on a crowded machine or a reused process, was slow")
        elif verdict == NOT_REACHED and first.run.has_reused and attempt.script.on_start:
            first = self._try(attempt)  # a process may do some things only once
        if first.judgement.verdict == ALARM and first.judgement.keys <= confirmed and not first.run.not_reached:
            return first
        if first.judgement.verdict == ALARM or (is_suspicion and first.judgement.verdict in (DECLINED, PASS)):
            return self._confirm(attempt, first, is_suspicion)
        return first

    def _confirm(self, attempt: Attempt, first: Verdict, is_suspicion: bool) -> Verdict:
        """It runs the reference and the case in turn."""
        runs, references, in_references = [first.run], self.references, set[str]()
        last, is_eased = first, False
        while True:
            if last.judgement.findings and not is_eased:
                self._runs.ease_the_load(None if last is first and is_suspicion else last.judgement)
                is_eased = True
            if not attempt.script.steps or attempt.script.control:
                reference = self._run_reference(attempt, first.judgement)
                if reference.breakdown:
                    return Verdict(Judgement(ERROR, f"In the reference of an alarm: {reference.breakdown}"), reference)
                if attempt.script.starts_on_previous_release and not reference.has_passed:
                    why = reference.failure.message if reference.failure else "it is skipped"
                    return Verdict(Judgement(NOT_REACHED, f"It fails on the previous release alone: {why}"), reference)
                references = self._with_reference(references, attempt, reference)
                if not attempt.script.control:  # a control that failed allows nothing
                    in_references |= {each.key for each in (reference.failure, *reference.violations) if each}
            references = replace(references, earlier=tuple(runs))
            runs.append(self._runs.run(replace(attempt, references=references, label="again")))
            references = replace(references, earlier=tuple(runs))
            judgements = [judge(attempt, run, references) for run in runs]
            last = Verdict(judgements[-1], runs[-1])
            if last.judgement.verdict == ERROR:
                return last
            again = set().union(*(each.keys for each in judgements[:-1])) & last.judgement.keys - in_references
            is_sure = len(runs) == _MOST_RUNS or not self._references_vary(references, runs)
            if again and is_sure and not runs[-1].not_reached:
                findings = tuple(each for each in last.judgement.findings if each.key in again)
                came_back = sum(bool(each.keys & again) for each in judgements[1:])
                return Verdict(replace(last.judgement, findings=findings), last.run, (came_back, len(runs) - 1))
            if not last.judgement.findings or len(runs) == _MOST_RUNS:
                shown = zip(judgements[is_suspicion:], runs[is_suspicion:], strict=True)
                return self._unless_once(attempt, [Verdict(*each) for each in shown if each[0].findings], last)

    def _unless_once(self, attempt: Attempt, failed: list[Verdict], last: Verdict) -> Verdict:
        if not failed:
            return last
        once = failed[0]
        if once.run.has_reused and len(failed) == 1 and self._comes_of_reuse(attempt, once.judgement):
            remark = (
                "A process that has served other cases ends otherwise even with no fault, so each now gets a new one"
            )
            return Verdict(replace(last.judgement, reason=remark), last.run)
        reason = f"Once, and not for sure in a rerun. {once.judgement.reason}".strip()
        return Verdict(replace(once.judgement, verdict=UNSTABLE, reason=reason), once.run)

    def _comes_of_reuse(self, attempt: Attempt, judgement: Judgement) -> bool:
        """A process may count what it has done, and show that in an object. Then a clean run on it has that too."""
        self._may_reuse = False
        if not attempt.script.ending:
            return False
        self._runs.run(self._attempt(Script()))  # it leaves a process that has served
        reused = self._runs.run(replace(self._attempt(Script()), may_reuse=True))
        return reused.has_reused and judgement.keys <= judge(attempt, reused, self.references).keys

    def _run_reference(self, attempt: Attempt, judgement: Judgement) -> Run:
        """The clean runs may have been on another cluster, whose own ports and certificates are in the objects."""
        if attempt.script.control:
            return self._runs.run(replace(attempt, script=attempt.script.control, label="control"))
        is_about_counts = any(key.endswith((CREATED, DELETED)) for key in judgement.keys)
        return self._runs.run(self._attempt(_UNHURRIED if is_about_counts else Script()))

    def _with_reference(self, references: References, attempt: Attempt, run: Run) -> References:
        if not run.has_passed:
            return references
        if attempt.script.control:
            return replace(references, controls=(*references.controls, run))
        if len(self.references.clean) < _MOST_CLEAN_RUNS:
            self.references = replace(self.references, clean=(*self.references.clean, run))
        return replace(references, clean=(*references.clean, run))

    def _references_vary(self, references: References, runs: list[Run]) -> bool:
        """Whether the case's own references differ in a way that a third would show to be generated."""
        own = [run.reference or (run.observations and run.observations[0][1].at_the_look) for run in runs]
        snapshots = [each for each in own if each]
        return bool(comparison.disagreements(snapshots, references.generated(), "children").findings)

    def _afresh(self, attempt: Attempt, first: Verdict, why: str) -> Verdict:
        """The first run says nothing about the fault. It is set aside, but not hidden."""
        second = self._try(attempt)
        if second.judgement.verdict != PASS:
            return second
        return Verdict(replace(second.judgement, reason=f"{why}: {first.judgement.reason}"), second.run)

    def _try(self, attempt: Attempt) -> Verdict:
        run = self._runs.run(attempt)
        return Verdict(judge(attempt, run, self.references), run)

    def _case(self, spec: FaultSpec, set_aside: frozenset[str]) -> Attempt:
        script = catalogue.script_of(spec, self.references.outline)
        attempt = self._attempt(script)
        return replace(attempt, fault=str(spec), set_aside=set_aside | attempt.set_aside)

    def _attempt(self, script: Script) -> Attempt:
        keys = frozenset(each.key for each in self.violations)
        return Attempt(
            script, references=self.references, idle_checks=self.idle_checks, set_aside=keys, polls=self.polls
        )


def _lasting(clean: Iterable[Run]) -> frozenset[str]:
    """Of the checks that failed, those that take time. What the others found is set aside by its key."""
    return frozenset(name for run in clean for name in run.failed_checks) - {"calm"}
