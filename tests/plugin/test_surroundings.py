"""A run neither uses the clusters that its surroundings name, nor hides its own from somebody who debugs."""

import contextlib
import re
import socket

import pytest

from harness.api.endpoint import kubeconfig_text
from harness.host import tools
from harness.host.certificates import Authority
from harness.host.waiting import wait_until
from tests.support.runs import PATIENCE

TESTS = """
    import os
    import pytest
    from harness import Helm, Release, expect
    from tests.support.objects import deployment
    from tests.support.puppet import PUPPET

    # kubectl is a client-go program, so it heeds each variable that a Go controller would.
    ASK = 'env | grep ^KUBERNETES_ ; "$KUBECTL" get configmaps && echo asked && exec "$0" "$@"'

    @pytest.fixture(scope="session")
    def release():
        manifests = [*PUPPET.manifests, "kustomization", Helm("chart")]
        return Release(manifests, command=["sh", "-c", ASK, *PUPPET.command], env={"KUBECTL": os.environ["KUBECTL"]})

    def test_it(kube, cluster, controller):
        expect(kube.apply(deployment(cluster))).to_have_condition("Available")
        assert {"kustomized", "charted"} <= set(cluster.kubectl("get", "configmaps").split())
        assert "asked" in controller.logs() and "KUBERNETES_" not in controller.logs()
        raise AssertionError("all is well, so on to the debugger")
"""
CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"


@pytest.fixture
def decoy():
    """It never accepts, so any connection stays in its queue."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_a_decoy_sees_nothing_and_the_debugger_sees_all(project, decoy):
    project.write("test_it.py", TESTS)
    project.write("kustomization/kustomization.yaml", "resources: [it.yaml]")
    project.write("kustomization/it.yaml", CONFIG_MAP % "kustomized")
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
    project.write("chart/templates/it.yaml", '{{ $_ := lookup "v1" "Pod" "" "" }}\n' + CONFIG_MAP % "charted")
    host, port = decoy.getsockname()
    ambient = kubeconfig_text(f"https://{host}:{port}", Authority().certificate, "decoy")
    for name in ("ambient", "home/.kube/config"):
        project.write(name, ambient)
    warm = {name: tools.find(name, project.kubernetes) for name in ("kubectl", "kustomize", "helm")}
    proxies = dict.fromkeys(["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy"], f"http://{host}:{port}")
    project.env |= proxies | {
        "NO_PROXY": "",
        "no_proxy": "",
        "HOME": str(project.folder / "home"),
        "XDG_CACHE_HOME": str(tools.cache().parent),
        "KUBECONFIG": str(project.folder / "ambient"),
        "KUBERNETES_SERVICE_HOST": host,
        "KUBERNETES_SERVICE_PORT": str(port),
        "KUBERNETES_MASTER": f"https://{host}:{port}",
        "KUBECTL": str(warm["kubectl"]),
    }

    run = project.start("--pdb")
    wait_until(lambda: "(Pdb)" in run.output or run.process.poll() is not None, PATIENCE)
    assert "AssertionError: all is well" in run.output
    kubeconfig, words = re.search(r"export KUBECONFIG=(.*)\n +kubectl (.*)", run.output).groups()
    assert "deployment.apps/web" in project.kubectl(kubeconfig, *words.split())
    assert "The controller is running" in run.output and project.process("puppet/main.py")
    assert "puppet: started" in run.finish(expect=1, typed="print(controller.logs())\ncontinue\n").partition("(Pdb)")[2]

    project.assert_nothing_is_left()
    assert {(project.folder / name).read_text() for name in ("ambient", "home/.kube/config")} == {ambient}
    with contextlib.suppress(BlockingIOError), decoy.accept()[0] as caller:
        pytest.fail(f"The decoy was sent {caller.recv(200)!r}")
