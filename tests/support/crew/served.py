"""A crew whose `server` answers for a webhook and an API, with a certificate that its `issuer` can make."""

import json

import pytest

from harness import HarnessError
from tests.support.crew import member

SERVICE = {"namespace": "crew", "name": "server"}
MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/etc/crew"}]}
MANIFESTS = [
    *member(
        "server",
        args=["server", "--port=8443", "--certificates=/etc/crew"],
        ports=[{"name": "https", "containerPort": 8443}],
        volumes=[{"name": "tls", "secret": {"secretName": "crew-tls"}}],
        **MOUNT,
    ),
    *member(
        "issuer",
        resources=["secrets", "configmaps", "validatingwebhookconfigurations", "apiservices"],
        args=["issuer"],
        volumes=[{"name": "tls", "secret": {"secretName": "crew-tls", "optional": True}}],
        **MOUNT,
    ),
    {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": SERVICE,
        "spec": {"selector": {"part": "server"}, "ports": [{"name": "tls", "port": 443, "targetPort": "https"}]},
    },
    {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "crew"},
        "webhooks": [
            {
                "name": "crew.test.example",
                "clientConfig": {"service": SERVICE},
                "objectSelector": {"matchLabels": {"ask": "crew"}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
            }
        ],
    },
    {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1.crew.example"},
        "spec": {
            "group": "crew.example",
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": SERVICE,
        },
    },
]
ASKING = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "asking", "labels": {"ask": "crew"}}}


def assert_served(cluster, kube):
    with pytest.raises(HarnessError, match="the crew says no"):
        kube.apply(ASKING)
    assert json.loads(cluster.kubectl("get", "--raw", "/apis/crew.example/v1/caller"))["user"]
