"""The numbers and sentences of a search's results. The terminal, the Markdown and the page all take them from here."""

from collections import Counter
from collections.abc import Iterable, Sequence

from harness.oracle.findings import Difference, Finding
from harness.search import known as known_file
from harness.search.results import (
    ALARM,
    DECLINED,
    ERROR,
    FAILING,
    NOT_REACHED,
    PASS,
    SLOW,
    UNSTABLE,
    Cause,
    Health,
    Result,
    Results,
    by_cause,
    doubts,
    exit_code,
    latest_health,
)
from harness.timeline.contrast import contrast

WAIVED, KNOWN = "waived", "known"
WORDS = (PASS, ALARM, SLOW, UNSTABLE, NOT_REACHED, ERROR, WAIVED, DECLINED, KNOWN)
_ALWAYS_COUNTED = (PASS, ALARM, SLOW, UNSTABLE, NOT_REACHED)
_WIDEST_VALUE = 160


class Overview:
    """Results as they are told, once the known findings are taken into account."""

    def __init__(self, results: Results, known: known_file.Known) -> None:
        self.results = results
        self.known = known
        self.cases = [each for each in results.cases.values() if each.fault]
        self.standing = known_file.standing(results, known)
        self.doubts = doubts(results)
        self.exit_code = exit_code(results, known)
        self.causes: list[Cause] = []  # those that need looking at
        self.known_causes: list[Cause] = []
        for cause in by_cause(results):
            is_known = cause.verdict in FAILING and cause.findings and not self.new_entries(cause)
            (self.known_causes if is_known else self.causes).append(cause)

    def word(self, result: Result) -> str:
        """The verdict as it is counted and shown."""
        if result.waiver:
            return WAIVED
        return KNOWN if result.is_known(self.known) else result.verdict

    def new_entries(self, cause: Cause) -> list[known_file.KnownFinding]:
        keys = {each.key for each in cause.findings}
        return [each for each in self.standing.new if each.key in keys]

    def title(self) -> str:
        plan = self.results.plan
        shard = ", shard {}/{}".format(*plan.shard) if plan.shard[1] > 1 else ""
        return f"{plan.command.capitalize()}{plan.project and ': '}{plan.project}{shard}"

    def headline(self) -> str:
        counts = Counter(map(self.word, self.cases))
        tally = ", ".join(f"{counts[word]} {word}" for word in WORDS if counts[word] or word in _ALWAYS_COUNTED)
        return f"{many(len(self.cases), 'case')} in {many(len({each.test for each in self.cases}), 'test')}: {tally}"

    def share_run(self) -> str:
        planned = len(self.cases) + sum(map(len, self.results.left_out.values()))
        return f"{len(self.cases)} of {many(planned, 'case')} run"

    def findings_line(self) -> str:
        standing = self.standing
        counts = f"{len(standing.new)} new, {len(standing.found_again)} known"
        untried = f", {len(standing.not_tried)} not tried" if standing.not_tried else ""
        return f"Findings: {counts}, {len(standing.no_longer_found)} no longer found{untried}"

    def known_lists(self) -> dict[str, list[str]]:
        """What became of each entry of the known file."""
        standing = self.standing
        lists = {}
        for heading, entries in (
            ("Known, and found again", standing.found_again),
            ("No longer found, so their entries can go", standing.no_longer_found),
            ("Known, but the case that showed them was not tried", standing.not_tried),
        ):
            if entries:
                lists[heading] = [f"{each.key}: {each.reason}" for each in entries]
        return lists

    def left_out(self) -> dict[str, list[str]]:
        """The cases and the tests that were not run, under a sentence that says why."""
        lists = {}
        for reason, cases in self.results.left_out.items():
            if cases:
                kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(case.kind for case in cases).items())
                heading = f"Left out: {many(len(cases), 'case')} {reason} ({kinds})"
                lists[heading] = [f"{case.test}  {case.fault}" for case in cases]
        for reason, tests in self.results.tests_left_out.items():
            if tests:
                lists[f"Left out: {many(len(tests), 'test')} {reason}"] = list(tests)
        return lists

    def not_compared(self) -> dict[str, list[str]]:
        """The cases that ran, and proved nothing."""
        lists = {}
        missed = [f"{each.test}  {each.fault}" for each in self.cases if each.verdict == NOT_REACHED]
        if missed:
            lists[f"{many(len(missed), 'fault')} never fired, and so proved nothing"] = missed
        declined = [f"{each.fault}: {first_line(each.reason)}" for each in self.cases if each.verdict == DECLINED]
        if declined:
            lists[f"{many(len(declined), 'case')} declined, and so not compared"] = declined
        return lists

    def notes(self) -> list[Finding]:
        """One for each key."""
        notes: dict[str, Finding] = {}
        for result in self.results.cases.values():
            for note in result.notes:
                notes.setdefault(note.key, note)
        return list(notes.values())

    def remarks(self) -> list[str]:
        remarks = list(self.results.remarks)
        earlier = [each for case, each in self.results.earlier.items() if case not in self.results.cases]
        if earlier:
            failed = sum(each.verdict in FAILING for each in earlier)
            remarks.append(f"Not counted: {many(len(earlier), 'case')} that only earlier runs tried ({failed} failed).")
        of_clean_runs = Counter(each.verdict for each in self.results.cases.values() if not each.fault)
        for verdict, words in (ALARM, "failed"), (UNSTABLE, "ended differently"), (ERROR, "could not be run"):
            if of_clean_runs[verdict]:
                remarks.append(f"{many(of_clean_runs[verdict], 'test')} {words} with no fault")
        return remarks

    def coverage(self) -> dict[str, list[str]]:
        coverage = self.results.coverage
        if not coverage or not coverage.files:
            return {}
        files = sorted(coverage.files, key=lambda each: (each.reached - each.statements, each.path))
        heading = f"The search reached {_share(coverage.reached, coverage.statements)} of the controller's own code"
        lists = {heading: [f"{_share(each.reached, each.statements):>4}  {each.path}" for each in files]}
        if coverage.unreached:
            functions = [f"{each.name}  {each.path}:{each.line}" for each in coverage.unreached]
            lists[f"{many(len(functions), 'function')} never reached"] = functions
        return lists


def health_groups(health: Iterable[Health]) -> list[tuple[Health, list[str]]]:
    """Each state of a subject once, with the tests in which it had it. The stuck come first, and the main ones."""
    groups: dict[object, tuple[Health, list[str]]] = {}
    for each in sorted(latest_health(health), key=lambda each: (each.is_healthy, not each.is_main)):
        groups.setdefault((each.subject, each.is_healthy, each.reasons), (each, []))[1].append(each.test)
    return list(groups.values())


def health_heading(health: Health) -> str:
    return f"{health.subject} is {'healthy' if health.is_healthy else 'stuck'}"


def story(result: Result, findings: Sequence[Finding]) -> str:
    """What was done, unless a finding says the same."""
    return "" if any(each.message == result.reason for each in findings) else result.reason


def shortened(difference: Difference) -> Difference:
    return Difference(difference.subject, *contrast(difference.reference, difference.found, _WIDEST_VALUE))


def how_surely(result: Result) -> str:
    came_back, tried = result.repeats
    return f"It came back in {came_back} of {many(tried, 'more run')}." if tried else ""


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def many(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _share(reached: int, total: int) -> str:
    return f"{100 * reached // total if total else 100}%"
