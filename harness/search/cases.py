"""A worker's side of a job: a test's clean runs, one case, many edits at once, or a sequence that is cut down."""

import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.faults import catalogue
from harness.faults.edit import WORD, Edit, path_text
from harness.faults.kinds.edits import AND, groups_in
from harness.faults.spec import FaultSpec
from harness.oracle import comparison
from harness.oracle.findings import Finding
from harness.report.artifacts import PAGE
from harness.search import edits, fingerprint
from harness.search.confirmation import Confirmation, Runs, Verdict
from harness.search.exchange import Done, Job
from harness.search.moments import moments_in
from harness.search.results import ALARM, DECLINED, ERROR, PASS, UNSTABLE, Result
from harness.search.runs import Judgement, Run

_REPEATS_OF_A_SEQUENCE = 3
_FEWEST_TO_HALVE = 9  # of a group that is refused. Fewer are as soon tried one by one


class Cases:
    """Those of one test."""

    def __init__(
        self,
        test: str,
        runs: Runs,
        folder: Path,
        replay: Callable[[str, frozenset[str]], str],
        waiver: Callable[[FaultSpec], str],
    ) -> None:
        """`folder` is shared by all workers. `replay` gives the command for a fault, with some checks left out."""
        self._test, self._runs, self._replay, self._waiver = test, runs, replay, waiver
        self._file = folder / f"clean-runs-{fingerprint.digest([test])}"
        self._confirmation = Confirmation(runs, pickle.loads(self._file.read_bytes()) if self._file.exists() else ())

    def do(self, job: Job) -> Done:
        self._confirmation.idle_checks |= job.idle_checks
        if not job.faults:
            self._confirmation.polls |= job.polls
            return self._learn()
        specs = [catalogue.parse(fault) for fault in job.faults]
        if len(specs) > 1:
            return self._try_together(job, specs)
        spec, verdict = specs[0], self._confirmation.verdict_on(specs[0], job.set_aside, job.confirmed)
        if verdict.judgement.verdict == ALARM and spec.parts:
            spec, verdict = self._cut_down(spec, verdict)
        result = self.result_of(spec, verdict)
        if spec.kind == catalogue.EDIT and result.verdict == PASS and self._has_no_effect(verdict.run):
            return Done([replace(result, notes=(*result.notes, _no_effect(spec)))], has_no_effect=True)
        return Done([result])

    def result_of(self, spec: FaultSpec | None, verdict: Verdict) -> Result:
        judgement, run, fault = verdict.judgement, verdict.run, str(spec or "")
        page = Path(run.artifacts, PAGE)
        has_page = judgement.verdict in (ALARM, UNSTABLE, ERROR) and bool(run.artifacts) and page.is_file()
        findings = judgement.findings
        if spec:
            cure = f'@pytest.mark.harness_waive(fault={fault!r}, reason="...")'
            findings = tuple(replace(each, cure=each.cure or cure) for each in findings)
        result = Result(
            self._test,
            fault,
            judgement.verdict,
            judgement.reason,
            self._replay(fault, self._confirmation.idle_checks if spec else frozenset()),
            round(run.seconds, 2),
            findings=findings,
            notes=judgement.notes,
            timeline=str(page) if has_page else "",
            moments=moments_in(page.parent) if has_page else (),
            repeats=verdict.repeats,
        )
        waiver = self._waiver(spec) if spec and result.verdict in (ALARM, UNSTABLE) else ""
        return (
            replace(result, verdict=PASS, waiver=waiver, reason=f"Waived ({waiver}): {result.reason}")
            if waiver
            else result
        )

    def _learn(self) -> Done:
        first = self._make_clean_runs()
        if not any(each.is_a_broken_test or each.verdict == UNSTABLE for each in first.results):
            return first
        is_error = first.results[0].verdict == ERROR
        if not self._runs.ease_the_load(only_if_crowded=not is_error) and not is_error:
            return first
        second = self._make_clean_runs()
        told = "; ".join([first.results[0].reason, *(each.message for each in first.results[0].findings)])
        remark = f"{self._test} had its clean runs made again, with the load eased. At first: {told}"
        return second if second.results else replace(second, remark=remark)

    def _make_clean_runs(self) -> Done:
        confirmation = self._confirmation
        last = confirmation.learn()
        if last.breakdown or last.failure:
            why = f"It fails with no fault: {last.failure.message if last.failure else last.breakdown}"
            return Done([self.result_of(None, Verdict(Judgement(ERROR if last.breakdown else ALARM, why), last))])
        if not last.has_passed:
            return Done()
        runs = confirmation.references.clean
        self._file.write_bytes(pickle.dumps(runs))
        violations, varying = confirmation.violations, confirmation.disagreements()
        notes = (*varying.notes, *(note for run in runs for note in run.notes))
        results = []
        if violations:
            judgement = Judgement(ALARM, "With no fault", (*violations, *varying.findings), notes)
            results.append(self.result_of(None, Verdict(judgement, next(run for run in runs if run.violations))))
        elif varying.findings:
            judgement = Judgement(UNSTABLE, "Its clean runs end differently", tuple(varying.findings), notes)
            results.append(self.result_of(None, Verdict(judgement, Run(seconds=last.seconds))))
        elif notes:
            results.append(self.result_of(None, Verdict(Judgement(PASS, notes=notes), last)))
        health = {each.subject: each for run in runs for each in run.health if not each.is_healthy}
        health |= {each.subject: each for run in runs for each in run.health if each.is_healthy}
        subjects = [replace(each, test=self._test) for each in health.values()]
        return Done(results, [run.outline for run in runs], subjects, confirmation.idle_checks)

    def _try_together(self, job: Job, specs: list[FaultSpec]) -> Done:
        """Most edits are carried out rightly, so one run clears many. Otherwise they are tried in smaller groups."""
        single = {str(spec): groups_in(spec.action)[-1][0] for spec in specs}
        together = edits.merged(list(single.values()))
        verdict = self._confirmation.first_look(replace(specs[0], action=AND.join(map(str, together))), job.set_aside)
        refused = {each.path for each in together if str(each) in verdict.run.dropped_edits}
        made = [spec for spec in specs if single[str(spec)].path not in refused]
        judgement = verdict.judgement
        if not made and judgement.verdict == DECLINED:
            return Done([self.result_of(spec, verdict) for spec in specs])
        dropped = tuple(str(spec) for spec in specs if spec not in made and made)
        if judgement.verdict == PASS and not judgement.reason:
            alike = replace(judgement, reason=f"It was made together with {len(made) - 1} other edits")
            results = [self.result_of(spec, replace(verdict, judgement=alike)) for spec in made]
            if self._has_no_effect(verdict.run):
                results = [replace(each, notes=(_no_effect(spec),)) for each, spec in zip(results, made, strict=True)]
            return Done(results, again=[dropped])
        rest = {str(spec): single[str(spec)] for spec in made or specs}
        return Done(again=[*_smaller_groups(rest, judgement), dropped])

    def _has_no_effect(self, run: Run) -> bool:
        seen = run.observations[0][1]
        if not seen.at_the_look or seen.found.calls or seen.found.warnings:
            return False
        plain = comparison.Observation(comparison.Comparison("", "", ""), seen.found)
        outcome = self._confirmation.references.compare(plain, [seen.at_the_look], frozenset())
        return not outcome.findings and not outcome.notes

    def _cut_down(self, spec: FaultSpec, verdict: Verdict) -> tuple[FaultSpec, Verdict]:
        """Until no one step can go. A sequence is short, so its steps are tried one by one."""
        keys, whole = frozenset(verdict.judgement.keys), len(spec.parts)
        place = 0
        while place < len(spec.parts) > 1:
            shorter = replace(spec, parts=spec.parts[:place] + spec.parts[place + 1 :])
            tried = self._confirmation.verdict_on(shorter, confirmed=keys)
            if tried.judgement.verdict == ALARM and tried.judgement.keys & keys:
                spec, verdict, place = shorter, tried, 0
            else:
                place += 1
        tries = [self._confirmation.verdict_on(spec, confirmed=keys) for _ in range(_REPEATS_OF_A_SEQUENCE)]
        came_back = sum(each.judgement.verdict == ALARM and bool(each.judgement.keys & keys) for each in tries)
        reason = verdict.judgement.reason
        if len(spec.parts) < whole:
            reason = f"{reason}. It was cut down from {whole} steps".removeprefix(". ")
        return spec, Verdict(replace(verdict.judgement, reason=reason), verdict.run, (came_back, len(tries)))


def _smaller_groups(group: dict[str, Edit], judgement: Judgement) -> list[tuple[str, ...]]:
    """An edit whose field is named in what went wrong leaves the group. That is a guess, and decides only the order.

    If it is named in a finding, it goes next. If in a refusal, it waits for its own turn, since it will show little.
    """
    rows = [row for each in judgement.findings for row in each.differences]
    told = " ".join([judgement.reason * (not rows), *(each.message for each in judgement.findings), *map(str, rows)])
    names = {fault: _names_in(edit) for fault, edit in group.items()}
    counts = Counter(name for of_one in names.values() for name in of_one)
    suspects = []
    for fault, of_one in names.items():
        fewest = min((counts[name] for name in of_one), default=0)
        if any(counts[name] == fewest and name.lower() in told.lower() for name in of_one):
            suspects.append(fault)
    others = tuple(fault for fault in group if fault not in suspects)
    if suspects and others:
        return [*((fault,) for fault in suspects if judgement.verdict == ALARM), others]
    faults = tuple(group)
    is_worth_halving = judgement.verdict == ALARM or len(faults) >= _FEWEST_TO_HALVE
    return [faults[: len(faults) // 2], faults[len(faults) // 2 :]] if is_worth_halving else []


def _names_in(edit: Edit) -> set[str]:
    """Of the fields on an edit's path and in its value, less those that any message may have."""
    names = {part for part in edit.path if isinstance(part, str)}
    pending = [edit.value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            names.update(value)
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return names - {"spec", "name", "value", "key", WORD}


def _no_effect(spec: FaultSpec) -> Finding:
    kind, edit = spec.target.partition("/")[0], groups_in(spec.action)[-1][-1]
    return Finding(f"no-effect {kind} {path_text(edit.path)}", f"{edit} changes no child, no status and no call")
