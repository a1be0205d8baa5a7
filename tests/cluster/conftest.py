import pytest

from tests.support.puppet import Client, about


@pytest.fixture
def puppet(kube, controller):
    """Makes requests as the puppet controller would."""
    return Client(about(kube)["kubeconfig"])
