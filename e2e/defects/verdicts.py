"""What counts as catching a defect: an AssertionError in the step of the test that the marker names."""

from collections import Counter, defaultdict
from typing import NamedTuple

from e2e.story import IN_STEP

CAUGHT, PASSED = "caught", "passed"


def judge(phase, outcome, error, intended_steps):
    if outcome == "passed":
        return PASSED
    if phase != "call" or not isinstance(error, AssertionError):
        return f"{type(error).__name__ if error else outcome} in {phase}"
    notes = getattr(error, "__notes__", [])
    steps = [note.removeprefix(IN_STEP) for note in notes if note.startswith(IN_STEP)]
    if set(steps) & set(intended_steps):
        return CAUGHT
    return f"failed in the step '{steps[0]}'" if steps else "failed outside any step"


class Row(NamedTuple):
    defect: str
    test: str
    verdict: str
    ok: bool


def tabulate(defects, runs):
    """One row for each defect and test, from runs of (defect or None, test, verdict)."""
    verdicts = defaultdict(Counter)
    for defect, test, verdict in runs:
        verdicts[defect, test][verdict] += 1

    rows = []
    for defect in defects:
        tests = sorted(test for each, test in verdicts if each == defect)
        for test in tests:
            rows.append(Row(defect, test, *_summarize(verdicts[defect, test], verdicts[None, test])))
        if not tests:
            rows.append(Row(defect, "", "no test ran", False))
    return rows


def _summarize(verdicts, control):
    if set(control) != {PASSED}:
        return f"with no defect: {', '.join(set(control) - {PASSED}) or 'not run'}", False
    if set(verdicts) == {CAUGHT}:
        return CAUGHT if verdicts[CAUGHT] == 1 else f"{CAUGHT} {verdicts[CAUGHT]} times", True
    words = (("SURVIVED" if verdict == PASSED else verdict, count) for verdict, count in verdicts.items())
    return ", ".join(word if len(verdicts) == count == 1 else f"{word} ({count})" for word, count in words), False
