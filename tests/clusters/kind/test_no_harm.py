"""However a run ends, it leaves no container and touches nobody else's cluster."""

import os
import secrets
import subprocess
import sys

import pytest

from e2e.releases import NEW
from harness.host.engine import find_engine
from harness.host.waiting import wait_until

pytestmark = pytest.mark.kind

LABEL = "io.x-k8s.kind.cluster"
SUITE = """
import pytest
from harness import ClusterConfig

@pytest.fixture
def cluster_config():
    return ClusterConfig(nodes=0)

def test_one(kube):
    assert len(kube.nodes()) == 1

def test_two(kube):
    (lone,) = kube.list("Node")
    assert lone.read()["spec"]["taints"]
"""


def engine(*args):
    return subprocess.check_output([find_engine(), *args], text=True).split()


def containers(label):
    return set(engine("ps", "--all", "--quiet", "--no-trunc", f"--filter=label={label}"))


@pytest.fixture(autouse=True)
def left_as_found(pytester):
    """The bystander is a cluster as far as kind can tell, under a name like ours."""
    pytester.makepyfile(SUITE)
    name = f"harness-{secrets.token_hex(4)}"
    labels = [f"--label={LABEL}={name}", "--label=io.x-k8s.kind.role=control-plane"]
    (bystander,) = engine("create", *labels, NEW.image)
    before = containers(LABEL)
    yield before
    after = containers(LABEL)
    engine("rm", bystander)
    assert after == before
    assert not (pytester.path / ".pytest-kind").exists()


@pytest.fixture(autouse=True)
def same_options(pytester, monkeypatch, outer_environment):
    """pytester hides the options and the home folder, which lead to the node image and the tool cache."""
    for name, value in outer_environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def outer_environment():
    return {name: os.environ[name] for name in ("PYTEST_ADDOPTS", "HOME") if name in os.environ}


@pytest.fixture
def options(pytestconfig):
    return ["--harness-cluster=kind", f"--harness-kubernetes={pytestconfig.getoption('harness_kubernetes') or '1.34'}"]


def test_a_failed_test_gets_kinds_logs(pytester, options):
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(failed=1, passed=1)
    (log,) = pytester.path.glob("artifacts/*test_one/kind/*-control-plane/kubelet.log")
    assert "kubelet" in log.read_text()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("localhost/absent:1", "The node image localhost/absent:1 is not here and could not be pulled:"),
        (NEW.image, "kind could not create a cluster from *"),
    ],
    ids=["missing image", "failed create"],
)
def test_a_cluster_that_cannot_start_is_one_error_with_its_cure(pytester, options, image, message):
    result = pytester.runpytest_subprocess(*options, f"--harness-node-image={image}")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"*{message}", "*Check *--harness-*"])
    result.stdout.no_fnmatch_line("*Traceback*")


def test_a_run_that_is_killed_is_cleaned_up_after(pytester, options, left_as_found):
    with subprocess.Popen([sys.executable, "-m", "pytest", *options], stdout=subprocess.DEVNULL) as run:
        try:
            assert wait_until(lambda: containers(LABEL) != left_as_found, 120, poll=0.1)
        finally:
            run.kill()
    assert wait_until(lambda: containers(LABEL) == left_as_found, 60, poll=0.2)
