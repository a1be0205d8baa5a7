"""The cheapest controller that can be swept. `main.py` has its habits."""

import sys
from pathlib import Path

from harness import Release
from tests.support.puppet import FOLDER

COPIER = Release(
    [FOLDER, Path(__file__).with_name("events.yaml")],
    command=[sys.executable, "-S", Path(__file__).with_name("main.py")],
)
