"""The hooks. They are registered when a test first asks for a cluster, so other runs never meet them."""

import contextlib
import gc
import hashlib
import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Self

import pytest

from harness.clusters.config import ClusterConfig
from harness.errors import HarnessError, Unsupported
from harness.expectations.polling import FunctionExpectation
from harness.host import tools
from harness.plugin import markers, options
from harness.plugin.debugger import directions
from harness.plugin.orphans import end_with_parent
from harness.plugin.reporting import Reporting
from harness.report import allure_bridge, artifacts
from harness.run.environment import Environment
from harness.run.pool import Pool
from harness.run.testrun import TestRun

__tracebackhide__ = True

_NAME = "harness-session"
_RUN = pytest.StashKey[TestRun]()
VARIANT = pytest.StashKey[str]()  # tells one run of a test from another, in a sweep
_PASSED = pytest.StashKey[bool]()


class Session:
    def __init__(self, config: pytest.Config) -> None:
        gc.freeze()  # what is imported by now stays, and searching it for garbage at exit would take 0.3 s
        self.pool = Pool(options.settings(config))
        self._current: TestRun | None = None
        config.add_cleanup(self.pool.close)
        if hasattr(config, "workerinput"):
            end_with_parent()
        self._reporting = Reporting(config)
        config.pluginmanager.register(self._reporting)
        if capture := config.pluginmanager.getplugin("capturemanager"):
            tools.uncaptured = capture.global_and_fixture_disabled

    @classmethod
    def of(cls, config: pytest.Config) -> Self:
        if not config.pluginmanager.has_plugin(_NAME):
            config.pluginmanager.register(cls(config), _NAME)
        session = config.pluginmanager.get_plugin(_NAME)
        assert isinstance(session, cls)
        return session

    @contextlib.contextmanager
    def test_run(self, request: pytest.FixtureRequest, config: ClusterConfig) -> Iterator[TestRun]:
        item = request.node
        self._reporting.announce()
        test_run = TestRun(
            self._environment(request, config), item.name, item.path.parent, _artifacts_of(item), allure_bridge.step
        )
        test_run.checks = markers.checks_of(item)
        item.stash[_RUN] = self._current = test_run
        self._reporting.follow(test_run)
        FunctionExpectation.current_recording = test_run.recording
        try:
            if "controller" not in request.fixturenames:
                with _stopping_the_run(request):
                    test_run.without_controller()
            yield test_run
        finally:
            self._current = FunctionExpectation.current_recording = None
            del item.stash[_RUN]  # pytest keeps its items to the end, and a timeline is large
            if _PASSED in item.stash:  # otherwise the run was interrupted, and the cluster goes whole
                test_run.end(passed=item.stash[_PASSED])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield
        if test_run := item.stash.get(_RUN, None):
            test_run.conclude()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if test_run := item.stash.get(_RUN, None):
            if call.when == "call" or not report.passed:
                item.stash[_PASSED] = report.passed
            if report.failed:
                for folder in test_run.cluster.backend.export_logs(test_run.recording.artifacts):
                    artifacts.redact_files(folder)
        return report

    def pytest_enter_pdb(self, config: pytest.Config) -> None:
        """The debugger comes before any teardown, so all is as the test left it."""
        if self._current:
            config.get_terminal_writer().line(directions(self._current))

    def pytest_sessionfinish(self) -> None:
        self.pool.close()  # an xdist worker may be ended before its own clean-ups run

    def _environment(self, request: pytest.FixtureRequest, config: ClusterConfig) -> Environment:
        with _stopping_the_run(request):
            return self.pool.environment(config)


@contextlib.contextmanager
def _stopping_the_run(request: pytest.FixtureRequest) -> Iterator[None]:
    """A cluster that can't start would fail every test alike, so say it once and stop."""
    try:
        yield
    except HarnessError as error:
        if isinstance(error, Unsupported):
            raise  # it is this test's ClusterConfig that the cluster can't meet
        request.session.shouldfail = "stopping, since the cluster could not start"
        if hasattr(request.config, "workerinput"):
            shared = request.getfixturevalue("tmp_path_factory").getbasetemp().parent
            try:
                (shared / "harness-start-failed").touch(exist_ok=False)
            except FileExistsError:
                pytest.skip("the cluster could not start; another worker reports why")
        raise


def _artifacts_of(item: pytest.Item) -> Path:
    title = f"{item.nodeid.replace('.py::', '.')} {item.stash.get(VARIANT, '')}"
    name = re.sub(r"[^\w.=-]+", "-", title).strip("-.")[-200:]
    if len(name) == 200 or re.search(r"[^\w./:\[\]=-]", item.nodeid):  # or two tests could share a folder
        name += "-" + hashlib.sha256(title.encode(errors="replace")).hexdigest()[:6]
    return Path(os.path.relpath(item.config.rootpath / "artifacts" / name, item.config.invocation_params.dir))
