"""A cluster start costs seconds, so each test here follows one cluster through several runs."""

import json
import re

from tests.support.objects import WIDGET_CRD

TESTS = """
    from pathlib import Path
    import pytest
    from harness import HarnessError, Release, expect
    from tests.support.objects import pod, widget
    from tests.support.puppet import PUPPET

    @pytest.fixture(scope="session")
    def release():
        return Release([*PUPPET.manifests, *Path().glob("*.yaml")], command=PUPPET.command)

    def test_with_gadgets(kube, cluster, controller):
        kube.apply({"apiVersion": "test.example/v1", "kind": "Gadget", "metadata": {"name": "one"}})
        cluster.kubectl("create", "configmap", "from-a-test", "--namespace=default")

    def test_starts_clean(kube, cluster, controller):
        kept = {each.name for each in kube.list("ConfigMap", namespace="default")}
        assert kept == {"kube-root-ca.crt", "puppet"}
        with pytest.raises(HarnessError, match="(?i)no kind 'Gadget'"):
            kube.list("Gadget")
        kube.apply(widget())
        (node,) = kube.nodes()
        assert "taints" not in node.read()["spec"]
        expect(kube.apply(pod(cluster))).to_have_condition("Ready")

    def test_trivial(kube):
        pass

    def test_holds_on(cluster, tell, hear):
        tell("kubeconfig", str(cluster.kubeconfig))
        hear("the end")
"""


def kept(output):
    return re.findall(r"^embedded [\d.]+ with 1 node \((.*)\)\n  export KUBECONFIG=(.*)$", output, re.MULTILINE)


def test_a_cluster_is_reused_only_as_good_as_new(project):
    project.write("test_it.py", TESTS)
    project.write("gadgets.yaml", WIDGET_CRD.read_text().replace("widget", "gadget").replace("Widget", "Gadget"))

    def run(test):
        ((history, kubeconfig),) = kept(output := project.pytest(f"test_it.py::{test}", "--harness-keep"))
        assert "kube-harness clean" in output
        return history, kubeconfig

    def uid_of_widgets():
        return project.kubectl(kubeconfig, "get", "crd/widgets.test.example", "-o=jsonpath={.metadata.uid}")

    history, kubeconfig = run("test_with_gadgets")
    assert history == "new"
    assert not [line for line in project.processes().values() if "puppet" in line]
    assert "puppet" not in project.kubectl(kubeconfig, "get", "clusterroles,configmaps", "-o=name")
    project.kubectl(kubeconfig, "create", "configmap", "by-hand")
    widgets = uid_of_widgets()
    project.kubectl(kubeconfig, "create", "configmap", "owned")
    owner = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "uid": widgets}
    patch = {"metadata": {"ownerReferences": [owner | {"name": "widgets.test.example"}]}}
    project.kubectl(kubeconfig, "patch", "configmap/owned", f"--patch={json.dumps(patch)}")

    (project.folder / "gadgets.yaml").unlink()
    assert run("test_starts_clean") == ("reused", kubeconfig)
    assert uid_of_widgets() == widgets

    project.kubectl(kubeconfig, "label", "clusterrole/view", "tampered=yes")
    history, kubeconfig = run("test_trivial")
    assert history == "new, since ClusterRole/view was changed"

    project.process("/etcd ").kill()
    history, kubeconfig = run("test_trivial")
    assert history == "new, since its etcd had ended"

    (ledger,) = project.ledgers()
    assert json.loads((ledger / "kept.json").read_text())["version"] == 1
    assert "Removed the kept cluster embedded" in project.command("clean")
    project.assert_nothing_is_left(within=10)


def test_runs_never_share_a_cluster_and_a_killed_one_keeps_nothing(project):
    project.write("test_it.py", TESTS)
    both = kept(project.pytest("test_it.py::test_trivial", "--harness-keep", "-n2", "--dist=each"))
    kubeconfigs = {kubeconfig for _, kubeconfig in both}
    assert len(kubeconfigs) == 2

    holder = project.start("test_it.py::test_holds_on", "--harness-keep")
    held = project.hear("kubeconfig", holder)
    ((history, other),) = kept(project.pytest("test_it.py::test_trivial", "--harness-keep"))
    assert (history, {held, other}) == ("reused", kubeconfigs)

    said = project.command("clean")
    assert (said.count("Removed"), said.count("still going")) == (1, 1)
    assert "worker-1" in project.kubectl(held, "get", "nodes")

    holder.kill()
    project.assert_nothing_is_left(within=10)
