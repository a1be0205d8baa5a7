"""`kube-harness explore` in a copy of each operator's source, with no conftest and no test."""

import json
import os
import shlex
import shutil
import stat
import subprocess
import sys

import pytest

from field.programs import BUILD_FLAGS


@pytest.mark.parametrize("name", ["rabbitmq", "jobset", "keda"])
def test_it_edits_the_operators_own_samples(program, name, tmp_path, pytestconfig):
    """These operators have bugs, so an alarm is allowed. A failure of the harness is not."""
    checkout = shutil.copytree(program(name).source, tmp_path / name)
    for path in [checkout, *checkout.rglob("*")]:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    env = os.environ | {"GOFLAGS": shlex.join(BUILD_FLAGS), "CGO_ENABLED": "0"}
    version = pytestconfig.getoption("harness_kubernetes") or "1.34"
    words = ["explore", "--faults=edit", "--budget=2m", "--json=out.json", f"--harness-kubernetes={version}"]

    done = subprocess.run([sys.executable, "-m", "harness.cli", *words], cwd=checkout, env=env)

    assert done.returncode in (0, 1)
    cases = json.loads((checkout / "out.json").read_text())["cases"]
    assert any(each["effect"] and each["verdict"] == "pass" for each in cases)
    assert [each for each in cases if each["verdict"] == "error"] == []
