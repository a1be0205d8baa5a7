"""Whole pytest runs in a project of their own, to be watched from outside and to be killed."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil

from harness.host import tools
from harness.host.killing import PROCESS_BRAND
from harness.host.waiting import wait_until

ROOT = Path(__file__).parents[2]
PATIENCE = 120

_CONFTEST = """
import json, os
from pathlib import Path
import pytest
from harness.host.waiting import wait_until
from tests.support.puppet import PUPPET

@pytest.fixture(scope="session")
def release():
    return PUPPET

@pytest.fixture
def tell():
    def tell(name, value=True):
        Path(f"{name}.draft").write_text(json.dumps(value))
        os.rename(f"{name}.draft", f"{name}.told")
    return tell

@pytest.fixture
def hear():
    def hear(name):
        assert wait_until(Path(f"{name}.told").exists, 600)
    return hear
"""


class Project:
    """Its runs have a temporary folder of their own, so they can't meet the ledgers of any other test."""

    def __init__(self, folder, kubernetes):
        self.folder, self.kubernetes = folder, kubernetes
        self.tmp = Path(tempfile.mkdtemp(prefix="project-"))
        self._mark = secrets.token_hex(8)
        dropped = ("PYTEST_", "PYTHONDONTWRITEBYTECODE")  # or each run would compile the harness anew
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self.env = inherited | {"TMPDIR": str(self.tmp), "PYTHONPATH": str(ROOT), "PROJECT_MARK": self._mark}
        self.write("pytest.ini", f"[pytest]\nharness_kubernetes = {kubernetes}")
        self.write("conftest.py", _CONFTEST)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def start(self, *words, module="pytest", **env):
        return Run([sys.executable, "-m", module, *map(str, words)], self.folder, self.env | env)

    def pytest(self, *words, expect=0, **env):
        return self.start(*words, **env).finish(expect)

    def command(self, *words, expect=0, **env):
        return self.start(*words, module="harness.cli", **env).finish(expect)

    def tell(self, name):
        (self.folder / f"{name}.told").write_text("true")

    def hear(self, name, run=None):
        """Wait for what a test tells, and forget it."""
        file = self.folder / f"{name}.told"
        wait_until(lambda: file.exists() or bool(run and run.process.poll() is not None), PATIENCE)
        assert file.exists(), run.output if run else f"nobody told of {name}"
        value = json.loads(file.read_text())
        file.unlink()
        return value

    def kubectl(self, kubeconfig, *words):
        kubectl = tools.find("kubectl", self.kubernetes)
        command = [kubectl, f"--kubeconfig={kubeconfig}", f"--cache-dir={self.folder / 'cache'}", *words]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE).stdout

    def processes(self):
        """All that descends from its runs, by the variable that they inherit. Zombies have none."""
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                env = process.environ()  # a controller's has only the harness's own mark
                if env.get("PROJECT_MARK") == self._mark or env.get(PROCESS_BRAND, "").startswith(str(self.tmp)):
                    found[process] = " ".join(process.cmdline())
        return found

    def process(self, word):
        (found,) = (process for process, line in self.processes().items() if word in line)
        return found

    def ledgers(self):
        return sorted(self.tmp.glob("kube-harness-*/run-*"))

    def assert_nothing_is_left(self, within=0):
        wait_until(lambda: not self.processes() and not self.ledgers(), within, poll=0.1)
        left = [*self.processes().values(), *self.ledgers()]
        assert not left, left

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        shutil.rmtree(self.tmp, ignore_errors=True)


class Run:
    def __init__(self, command, folder, env):
        self._log = folder / f"{secrets.token_hex(4)}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                ["env", "--default-signal=INT", *command],  # a shell's background job inherits Ctrl-C ignored
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def kill(self):
        assert self.process.poll() is None, self.output
        self.process.kill()
        self.process.communicate()

    def finish(self, expect=0, typed=""):
        self.process.communicate(typed.encode(), timeout=2 * PATIENCE)
        assert self.process.returncode == expect, self.output
        return self.output
