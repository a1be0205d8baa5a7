import pytest

from harness import ClusterConfig
from tests.support.objects import WIDGET_CRD

collect_ignore = ["browser", "go", "kind"]  # they need more than Python, so other make targets run them


@pytest.fixture(scope="session")
def cluster_config():
    """One cluster serves nearly all of these tests. Its ReplicationControllers are left to `support.client_go`."""
    return ClusterConfig(nodes=2, manifests=[WIDGET_CRD], disable_controllers=["replicationcontroller"])
