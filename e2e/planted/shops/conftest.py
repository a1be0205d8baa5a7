import os
import sys

import pytest

from harness import Release


@pytest.fixture
def release():
    return Release(["deploy"], command=[sys.executable, "-S", "main.py", *os.environ.get("BUG", "").split()])
