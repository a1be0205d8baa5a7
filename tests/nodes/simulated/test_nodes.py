from harness import expect
from tests.support.objects import deployment, pod


def test_workers_are_ready_and_renew_their_leases(kube):
    expect(kube.nodes()).to_have_count(2)
    expect(kube.nodes()).to_have_condition("Ready")

    lease = kube.get("Lease", kube.nodes().first.name, namespace="kube-node-lease")
    expect(lease).to_match(lambda now: "renewTime" in now["spec"])
    before = lease.read()["spec"]["renewTime"]
    expect(lease).to_match(lambda now: now["spec"]["renewTime"] > before)


def test_a_drain_moves_pods_to_the_other_node(cluster, kube):
    web = kube.apply(deployment(cluster, replicas=3))
    expect(web).to_match({"status": {"readyReplicas": 3}})
    busy = kube.get("Node", kube.pods().first.read()["spec"]["nodeName"])
    busy.drain()

    assert len(kube.pods().where({"spec": {"nodeName": busy.name}})) == 0
    expect(kube.pods().where({"status": {"phase": "Running"}})).to_have_count(3)


def test_the_control_plane_notices_a_failed_node_and_its_recovery(cluster, kube):
    one = kube.apply(pod(cluster, tolerations=[{"operator": "Exists"}]))
    expect(one).to_have_condition("Ready")
    node = kube.get("Node", one.read()["spec"]["nodeName"])

    node.fail()
    expect(node).to_have_condition("Ready", "Unknown", reason="NodeStatusUnknown", timeout=0)
    expect(one).to_have_condition("Ready", "False")

    node.recover()
    expect(node).to_match({"spec": {"taints": []}}, timeout=0)
    expect(one).to_have_condition("Ready")
