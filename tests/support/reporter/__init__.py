import sys
from pathlib import Path

from harness import Release
from tests.support.puppet import FOLDER as PUPPET_FOLDER

FOLDER = Path(__file__).parent


def reporter(bug=None, **more):
    env = {"PYTHONPATH": str(PUPPET_FOLDER), "BUG": bug or ""}
    return Release([PUPPET_FOLDER, FOLDER], command=[sys.executable, FOLDER / "reporter.py"], env=env, **more)
