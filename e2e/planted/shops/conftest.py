import sys

import pytest

from harness import Release


def pytest_addoption(parser):
    parser.addoption("--bug", default="", help="the bug in main.py to switch on")


@pytest.fixture
def release(pytestconfig):
    return Release(["deploy"], command=[sys.executable, "-S", "main.py", *pytestconfig.getoption("bug").split()])
