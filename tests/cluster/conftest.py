import json

import pytest

from harness import expect
from tests.support.checks import Checks
from tests.support.puppet import Client, about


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
def checks(_harness_lease, controller):
    return Checks(_harness_lease)
