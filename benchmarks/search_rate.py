"""`explore` on a public operator, against the last release's with the same budget.

Each is timed whole, from the command's start to its end. The release knows no settings file, so both get a conftest.
The operators are built beforehand, in the folder that FIELD names.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import KUBERNETES, ROOT, NotRun, Pair
from field.operators import HERE, OPERATORS
from harness.search.load import memory_of

RELEASE = "27e9c32"
BUDGET = os.environ.get("BUDGET", "4m")
_CONFTEST = """
import pytest
from harness import Release

@pytest.fixture(scope="session")
def release():
    return Release({manifests!r}, command={command!r}, as_pod={as_pod!r})

@pytest.fixture(autouse=True)
def pods_answer(kube):
    kube.pods().will_answer("", stdout="true")
"""


@dataclass(frozen=True)
class Figures:
    """Of one search."""

    seconds_of_a_case: float
    first_verdict: float
    peak_memory: int


def time_of_a_case(operator: str, faults: str) -> Pair:
    ours, theirs = _both(operator, faults)
    return ours.seconds_of_a_case, theirs.seconds_of_a_case


def first_verdict(operator: str, faults: str) -> Pair:
    ours, theirs = _both(operator, faults)
    return ours.first_verdict, theirs.first_verdict


def peak_memory(operator: str, faults: str) -> Pair:
    ours, theirs = _both(operator, faults)
    return ours.peak_memory, theirs.peak_memory


@functools.cache
def _both(operator: str, faults: str) -> tuple[Figures, Figures]:
    if not os.environ.get("FIELD"):
        raise NotRun("FIELD=DIR names no folder of built operators")
    with tempfile.TemporaryDirectory() as old_code:
        archive = subprocess.run(["git", "archive", RELEASE, "harness"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", old_code], input=archive.stdout, check=True)
        return _explore(operator, faults, ROOT), _explore(operator, faults, Path(old_code))


def _explore(operator: str, faults: str, code: Path) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        project, file, log = Path(scratch, operator), Path(scratch, "results.json"), Path(scratch, "log")
        settings = tomllib.loads((HERE / "settings" / f"{operator}.toml").read_text())
        OPERATORS[operator].copy(project)
        (project / "conftest.py").write_text(_CONFTEST.format(**{"as_pod": True} | settings))
        (project / "pytest.ini").write_text("[pytest]\n")
        words = [f"--faults={faults}", f"--budget={BUDGET}", f"--json={file}", f"--harness-kubernetes={KUBERNETES}"]
        command = [ROOT / "ci/isolated", sys.executable, "-m", "harness.cli", "explore", *words]
        env = os.environ | {"PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""}
        began, first, memory = time.perf_counter(), 0.0, 0
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=project, env=env, stdout=output, stderr=output)
            while process.poll() is None:
                memory = max(memory, memory_of(process.pid))
                first = first or (time.perf_counter() - began if _cases_in(file) else 0)
                time.sleep(2 if first else 0.5)
        seconds, cases = time.perf_counter() - began, _cases_in(file)
        if process.returncode not in (0, 1) or not cases:
            raise RuntimeError(f"explore failed:\n{log.read_text()}")
    alarms = sum(case["verdict"] == "alarm" for case in cases)
    whose = "ours" if code == ROOT else RELEASE
    print(f"  {operator}, {faults}, {whose}: {len(cases)} cases in {seconds:.0f} s, {alarms} of them alarms")
    return Figures(seconds / len(cases), first or seconds, memory)


def _cases_in(file: Path) -> list[dict]:
    cases = json.loads(file.read_text())["cases"] if file.exists() else []
    return [case for case in cases if case["fault"] and case["verdict"] != "not-reached"]
