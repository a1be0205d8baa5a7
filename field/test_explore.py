"""`kube-harness explore` in a copy of each operator's source, with no conftest and no test."""

import json
import subprocess
import sys


def test_it_edits_the_operators_own_samples(checkout, go_env, pytestconfig):
    """These operators have bugs, so an alarm is allowed. A failure of the harness is not."""
    version = pytestconfig.getoption("harness_kubernetes") or "1.34"
    words = ["explore", "--faults=edit", "--budget=2m", "--json=out.json", f"--harness-kubernetes={version}"]

    done = subprocess.run([sys.executable, "-m", "harness.cli", *words], cwd=checkout, env=go_env)

    assert done.returncode in (0, 1)
    cases = json.loads((checkout / "out.json").read_text())["cases"]
    assert any(each["effect"] and each["verdict"] == "pass" for each in cases)
    assert [each for each in cases if each["verdict"] == "error"] == []
