"""`kube-harness explore` in a copy of each operator's checkout, with its settings file and no Python."""

import json
import subprocess
import sys

from harness.plugin.options import option


def test_the_main_sample_gets_healthy_and_is_searched(operator, tmp_path, pytestconfig):
    """These operators have bugs, so an alarm is allowed. A failure of the harness is not."""
    checkout = operator.with_settings(tmp_path / operator.name)
    words = ["explore", "--budget=3m", "--json=out.json", f"--harness-kubernetes={option(pytestconfig, 'kubernetes')}"]

    done = subprocess.run([sys.executable, "-m", "harness.cli", *words], cwd=checkout)

    assert done.returncode in (0, 1)
    results = json.loads((checkout / "out.json").read_text())
    assert any(each["is_main"] and each["is_healthy"] for each in results["health"])
    assert [each for each in results["cases"] if each["verdict"] == "error"] == []
