"""KEDA is three processes: an operator that issues their certificate, a webhook, and the server of an API."""

import json

import pytest

from harness import HarnessError, expect


def deployment(name, image, replicas):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def scaled_object(name="workers"):
    """One worker for each pod of the Deployment `load`. This trigger needs nothing outside the cluster."""
    trigger = {"type": "kubernetes-workload", "metadata": {"podSelector": "app=load", "value": "1"}}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": {"name": "workers"}, "triggers": [trigger]},
    }


@pytest.fixture
def workers(cluster, kube, controller):
    load = kube.apply(deployment("load", cluster.stand_in_image, replicas=3))
    expect(load).to_match({"status": {"readyReplicas": 3}})  # KEDA looks at once, and then only every 30 s
    return kube.apply(deployment("workers", cluster.stand_in_image, replicas=0))


def test_a_metric_travels_from_the_operator_through_the_api_to_the_autoscaler(cluster, kube, controller, workers):
    scaler = kube.apply(scaled_object())
    expect(scaler).to_have_condition("Ready")

    expect(workers).to_match({"status": {"readyReplicas": 3}}, timeout=60)  # the autoscaler looks every 15 s

    metric = scaler.read()["status"]["externalMetricNames"][0]
    path = f"/apis/external.metrics.k8s.io/v1beta1/namespaces/{kube.namespace}/{metric}"
    answer = json.loads(cluster.kubectl("get", "--raw", f"{path}?labelSelector=scaledobject.keda.sh/name=workers"))
    assert [each["value"] for each in answer["items"]] == ["3"]


def test_the_webhook_refuses_a_second_scaler_while_it_runs(kube, controller, workers):
    expect(kube.apply(scaled_object())).to_have_condition("Ready")
    with pytest.raises(HarnessError, match="already managed"):
        kube.apply(scaled_object("rival"))

    controller["keda-admission"].kill()  # its failure policy is Ignore

    assert kube.apply(scaled_object("rival")).read()["kind"] == "ScaledObject"


def test_the_operator_alone_crashes_and_makes_no_second_autoscaler(kube, controller, workers):
    operator = controller["keda-operator"]
    with operator.faults.crash_after("create horizontalpodautoscalers"):
        scaler = kube.apply(scaled_object())
    operator.start()

    expect(scaler).to_have_condition("Ready")
    expect(scaler).to_have_condition("Active")
    assert len(kube.list("HorizontalPodAutoscaler")) == 1
    assert [each.code for each in operator.requests("create horizontalpodautoscalers")].count(201) == 1
    assert controller["keda-admission"].requests("create horizontalpodautoscalers") == []
