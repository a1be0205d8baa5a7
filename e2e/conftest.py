"""One cluster configuration for all scenarios, so that each worker starts one cluster."""

import pytest

from e2e.releases import NEW, OLD, with_defect
from harness import ClusterConfig
from reference.defects import DEFECTS, MANIFEST_DEFECTS


@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(nodes=3)


@pytest.fixture
def defect(pytestconfig):
    return pytestconfig.getoption("defect")


@pytest.fixture
def new_release(defect):
    """What is under test. Upgrade scenarios replace `release` with the old one, and upgrade to this."""
    return with_defect(defect) if defect else NEW


@pytest.fixture
def release(new_release):
    return new_release


@pytest.fixture
def previous_release():
    """Where the sweep's `upgrade` begins."""
    return OLD


@pytest.fixture
def template(cluster):
    return {"image": cluster.stand_in_image}


def pytest_configure(config):
    name, known = config.getoption("defect"), [*DEFECTS, *MANIFEST_DEFECTS]
    if name and name not in known:
        raise pytest.UsageError(f"--defect {name} is unknown. Choose one of: {', '.join(known)}")


def pytest_collection_modifyitems(config, items):
    name = config.getoption("defect")
    meant = [item for item in items if any(mark.args[0] == name for mark in item.iter_markers("catches"))]
    if meant and not config.getoption("markexpr").startswith("happy_path"):
        config.hook.pytest_deselected(items=[item for item in items if item is not meant[0]])
        items[:] = meant[:1]
