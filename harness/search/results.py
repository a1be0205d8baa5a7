"""What a search found, the file that holds it, and the exit code that it adds up to.

Results know their plan, so that a part is never taken for the whole, nor one build's passes for another's. The file
has all that the summary and the page show, so shards from other machines merge with nothing lost.
"""

import dataclasses
import json
import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.oracle.findings import Difference, Finding
from harness.search.case import Case
from harness.search.coverage import Coverage
from harness.search.typed_json import from_json, to_json

VERSION = 3

PASS = "pass"
DECLINED = "declined"
ALARM = "alarm"
SLOW = "slow"
UNSTABLE = "unstable"
NOT_REACHED = "not-reached"
ERROR = "error"
VERDICTS = (ALARM, UNSTABLE, ERROR, SLOW, PASS, DECLINED, NOT_REACHED)  # the gravest first
FAILING = (ALARM, UNSTABLE)
COMPARED = (ALARM, UNSTABLE, SLOW, PASS)

OTHER_SHARDS = "for other shards"

_CURE = "Name a file that `kube-harness sweep --json` wrote."


class Moment(NamedTuple):
    """One row of a case's timeline."""

    at: str
    lane: str
    text: str


@dataclass(frozen=True)
class Result:
    """The verdict on one case.

    With no fault, it is about the clean runs. An alarm is then a general check that failed, if it has findings, and
    a test that itself fails, if it has none.
    """

    test: str
    fault: str
    verdict: str
    reason: str = ""  # what was done, or why it was declined. The findings say what is wrong
    replay: str = ""
    seconds: float = 0
    waiver: str = ""  # why its alarm is accepted. The verdict is then a pass
    findings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    timeline: str = ""  # the path of the whole timeline's page
    moments: tuple[Moment, ...] = ()
    file: str = ""  # the pytest file that was written for it
    repeats: tuple[int, int] = (0, 0)  # the times that it came back, and the times that it was tried
    effect: str = ""  # what an edit came to, as format 2 stored it

    @property
    def case(self) -> Case:
        return Case(self.test, self.fault)

    @property
    def is_a_broken_test(self) -> bool:
        """Whether its test can't be searched, since it fails or can't be run even with no fault."""
        return not self.fault and (self.verdict == ERROR or (self.verdict == ALARM and not self.findings))

    def is_known(self, known: Container[str]) -> bool:
        return self.verdict in FAILING and bool(self.findings) and all(each.key in known for each in self.findings)


@dataclass(frozen=True)
class Health:
    """Whether a sample, or an object of a swept test, came right with no fault."""

    subject: str
    test: str
    is_healthy: bool
    reasons: tuple[str, ...] = ()
    cure: str = ""  # lines to add to kube-harness.toml
    supplied: tuple[str, ...] = ()  # sentences on what the harness gave it
    is_main: bool = False  # if it is stuck, the search never exits 0


@dataclass(frozen=True)
class Plan:
    """What a search was asked to do, and to which program."""

    command: str  # "sweep" or "explore"
    project: str
    tests: tuple[str, ...]
    kinds: tuple[str, ...]
    shard: tuple[int, int]
    seed: int
    build: str  # a digest, like the next. Formats 1 and 2 have neither
    manifests: str


@dataclass
class Results:
    """All that one search, or all its shards, came to."""

    plan: Plan
    health: list[Health] = field(default_factory=list)
    cases: dict[Case, Result] = field(default_factory=dict)
    left_out: dict[str, list[Case]] = field(default_factory=dict)  # by the reason
    tests_left_out: dict[str, list[str]] = field(default_factory=dict)  # by the reason
    remarks: list[str] = field(default_factory=list)
    coverage: Coverage | None = None
    is_finished: bool = False
    earlier: dict[Case, Result] = field(default_factory=dict)  # of other builds or plans, the oldest first

    def turns(self) -> dict[Case, int]:
        """A key to sort cases by, with 0 for those never run. Old alarms come before them, and the rest after."""
        turns = {}
        for place, result in enumerate(self.earlier.values(), 1):
            turns[result.case] = -1 if result.verdict in FAILING else place
        return turns


@dataclass(frozen=True)
class Cause:
    """Findings that always come together, and the results that show them."""

    findings: tuple[Finding, ...]  # as the first result has them
    results: tuple[Result, ...]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def verdict(self) -> str:
        return self.first.verdict


def by_cause(results: Results) -> list[Cause]:
    """What needs looking at, the gravest first. Each key is in exactly one cause, so none hides behind another."""
    showing: dict[str, dict[Case, Result]] = {}
    keyless: dict[tuple[str, str], list[Result]] = {}
    for result in sorted(results.cases.values(), key=_best_to_tell):
        if result.verdict in FAILING and result.findings:
            for finding in result.findings:
                showing.setdefault(finding.key, {})[result.case] = result
        elif result.verdict == SLOW:
            keyless.setdefault((SLOW, result.test), []).append(result)
        elif result.verdict in (*FAILING, ERROR):
            keyless.setdefault((result.verdict, result.reason), []).append(result)

    together: dict[tuple[Case, ...], set[str]] = {}
    for key, shown_by in showing.items():
        together.setdefault(tuple(shown_by), set()).add(key)
    causes = []
    for cases, keys in together.items():
        group = tuple(results.cases[case] for case in cases)
        causes.append(Cause(tuple(each for each in group[0].findings if each.key in keys), group))
    for alike in keyless.values():
        causes.append(Cause(alike[0].findings, tuple(alike)))
    return sorted(causes, key=lambda cause: VERDICTS.index(cause.verdict))


def _best_to_tell(result: Result) -> tuple[int, bool, int]:
    return VERDICTS.index(result.verdict), not result.file, len(result.findings)


def latest_health(health: Iterable[Health]) -> list[Health]:
    """One for each subject of each test, since shards and resumed runs each make the clean runs."""
    return list({(each.subject, each.test): each for each in health}.values())


def doubts(results: Results) -> list[str]:
    """Why this search can't vouch for the controller, whatever it found."""
    counts = Counter(each.verdict for each in results.cases.values() if each.fault)
    found = []
    stuck = dict.fromkeys(
        each.subject for each in latest_health(results.health) if each.is_main and not each.is_healthy
    )
    if stuck:
        found.append(f"{', '.join(stuck)} never became healthy, and a search on what is stuck proves little.")
    if any(each.is_a_broken_test for each in results.cases.values()):
        found.append("A test fails, or could not be run, with no fault.")
    if not results.is_finished:
        found.append("The search did not finish.")
    if counts[ERROR]:
        found.append(f"The harness failed in {counts[ERROR]} of the cases.")
    if not any(counts[verdict] for verdict in COMPARED):
        found.append(f"This sweep shows nothing about faults: {_why_nothing_was_compared(results, counts)}")
    elif counts[NOT_REACHED] * 2 > counts.total():
        found.append(f"Most cases were not reached: {counts[NOT_REACHED]} of {counts.total()}.")
    return found


def _why_nothing_was_compared(results: Results, counts: Counter[str]) -> str:
    reasons = [reason for reason, cases in results.left_out.items() if cases]
    if counts[DECLINED]:
        return "every case that was reached was declined, so nothing was compared."
    if counts:
        return "no fault both fired and was judged."
    if OTHER_SHARDS in reasons and set(reasons) <= {OTHER_SHARDS, "by --faults"}:
        return "no case fell to this shard. Use fewer shards."
    if reasons == ["by --faults"]:
        return "none of the kinds in --faults applies to these tests."
    if reasons or results.cases or not results.is_finished:
        return "no case was run."
    return "the controller wrote nothing and heard of nothing in these tests, so no fault applies."


def exit_code(results: Results, known: Container[str] = ()) -> int:
    """1 blames the controller. 2 says that the search could not show what it was asked to."""
    all_results = results.cases.values()
    if results.plan.command == "sweep" and any(each.is_a_broken_test for each in all_results):
        return 2  # the user's tests may themselves be wrong
    for result in all_results:
        if result.verdict in FAILING and not result.is_a_broken_test and not result.is_known(known):
            return 1
    return 2 if doubts(results) else 0


def resumed(earlier: Results, plan: Plan) -> Results:
    """The results to go on from. A verdict stands only for the build and the manifests that got it."""
    tested = earlier.plan
    is_same = bool(plan.build) and (tested.build, tested.manifests) == (plan.build, plan.manifests)
    results = Results(plan, earlier=dict(earlier.earlier))
    for case, result in earlier.cases.items():
        results.earlier.pop(case, None)
        if case.fault:
            is_asked_for = case.kind in plan.kinds and case.is_in_shard(*plan.shard)
        else:
            is_asked_for = bool(result.findings)
        if is_same and is_asked_for and case.test in plan.tests and result.verdict != ERROR:
            results.cases[case] = result
        elif case.fault and result.verdict != ERROR:
            results.earlier[case] = result
    kept = sum(1 for case in results.cases if case.fault)
    if is_same:
        results.health = [each for each in earlier.health if each.test in plan.tests]
        results.remarks.append(f"Resumed: the earlier results gave {kept} of these cases, on the same build.")
    else:
        results.remarks.append(
            "Resumed: the earlier results are not known to be of this build, so none of them counts."
        )
    return results


def merge(paths: Sequence[Path]) -> Results:
    """The shards of one search as a whole. The order of the files changes no verdict."""
    parts = [(path, load(path)) for path in paths]
    _require_one_search(parts)
    parts.sort(key=lambda part: part[1].plan.shard)
    merged = Results(dataclasses.replace(parts[0][1].plan, shard=(1, 1)), is_finished=True)
    for path, part in parts:
        merged.health += part.health
        merged.remarks += part.remarks
        merged.earlier.update(part.earlier)
        merged.coverage = _joined(merged.coverage, part.coverage)
        for case, result in part.cases.items():
            merged.cases[case] = _graver(merged.cases.get(case, result), result)
        for reason, cases in part.left_out.items():
            merged.left_out.setdefault(reason, []).extend(cases)
        for reason, tests in part.tests_left_out.items():
            merged.tests_left_out[reason] = list(dict.fromkeys([*merged.tests_left_out.get(reason, []), *tests]))
        if not part.is_finished:
            merged.is_finished = False
            merged.remarks.append("Shard {}/{} did not finish: {}".format(*part.plan.shard, path))

    counted = set(merged.cases)
    for reason, cases in merged.left_out.items():
        merged.left_out[reason] = [case for case in dict.fromkeys(cases) if case not in counted]
        counted.update(cases)
    merged.health = latest_health(
        sorted(merged.health, key=lambda each: not each.is_healthy)
    )  # stuck anywhere is stuck
    merged.remarks = list(dict.fromkeys(merged.remarks))
    return merged


def _graver(one: Result, other: Result) -> Result:
    """Each shard makes the clean runs. What only one of them found there must not be lost."""
    grave, mild = sorted([one, other], key=lambda each: (not each.is_a_broken_test, VERDICTS.index(each.verdict)))
    if grave.is_a_broken_test or mild.verdict not in FAILING:
        return grave
    keys = {each.key for each in grave.findings}
    more = tuple(each for each in mild.findings if each.key not in keys)
    return dataclasses.replace(grave, findings=grave.findings + more)


def _joined(one: Coverage | None, other: Coverage | None) -> Coverage | None:
    """Shards don't say which statements they reached, so a file's share is that of the shard that reached most."""
    if one is None or other is None:
        return one or other
    best = {each.path: each for each in sorted([*one.files, *other.files], key=lambda each: each.reached)}
    unreached = set(other.unreached)
    return Coverage(tuple(best.values()), tuple(each for each in one.unreached if each in unreached))


def _require_one_search(parts: Sequence[tuple[Path, Results]]) -> None:
    first_path, first = parts[0][0], parts[0][1].plan
    count = first.shard[1]
    files: dict[int, Path] = {}
    for path, part in parts:
        plan = part.plan
        differing = {
            "command": plan.command != first.command,
            "build": plan.build != first.build,
            "manifests": plan.manifests != first.manifests,
            "tests": set(plan.tests) != set(first.tests),
            "kinds of fault": set(plan.kinds) != set(first.kinds),
            "number of shards": plan.shard[1] != count,
        }
        if any(differing.values()):
            what = ", ".join(name for name, differs in differing.items() if differs)
            raise HarnessError(
                f"{path} and {first_path} are not shards of one search. They differ in: {what}. "
                "Run each shard on the same commit, with the same options."
            )
        if plan.shard[0] in files and plan != _NO_PLAN:
            raise HarnessError(
                f"{files[plan.shard[0]]} and {path} are both shard {plan.shard[0]}/{count}. Name it once."
            )
        files[plan.shard[0]] = path
    if len(files) < count:
        missing = ", ".join(f"{index}/{count}" for index in range(1, min(count, 100) + 1) if index not in files)
        raise HarnessError(f"A part of the search is missing: shard {missing}. Name the results file of every shard.")


def require_writable(path: Path) -> None:
    """Find out before the work is done, and leave what is there as it is."""
    write_whole(path, "", dry_run=True)


def write_whole(path: Path, text: str, *, dry_run: bool = False) -> None:
    """The file appears whole or not at all."""
    draft = path.parent / f".{path.name}.{os.getpid()}.draft"
    try:
        if path.exists() and not path.is_file():
            raise HarnessError(f"Cannot write {path}: it is not an ordinary file. Name another.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", errors="replace")
            if not dry_run:
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from None


@dataclass(frozen=True)
class _Header:
    """All of the file but its cases."""

    plan: Plan
    is_finished: bool
    health: tuple[Health, ...] = ()
    left_out: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # faults, by the reason and the test
    tests_left_out: dict[str, list[str]] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    coverage: Coverage | None = None


@dataclass(frozen=True)
class _OldFields:
    """What a row of format 2 has in place of findings."""

    cause: str = ""
    differences: tuple[Difference, ...] = ()


_NO_PLAN = Plan("sweep", "", (), (), (1, 1), 0, "", "")


def save(path: Path, results: Results) -> None:
    left_out: dict[str, dict[str, list[str]]] = {}
    for reason, cases in results.left_out.items():
        for case in cases if reason != OTHER_SHARDS else ():  # those are in their own shards' files
            left_out.setdefault(reason, {}).setdefault(case.test, []).append(case.fault)
    health, remarks = tuple(latest_health(results.health)), tuple(results.remarks)
    header = _Header(
        results.plan, results.is_finished, health, left_out, results.tests_left_out, remarks, results.coverage
    )
    rows = []
    for case, result in results.earlier.items():
        if case not in results.cases:
            rows.append(_row(result) | {"earlier": True})
    rows += map(_row, results.cases.values())
    opening = json.dumps({"version": VERSION, **to_json(header)}).removesuffix("}")
    lines = ",\n".join(map(json.dumps, rows))
    write_whole(path, f'{opening}, "cases": [\n{lines}\n]}}\n')


def _row(result: Result) -> dict[str, Any]:
    """`cause` and `differences` sum up the findings for those who read the file with a tool such as jq."""
    differences = [row for finding in result.findings for row in finding.differences]
    cause = "; ".join(sorted({each.key for each in result.findings}))
    return {**to_json(result), "cause": cause, "differences": differences}


def load(path: Path) -> Results:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path} is not JSON: {error}. {_CURE}") from None
    version = content.get("version") if isinstance(content, dict) else None
    if version not in (1, 2, VERSION):
        raise HarnessError(
            f"{path} has format version {version!r}, and this kube-harness reads versions 1 to {VERSION}. "
            "Run the search again, or use the release that wrote it."
        )
    try:
        return _results(content, version)
    except ValueError as error:
        raise HarnessError(f"{path}: {error}. {_CURE}") from None


def _results(content: dict[str, Any], version: int) -> Results:
    if version == VERSION:
        header = from_json(_Header, content, "the file")
    else:
        remark = f"Results of format {version} don't say what was planned, so a missing shard would not be noticed."
        header = _Header(_NO_PLAN, is_finished=True, remarks=(remark,))
    if not 1 <= header.plan.shard[0] <= header.plan.shard[1]:
        raise ValueError("there is no shard {}/{}".format(*header.plan.shard))
    if not isinstance(content.get("cases"), list):
        raise ValueError('it has no list of "cases"')

    results = Results(header.plan, list(header.health), {}, {}, header.tests_left_out, list(header.remarks))
    results.coverage, results.is_finished = header.coverage, header.is_finished
    for reason, tests in header.left_out.items():
        for test, faults in tests.items():
            results.left_out.setdefault(reason, []).extend(Case(test, fault) for fault in faults)
    for number, row in enumerate(content["cases"], 1):
        result = from_json(Result, row, f"case {number}")
        if result.verdict not in VERDICTS:
            raise ValueError(
                f"case {number} has the verdict {result.verdict!r}, which is none of {', '.join(VERDICTS)}"
            )
        if version == 1:
            result = _from_format_1(result)
        elif version == 2:
            result = _from_format_2(result, from_json(_OldFields, row, f"case {number}"))
        place = results.earlier if row.get("earlier") else results.cases
        place[result.case] = _graver(place.get(result.case, result), result)
    return results


def _from_format_2(result: Result, old: _OldFields) -> Result:
    if result.verdict == PASS and not result.waiver and result.effect in ("refused", "declined"):
        return dataclasses.replace(result, verdict=DECLINED)
    fails_by_itself = not result.fault and result.verdict == ALARM and result.effect != "sample"
    if fails_by_itself or not (result.verdict in FAILING or old.cause or old.differences):
        return result
    finding = Finding(old.cause or f"{result.test} {result.fault}", result.reason, old.differences)
    return dataclasses.replace(result, findings=(finding,))


def _from_format_1(result: Result) -> Result:
    """It kept the waiver, the cause and the timeline only inside the reason, in a form that is now fixed."""
    lines = result.reason.splitlines() or [""]
    waived = re.match(r"Waived \((.*?)\): ", result.reason, re.DOTALL) if result.verdict == PASS else None
    first_subject = lines[1].partition(": ")[0] if len(lines) > 1 else ""
    cause = re.sub(r"\d+(\.\d+)?", "N", f"{lines[0]} {first_subject.strip()}").strip()
    timeline = lines[-1].partition("  timeline: ")[2]
    result = dataclasses.replace(result, waiver=waived[1] if waived else "", timeline=timeline)
    return _from_format_2(result, _OldFields(cause if result.verdict in FAILING else ""))
