"""Each test finds the cluster as the first did, whoever changed it and by whichever client.

These run several tests' worth of set-up and clean-up in one, on the shared cluster.
"""

import contextlib
import json
import random
import subprocess

import pytest

from harness import expect
from harness.plugin.session import Session
from harness.run.testrun import TestRun
from tests.support.objects import config_map, deployment, widget
from tests.support.puppet import PUPPET, Client, about

pytestmark = pytest.mark.filterwarnings("error:The next test gets a new cluster")

OWN = {"namespace": "default"}
GADGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "gizmos.test.example"},
    "spec": {
        "group": "test.example",
        "scope": "Cluster",
        "names": {"plural": "gizmos", "kind": "Gizmo"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


@pytest.fixture
def one_test(request, cluster_config, tmp_path):
    environment = Session.of(request.config).pool.environment(cluster_config)

    @contextlib.contextmanager
    def one_test(*, checks=()):
        run = TestRun(environment, "isolated", tmp_path, tmp_path, contextlib.nullcontext)
        run.checks = frozenset(checks)
        run.with_controller(PUPPET)
        try:
            yield run
        finally:
            run.end(passed=True)

    return one_test


def everything(run):
    """Read from the server, and not from the harness's record. The puppet notes its process ID at each start."""
    found = {}
    for resource in run.cluster.recorder.watchable():
        if resource.plural in ("events", "leases"):
            continue
        for item in (run.cluster.api.find(resource.path()) or {}).get("items") or []:
            meta = item.pop("metadata")
            key = resource.name, meta.get("namespace"), meta["name"]
            status = item.pop("status", {})
            if resource.plural == "nodes":
                item["status"] = status["capacity"], sorted(each["type"] for each in status["conditions"])
                meta["annotations"] = {k: v for k, v in meta.get("annotations", {}).items() if "kubernetes.io" not in k}
                meta["labels"] = {k: v for k, v in meta["labels"].items() if not k.startswith("beta.")}
            item.get("data", {}).pop("about", None)
            if run.kube.namespace not in key:
                found[key] = item, *map(meta.get, ["labels", "annotations", "finalizers", "deletionTimestamp"])
    return found


def placed(content, **metadata):
    return content | {"metadata": content["metadata"] | metadata}


def by_handles(run, word):
    kube, cluster = run.kube, run.public_cluster
    node = kube.nodes().first
    return [
        lambda: kube.apply(placed(config_map(word), finalizers=["example.com/held"], **OWN)),
        lambda: kube.apply(placed(deployment(cluster, word), **OWN)),
        lambda: kube.apply_all(
            [
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}},
                placed(widget(word), namespace="team"),
            ]
        ),
        lambda: kube.get("Namespace", "default").patch({"metadata": {"labels": {word: "x"}}}),
        lambda: kube.get("ClusterRole", "view").patch({"metadata": {"annotations": {word: "x"}}}),
        lambda: kube.get("ServiceAccount", "puppet", **OWN).patch({"automountServiceAccountToken": False}),
        lambda: node.patch({"metadata": {"labels": {word: "x"}, "finalizers": ["example.com/held"]}}),
        lambda: node.patch_status({"capacity": {f"example.com/{word}": "8"}}),
        lambda: node.patch_status(
            [{"op": "add", "path": "/status/conditions/-", "value": {"type": word, "status": "True"}}]
        ),
        node.delete,
    ]


def by_kubectl(run, word):
    """With the administrator's own kubeconfig, so that no write of these passes through the harness."""

    def kubectl(*words):
        cluster = run.public_cluster
        command = [
            cluster.tool("kubectl"),
            f"--kubeconfig={cluster.kubeconfig}",
            f"--cache-dir={run.cluster.ledger.folder}/k",
        ]
        return lambda: subprocess.run([*command, *words], check=True, capture_output=True)

    return [
        kubectl("create", "configmap", f"{word}-direct", "--namespace=kube-system"),
        kubectl("create", "service", "nodeport", word, "--tcp=80"),
        kubectl("create", "clusterrole", word, "--verb=get", "--resource=pods"),
        kubectl("delete", "clusterrolebinding", "system:basic-user", "--ignore-not-found"),
        kubectl("label", "clusterrolebinding", "puppet", f"{word}=x"),
        kubectl("patch", "clusterrole", "system:heapster", "--patch", json.dumps({"rules": []})),
        lambda: run.public_cluster.kubectl("create", "secret", "generic", word),
    ]


def by_the_controller(run, word):
    puppet = Client(about(run.kube)["kubeconfig"])
    maps = "/api/v1/namespaces/{}/configmaps"
    return [
        lambda: puppet.call("POST", maps.format("default"), config_map(f"{word}-copy")),
        lambda: puppet.call("POST", maps.format("kube-public"), config_map(word)),
        lambda: puppet.call("PATCH", maps.format("default") + "/puppet", {"data": {word: "x"}}),
    ]


def test_random_changes_by_any_client_are_gone_in_the_next_test(one_test):
    chance = random.Random(10)
    with one_test() as run:
        pristine = everything(run)
        count = sum(len(client(run, "a")) for client in (by_handles, by_kubectl, by_the_controller))
    order = chance.sample(range(count), count) + chance.sample(range(count), 4)
    for start in range(0, len(order), 4):
        with one_test() as run:
            assert everything(run) == pristine, f"after the changes {order[max(0, start - 4) : start]}"
            for turn, index in enumerate(order[start : start + 4]):
                word = f"w{turn}"
                [*by_handles(run, word), *by_kubectl(run, word), *by_the_controller(run, word)][index]()
            assert everything(run) != pristine
    with one_test() as run:
        assert everything(run) == pristine


def test_the_releases_deleted_binding_and_a_crd_made_by_kubectl(one_test):
    for _ in range(2):
        with one_test() as run:
            assert run.kube.get("ClusterRoleBinding", "puppet")
            run.public_cluster.kubectl("delete", "clusterrolebinding", "puppet")
            run.public_cluster.kubectl("create", "--filename=-", input=json.dumps(GADGETS))


def test_admission_has_forgotten_the_last_tests_policy(one_test):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "none"}}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
    binding = {"policyName": "none", "validationActions": ["Deny"]}

    def is_refused(run):
        path = f"/api/v1/namespaces/{run.kube.namespace}/secrets"
        try:
            run.cluster.api.call("POST", path, {"metadata": {"name": "a"}}, dryRun="All")
        except Exception as error:
            return "none" in str(error)
        return False

    with one_test() as run:
        run.kube.apply(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
        run.kube.apply(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
        assert run.recording.timeline.wait(lambda: is_refused(run), 30, poll=0.02)
    with one_test() as run:
        assert not is_refused(run)


def test_a_process_is_reused_only_if_the_same_checks_judged_all_its_life(one_test):
    def process(**options):
        with one_test(**options) as run:
            expect(run.kube.apply(config_map())).to_match({"kind": "ConfigMap"})
            return about(run.kube)["pid"]

    unjudged, judged = process(), process(checks=["permitted"])
    assert unjudged != judged
    assert [process(checks=["permitted"]), process()] == [judged, judged]
