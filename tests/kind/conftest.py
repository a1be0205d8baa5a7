"""Tests that need a container engine. `make test-kind` runs them, with --harness-cluster=kind."""

import pytest

from harness import ClusterConfig


@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(nodes=2, disable_controllers=["cronjob"], feature_gates={"PodLogsQuerySplitStreams": True})
