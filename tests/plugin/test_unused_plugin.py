"""Installed but unused, the plugin changes nothing."""

import re
import tomllib
from importlib.metadata import entry_points

from packaging.requirements import Requirement

SUITE = """
    import json, pathlib, sys, threading
    import pytest

    @pytest.fixture
    def cluster():
        return "a fixture of the suite's own"

    @pytest.mark.parametrize("release", [1, 2])
    def test_names_like_ours(cluster, release):
        assert cluster.endswith("own") and release == 1

    def test_error(missing):
        pass

    @pytest.mark.xfail
    def test_expected_failure():
        raise KeyError

    def test_skip():
        pytest.skip("for its own reasons")

    def test_what_is_loaded():
        loaded = {"modules": list(sys.modules), "threads": threading.active_count()}
        pathlib.Path("loaded.told").write_text(json.dumps(loaded))
"""


def test_an_unrelated_suite_gives_the_same_results_and_loads_nothing_heavy(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write("conftest.py", "")
    project.write("test_it.py", SUITE)

    def run(*words):
        output = project.pytest("-rA", *words, expect=1)
        return re.findall(r"^(?:PASSED|FAILED|ERROR|XFAIL|SKIPPED) .*", output, re.MULTILINE), project.hear("loaded")

    (ours, loaded), (baseline, loaded_anyway) = run(), run("-p", "no:harness")
    assert ours == baseline and len(ours) == 6
    assert loaded["threads"] == loaded_anyway["threads"]
    added = set(loaded["modules"]) - set(loaded_anyway["modules"])
    assert "harness.plugin" in added
    assert {name.partition(".")[0] for name in added} == {"harness"}  # no library, not even a standard one
    assert not added & {"harness.host", "harness.api", "harness.timeline", "harness.faults", "harness.search"}
    assert not list(project.tmp.glob("kube-harness-*"))


def test_a_plain_install_leaves_a_conftest_its_usual_options(project, pytestconfig):
    """It runs with the plugins that the harness's own dependencies bring, and no others."""
    dependencies = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]["dependencies"]
    brought = {"kube-harness", *(Requirement(each).name for each in dependencies)}
    others = [f"-pno:{each.name}" for each in entry_points(group="pytest11") if each.dist.name not in brought]
    names = ["--kubeconfig", "--cluster-name", "--keep-cluster", "--namespace", "--context"]
    project.write("conftest.py", f"def pytest_addoption(parser):\n    for name in {names}: parser.addoption(name)")
    project.write("test_it.py", "def test_it(pytestconfig): assert pytestconfig.getoption('cluster_name') == 'ours'")
    assert "1 passed" in project.pytest(*others, "--cluster-name=ours")
