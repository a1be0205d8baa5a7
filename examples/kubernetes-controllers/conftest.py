"""Kubernetes' own workload controllers as the system under test.

The cluster's controller manager runs without them, and a second one runs only them, behind the proxy.
"""

import pytest

from harness import ClusterConfig, Release

CONTROLLERS = ["deployment", "replicaset", "job", "statefulset"]


@pytest.fixture(scope="session")
def cluster_config():
    return ClusterConfig(disable_controllers=CONTROLLERS)


@pytest.fixture
def release(cluster):
    return Release(
        ["rbac.yaml"],
        service_account="workload-controllers/workload-controllers",
        command=[
            str(cluster.tool("kube-controller-manager")),
            "--kubeconfig={kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}",
            "--leader-elect=false",
            "--secure-port=0",
        ],
    )


@pytest.fixture
def workload(cluster):
    """Makes the manifest of a workload whose pods run until the test ends them."""

    def make(kind, name, **spec):
        labels = {"app": name}
        pod = {"containers": [{"name": "main", "image": cluster.stand_in_image}]}
        if kind == "Job":
            pod["restartPolicy"] = "Never"
        else:
            spec["selector"] = {"matchLabels": labels}
        return {
            "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": pod}, **spec},
        }

    return make
