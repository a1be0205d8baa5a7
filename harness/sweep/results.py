"""Verdicts, the file that holds them, and what they add up to.

The file has all that the summary and the page show, so that shards from other machines merge with nothing lost.
"""

import dataclasses
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import HarnessError
from harness.sweep.baseline import Difference
from harness.sweep.plan import Case

VERSION = 2

PASS, ALARM, SLOW, UNSTABLE, NOT_REACHED, ERROR = VERDICTS = (
    "pass",
    "alarm",
    "slow",
    "unstable",
    "not-reached",
    "error",
)
ON_A_SAMPLE = "sample"  # marks what explore found with no fault
_GRAVITY = (NOT_REACHED, PASS, SLOW, ERROR, UNSTABLE, ALARM)
_FORMS = {"test": str, "fault": str, "verdict": str, "reason": str, "replay": str, "seconds": int | float}
_OPTIONAL_TEXTS = ("waiver", "cause", "timeline", "effect")
_CURE = "Name a file that `kube-harness sweep --json` wrote."


class Moment(NamedTuple):
    """One row of a case's timeline."""

    at: str
    lane: str
    text: str


@dataclass(frozen=True)
class Result:
    """With no `fault`, it is about the clean runs: an alarm if the test failed, unstable if they differed."""

    test: str
    fault: str
    verdict: str
    reason: str
    replay: str
    seconds: float
    waiver: str = ""  # why its alarm is accepted
    cause: str = ""  # the same for cases that went wrong in the same way
    timeline: str = ""  # the path of the whole timeline's page
    differences: tuple[Difference, ...] = ()
    moments: tuple[Moment, ...] = ()
    effect: str = ""  # of an edit: "refused", "declined", "none" or "changed"; or ON_A_SAMPLE

    @property
    def case(self) -> Case:
        return Case(self.test, self.fault)

    @property
    def is_a_case(self) -> bool:
        """Whether it judges the controller. A test of the user's that fails with no fault may itself be wrong."""
        return bool(self.fault) or self.effect == ON_A_SAMPLE

    @property
    def word(self) -> str:
        """The verdict as it is counted and shown."""
        return "waived" if self.waiver else self.verdict


def merge(results: Iterable[Result]) -> list[Result]:
    """One result for each case. Of two, the graver stands, so that the order of the files doesn't matter."""
    merged: dict[Case, Result] = {}
    for result in results:
        other = merged.get(result.case)
        if other is None or _GRAVITY.index(result.verdict) > _GRAVITY.index(other.verdict):
            merged[result.case] = result
    return list(merged.values())


def by_cause(results: Iterable[Result], verdict: str) -> list[list[Result]]:
    """The results with this verdict, in groups. One whose cause is not known stands alone."""
    groups: dict[str | Case, list[Result]] = {}
    for result in results:
        if result.verdict == verdict:
            groups.setdefault(result.cause or result.case, []).append(result)
    return list(groups.values())


def exit_code(results: Iterable[Result]) -> int:
    """1 blames the controller. 2 says that the sweep could not show what it was asked to."""
    of_cases, of_clean_runs = set[str](), set[str]()
    for result in results:
        (of_cases if result.is_a_case else of_clean_runs).add(result.verdict)
    if of_clean_runs & {ALARM, ERROR}:
        return 2
    if (of_cases | of_clean_runs) & {ALARM, UNSTABLE}:
        return 1
    if ERROR in of_cases or not of_cases & {PASS, SLOW}:
        return 2
    return 0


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


def save(path: Path, results: Iterable[Result]) -> None:
    rows = ",\n".join(json.dumps(vars(each)) for each in results)
    write_whole(path, f'{{"version": {VERSION}, "cases": [\n{rows}\n]}}\n')


def load(path: Path) -> list[Result]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{path} is not JSON: {error}. {_CURE}") from None
    version = content.get("version") if isinstance(content, dict) else None
    if version not in (1, VERSION):
        raise HarnessError(
            f"{path} has format version {version!r}, and this kube-harness reads versions 1 and {VERSION}. "
            "Run the sweep again, or use the release that wrote it."
        )
    if not isinstance(content.get("cases"), list):
        raise HarnessError(f'{path} has no list of "cases". {_CURE}')
    results = [_result(row, f"{path}, case {number}") for number, row in enumerate(content["cases"], 1)]
    return [_from_version_1(each) for each in results] if version == 1 else results


def _result(row: Any, where: str) -> Result:
    if not isinstance(row, dict) or not all(isinstance(row.get(name), form) for name, form in _FORMS.items()):
        raise HarnessError(f"{where} must have {', '.join(_FORMS)}, but it is {json.dumps(row)[:200]}.")
    if row["verdict"] not in VERDICTS:
        raise HarnessError(f"{where}: the verdict {row['verdict']!r} is none of {', '.join(VERDICTS)}.")
    fields = {name: row[name] for name in _FORMS}
    for name in _OPTIONAL_TEXTS:
        fields[name] = row.get(name, "")
        if not isinstance(fields[name], str):
            raise HarnessError(f'{where}: "{name}" must be a text. {_CURE}')
    for name, form in (("differences", Difference), ("moments", Moment)):
        rows = row.get(name, [])
        if not isinstance(rows, list) or not all(map(_is_three_texts, rows)):
            raise HarnessError(f'{where}: "{name}" must be a list of rows of three texts. {_CURE}')
        fields[name] = tuple(form(*each) for each in rows)
    return Result(**fields)


def _is_three_texts(row: object) -> bool:
    return isinstance(row, list) and len(row) == 3 and all(isinstance(each, str) for each in row)


def _from_version_1(result: Result) -> Result:
    """Version 1 kept the waiver, the cause and the timeline only inside the reason, in a form that is now fixed."""
    lines = result.reason.splitlines() or [""]
    waived = re.match(r"Waived \((.*?)\): ", result.reason, re.DOTALL) if result.verdict == PASS else None
    first_subject = lines[1].partition(": ")[0] if len(lines) > 1 else ""
    return dataclasses.replace(
        result,
        waiver=waived[1] if waived else "",
        cause=re.sub(r"\d+(\.\d+)?", "N", f"{lines[0]} {first_subject.strip()}").strip(),
        timeline=lines[-1].partition("  timeline: ")[2],
    )
