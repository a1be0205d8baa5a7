"""Run by test_allure_report.py, once for each cell of a matrix. It has a failure of each category."""

import pytest

from harness import expect
from tests.support.objects import config_map
from tests.support.puppet import PUPPET, Client, about


@pytest.fixture(scope="session")
def release():
    return PUPPET


@pytest.fixture
def denied(kube, controller):
    puppet = Client(about(kube)["kubeconfig"])
    for kind in "services", "secrets", "nodes":
        puppet.call("GET", f"/api/v1/{kind}")


def is_full(settings):
    return "full" in settings["data"]


def is_empty(settings):
    return "empty" in settings["data"]


@pytest.mark.parametrize("pattern", [is_full, is_empty])
def test_expectation(kube, denied, pattern):
    settings = kube.apply(config_map() | {"data": {"a": "b"}})
    expect(settings).to_stay(pattern, seconds=1)


@pytest.mark.harness_checks("permitted")
def test_check(denied):
    pass


def test_infrastructure(kube):
    kube.get("Nonsense", "a")


def test_passes(kube):
    pass
