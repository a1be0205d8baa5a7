"""Tests that are not written in Python: those of `--harness-suite`, and the command of `--harness-run`.

Each becomes an ordinary test function in a module that exists only in memory. So fixtures, selection, xdist,
Allure, the checks and the sweep need know nothing of them.
"""

import fnmatch
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

import pytest

from harness import suites
from harness.errors import HarnessError
from harness.host.processes import show_tail
from harness.plugin import conftests, options, trials
from harness.report import artifacts
from harness.run.testrun import TestRun
from harness.suites.protocol import Setting, SuiteTest

__tracebackhide__ = True

Body = Callable[[TestRun, pytest.FixtureRequest], None]

_PROPERTY = "harness_suite"
_MOST_LINES = 30


class ForeignModule(pytest.Module):
    """Stands for a file of any sort, and holds the tests that it is given."""

    def __init__(self, *, tests: Mapping[str, Body], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._names = set(tests)
        module = ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        for name, body in tests.items():
            setattr(module, name, _as_test_function(body))
        self.obj = module

    def funcnamefilter(self, name: str) -> bool:
        return name in self._names


class Suites:
    def __init__(self, early_config: pytest.Config, paths: list[Path]) -> None:
        self._tests: dict[Path, dict[str, SuiteTest]] = {}  # by the file and the name
        self._conftests: dict[Path, Path] = {}  # by the suite's folder, for those that lie outside it
        self._folders: list[Path] = []
        self._outcomes: set[str] = set()
        for path in paths:
            try:
                tests = suites.find_tests(path)
            except HarnessError as error:
                raise pytest.UsageError(f"--harness-suite: {error}") from None
            for test in tests:
                self._tests.setdefault(test.file, {})[test.name] = test
            folder = Path(os.path.commonpath([test.file.parent for test in tests]))
            self._folders.append(folder)
            conftest = conftests.nearest(folder, early_config.rootpath)
            conftests.load_at_start(early_config, conftest)
            if conftest.suffix == ".py" and not folder.is_relative_to(conftest.parent):
                self._conftests[folder] = conftest

    def pytest_configure(self, config: pytest.Config) -> None:
        """A path on the command line chooses among the tests. The ini key's suites come in only if there is none."""
        given = [(config.invocation_params.dir / word.partition("::")[0]).resolve() for word in config.args]
        if config.args_source == pytest.Config.ArgsSource.ARGS:
            is_inside = any(path.is_relative_to(folder) for path in given for folder in self._folders)
            if is_inside or not config.getoption("harness_suite"):
                return
        beyond = [str(folder) for folder in self._folders if not any(map(folder.is_relative_to, given))]
        config.args = [*config.args, *beyond]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """pytest would pass over a folder that is called `build`, say. What `--ignore` names is left to it."""
        is_passed_over = any(fnmatch.fnmatch(collection_path.name, each) for each in config.getini("norecursedirs"))
        return False if is_passed_over and any(file.is_relative_to(collection_path) for file in self._tests) else None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """A conftest serves only the folders under its own, so a suite elsewhere borrows its fixtures."""
        if isinstance(collector, pytest.Directory) and collector.path in self._conftests:
            vars(collector)["obj"] = conftests.loaded(collector.config, self._conftests[collector.path])
            collector.session._fixturemanager.parsefactories(collector)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path not in self._tests:
            return None
        tests = {name: _suite_body(test) for name, test in self._tests[file_path].items()}
        return ForeignModule.from_parent(parent, path=file_path, tests=tests)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        programs = set()
        for item in items:
            for test in self._tests.get(item.path, {}).values():
                programs.add(test.program)
            if item.path in self._tests:
                item.user_properties.append((_PROPERTY, str(item.path.parent.name)))
        for program in sorted(programs):
            if not shutil.which(program) and not config.option.collectonly:
                raise pytest.UsageError(
                    f"--harness-suite: {program} is not on PATH. Install the version that the project uses."
                )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_verdict = report.when == "call" or report.skipped
        if _PROPERTY in dict(report.user_properties) and is_verdict and not hasattr(report, "wasxfail"):
            self._outcomes.add(report.outcome)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (
            self._outcomes == {"skipped"}
            and session.exitstatus == pytest.ExitCode.OK
            and not hasattr(session.config, "workerinput")
        ):
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
            session.config.get_terminal_writer().line(
                "\nEvery test of the suites was skipped, so they show nothing.", red=True
            )


class OnlyTest:
    """Makes one function the whole run. It lives in the conftest whose fixtures it needs, or in kube-harness.toml."""

    NAME = "harness-only-test"

    def __init__(self, early_config: pytest.Config, name: str, body: Body) -> None:
        self._name, self._body = name, body
        given = early_config.known_args_namespace.file_or_dir
        start = early_config.invocation_params.dir / (given[0].partition("::")[0] if given else "")
        if not start.exists():
            raise pytest.UsageError(f"There is no {given[0]}. A path here names the folder of the release to use.")
        self._conftest = conftests.nearest(start.resolve(), early_config.rootpath)
        given[:] = [str(self._conftest)]  # so no conftest of the project's other tests is loaded

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        """The project's `addopts` are meant for its other tests."""
        config.args = [str(self._conftest)]
        config.option.numprocesses, config.option.markexpr, config.option.keyword = 0, "", ""
        if config.getoption("harness_run") and config.getoption("harness_checks") is None:
            config.option.harness_checks = config.getini("harness_checks") or "all"

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if module_path != self._conftest:
            return None
        return ForeignModule.from_parent(parent, path=module_path, tests={self._name: self._body})

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        return None if file_path.suffix == ".py" else self.pytest_pycollect_makemodule(file_path, parent)


def register(early_config: pytest.Config) -> None:
    """Before the conftests are loaded, since the one with the release may be none that pytest would load."""
    given, plugins = early_config.known_args_namespace, early_config.pluginmanager
    if plugins.has_plugin(OnlyTest.NAME):
        return
    if given.harness_run is not None:
        plugins.register(_only_command(early_config, given.harness_run), OnlyTest.NAME)
    else:
        paths = [early_config.invocation_params.dir / each for each in given.harness_suite or ()]
        paths = paths or early_config.getini("harness_suite")
        plugins.register(Suites(early_config, [path.resolve() for path in paths]))


def write_timeline(test_run: TestRun, request: pytest.FixtureRequest) -> None:
    """Of a test that has not failed. If a check fails afterwards, its timeline takes the place of this one."""
    test_run.cluster.catch_up()
    print(f"\ntimeline: {artifacts.write(test_run.recording, None, title=request.node.nodeid)}")


def in_a_shell(text: str) -> list[str]:
    """`go test | tee log` must not pass because tee did. Not every `sh` has pipefail."""
    return ["bash", "-o", "pipefail", "-c", text] if shutil.which("bash") else ["sh", "-c", text]


def _only_command(early_config: pytest.Config, text: str) -> OnlyTest:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise pytest.UsageError(f"Cannot read the command {text!r}: {error}.") from None
    if not words:
        raise pytest.UsageError("The command to run is empty.")
    needs_a_shell = shlex.join(words) != text or "=" in words[0]
    if not needs_a_shell and not shutil.which(words[0]) and words[0] != "kubectl":
        raise pytest.UsageError(f"Cannot run {words[0]}: it is not an executable file, nor a program on PATH.")

    def body(test_run: TestRun, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        command = in_a_shell(text) if needs_a_shell else words
        ending = test_run.programs.run(command, title=text, cwd=request.config.invocation_params.dir, echo=True)
        ending.require_success()
        if not ending.has_called:
            raise HarnessError(
                f"`{text}` made no request to the cluster for any object, so it tested nothing. It must run a test, "
                "use the file that KUBECONFIG names, and not start a cluster of its own."
            )
        if trials.TRIAL not in request.node.stash:
            write_timeline(test_run, request)

    return OnlyTest(early_config, re.sub(r"\W+", "-", text).strip("-")[:60] or "run", body)


def _as_test_function(body: Body) -> Callable[..., None]:
    def test(request: pytest.FixtureRequest, controller: object, _harness_run: TestRun) -> None:
        body(_harness_run, request)

    return test


def _suite_body(test: SuiteTest) -> Body:
    def body(test_run: TestRun, request: pytest.FixtureRequest) -> None:
        recording = test_run.recording
        is_swept = trials.TRIAL in request.node.stash
        slack = 2 * float(options.option(request.config, "recovery")) if is_swept else 0
        with tempfile.TemporaryDirectory(dir=test_run.cluster.ledger.folder) as scratch:
            setting = Setting(Path(scratch), recording.namespace, recording.pace.allowance, slack)
            invocation = test.prepare(setting)
            for remark in invocation.remarks:
                with recording.timeline.step(remark, "story"):
                    print(f"kube-harness {remark}")
            command = [test.program, *invocation.arguments]
            ending = test_run.programs.run(
                command, title=f"{test.program} test {test.name}", cwd=invocation.cwd, timeout=None
            )
            cases = _cases_in(setting.report)
        ending.require_success([line for case in cases for line in _complaints(case)][:_MOST_LINES])
        if not cases and not invocation.may_be_filtered:
            raise HarnessError(f"{test.program} ran no test in {test.file.parent}. {show_tail(ending.last_lines)}")
        if all(case.find("skipped") is not None for case in cases):
            pytest.skip(f"{test.program} skipped it")

    return body


def _cases_in(report: Path) -> list[ElementTree.Element]:
    try:
        return list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return []


def _complaints(case: ElementTree.Element) -> list[str]:
    lines = []
    for failure in case.iter("failure"):
        lines += f"{failure.get('message', '')}\n{failure.text or ''}".splitlines()
    return [line for line in lines if line.strip()]
