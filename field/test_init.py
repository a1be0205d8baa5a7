"""`kube-harness init` in a copy of each operator's source, and then pytest, as a newcomer would."""

import os
import shlex
import shutil
import stat
import subprocess
import sys

import pytest

from field.programs import BUILD_FLAGS


@pytest.mark.parametrize("name", ["rabbitmq", "jobset", "keda"])
def test_what_init_writes_passes_as_it_is(program, name, tmp_path, pytestconfig):
    checkout = shutil.copytree(program(name).source, tmp_path / name)
    for path in [checkout, *checkout.rglob("*")]:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    # With the flags of the first build, Go's cache has all but the operator's own packages.
    env = os.environ | {"GOFLAGS": shlex.join(BUILD_FLAGS), "CGO_ENABLED": "0"}

    def run(*words):
        done = subprocess.run([sys.executable, "-m", *words], cwd=checkout, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    advice = run("harness.cli", "init").splitlines()[-1]
    assert advice.startswith("Next: pytest ")
    version = pytestconfig.getoption("harness_kubernetes")
    report = run(*advice.split()[1:], "--verbose", *([f"--harness-kubernetes={version}"] if version else []))
    assert "test_the_controller_watches_the_cluster_and_is_denied_nothing PASSED" in report
