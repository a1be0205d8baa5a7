"""What people wrote and stored with each release must keep working. The releases themselves come from git."""

import os
import subprocess
import sys

import pytest

from harness.plugin.options import option
from tests.support.runs import ROOT


def unpack(commit, folder, *paths):
    archive = subprocess.run(["git", "archive", commit, *paths], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(f"This clone lacks the commit {commit}. Run `git fetch --unshallow`.", pytrace=False)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


@pytest.fixture
def old_code(run_once, commit):
    """A folder for PYTHONPATH, which puts the release's `harness` in place of today's."""
    return run_once(f"code-of-{commit}", lambda folder: unpack(commit, folder, "harness"))


@pytest.fixture
def old_project(project, commit, old_code):
    """The release's repository without its `harness`, so that what runs there gets today's."""
    unpack(commit, project.folder, ".", ":!harness")
    (project.folder / "pytest.ini").unlink()  # the release has its settings in pyproject.toml
    where = "import harness; print(harness.__file__)"
    for code in ROOT, old_code:
        found = subprocess.check_output(
            [sys.executable, "-c", where], cwd=project.folder, env=project.env | {"PYTHONPATH": str(code)}, text=True
        )
        assert found.strip() == str(code / "harness/__init__.py")
    # ci/kind-offline names its node image there.
    project.env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} --harness-kubernetes={project.kubernetes}"
    return project


@pytest.fixture
def shops(old_project):
    """The release's small operator, as a project of its own. The variable BUG plants a bug in it."""
    old_project.folder /= "tests/explore/shops"
    return old_project


@pytest.fixture
def on_chosen_cluster(pytestconfig):
    return f"--harness-cluster={option(pytestconfig, 'cluster')}"
