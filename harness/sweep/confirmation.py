"""From a case's first run to its verdict. An alarm stands only if it comes twice."""

from collections.abc import Callable

from harness.report.artifacts import PAGE
from harness.sweep.baseline import Baseline
from harness.sweep.results import ALARM, PASS, UNSTABLE, WAIVED
from harness.sweep.trial import Outcome


class Confirmation:
    """For one test, on one worker."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self._has_control = False

    def judge(self, first: Outcome, waiver: str | None, run: Callable[[Outcome], Outcome]) -> tuple[str, str]:
        """The verdict and its reason."""
        verdict, reason = first.verdict()
        if verdict == ALARM and waiver:
            return PASS, f"{WAIVED} ({waiver}): {reason}"
        if verdict not in (ALARM, UNSTABLE):
            return verdict, reason
        if first.observation and self._learns_more(run):
            return self.judge(run(Outcome(first.fault, self.baseline)), waiver, run)
        if verdict == ALARM and run(Outcome(first.fault, self.baseline, is_rerun=True)).verdict()[0] != ALARM:
            verdict, reason = UNSTABLE, f"Once, and not in a rerun: {reason}"
        return verdict, f"{reason}\n  timeline: {first.artifacts}/{PAGE}" if first.artifacts else reason

    def _learns_more(self, run: Callable[[Outcome], Outcome]) -> bool:
        """The clean runs were made on another cluster, whose own ports and certificates may be in the objects."""
        if self._has_control:
            return False
        self._has_control = True
        control = run(Outcome()).observation
        if not control or not (self.baseline.differences(control) or self.baseline.surplus(control)):
            return False
        self.baseline = self.baseline.excusing(control)
        return True
