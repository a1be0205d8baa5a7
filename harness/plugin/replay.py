"""`--harness-fault` and the marker `harness_fault`: each test runs clean, and then as one case of a search.

The clean runs are made afresh each time. Stored ones would go stale with the very fix that is being tried. Only the
repetitions that pytest-repeat makes of one test share them.

A case may take several runs, and which of them decides is known only at the end. So their reports are kept back, and
pytest hears of that one alone.
"""

import pytest
from _pytest.runner import runtestprotocol

from harness.errors import HarnessError
from harness.faults import catalogue
from harness.faults.spec import FaultSpec
from harness.plugin import markers, options, trials
from harness.search.confirmation import Confirmation, Verdict
from harness.search.results import ALARM, DECLINED, ERROR, NOT_REACHED, SLOW, UNSTABLE
from harness.search.runs import Attempt, Judgement, Run

__tracebackhide__ = True


_FAULT = pytest.StashKey[FaultSpec]()
_REPETITION = "__pytest_repeat_step_number"


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("harness_fault") is None and not options.option(config, "fault"):
        return
    try:
        fault = catalogue.parse(options.option(config, "fault"))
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
            item.stash[_FAULT] = catalogue.parse(mark.args[0])
        except HarnessError as error:
            raise pytest.UsageError(f"{item.nodeid}: harness_fault: {error}") from None
    if not config.pluginmanager.has_plugin(trials.NAME):
        config.pluginmanager.register(trials.Trials(config), trials.NAME)
        config.pluginmanager.register(Replay(None))


class Replay:
    """The plugin. With no fault of its own, it is for the marked tests alone."""

    def __init__(self, fault: FaultSpec | None) -> None:
        self._fault = fault
        self._learnt: dict[tuple[object, ...], tuple[Run, ...]] = {}  # the last test's clean runs
        self._trials: list[trials.Trial] = []
        self._item: pytest.Item

    def run(self, attempt: Attempt) -> Run:
        self._trials.append(trials.run_again(self._item, attempt, self._item))
        return self._trials[-1].run

    def ease_the_load(self, suspicion: Judgement | None = None, *, only_if_crowded: bool = False) -> bool:
        return False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        trial = item.stash.get(trials.TRIAL, None)
        fault = self._fault or item.stash.get(_FAULT, None)
        if trial:
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            trial.reports = runtestprotocol(item, log=False, nextitem=nextitem)
            if not trial.attempt.fault:
                _tell_of(item, trial.reports, "clean")
            item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        elif fault and trials.is_sweepable(item):
            self._replay(item, fault)
            _tear_down(item, nextitem)
        else:
            return None
        return True

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """A test that can't have the fault must not pass as if it had withstood it."""
        if (self._fault or _FAULT in item.stash) and not trials.is_sweepable(item):
            pytest.fail("--harness-fault needs a test that uses the `controller` fixture.", pytrace=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """So that the last line reads "1 failed, 3 clean"."""
        word = getattr(report, "harness_word", "")
        return (word, ".", word.upper()) if word else None

    def _replay(self, item: pytest.Item, fault: FaultSpec) -> None:
        self._item, self._trials = item, []
        key = _less_repetition(item)
        confirmation = Confirmation(self, self._learnt.get(key, ()))
        if key not in self._learnt:
            if not confirmation.learn().has_passed:
                return  # that run's own report says why
            self._learnt = {key: confirmation.references.clean}
        verdict = confirmation.verdict_on(fault)
        deciding = [each for each in self._trials if each.run is verdict.run and each.attempt.fault]
        reports = deciding[-1].reports if deciding else _made_up_reports(item)
        _tell_of(
            item,
            _as_judged(item, reports, verdict, markers.waiver_of(item, fault)),
            "slow" * (verdict.judgement.verdict == SLOW),
        )


def _as_judged(
    item: pytest.Item, reports: list[pytest.TestReport], verdict: Verdict, waiver: str
) -> list[pytest.TestReport]:
    judgement = verdict.judgement
    told = "\n  ".join([judgement.reason, *(each.message for each in judgement.findings)])
    main = next((each for each in reports if not each.passed), reports[min(1, len(reports) - 1)])
    if judgement.verdict in (ALARM, UNSTABLE) and waiver:
        main.outcome, main.wasxfail = "skipped", waiver
    elif judgement.verdict in (ALARM, ERROR) and main.failed:
        pass  # it has the whole story, with the timeline
    elif judgement.verdict == UNSTABLE and main.failed:
        main.sections.insert(0, (UNSTABLE, told))
    elif judgement.verdict in (ALARM, UNSTABLE, ERROR, NOT_REACHED):
        main.outcome, main.longrepr = "failed", told + ". So it proves nothing." * (judgement.verdict == NOT_REACHED)
    elif judgement.verdict == DECLINED:
        main.outcome, main.longrepr = "skipped", (str(item.path), item.location[1] or 0, f"{DECLINED}: {told}")
    else:
        main.outcome, main.longrepr = "passed", None
    main.sections += [("note", each.message) for each in judgement.notes]
    return reports


def _tell_of(item: pytest.Item, reports: list[pytest.TestReport], word: str) -> None:
    for report in reports:
        if report.when == "call" and report.passed:
            vars(report)["harness_word"] = word
        item.ihook.pytest_runtest_logreport(report=report)


def _made_up_reports(item: pytest.Item) -> list[pytest.TestReport]:
    """For a case that needed no run to show that it can't be reached."""
    phases = ("setup", "call", "teardown")
    return [pytest.TestReport(item.nodeid, item.location, {}, "passed", None, when) for when in phases]  # type: ignore[arg-type]


def _tear_down(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    """Each run was told that the same test comes next, so wider fixtures are still up."""
    call = pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(nextitem), "teardown")
    if call.excinfo:
        item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))


def _less_repetition(item: pytest.Item) -> tuple[object, ...]:
    """The same for each repetition of a test, and for no other test."""
    params = dict(item.callspec.params) if hasattr(item, "callspec") else {}
    if params.pop(_REPETITION, None) is None:
        return (item,)
    return item.nodeid.partition("[")[0], *map(id, params.values())
