"""The fixtures. Their annotations are strings, so that loading this module imports nothing heavy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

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
