"""The median case of a sweep, against the clean test with its settling time.

A case is timed whole: a new namespace and controller, the test, the fault, settling, the checks and the clean-up.
The clean test is timed only from its first step until the cluster is at rest.
"""

import io
import statistics
import sys

from rich.console import Console

from benchmarks.common import ROOT, Pair
from harness.faults.catalogue import KINDS
from harness.sweep.agenda import Agenda
from harness.sweep.driver import Sweep


def measure(shards: int = 5) -> Pair:
    """Seconds for the median case, and for the median of those cases' clean tests. One shard is a fair sample."""
    agenda = Agenda(KINDS, (1, shards))
    sweep = Sweep([str(ROOT / "e2e"), "-m", "happy_path", "-n", "1"], agenda)
    sweep.run(Console(file=sys.stderr if sys.stderr.isatty() else io.StringIO()))
    cases = [each for each in agenda.results.values() if each.fault and each.verdict != "not-reached"]
    clean = {test: statistics.median(run.seconds for run in runs) for test, runs in agenda.runs.items()}
    return statistics.median(each.seconds for each in cases), statistics.median(clean[each.test] for each in cases)
