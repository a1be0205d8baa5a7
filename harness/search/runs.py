"""One run of a test as data: what is asked for, what came of it, and its verdict beside its references."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.faults.outline import Outline
from harness.faults.script import Expect, Script
from harness.faults.spec import END
from harness.oracle import comparison
from harness.oracle.comparison import Observation, Outcome
from harness.oracle.findings import Finding
from harness.oracle.generated import Generated
from harness.oracle.snapshot import Snapshot
from harness.search.results import ALARM, DECLINED, ERROR, NOT_REACHED, PASS, SLOW, Health

CLEAN_RUNS = 3


@dataclass(frozen=True)
class Run:
    """What is kept of a run. It outlives the timeline, which is large."""

    has_passed: bool = False  # the test's own assertions held, as far as it was run
    failure: Finding | None = None  # of one of those, or the controller's exit
    breakdown: str = ""  # the harness or its cluster failed
    not_reached: str = ""  # why the fault did not act
    declined: str = ""  # the server refused an input
    violations: tuple[Finding, ...] = ()  # of the general checks
    failed_checks: frozenset[str] = frozenset()
    notes: tuple[Finding, ...] = ()
    observations: tuple[tuple[Expect, Observation], ...] = ()
    reference: Snapshot | None = None  # where the script's reference led
    # By the moment: END, or for a program that may clean up after itself, the number of its writes before a delete.
    endings: dict[int, Snapshot] = field(default_factory=dict)
    outline: Outline = field(default_factory=Outline)  # of a clean run, as is the health
    health: tuple[Health, ...] = ()
    dropped_edits: dict[str, str] = field(default_factory=dict)
    lateness: str = ""
    remark: str = ""
    has_reused: bool = False  # the process of an earlier run
    artifacts: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class References:
    """The runs that a case is compared with."""

    clean: tuple[Run, ...] = ()
    controls: tuple[Run, ...] = ()  # that passed
    earlier: tuple[Run, ...] = ()  # of the same case; their own references count too
    _learnt: dict[tuple[int, ...], Generated] = field(default_factory=dict, compare=False)  # shared by all copies

    @functools.cached_property
    def outline(self) -> Outline:
        """The first run's, with the longest times of any."""
        outlines = [run.outline for run in self.clean[:CLEAN_RUNS]] or [Outline()]
        seconds, pause = max(each.seconds for each in outlines), max(each.pause for each in outlines)
        return replace(outlines[0], seconds=seconds, pause=pause)

    def endings(self, moment: int = END) -> list[Snapshot]:
        return [run.endings[moment] for run in (*self.clean, *self.controls) if moment in run.endings]

    def generated(self, moment: int = END) -> Generated:
        """From the clean runs."""
        runs = [run for run in self.clean if moment in run.endings]
        key = (moment, *map(id, runs))
        if key not in self._learnt:
            self._learnt[key] = Generated([run.endings[moment] for run in runs])
        return self._learnt[key]

    def of(self, step: Expect, seen: Observation, reference: Snapshot | None, place: int) -> list[Snapshot]:
        """For one step, which is at this place among the script's comparisons."""
        if step.against == "clean runs":
            return self.endings()
        if step.against == "reference":
            return [each for each in (reference, *(run.reference for run in self.earlier)) if each]
        earlier = [run.observations[place][1] for run in self.earlier if len(run.observations) > place]
        return [each.at_the_look for each in (seen, *earlier) if each.at_the_look]

    def compare(self, seen: Observation, references: Sequence[Snapshot], set_aside: frozenset[str]) -> Outcome:
        return comparison.compare(seen, references, Generated(references, self.generated()), set_aside)


@dataclass(frozen=True)
class Attempt:
    """One run that is asked for."""

    script: Script = field(default_factory=Script)
    fault: str = ""  # as text. With none, it is a clean run
    references: References = field(default_factory=References)
    label: str = ""  # tells it from other runs of its case, as in "again" or "control"
    idle_checks: frozenset[str] = frozenset()  # they fail with no fault too
    set_aside: frozenset[str] = frozenset()  # keys that are reported already, and would be in every case
    confirmed: frozenset[str] = frozenset()  # keys that other cases have shown for sure
    polls: bool = False  # the controller catches up only on a timer
    may_reuse: bool = False  # the process of an earlier run, if it is still there
    is_bare: bool = False  # no runner follows it: the test's body does all
    is_hasty: bool = False  # it doesn't give a difference the time to heal, so one that it finds is only a suspicion
    is_batch: bool = False  # of many edits. It ends at the first refusal, since one that is refused hides the others

    @property
    def is_control(self) -> bool:
        return self.label == "control"


@dataclass(frozen=True)
class Judgement:
    """The verdict on one run."""

    verdict: str
    reason: str = ""
    findings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    is_final: bool = True  # more time would change nothing

    @property
    def keys(self) -> set[str]:
        return {each.key for each in self.findings}


def judge(attempt: Attempt, run: Run, references: References) -> Judgement:
    """A pass means that a comparison was made, and came out equal."""
    if run.breakdown:
        return Judgement(ERROR, run.breakdown)
    outcomes = _outcomes(attempt, run, references)
    findings, notes, stories = [*filter(None, [run.failure]), *run.violations], list(run.notes), []
    for seen, outcome in outcomes:
        if outcome.findings and run.failure and findings[0] is run.failure and seen.comparison.view == "whole":
            rows = tuple(row for each in outcome.findings for row in each.differences)
            findings[0] = replace(run.failure, differences=rows)  # as it stood then, with what the test had still to do
            continue
        findings += outcome.findings
        notes += outcome.notes
        stories += [seen.comparison.story] * bool(outcome.findings)
    refusals = [outcome.refusal for _, outcome in outcomes if outcome.refusal]
    if attempt.script.rest_of_test == "if declined" and refusals and END in run.endings:
        findings += comparison.carried_on(outcomes[0][0], run.endings[END], references.endings())
    is_final = not any(outcome.can_heal and (outcome.findings or outcome.refusal) for _, outcome in outcomes)
    distinct = tuple({each.key: each for each in reversed(findings)}.values())[::-1]
    if distinct:
        unfired = f"Although the fault never fired: {run.not_reached}" if run.not_reached else ""
        return Judgement(ALARM, next(iter(stories), unfired), distinct, tuple(notes), is_final)
    if run.not_reached or not (outcomes or run.declined):
        return Judgement(NOT_REACHED, f"The fault never fired: {run.not_reached or 'the test was skipped'}")
    if run.declined or outcomes[0][1].refusal:
        return Judgement(DECLINED, _sentence(run.declined or refusals[0]), is_final=is_final)
    remark = run.remark or (refusals and f"A later step was declined: {refusals[0]}") or ""
    return Judgement(SLOW if run.lateness else PASS, run.lateness or remark, notes=tuple(notes), is_final=is_final)


def _outcomes(attempt: Attempt, run: Run, references: References) -> list[tuple[Observation, Outcome]]:
    outcomes = []
    for place, (step, seen) in enumerate(run.observations):
        wanted = references.of(step, seen, run.reference, place)
        if not wanted:  # the case's own reference could not be made
            outcomes.append((seen, Outcome(refusal=run.remark, can_heal=False)))
            continue
        if step.against == "reference" and run.observations[place + 1 :]:
            seen = replace(seen, taken_back=run.observations[place + 1][1].found)
        outcomes.append((seen, references.compare(seen, wanted, attempt.set_aside)))
    for moment, found in run.endings.items() if attempt.script.ending else ():
        if attempt.script.ending and references.endings(moment) and not run.not_reached:
            seen = Observation(attempt.script.ending, found)
            generated = references.generated(moment)
            outcomes.append((seen, comparison.compare(seen, references.endings(moment), generated, attempt.set_aside)))
    return outcomes


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
