"""The fixtures. Their annotations are strings, so that loading this module imports nothing heavy."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from harness.plugin import options

if TYPE_CHECKING:
    from harness import Cluster, ClusterConfig, Controller, Kube, Release
    from harness.run.testrun import TestRun

__tracebackhide__ = True


@pytest.fixture(scope="session")
def cluster_config() -> "ClusterConfig":
    """The cluster to test on. Override or parametrize it, at any scope."""
    from harness import ClusterConfig

    return ClusterConfig()


@pytest.fixture(scope="session")
def release() -> "Release":
    """The controller to test. Override or parametrize it, at any scope."""
    pytest.fail(
        "The `controller` fixture needs to know what to run. Add this to conftest.py, or run `kube-harness init`:\n\n"
        '    @pytest.fixture(scope="session")\n'
        "    def release():\n"
        '        return harness.Release(["config/default"], command=["bin/manager"])',
        pytrace=False,
    )


@pytest.fixture
def _harness_run(request: pytest.FixtureRequest, cluster_config: "ClusterConfig") -> Iterator["TestRun"]:
    _give_head_start(request.config, cluster_config)
    from harness.plugin.session import Session

    with Session.of(request.config).test_run(request, cluster_config) as test_run:
        yield test_run


@pytest.fixture
def cluster(_harness_run: "TestRun") -> "Cluster":
    """A running cluster."""
    return _harness_run.public_cluster


@pytest.fixture
def kube(_harness_run: "TestRun") -> "Kube":
    """A fresh namespace, and the means to make and find objects in it."""
    return _harness_run.kube


@pytest.fixture
def controller(release: "Release", _harness_run: "TestRun") -> "Controller":
    """The release, installed and running."""
    return _harness_run.with_controller(release)


def _give_head_start(config: pytest.Config, cluster_config: "ClusterConfig") -> None:
    """The first test of a process has the harness to import, and the control plane can start meanwhile."""
    is_first = "harness.plugin.session" not in sys.modules
    may_be_kept = config.getoption("harness_keep") or config.getini("harness_keep")
    if is_first and options.option(config, "cluster") == "embedded" and not may_be_kept:
        from harness.clusters.embedded import head_start

        config.add_cleanup(head_start.abandon)
        head_start.begin(options.option(config, "kubernetes").removeprefix("v"), cluster_config)
