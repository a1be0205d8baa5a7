"""The hooks that explain a failure: its artifacts, its likely causes, and what Allure is told."""

import contextlib
import math
import platform
from collections.abc import Generator, Iterator
from importlib import metadata

import allure
import pytest

from harness.checks import grants
from harness.errors import ExpectationFailed, HarnessError
from harness.host.redaction import redact
from harness.plugin import options, summary, tracebacks
from harness.plugin.redacting import Redacting, redact_report
from harness.report import allure_bridge, artifacts
from harness.run.testrun import TestRun
from harness.timeline.excerpt import excerpt, without_context
from harness.timeline.recording import Recording

__tracebackhide__ = True

_POINTER = "full timeline: "


class Reporting:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._bridge = allure_bridge.Bridge(summary.allure_results(config))
        config.add_cleanup(self._bridge.close)
        config.pluginmanager.register(Redacting())
        self._versions = {name: metadata.version(name) for name in ("kube-harness", "pytest")}
        self._facts: dict[str, str] = {}
        self._test_run: TestRun | None = None
        self._was_explained = False

    def announce(self) -> None:
        """Before the cluster starts, as that may fail. The parameters keep a matrix's cells apart in one report."""
        cluster = options.option(self._config, "cluster")
        allure.dynamic.parameter("cluster", cluster)
        allure.dynamic.parameter(allure_bridge.VERSION_PARAMETER, options.option(self._config, "kubernetes"))
        self._facts = {"Cluster": cluster, "Python": platform.python_version(), **self._versions}

    def follow(self, test_run: TestRun) -> None:
        self._test_run, self._bridge.timeline, self._was_explained = test_run, test_run.recording.timeline, False
        self._facts["Kubernetes"] = test_run.cluster.version
        allure.dynamic.parameter(allure_bridge.VERSION_PARAMETER, ".".join(test_run.cluster.version.split(".")[:2]))
        artifacts.learn_secrets(test_run.recording.timeline)  # those that outlive tests must not be forgotten
        artifacts.discard(test_run.recording.artifacts)

    @pytest.hookimpl(wrapper=True, trylast=True)  # innermost, so that the other wrappers get the finished report
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        error = call.excinfo.value if call.excinfo else None
        is_failure = error and not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception)
        note = ""
        if self._test_run and error and is_failure and not self._was_explained:  # the first failure is the one to keep
            self._was_explained, note = True, _explain(item, self._test_run.recording, error)
        report = yield
        if call.excinfo and report.failed:
            tracebacks.shorten(item, call.excinfo, report)
            if note and _POINTER not in report.longreprtext and (add := getattr(report.longrepr, "addsection", None)):
                add("kube-harness", note)  # pytest.fail(pytrace=False) shows no notes
        if call.when == "teardown":
            vars(report).update(self._for_the_summary())
            self._test_run = self._bridge.timeline = None
        redact_report(report)
        return report

    def _for_the_summary(self) -> dict[str, object]:
        found: dict[str, object] = {"harness_facts": self._facts} if self._facts else {}
        self._facts, test_run = {}, self._test_run
        if test_run and test_run.controller and summary.lists_grants(self._config):
            found["harness_used"] = sorted(grants.used(test_run.recording.timeline))
            with contextlib.suppress(HarnessError):  # the cluster broke down, which the test has reported
                found["harness_granted"] = sorted(grants.granted(test_run.evidence))
        return found


def _explain(item: pytest.Item, recording: Recording, error: BaseException) -> str:
    """Write the artifacts, and give the error a note that ends by pointing to them."""
    notes = vars(error).setdefault("__notes__", [])
    notes[:] = [note for note in notes if _POINTER not in note]  # a wider fixture's error is raised for each test
    try:
        page = artifacts.write(recording, error, title=item.nodeid)
        allure_bridge.attach(page.parent, recording.timeline)
        note = "".join(f"\n{part}\n" for part in _context(recording, error) if part) + f"{_POINTER}{page}"
    except Exception as cause:  # a full disk, say, must not hide the test's own failure or end the run
        note = f"{_POINTER}not written: {cause!r}"
    notes.append(redact(note))
    return str(notes[-1])


def _context(recording: Recording, error: BaseException) -> Iterator[str]:
    if not isinstance(error, ExpectationFailed) and without_context(str(error)) == str(error):
        yield excerpt(recording.timeline, recording.namespace, math.inf)
    yield recording.hints(told=redact(str(error)))
