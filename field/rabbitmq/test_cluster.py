from harness import expect


def broker(replicas=1, storage="1Gi"):
    return {
        "apiVersion": "rabbitmq.com/v1beta1",
        "kind": "RabbitmqCluster",
        "metadata": {"name": "broker"},
        "spec": {"replicas": replicas, "persistence": {"storage": storage}, "resources": {}},
    }


def test_a_cluster_gets_its_stateful_set(kube, controller):
    kube.apply(broker(replicas=3))

    expect(kube.get("StatefulSet", "broker-server")).to_match({"spec": {"replicas": 3}})
