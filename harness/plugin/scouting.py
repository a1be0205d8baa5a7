"""The pytest side of `kube-harness explore`'s first step, which loads it with `-p`.

The scout runs as a test in the conftest with the release, again and again, so it gets the fixtures that the user has.
"""

import pickle
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.explore.scouting import ANSWER, REQUEST, Scout, Scouted
from harness.plugin import trials
from harness.plugin.foreign import OnlyTest
from harness.run.testrun import TestRun
from harness.sweep.trial import Outcome

__tracebackhide__ = True


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--harness-scout-folder", type=Path, help="private to `kube-harness explore`")


@pytest.hookimpl(wrapper=True)  # ahead of the harness's own, which would collect the suites too
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    scouting = Scouting()
    early_config.pluginmanager.register(scouting)
    early_config.pluginmanager.register(OnlyTest(early_config, "scout", scouting.body), OnlyTest.NAME)
    yield


class Scouting:
    def __init__(self) -> None:
        self._task: Callable[[TestRun], None]
        self._item: pytest.Item
        self._errors: list[BaseException] = []

    def body(self, test_run: TestRun, request: pytest.FixtureRequest) -> None:
        self._task(test_run)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not session.items or session.testsfailed:
            return None
        folder, self._item = session.config.getoption("harness_scout_folder"), session.items[0]
        answer: Scouted | str
        try:
            answer = Scout(self._run_test, *pickle.loads((folder / REQUEST).read_bytes())).scout()
        except HarnessError as error:
            answer = str(error)
        (folder / ANSWER).write_bytes(pickle.dumps(answer))
        return True

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and call.when == "setup":
            error = call.excinfo.value
            text = str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
            self._errors.append(HarnessError(f"The controller could not be started. {text}"))
        elif call.excinfo:
            self._errors.append(call.excinfo.value)

    def _run_test(self, task: Callable[[TestRun], None]) -> None:
        self._task, self._errors = task, []
        trials.run_again(self._item, Outcome(), self._item)
        if self._errors:
            raise self._errors[0]
