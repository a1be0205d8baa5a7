"""The pytest plugin. It is loaded in every run, so it imports the rest only when a test asks for a cluster."""

from harness.plugin.configuring import pytest_collection_finish, pytest_configure, pytest_load_initial_conftests
from harness.plugin.fixtures import _harness_run, cluster, cluster_config, controller, kube, previous_release, release
from harness.plugin.markers import pytest_runtest_setup
from harness.plugin.options import pytest_addoption
from harness.plugin.summary import pytest_sessionstart

__all__ = [
    "_harness_run",
    "cluster",
    "cluster_config",
    "controller",
    "kube",
    "previous_release",
    "pytest_addoption",
    "pytest_collection_finish",
    "pytest_configure",
    "pytest_load_initial_conftests",
    "pytest_runtest_setup",
    "pytest_sessionstart",
    "release",
]
