"""Verdicts, the file that holds them, and what they add up to."""

import dataclasses
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.sweep import store
from harness.sweep.plan import Case

PASS, ALARM, SLOW, UNSTABLE, NOT_REACHED = VERDICTS = ("pass", "alarm", "slow", "unstable", "not-reached")
WAIVED = "Waived"  # how the reason of an accepted alarm begins

_GRAVITY = (NOT_REACHED, PASS, SLOW, UNSTABLE, ALARM)


@dataclass(frozen=True)
class Result:
    """With no `fault`, it is about the clean runs: an alarm if the test failed, unstable if they differed."""

    test: str
    fault: str
    verdict: str
    reason: str
    replay: str
    seconds: float

    @property
    def case(self) -> Case:
        return Case(self.test, self.fault)

    @property
    def is_waived(self) -> bool:
        return self.verdict == PASS and self.reason.startswith(WAIVED)

    @property
    def cause(self) -> str:
        """What went wrong and in which field, without the counts and values that differ from case to case."""
        headline, *details = self.reason.splitlines()[:2] or [""]
        return re.sub(r"\d+(\.\d+)?", "N", " ".join([headline, *(each.partition(": ")[0] for each in details)]))


def save(path: Path, results: Iterable[Result]) -> None:
    store.write(path, cases=[dataclasses.asdict(each) for each in results])


def load(path: Path) -> list[Result]:
    rows = store.read(path).get("cases")
    if not isinstance(rows, list):
        raise HarnessError(f'{path} has no list of "cases". Name a file that `kube-harness sweep --json` wrote.')
    return [_result(row, f"{path}, case {number}") for number, row in enumerate(rows, 1)]


def merge(results: Iterable[Result]) -> list[Result]:
    """One result for each case. Of two, the graver stands, so that the order of the files doesn't matter."""
    merged: dict[Case, Result] = {}
    for result in results:
        merged[result.case] = max(merged.get(result.case, result), result, key=lambda r: _GRAVITY.index(r.verdict))
    return list(merged.values())


def by_cause(results: Iterable[Result]) -> list[list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.cause, []).append(result)
    return list(groups.values())


def exit_code(results: Iterable[Result]) -> int:
    bad = [each for each in results if each.verdict in (ALARM, UNSTABLE)]
    return 2 if any(each.verdict == ALARM and not each.fault for each in bad) else 1 if bad else 0


def _result(row: object, where: str) -> Result:
    kinds = {field.name: (int, float) if field.type is float else (str,) for field in dataclasses.fields(Result)}
    if not isinstance(row, dict) or not all(isinstance(row.get(name), kind) for name, kind in kinds.items()):
        raise HarnessError(f"{where} must have {', '.join(kinds)}, but it is {json.dumps(row)[:200]}.")
    if row["verdict"] not in VERDICTS:
        raise HarnessError(f"{where}: the verdict {row['verdict']!r} is none of {', '.join(VERDICTS)}.")
    return Result(**{name: row[name] for name in kinds})
