import contextlib
import json

import filelock
import pytest

from harness import ClusterConfig, expect
from harness.plugin.options import option
from harness.versions import DEFAULT_KUBERNETES, satisfies
from tests.support.checks import Checks
from tests.support.objects import GAUGE_CRD, WIDGET_CRD
from tests.support.puppet import Client, about
from tests.support.runs import Project


@pytest.fixture(scope="session")
def cluster_config(pytestconfig):
    """One cluster serves nearly all of these tests. Its ReplicationControllers are left to `support.client_go`."""
    both = {"nodes": 2, "load_balancers": True}
    if option(pytestconfig, "cluster") == "kind":
        gates = {"PodLogsQuerySplitStreams": True}
        if satisfies(option(pytestconfig, "kubernetes") or DEFAULT_KUBERNETES, "1.34"):
            gates["ContainerRestartRules"] = True  # earlier versions lack it, and later ones have it on
        return ClusterConfig(**both, disable_controllers=["cronjob"], feature_gates=gates)
    return ClusterConfig(**both, manifests=[WIDGET_CRD, GAUGE_CRD], disable_controllers=["replicationcontroller"])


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


@pytest.fixture
def project(tmp_path, pytestconfig):
    with contextlib.closing(Project(tmp_path, option(pytestconfig, "kubernetes"))) as project:
        yield project


@pytest.fixture
def puppet(kube, controller):
    """Makes requests as the puppet controller would."""
    return Client(about(kube)["kubeconfig"])


@pytest.fixture
def maps(kube):
    return f"/api/v1/namespaces/{kube.namespace}/configmaps"


@pytest.fixture
def watch(kube, puppet, maps):
    """Opened before any fault."""
    expect(kube.get("ConfigMap", "kube-root-ca.crt")).to_match({"kind": "ConfigMap"})
    version = puppet.call("GET", maps)[1]["metadata"]["resourceVersion"]
    with puppet.open("GET", f"{maps}?watch=1&resourceVersion={version}") as response:
        yield (json.loads(line) for line in response)


@pytest.fixture
def checks(_harness_run, controller):
    return Checks(_harness_run)
