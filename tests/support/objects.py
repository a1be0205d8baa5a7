"""Small manifests."""

from pathlib import Path

WIDGET_CRD = Path(__file__).with_name("puppet") / "crd.yaml"
GAUGE_CRD = Path(__file__).with_name("gauges.yaml")  # its schema has one of each sort of rule


def config_map(name="settings", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def widget(name="one", **spec):
    return {"apiVersion": "test.example/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec}


def pod_spec(cluster, **spec):
    return {"containers": [{"name": "main", "image": cluster.stand_in_image}], **spec}


def pod(cluster, name="one", **spec):
    metadata = {"name": name, "labels": {"app": name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(cluster, **spec)}


def deployment(cluster, name="web", replicas=2, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(cluster, **spec)}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }
