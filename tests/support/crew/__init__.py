"""Manifests for main.py, and for any other test that needs a Deployment with an account."""

import sys
from pathlib import Path

import pytest

from harness.controllers.processes import own_root

CREW = [sys.executable, Path(__file__).with_name("main.py")]
RBAC = "rbac.authorization.k8s.io"


def member(name, resources=("configmaps", "leases"), volumes=(), **container):
    """A Deployment in the namespace `crew`, with a ServiceAccount and a ClusterRole of its own."""
    own, shared = {"name": name, "namespace": "crew"}, {"name": f"crew-{name}"}
    pod = {
        "serviceAccountName": name,
        "containers": [{"name": "main", "image": "crew", **container}],
        "volumes": list(volumes),
    }
    template = {"metadata": {"labels": {"part": name}}, "spec": pod}
    rule = {"apiGroups": ["*"], "resources": list(resources), "verbs": ["*"]}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": own},
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": shared, "rules": [rule]},
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": shared,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **shared},
            "subjects": [{"kind": "ServiceAccount", **own}],
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": own,
            "spec": {"selector": {"matchLabels": {"part": name}}, "template": template},
        },
    ]


def order(name, copier="anyone"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"for": copier}}}


def require_mount_namespace():
    if own_root.obstacle():
        pytest.skip(own_root.obstacle())
