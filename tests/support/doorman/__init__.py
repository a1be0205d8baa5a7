import sys
from pathlib import Path

from harness import Helm, Release

FOLDER = Path(__file__).parent
CHART = FOLDER / "chart"


def doorman(*arguments, env=None, **values):
    command = [sys.executable, "-m", "tests.support.doorman.main", *(arguments or ["--port={port:webhook}"])]
    return Release([Helm(CHART, values=values)], command=command, env=env or {})
