"""From the bucket operator's happy path, the sweep finds its two bugs, and nothing once they are mended."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harness.plugin.options import option
from tests.support.runs import ROOT

pytestmark = pytest.mark.planted

LOST_REPLY = "lose_reply POST storage.cloud.example/buckets #1"
CRASH_IN_DELETION = "crash_after patch buckets #2"


@pytest.fixture
def sweep(tmp_path, pytestconfig):
    """Gives the exit code, and the cases by their fault."""

    def sweep(**env):
        folder = shutil.copytree(ROOT / "examples" / "bucket-operator", tmp_path / "project")
        command = [ROOT / "ci" / "isolated", sys.executable, "-m", "harness.cli", "sweep", "--json=results.json"]
        command += ["--faults=lose_reply,crash_after", f"--harness-kubernetes={option(pytestconfig, 'kubernetes')}"]
        command += ["test_buckets.py::test_a_bucket_is_deleted"]  # which makes one too
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        code = subprocess.run(command, cwd=folder, env=inherited | env, timeout=900).returncode
        cases = json.loads((folder / "results.json").read_text())["cases"]
        return code, {case["fault"]: case for case in cases}

    return sweep


def test_both_bugs_are_found_as_a_bucket_too_many(sweep):
    code, cases = sweep(WITH_BUGS="1")

    assert code == 1
    for case in cases[LOST_REPLY], cases[CRASH_IN_DELETION]:
        assert case["verdict"] == "alarm"
        ((subject, expected, found),) = case["differences"]
        assert "storage.cloud.example" in subject
        assert (expected, json.loads(found)) == ("nothing", {"name": "logs", "region": "north"})
    assert ["crashed" in str(cases[each]["moments"]) for each in (LOST_REPLY, CRASH_IN_DELETION)] == [False, True]


def test_the_same_cases_pass_once_they_are_mended(sweep):
    code, cases = sweep(WITH_BUGS="")

    assert code == 0
    assert {LOST_REPLY, CRASH_IN_DELETION} <= cases.keys()
    assert {case["verdict"] for case in cases.values()} == {"pass"}
