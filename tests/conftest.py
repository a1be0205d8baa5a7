import filelock
import pytest

from harness import ClusterConfig
from tests.support.objects import WIDGET_CRD

collect_ignore = ["browser", "go", "kind"]  # they need more than Python, so other make targets run them


@pytest.fixture(scope="session")
def cluster_config():
    """One cluster serves nearly all of these tests. Its ReplicationControllers are left to `support.client_go`."""
    return ClusterConfig(nodes=2, manifests=[WIDGET_CRD], disable_controllers=["replicationcontroller"])


@pytest.fixture(scope="session")
def run_once(tmp_path_factory, worker_id):
    """Gives the folder that `fill` has filled, on whichever worker asked first."""
    base = tmp_path_factory.getbasetemp()

    def run_once(name, fill):
        folder = (base if worker_id == "master" else base.parent) / name
        with filelock.FileLock(f"{folder}.lock"):
            if not folder.exists():
                folder.mkdir()
                fill(folder)
        return folder

    return run_once
