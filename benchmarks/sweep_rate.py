"""Cases a minute: today's sweep as it runs with no options, against the first release's with two workers.

Both sweep the first release's own tests and controllers, so only the harness differs. Each is timed whole, from the
command's start to its end, with the clusters' starts and the clean runs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import KUBERNETES, ROOT, Pair
from harness.faults.catalogue import API_KINDS

RELEASE = "ac15c9c"
BUDGET = os.environ.get("BUDGET", "4m")
SUITES = {"reference": ["e2e", "-m", "happy_path"], "Go example": ["examples/go-operator"]}


def measure(suite: str) -> Pair:
    """Seconds for one case, of ours and of the release's. The lower, the better, as in every other row."""
    with tempfile.TemporaryDirectory() as scratch:
        project, old_code = Path(scratch, "project"), Path(scratch, "old-code")
        _unpack(project, ".", ":!harness")
        _unpack(old_code, "harness")
        if suite == "Go example":  # or the first sweep would pay for both builds
            build = ["go", "build", "-o", os.devnull, "./cmd"]
            subprocess.run(build, cwd=project / "examples/go-operator", check=True)
        ours, cases = _sweep(project, ROOT, SUITES[suite])
        theirs, _ = _sweep(project, old_code, [*SUITES[suite], "-n", "2"])
    missed = set(API_KINDS) - {case["fault"].split()[0] for case in cases[:10]}
    print(f"  {suite}: {60 / ours:.0f} cases a minute, against {60 / theirs:.0f}.", end=" ")
    print(f"The first ten MISSED {', '.join(sorted(missed))}" if missed else "The first ten had every API fault")
    return ours, theirs


def _sweep(project: Path, code: Path, words: list[str]) -> tuple[float, list[dict]]:
    """The seconds for each case whose fault fired, and the cases in the order in which they began."""
    file = project / "results.json"
    command = [sys.executable, "-m", "harness.cli", "sweep", *words, f"--budget={BUDGET}", f"--json={file}"]
    env = os.environ | {"PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    done = subprocess.run(
        [*command, f"--harness-kubernetes={KUBERNETES}"], cwd=project, env=env, capture_output=True, text=True
    )
    seconds = time.perf_counter() - began
    if done.returncode not in (0, 1):
        raise RuntimeError(f"The sweep failed:\n{done.stdout}{done.stderr}")
    cases = [case for case in json.loads(file.read_text())["cases"] if case["fault"]]
    return seconds / sum(case["verdict"] != "not-reached" for case in cases), cases


def _unpack(folder: Path, *paths: str) -> None:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE, *paths], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
