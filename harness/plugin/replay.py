"""`--harness-fault` and the marker `harness_fault`: each test runs clean, as in a sweep, and then once with the fault.

The clean runs are made afresh each time. A stored baseline would go stale with the very fix that is being tried.
Only the repetitions that pytest-repeat makes of one test share them.
"""

import copy
from collections.abc import Generator

import pytest

from harness.errors import HarnessError
from harness.faults.catalogue import FaultSpec
from harness.plugin import options, trials
from harness.sweep.trial import Outcome, after_control

__tracebackhide__ = True


_FAULT = pytest.StashKey[FaultSpec]()
_REPETITION = "__pytest_repeat_step_number"


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("harness_fault") is None and not options.option(config, "fault"):
        return
    try:
        fault = FaultSpec.parse(options.option(config, "fault"))
    except HarnessError as error:
        raise pytest.UsageError(f"--harness-fault={error}") from None
    trials.check_all_by_default(config)
    config.pluginmanager.register(trials.Trials(config), trials.NAME)
    config.pluginmanager.register(Replay(fault))


def follow_markers(config: pytest.Config, items: list[pytest.Item]) -> None:
    """A sweep, and the option, have faults of their own for these tests."""
    for item in items:
        (holder, mark), *others = item.iter_markers_with_node("harness_fault")
        try:
            if any(node is holder for node, _ in others):
                raise HarnessError("a test has one fault. For several, give each to a pytest.param as its mark.")
            if mark.kwargs or len(mark.args) != 1 or not isinstance(mark.args[0], str):
                raise HarnessError('it takes one fault, as in harness_fault("crash_after create pods #2").')
            item.stash[_FAULT] = FaultSpec.parse(mark.args[0])
        except HarnessError as error:
            raise pytest.UsageError(f"{item.nodeid}: harness_fault: {error}") from None
    if not config.pluginmanager.has_plugin(trials.NAME):
        config.pluginmanager.register(trials.Trials(config), trials.NAME)
        config.pluginmanager.register(Replay(None))


class Replay:
    def __init__(self, fault: FaultSpec | None) -> None:
        """With no fault, it is for the marked tests alone."""
        self._fault = fault
        self._learnt: dict[tuple[object, ...], Outcome] = {}  # the last test's case, before it was run

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        fault = self._fault or item.stash.get(_FAULT, None)
        if fault and trials.is_sweepable(item) and trials.OUTCOME not in item.stash:
            case = (fault, *_less_repetition(item))
            if case not in self._learnt:
                outcome = _prepare(item, fault)
                self._learnt = {case: outcome} if outcome else {}
            if case in self._learnt:
                item.stash[trials.OUTCOME] = copy.copy(self._learnt[case])
        return (yield)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """A test that can't have the fault must not pass as if it had withstood it."""
        if not self._fault and _FAULT not in item.stash:
            return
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


def _prepare(item: pytest.Item, fault: FaultSpec) -> Outcome | None:
    """Makes the clean runs and the control run. None if the test does not pass with no fault."""
    clean = trials.run_clean(item)
    if not all(map(trials.has_passed, clean)):
        return None
    baseline, control = trials.baseline_of(clean), None
    if fault.control:
        control = trials.run_again(item, Outcome(fault.control, baseline), item)
        baseline = after_control(baseline, control)
    return Outcome(fault, baseline, control=control)


def _less_repetition(item: pytest.Item) -> tuple[object, ...]:
    """The same for each repetition of a test, and for no other test."""
    params = dict(item.callspec.params) if hasattr(item, "callspec") else {}
    if params.pop(_REPETITION, None) is None:
        return (item,)
    return item.nodeid.partition("[")[0], *map(id, params.values())
