"""The pytest side of `kube-harness sweep`, which loads it with `-p`: one session to learn, and one for the cases."""

import os
import time
from collections.abc import Generator
from pathlib import Path

import allure
import pytest

from harness.faults.catalogue import FaultSpec
from harness.plugin import markers, options, trials
from harness.sweep.baseline import CLEAN_RUNS, Baseline
from harness.sweep.commands import replay_command
from harness.sweep.confirmation import Confirmation
from harness.sweep.exchange import Chosen, Exchange, Learnt, Order
from harness.sweep.results import ALARM, UNSTABLE, Result
from harness.sweep.trial import NotReached, Outcome

__tracebackhide__ = True

_IS_ORDERED = pytest.StashKey[bool]()
_IS_LEFT_OUT = pytest.StashKey[bool]()
_MOST_LINES = 8


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--harness-sweep-folder", type=Path, help="private to `kube-harness sweep`")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    if options.option(config, "fault"):
        raise pytest.UsageError("A sweep chooses its own faults. Narrow them with --faults, or replay one with pytest.")
    exchange = Exchange(config.getoption("harness_sweep_folder"))
    order = exchange.order()
    config.option.maxfail = 0
    if getattr(config.option, "dist", "no") != "no":  # keep the plan's order, and tell apart runs of one test
        config.option.dist, config.option.maxschedchunk = "load", 1
    config.pluginmanager.register(trials.Trials(config))
    config.pluginmanager.register(Cases(exchange, order) if order.cases else Learning(exchange))


class Learning:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._runs: list[Outcome] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        count = len(items)
        items[:] = filter(trials.is_sweepable, items)
        self._exchange.post(Chosen([item.nodeid for item in items], count - len(items)))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if trials.OUTCOME in item.stash:
            return (yield)
        self._runs = trials.run_clean(item, CLEAN_RUNS - 1)
        if all(map(trials.has_passed, self._runs)):
            self._runs.append(item.stash.setdefault(trials.OUTCOME, Outcome()))
        handled = yield
        self._exchange.post(self._lesson(item))
        return handled

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if trials.OUTCOME not in item.stash:
            pytest.skip("the test does not pass with no fault")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.skipped and (outcome := item.stash.get(trials.OUTCOME, None)):  # an expected failure counts as one
            outcome.failure, outcome.observation = "", None
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        is_last = bool(self._runs) and item.stash[trials.OUTCOME] is self._runs[-1]
        if is_last and (result := _instability(item, trials.baseline_of(self._runs))):
            allure.dynamic.tag(UNSTABLE)
            allure.attach(result.reason, UNSTABLE, allure.attachment_type.TEXT)

    def _lesson(self, item: pytest.Item) -> Learnt:
        last = self._runs[-1]
        if last.failure:
            return Learnt(item.nodeid, [], _result(item, last, ALARM, f"It fails with no fault: {last.failure}"))
        if not trials.has_passed(last):
            return Learnt(item.nodeid, [], None)
        baseline = trials.baseline_of(self._runs)
        return Learnt(item.nodeid, baseline.runs, _instability(item, baseline))


class Cases:
    def __init__(self, exchange: Exchange, order: Order) -> None:
        self._exchange, self._order = exchange, order
        self._confirmations = {test: Confirmation(Baseline(runs)) for test, runs in order.runs.items()}
        self._has_run_one = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        tests = {item.nodeid: item for item in items}
        cases = (case for case in self._order.cases if case.test in tests)
        items[:] = [trials.copy_of(tests[case.test], Outcome(FaultSpec.parse(case.fault))) for case in cases]
        for item in items:
            item.stash[_IS_ORDERED] = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        if _IS_ORDERED not in item.stash:
            return (yield)
        is_late = self._has_run_one and self._order.deadline and time.time() > self._order.deadline
        if is_late or self._exchange.is_called_off:
            item.stash[_IS_LEFT_OUT] = True
            return (yield)
        self._has_run_one = True
        first, confirmation = item.stash[trials.OUTCOME], self._confirmations[item.nodeid]
        first.baseline = confirmation.baseline
        handled = yield
        assert first.fault
        if not item.session.shouldfail:  # a cluster that can't start is nobody's verdict
            waiver = markers.waiver_of(item, first.fault)
            verdict, reason = confirmation.judge(first, waiver, lambda run: trials.run_again(item, run, nextitem))
            self._exchange.post(_result(item, first, verdict, reason))
            if (news := _instability(item, confirmation.baseline)) and news != _instability(item, first.baseline):
                self._exchange.post(news)
        first.observation = None  # pytest keeps its items to the end
        return handled

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if _IS_LEFT_OUT in item.stash:
            pytest.skip("left out, by --budget or -x")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """In Allure, a fault that never fired is neither green nor red."""
        try:
            yield
        except NotReached as error:
            pytest.skip(f"not-reached: {error}")


def _instability(item: pytest.Item, baseline: Baseline) -> Result | None:
    lines = baseline.instabilities()[:_MOST_LINES]
    reason = "\n  ".join(["Its clean runs end differently", *lines])
    return _result(item, Outcome(seconds=baseline.seconds), UNSTABLE, reason) if lines else None


def _result(item: pytest.Item, run: Outcome, verdict: str, reason: str) -> Result:
    invocation, fault = item.config.invocation_params, str(run.fault or "")
    test = f"{os.path.relpath(item.path, invocation.dir)}::{item.nodeid.partition('::')[2]}"
    replay = replay_command(test, fault, item.config.args, invocation.args)
    return Result(item.nodeid, fault, verdict, reason, replay, round(run.seconds, 2))
