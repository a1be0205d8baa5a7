"""Test Kubernetes controllers end to end, and make things go wrong on purpose.

These names are the whole public face; every module below is private. They load on first use, so that a
pytest run which needs no cluster doesn't pay for them.
"""

import importlib
from typing import TYPE_CHECKING

from harness.errors import Gone, HarnessError, Unsupported

if TYPE_CHECKING:
    from harness.api.client import Refused
    from harness.clusters.cluster import Cluster
    from harness.clusters.config import ClusterConfig
    from harness.controllers.controller import Controller
    from harness.controllers.install.release import Release
    from harness.expectations.expectation import expect
    from harness.faults.verbs import Fault
    from harness.network.routes import HttpRequest
    from harness.objects.collection import Collection
    from harness.objects.handle import Handle
    from harness.objects.kube import Kube
    from harness.objects.node import Node
    from harness.objects.outside import Outside
    from harness.objects.pod import Pod
    from harness.objects.pods import Pods
    from harness.rendering.sources import Helm, Kustomize
    from harness.search.companions import object_from, stand_in_secret

__all__ = [
    "Cluster",
    "ClusterConfig",
    "Collection",
    "Controller",
    "Fault",
    "Gone",
    "Handle",
    "HarnessError",
    "Helm",
    "HttpRequest",
    "Kube",
    "Kustomize",
    "Node",
    "Outside",
    "Pod",
    "Pods",
    "Refused",
    "Release",
    "Unsupported",
    "expect",
    "object_from",
    "stand_in_secret",
]

_HOMES = {
    "Cluster": "clusters.cluster",
    "ClusterConfig": "clusters.config",
    "Collection": "objects.collection",
    "Controller": "controllers.controller",
    "Fault": "faults.verbs",
    "Handle": "objects.handle",
    "Helm": "rendering.sources",
    "HttpRequest": "network.routes",
    "Kube": "objects.kube",
    "Kustomize": "rendering.sources",
    "Node": "objects.node",
    "Outside": "objects.outside",
    "Pod": "objects.pod",
    "Pods": "objects.pods",
    "Refused": "api.client",
    "Release": "controllers.install.release",
    "expect": "expectations.expectation",
    "object_from": "search.companions",
    "stand_in_secret": "search.companions",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(importlib.import_module(f"harness.{_HOMES[name]}"), name)
