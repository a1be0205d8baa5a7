"""A host process's dials on kind, where pods really run."""

import os

import pytest

from e2e.releases import NEW
from harness import Unsupported, expect
from tests.support.dialler import ask, in_python
from tests.support.objects import pod

pytestmark = [
    pytest.mark.kind,
    pytest.mark.skipif(
        not os.environ.get("BASE_IMAGE", "").startswith("offline.invalid"),
        reason="it dials pod addresses, so it runs only in ci/kind-offline's own network",
    ),
]


@pytest.fixture
def release():
    return in_python()


def test_a_dial_reaches_the_real_pod(cluster, kube, controller):
    server = {"name": "main", "image": NEW.image, "command": ["python3", "-m", "http.server", "8000"]}
    server["readinessProbe"] = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    web = kube.apply(pod(cluster, containers=[server], terminationGracePeriodSeconds=0))
    spec = {"selector": {"app": "one"}, "ports": [{"port": 80, "targetPort": 8000}]}
    kube.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
    expect(web).to_have_condition("Ready")
    address = web.read()["status"]["podIP"]

    for host in (f"{address}:8000", f"web.{kube.namespace}.svc"):
        code, listing = ask(controller, "fetch", f"http://{host}/")
        assert (code, "Directory listing" in listing) == (200, True)
    assert "error" in ask(controller, "tcp", address, 8001)
    with controller.faults.cut_off(web):
        assert "refused" in ask(controller, "fetch", f"http://{address}:8000/")

    with pytest.raises(Unsupported):
        kube.pods().will_serve(8000, {})
    kube.pods().will_run(["not-installed"], optional=True)
    kube.outside("api.cloud.example").will_serve(443, {"/": "ok"})
    assert ask(controller, "fetch", "https://api.cloud.example/") == [200, "ok"]
