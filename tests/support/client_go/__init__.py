"""A real client-go controller, which speaks protobuf: a second kube-controller-manager, with one controller on."""

from pathlib import Path

from harness import Release
from tests.support.objects import pod_spec


def client_go(cluster):
    flags = ["--kubeconfig={kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    command = [cluster.tool("kube-controller-manager"), *flags, "--controllers=replicationcontroller"]
    return Release([Path(__file__).parent], command=command)


def replication_controller(cluster, name="web", replicas=2):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(cluster)}
    spec = {"replicas": replicas, "template": template}
    return {"apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": name}, "spec": spec}
