import pytest

from harness import ClusterConfig
from tests.support.objects import WIDGET_CRD


@pytest.fixture(scope="session")
def cluster_config():
    """One cluster serves nearly all of these tests."""
    return ClusterConfig(nodes=2, manifests=[WIDGET_CRD])
