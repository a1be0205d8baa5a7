"""`--harness-fault`: each test runs clean, as in a sweep, and then once with the fault.

The clean runs are made afresh each time. A stored baseline would go stale with the very fix that is being tried.
"""

from collections.abc import Generator

import pytest

from harness.errors import HarnessError
from harness.faults.catalogue import FaultSpec
from harness.plugin import options, trials
from harness.sweep.trial import Outcome, after_control

__tracebackhide__ = True


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    try:
        fault = FaultSpec.parse(options.option(config, "fault"))
    except HarnessError as error:
        raise pytest.UsageError(f"--harness-fault={error}") from None
    config.pluginmanager.register(trials.Trials(config))
    config.pluginmanager.register(Replay(fault))


class Replay:
    def __init__(self, fault: FaultSpec) -> None:
        self._fault = fault

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if trials.is_sweepable(item) and trials.OUTCOME not in item.stash:
            clean = trials.run_clean(item)
            if all(map(trials.has_passed, clean)):
                baseline, control = trials.baseline_of(clean), None
                if self._fault.control:
                    control = trials.run_again(item, Outcome(self._fault.control, baseline), item)
                    baseline = after_control(baseline, control)
                item.stash[trials.OUTCOME] = Outcome(self._fault, baseline, control=control)
        return (yield)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """A test that can't have the fault must not pass as if it had withstood it."""
        if not trials.is_sweepable(item):
            pytest.fail("--harness-fault needs a test that uses the `controller` fixture.", pytrace=False)
        if trials.OUTCOME not in item.stash:
            pytest.skip("the test does not pass with no fault")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        outcome = item.stash.get(trials.OUTCOME, None)
        if outcome and outcome.fault and outcome.fault.is_control and not outcome.is_breakdown:
            # It is there to be compared with, and may fail.
            report.outcome, report.longrepr = "passed" if report.when != "setup" or report.passed else "skipped", None
            if report.skipped:
                report.longrepr = (str(item.path), 0, "the control run failed in its set-up")
            vars(report)["harness_word"] = "control" if report.when == "call" else ""
            return report
        if outcome and report.when == "call" and report.passed:
            vars(report)["harness_word"] = "clean" if not outcome.fault else "slow" if outcome.lateness else ""
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """So that the last line reads "1 failed, 3 clean"."""
        word = getattr(report, "harness_word", "")
        return (word, ".", word.upper()) if word else None
