"""The pytest side of `kube-harness up`, which loads it with `-p`: one test that lasts until it is stopped."""

import shlex
import signal
import threading
from collections.abc import Generator

import pytest

from harness.plugin.foreign import OnlyTest, write_timeline
from harness.run.testrun import TestRun

__tracebackhide__ = True

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@pytest.hookimpl(wrapper=True)  # ahead of the harness's own, which would collect the suites too
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    early_config.pluginmanager.register(OnlyTest(early_config, "up", _stay_up), OnlyTest.NAME)
    yield


def _stay_up(test_run: TestRun, request: pytest.FixtureRequest) -> None:
    timeline, stopped = test_run.recording.timeline, threading.Event()
    kubeconfig = test_run.programs.kubeconfig(test_run.cluster.ledger.folder / "up")
    handlers = {number: signal.signal(number, lambda *_: stopped.set()) for number in _SIGNALS}
    try:
        print(f"export KUBECONFIG={shlex.quote(str(kubeconfig))}")
        print(f"The controller is running, and the namespace is {test_run.recording.namespace}.")
        print("Ctrl-C writes the timeline and removes the cluster.", flush=True)
        while not stopped.wait(0.1):
            timeline.check()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    write_timeline(test_run, request)
