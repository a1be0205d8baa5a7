"""What simulated nodes can't do, they refuse in words, whichever client asks."""

import pytest

from harness import HarnessError, expect
from tests.support.objects import pod


def test_a_log_that_no_rule_gives_says_why_it_fails(cluster, kube):
    containers = [{"name": "main", "image": cluster.stand_in_image}, {"name": "web", "image": "nginx"}]
    expect(kube.apply(pod(cluster, containers=containers))).to_have_condition("Ready")

    assert cluster.kubectl("logs", "-n", kube.namespace, "one", "-c", "main") == ""
    with pytest.raises(HarnessError, match=r"don't run nginx, so it has no log\. Use --harness-cluster=kind"):
        cluster.kubectl("logs", "-n", kube.namespace, "one", "-c", "web")


def test_a_nodes_writes_are_the_kubelets(cluster, kube):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    node = kube.get("Node", one.read()["spec"]["nodeName"])

    def managers(handle, field):
        return {each["manager"] for each in handle.read()["metadata"]["managedFields"] if field in each["fieldsV1"]}

    assert managers(one, "f:status") == {"kubelet"}
    assert "kubelet" in managers(node, "f:metadata")
