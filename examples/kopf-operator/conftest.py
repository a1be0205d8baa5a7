import sys

import pytest

from harness import Helm, Release


@pytest.fixture(scope="session")
def salutation():
    return "Hello"


@pytest.fixture
def release(salutation):
    return Release(
        [Helm("chart", values={"salutation": salutation})],
        command=[sys.executable, "-m", "kopf", "run", "--standalone", "--all-namespaces", "greeter.py"],
    )
