"""The Go example's release, with a manager that was built beforehand, and a clock around the tests."""

import json
import os
from pathlib import Path

import pytest

from harness import Release

EXAMPLE = Path(__file__).parents[2] / "examples/go-operator"
_calls = []


@pytest.fixture(scope="session")
def release():
    """No leader election, as in the envtest suite."""
    command = [os.environ["MANAGER"], "--health-probe-bind-address=0", "--webhook-port={port:webhook}"]
    return Release([EXAMPLE / "config/default"], command=command)


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        _calls.append({"start": report.start, "stop": report.stop})


def pytest_sessionfinish():
    Path("calls.json").write_text(json.dumps(_calls))
