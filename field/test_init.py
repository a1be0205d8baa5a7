"""`kube-harness init` in a copy of each operator's checkout, and then the tests that it wrote."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from harness.plugin.options import option
from harness.project import settings


def put_in_place(operator, command):
    """The built program, where the release would have its build put it."""
    wanted = Path(command[0])
    if wanted.parts[1] == "venv":
        return wanted.parents[1], "venv"
    return wanted, next((each for each in operator.programs if Path(each).name == wanted.name), operator.programs[0])


def test_what_init_writes_starts_the_controller(operator, tmp_path, pytestconfig):
    checkout = operator.copy(tmp_path / operator.name)

    def run(*words, **env):
        command = [sys.executable, "-m", *words]
        done = subprocess.run(command, cwd=checkout, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    advice = run("harness.cli", "init").splitlines()[-1]
    assert advice.startswith("Next: pytest ")
    written = settings.read(checkout / settings.NAME)
    commands = written.release.command
    for command in commands.values() if isinstance(commands, Mapping) else [commands]:
        link, built = put_in_place(operator, command)
        (checkout / link).symlink_to(checkout / built)

    words = [*advice.split()[1:], "-k", "watches", f"--harness-kubernetes={option(pytestconfig, 'kubernetes')}"]
    assert "1 passed" in run(*words, KUBE_HARNESS_BUILT=written.build.key)
