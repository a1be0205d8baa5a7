"""Hooks that make a test's run a trial, and the means to run one test many times in a session.

Each extra run is a copy of the collected item, under the same node ID. Parametrizing would change the IDs that
users select tests by.
"""

import contextlib
import re
import sysconfig
import time
from collections.abc import Generator, Iterator
from pathlib import Path

import allure
import pytest

import harness
from harness.controllers.controller import Controller
from harness.errors import Breakdown, CheckFailed, ControllerDied, ExpectationFailed, HarnessError
from harness.faults.base import CaseOver, NotReached
from harness.host.redaction import redact
from harness.plugin import markers, options, project
from harness.plugin.session import VARIANT
from harness.run.testrun import TestRun
from harness.sweep.baseline import CLEAN_RUNS, Baseline
from harness.sweep.trial import Outcome, Trial

__tracebackhide__ = True

NAME = "harness-trials"
OUTCOME = pytest.StashKey[Outcome]()
_TRIAL = pytest.StashKey[Trial]()
_PREVIOUS = "previous_release"
_MOST_LINES = 14


class Trials:
    def __init__(self, config: pytest.Config) -> None:
        self._recovery = float(options.option(config, "recovery"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        began = time.monotonic()
        result = yield
        if outcome := item.stash.get(OUTCOME, None):
            outcome.seconds = time.monotonic() - began
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if outcome := item.stash.get(OUTCOME, None):
            item.stash[VARIANT] = f"{outcome.fault or ''}{' again' * outcome.is_rerun}"
            allure.dynamic.parameter("fault", str(outcome.fault or "none"))
        with _unless_by_design(item):
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """A test that was left in one of its fixtures has no body to run."""
        trial = pyfuncitem.stash.get(_TRIAL, None)
        return True if trial and trial.was_left else None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        """The fault is in force from here, since later fixtures often do the controller's first work."""
        value = yield
        stash = request.node.stash
        if isinstance(value, TestRun) and OUTCOME in stash:
            value.needs_new_process = not stash[OUTCOME].may_reuse
            fault = stash[OUTCOME].fault
            if fault and fault.kind == "upgrade" and project.has_previous_release(request):
                value.first_release = request.getfixturevalue(_PREVIOUS)
        if isinstance(value, Controller) and OUTCOME in stash and _TRIAL not in stash:
            test_run, ignored = request.getfixturevalue("_harness_run"), markers.ignored_by(request.node)
            next_release = test_run.release if project.has_previous_release(request) else None
            stash[_TRIAL] = Trial(test_run, stash[OUTCOME], self._recovery, ignored, next_release)
            request.addfinalizer(lambda: _disarm(stash))
        return value

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with _unless_by_design(item):
            yield
        if trial := item.stash.get(_TRIAL, None):
            trial.conclude()
            if lateness := item.stash[OUTCOME].lateness:
                allure.dynamic.tag("slow")
                item.add_report_section("call", "slow", lateness)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        outcome, trial = item.stash.get(OUTCOME, None), item.stash.get(_TRIAL, None)
        if outcome and report.failed and not outcome.failure:
            error = call.excinfo.value if call.excinfo else report.longrepr
            if not isinstance(error, NotReached):
                outcome.failure = trial.explain(_gist(error)) if trial else _gist(error)
                outcome.is_breakdown = _is_our_failure(call) or bool(trial and trial.has_broken_down)
                outcome.cause = outcome.cause or _cause(item, call, outcome)
            if outcome.excuse_by_control():
                report.outcome, report.wasxfail = "skipped", outcome.remark
                return report
            is_alarm = outcome.fault and outcome.has_fired and not outcome.is_breakdown
            waiver = markers.waiver_of(item, outcome.fault) if outcome.fault and is_alarm else None
            if waiver:
                report.outcome, report.wasxfail = "skipped", waiver
        return report


def check_all_by_default(config: pytest.Config) -> None:
    if not options.option(config, "checks"):
        config.option.harness_checks = "all"


def is_sweepable(item: pytest.Item) -> bool:
    return isinstance(item, pytest.Function) and "controller" in item.fixturenames


def copy_of(item: pytest.Item, outcome: Outcome) -> pytest.Item:
    assert isinstance(item, pytest.Function)
    copy = type(item).from_parent(
        item.parent,
        name=item.name,
        originalname=item.originalname,
        callspec=getattr(item, "callspec", None),
        fixtureinfo=item._fixtureinfo,
    )
    copy.own_markers[:] = item.own_markers
    copy.stash[OUTCOME] = outcome
    return copy


def run_again(item: pytest.Item, outcome: Outcome, nextitem: pytest.Item | None) -> Outcome:
    item.ihook.pytest_runtest_protocol(item=copy_of(item, outcome), nextitem=nextitem)
    return outcome


def run_clean(item: pytest.Item, times: int = CLEAN_RUNS) -> list[Outcome]:
    """Runs that come before the item's own. They stop at one that doesn't pass."""
    outcomes: list[Outcome] = []
    while len(outcomes) < times and all(map(has_passed, outcomes)):
        outcomes.append(run_again(item, Outcome(), item))
    return outcomes


def has_passed(outcome: Outcome) -> bool:
    return bool(outcome.observation) and not outcome.failure


def baseline_of(outcomes: list[Outcome]) -> Baseline:
    return Baseline([each.observation for each in outcomes if each.observation])


@contextlib.contextmanager
def _unless_by_design(item: pytest.Item) -> Iterator[None]:
    try:
        yield
    except (Exception, CaseOver, pytest.fail.Exception) as error:
        trial = item.stash.get(_TRIAL, None)
        if not (trial and trial.excuses(error)):
            raise


def _disarm(stash: pytest.Stash) -> None:
    trial = stash[_TRIAL]
    del stash[_TRIAL]
    trial.disarm()


def _is_our_failure(call: pytest.CallInfo[None]) -> bool:
    """A breakdown, or an error that the harness never raises on purpose, with no code of the user's in it."""
    error = call.excinfo and call.excinfo.value
    is_unforeseen = isinstance(error, Exception) and not isinstance(error, HarnessError | AssertionError)
    return isinstance(error, Breakdown) or (is_unforeseen and not _users_line(call))


def _cause(item: pytest.Item, call: pytest.CallInfo[None], outcome: Outcome) -> str:
    """From what failed and where, and never from the words of a message."""
    error = call.excinfo and call.excinfo.value
    if outcome.differences:
        return "differs in " + re.sub(r"\d+", "N", outcome.differences[0].subject)
    if isinstance(error, CheckFailed):
        return f"check {error.check} in {item.nodeid}"
    line = "" if isinstance(error, ControllerDied) else _users_line(call)  # a death is noticed wherever the test is
    place = f"at {line}" if line else f"in {item.nodeid}"
    if outcome.is_breakdown or (call.when == "setup" and not line):
        place = f"in {call.when}"
    return f"{type(error).__name__} {place}"


def _users_line(call: pytest.CallInfo[None]) -> str:
    """The last place in the traceback that is neither the harness's nor a library's."""
    not_the_users = [Path(harness.__file__).parent, Path(pytest.__file__).parents[1]]
    not_the_users += [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    for entry in reversed(call.excinfo.traceback if call.excinfo else []):
        if isinstance(entry.path, Path) and not any(map(entry.path.is_relative_to, not_the_users)):
            return f"{entry.path.name}:{entry.lineno + 1}"
    return ""


def _gist(error: object) -> str:
    """A failure up to its first blank line, which is where ours go on to the timeline."""
    text = "\n".join(redact(str(error)).strip().partition("\n\n")[0].splitlines()[:_MOST_LINES])
    return text if isinstance(error, HarnessError | ExpectationFailed | str) else f"{type(error).__name__}: {text}"
