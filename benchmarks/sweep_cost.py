"""The median case of a sweep, against the clean test with its settling time.

A case is timed whole: a new namespace and controller, the test, the fault, settling, the checks and the clean-up.
The clean test is timed only from its first step until the cluster is at rest.
"""

import io
import statistics
import sys

from rich.console import Console

from benchmarks.common import ROOT, Pair
from harness.search.agenda import Agenda
from harness.search.driver import Driver
from harness.search.plan import GROUPS
from harness.search.results import Plan


def measure(shards: int = 5) -> Pair:
    """Seconds for the median case, and for the median of those cases' clean tests. One shard is a fair sample."""
    agenda = Agenda(Plan("sweep", "", (), GROUPS["all"], (1, shards), 0, "", ""))
    sweep = Driver([str(ROOT / "e2e"), "-m", "happy_path", "-n", "1"], agenda)
    sweep.run(Console(file=sys.stderr if sys.stderr.isatty() else io.StringIO()))
    cases = [each for each in agenda.results.cases.values() if each.fault and each.verdict != "not-reached"]
    clean = {test: statistics.median(run.seconds for run in runs) for test, runs in agenda.outlines.items()}
    return statistics.median(each.seconds for each in cases), statistics.median(clean[each.test] for each in cases)
