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
def cluster_config(request: pytest.FixtureRequest) -> "ClusterConfig":
    """The cluster to test on: `[cluster]` in kube-harness.toml. Override or parametrize it, at any scope."""
    from harness.plugin import project

    return project.of(request.config).cluster


@pytest.fixture(scope="session")
def release(request: pytest.FixtureRequest) -> "Release":
    """The controller to test, from kube-harness.toml and built. Override or parametrize it, at any scope."""
    from harness.plugin import project

    settings = project.of(request.config)
    if not settings.release:
        pytest.fail(
            "The `controller` fixture needs to know what to run. Run `kube-harness init`, or put this in "
            f"{settings.file or 'kube-harness.toml'}, in the project's top folder:\n\n"
            '    version = 1\n    manifests = ["config/default"]\n    command = ["bin/manager"]\n\n'
            "A `release` fixture in conftest.py that returns a harness.Release will do too.",
            pytrace=False,
        )
    project.build(settings.build, request)
    return settings.release


@pytest.fixture(scope="session")
def previous_release(request: pytest.FixtureRequest) -> "Release | None":
    """The release that an upgrade starts from: `[previous_release]` in kube-harness.toml, built. Or override it."""
    from harness.plugin import project

    settings = project.of(request.config)
    project.build(settings.previous_build, request)
    return settings.previous_release


@pytest.fixture
def _harness_run(request: pytest.FixtureRequest, cluster_config: "ClusterConfig") -> Iterator["TestRun"]:
    _give_head_start(request.config, cluster_config)
    from harness.plugin import project, rules
    from harness.plugin.session import Session

    settings = project.of(request.config)
    with Session.of(request.config).test_run(request, cluster_config) as test_run:
        rules.apply(settings, test_run.kube)
        test_run.recording.timeline.excuse_duties()  # the rules are for all tests, and this one may need none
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
