"""Hooks that make a test's run one of a search's, and the means to run one test many times in a session.

Each extra run is a copy of the collected item, under the same node ID. Parametrizing would change the IDs that
users select tests by.
"""

import contextlib
import linecache
import sysconfig
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import allure
import pytest

import harness
from harness.controllers.controller import Controller
from harness.errors import Breakdown, ControllerDied, ExpectationFailed, HarnessError
from harness.host.redaction import redact
from harness.oracle.findings import Finding
from harness.oracle.snapshot import UserRules
from harness.plugin import markers, options, project
from harness.plugin.session import VARIANT
from harness.run.testrun import TestRun
from harness.search.runner import CaseOver, ScriptRunner
from harness.search.runs import Attempt, Run

__tracebackhide__ = True

NAME = "harness-trials"
_MOST_LINES = 14


@dataclass
class Trial:
    """One run of a test that is under way or done, as the hooks know it."""

    attempt: Attempt
    runner: ScriptRunner | None = None  # while the controller is up
    run: Run = field(default_factory=Run)
    is_concluding: bool = False  # a failure now is the runner's own verdict
    reports: list[pytest.TestReport] = field(default_factory=list)  # kept back, in a replay


TRIAL = pytest.StashKey[Trial]()


class Trials:
    """The plugin. It leaves alone any item that has no Trial."""

    def __init__(self, config: pytest.Config) -> None:
        self._recovery = float(options.option(config, "recovery"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        began = time.monotonic()
        result = yield
        if trial := item.stash.get(TRIAL, None):
            trial.run = replace(trial.run, seconds=time.monotonic() - began)
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if trial := item.stash.get(TRIAL, None):
            attempt = trial.attempt
            item.stash[VARIANT] = f"{attempt.fault} {attempt.label}".strip()
            allure.dynamic.parameter(
                "fault", f"{attempt.fault} (control)" if attempt.is_control else attempt.fault or "none"
            )
        with _unless_by_design(item):
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """A test that was left in one of its fixtures has no body to run."""
        runner = _runner_of(pyfuncitem)
        return True if runner and runner.was_cut_short else None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        """The fault is in force from here, since later fixtures often do the controller's first work."""
        value = yield
        trial = request.node.stash.get(TRIAL, None)
        if trial and isinstance(value, TestRun):
            value.needs_new_process = not trial.attempt.may_reuse
            if trial.attempt.script.starts_on_previous_release and project.has_previous_release(request):
                value.first_release = request.getfixturevalue("previous_release")
        if trial and isinstance(value, Controller) and not trial.runner and not trial.attempt.is_bare:
            test_run = request.getfixturevalue("_harness_run")
            next_release = test_run.release if project.has_previous_release(request) else None
            require_kinds(request.config, test_run)
            trial.runner = ScriptRunner(test_run, trial.attempt, self._recovery, rules_of(request.node), next_release)
            request.addfinalizer(lambda: _end(trial))
        return value

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with _unless_by_design(item):
            yield
        trial = item.stash.get(TRIAL, None)
        if trial and trial.runner:
            verdict = trial.runner.conclude()
            if verdict:
                trial.is_concluding = True
                raise verdict
            if trial.runner.run.lateness:
                allure.dynamic.tag("slow")
                item.add_report_section("call", "slow", trial.runner.run.lateness)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        trial = item.stash.get(TRIAL, None)
        if not trial:
            return report
        run = trial.runner.run if trial.runner else trial.run
        if report.failed and not (trial.is_concluding and call.when == "call") and not (run.failure or run.breakdown):
            _note_failure(trial, item, call, report)
        elif report.skipped:  # an expected failure counts as one
            _change_run(trial, has_passed=False)
        return report


def require_kinds(config: pytest.Config, test_run: TestRun) -> None:
    """Only once the controller is up, since it may make its own CRDs."""
    settings, recorder = project.of(config), test_run.recording.recorder
    if not settings.kinds.keys() <= {each.kind for each in recorder.watchable()}:
        recorder.discover()
        settings.require_kinds({each.kind for each in recorder.watchable()})


def rules_of(item: pytest.Item) -> UserRules:
    settings = project.of(item.config)
    return UserRules(
        ignored=(*settings.ignore, *markers.ignored_by(item)),
        healthy={name: kind.healthy for name, kind in settings.kinds.items() if kind.healthy},
        declined={name: kind.declined for name, kind in settings.kinds.items() if kind.declined},
        runs_once=tuple(name for name, kind in settings.kinds.items() if kind.runs_once),
    )


def check_all_by_default(config: pytest.Config) -> None:
    if not options.option(config, "checks"):
        config.option.harness_checks = "all"


def is_sweepable(item: pytest.Item) -> bool:
    return isinstance(item, pytest.Function) and "controller" in item.fixturenames


def run_again(item: pytest.Item, attempt: Attempt, nextitem: pytest.Item | None) -> Trial:
    assert isinstance(item, pytest.Function)
    copy = type(item).from_parent(
        item.parent,
        name=item.name,
        originalname=item.originalname,
        callspec=getattr(item, "callspec", None),
        fixtureinfo=item._fixtureinfo,
    )
    copy.own_markers[:] = item.own_markers
    trial = copy.stash[TRIAL] = Trial(attempt)
    item.ihook.pytest_runtest_protocol(item=copy, nextitem=nextitem)
    return trial


def _runner_of(item: pytest.Item) -> ScriptRunner | None:
    trial = item.stash.get(TRIAL, None)
    return trial.runner if trial else None


@contextlib.contextmanager
def _unless_by_design(item: pytest.Item) -> Iterator[None]:
    """A case may leave the test at a checkpoint, or let it go on after a fault that may rightly fail it."""
    try:
        yield
    except (Exception, CaseOver, pytest.fail.Exception) as error:
        runner = _runner_of(item)
        if not (runner and runner.is_left) or isinstance(error, Breakdown | ControllerDied):
            raise
        runner.was_cut_short = True


def _end(trial: Trial) -> None:
    assert trial.runner
    runner, trial.runner = trial.runner, None
    try:
        runner.end()
    finally:
        trial.run = runner.run


def _change_run(trial: Trial, **fields: object) -> None:
    holder = trial.runner or trial
    holder.run = replace(holder.run, **fields)  # type: ignore[arg-type]


def _note_failure(trial: Trial, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    """Its key is from what failed and where, and never from the words of a message."""
    error = call.excinfo.value if call.excinfo else report.longrepr
    text, line = _gist(error), _users_line(call)
    is_unforeseen = isinstance(error, Exception) and not isinstance(error, HarnessError | AssertionError)
    if isinstance(error, Breakdown) or (is_unforeseen and not line) or (trial.runner and trial.runner.has_broken_down):
        _change_run(trial, has_passed=False, breakdown=text)
        return
    failure = Finding(f"fails {line or item.name}", text)
    if trial.runner:
        trial.runner.note_failure(failure)
    else:
        _change_run(trial, has_passed=False, failure=failure)


def _users_line(call: pytest.CallInfo[None]) -> str:
    """The source of the last place in the traceback that is neither the harness's nor a library's."""
    not_the_users = [Path(harness.__file__).parent, Path(pytest.__file__).parents[1]]
    not_the_users += [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    for entry in reversed(call.excinfo.traceback if call.excinfo else []):
        if isinstance(entry.path, Path) and not any(map(entry.path.is_relative_to, not_the_users)):
            return redact(linecache.getline(str(entry.path), entry.lineno + 1).strip()) or entry.name
    return ""


def _gist(error: object) -> str:
    """A failure up to its first blank line, which is where ours go on to the timeline."""
    text = "\n".join(redact(str(error)).strip().partition("\n\n")[0].splitlines()[:_MOST_LINES])
    return text if isinstance(error, HarnessError | ExpectationFailed | str) else f"{type(error).__name__}: {text}"
