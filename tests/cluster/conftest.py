import pytest

from tests.support.checks import Checks
from tests.support.puppet import Client, about


@pytest.fixture
def puppet(kube, controller):
    """Makes requests as the puppet controller would."""
    return Client(about(kube)["kubeconfig"])


@pytest.fixture
def checks(_harness_lease, controller):
    return Checks(_harness_lease)
