"""The baseline: kind, the official client and a one-second poll, with a namespace for each test.

It is written to be as quick as that stack allows: one cluster and one installation for all tests, pods that
end promptly, and no wait for a namespace to go.
"""

import contextlib
import os
import subprocess
import uuid

import pytest
from kubernetes import client, config

from benchmarks.bare_kind import bare_kind
from benchmarks.common import KUBERNETES, ROOT
from harness.host import tools

IMAGE = "kube-harness/reference:dev"


@pytest.fixture(scope="session")
def kubectl():
    with bare_kind(workers=3, strict_owners=True) as cluster:
        cluster.create()
        cluster.kind("load", "docker-image", IMAGE)
        env = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}

        def kubectl(*arguments):
            subprocess.run([tools.find("kubectl", KUBERNETES), *arguments], env=env, check=True)

        kubectl("apply", "--kustomize", ROOT / "manifests/new")
        kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=300s")
        kubectl("rollout", "status", "--namespace=reference-system", "deployment/reference")
        config.load_kube_config(str(cluster.kubeconfig))
        yield kubectl


@pytest.fixture
def core(kubectl):
    with contextlib.closing(client.ApiClient()) as api:
        yield client.CoreV1Api(api)


@pytest.fixture
def namespace(core):
    name = f"test-{uuid.uuid4().hex[:8]}"
    core.create_namespace({"metadata": {"name": name}})
    yield name
    core.delete_namespace(name)
