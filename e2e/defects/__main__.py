"""`python -m e2e.defects [pytest options]`: one pytest run for all defects, then a table of verdicts."""

import sys

import pytest

from e2e.defects.verdicts import CAUGHT, PASSED, tabulate
from reference.defects import MANIFEST_DEFECTS, upstream


class Tally:
    def __init__(self):
        self.runs = []
        self.surprises = []

    def pytest_runtest_logreport(self, report):
        if run := getattr(report, "defect_run", None):
            self.runs.append(run)
        if report.failed and not _is_caught(report):
            self.surprises.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        """Here a failure is the good news, and a pass with a defect is the bad."""
        if _is_caught(report):
            return CAUGHT, "c", (CAUGHT.upper(), {"green": True})
        defect, _, verdict = getattr(report, "defect_run", (None, None, None))
        if defect and verdict == PASSED:
            return "survived", "S", ("SURVIVED", {"red": True})
        return None


def _is_caught(report):
    return getattr(report, "defect_run", [None])[-1] == CAUGHT


def main(arguments):
    tally = Tally()
    status = pytest.main(["e2e", "-p", "e2e.defects.cases", *arguments], plugins=[tally])
    if not tally.runs:
        return status or 1

    rows = tabulate([*upstream.DEFECTS, *MANIFEST_DEFECTS], tally.runs)
    lines = [("defect", "test", "verdict"), *(row[:3] for row in rows)]
    defects, tests = (max(len(line[column]) for line in lines) for column in (0, 1))
    print()
    for defect, test, verdict in lines:
        print(f"{defect:{defects}}  {test:{tests}}  {verdict}")

    good = sum(row.ok for row in rows)
    print(f"\n{good} passed, {len(rows) - good} failed")
    finished = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return 0 if finished and good == len(rows) and not tally.surprises else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
