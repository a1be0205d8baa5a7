from harness import expect

BROKER = {
    "apiVersion": "rabbitmq.com/v1beta1",
    "kind": "RabbitmqCluster",
    "metadata": {"name": "broker"},
    "spec": {"replicas": 1, "persistence": {"storage": "1Gi"}},
}


def expect_healthy(broker):
    for condition in ("AllReplicasReady", "ClusterAvailable", "ReconcileSuccess"):
        expect(broker).to_have_condition(condition)


def test_a_cluster_comes_up_and_gets_more_brokers_and_larger_disks(kube, controller):
    broker = kube.apply(BROKER)
    expect_healthy(broker)
    assert any("enable_feature_flag all" in command for command in kube.pods().first.commands())

    broker.patch({"spec": {"replicas": 3}})
    expect(kube.get("StatefulSet", "broker-server")).to_match({"status": {"readyReplicas": 3}})
    pods = {pod.uid for pod in kube.pods()}

    broker.patch({"spec": {"persistence": {"storage": "2Gi"}}})
    claims = kube.list("PersistentVolumeClaim")
    expect(claims).to_have_count(3)
    expect(claims).to_match({"status": {"phase": "Bound", "capacity": {"storage": "2Gi"}}})
    expect_healthy(broker)
    assert {pod.uid for pod in kube.pods()} == pods


def test_a_crash_in_the_middle_of_a_resize_costs_no_broker(kube, controller):
    """A StatefulSet's claim template can't be changed, so the operator deletes the set and makes it again."""
    broker = kube.apply(BROKER)
    expect_healthy(broker)
    pod = kube.pods().first

    with controller.faults.crash_after("delete statefulsets"):
        broker.patch({"spec": {"persistence": {"storage": "2Gi"}}})
    controller.start()

    expect(kube.list("PersistentVolumeClaim")).to_match({"status": {"capacity": {"storage": "2Gi"}}})
    expect(kube.pods(owner=broker)).to_have_count(1)
    expect_healthy(broker)
    assert kube.pods().first.uid == pod.uid


def test_a_lost_reply_does_not_change_the_password(kube, controller):
    with controller.faults.lose_reply("create secrets", name="broker-default-user"):
        broker = kube.apply(BROKER)
    secret = kube.get("Secret", "broker-default-user")
    password = secret.read()["data"]["password"]

    expect_healthy(broker)
    assert secret.read()["data"]["password"] == password
