import os
import sys

import pytest

from harness import Release


@pytest.fixture(scope="session")
def release():
    return Release(["deploy"], command=[sys.executable, "-S", "main.py"], env={"BUG": os.environ.get("BUG", "")})
