"""Each test finds the cluster as the first did, whoever changed it and by whichever client.

These run several tests' worth of set-up and clean-up in one, on the shared cluster.
"""

import contextlib
import dataclasses
import itertools
import json
import random
import subprocess

import pytest

from harness import expect
from harness.host.waiting import wait_until
from harness.plugin.session import Session
from harness.report.hints import likely_causes
from harness.run.pristine import has_other_managers
from harness.run.testrun import TestRun
from harness.timeline.entries import Version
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
    def one_test(*, checks=(), controller=True, release=PUPPET):
        run = TestRun(environment, "isolated", tmp_path, tmp_path, contextlib.nullcontext)
        run.checks = frozenset(checks)
        if controller:
            run.with_controller(release)
        else:
            run.without_controller()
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
        lambda: kube.get("ServiceAccount", "default", **OWN).patch({"imagePullSecrets": [{"name": word}]}),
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
        kubectl("label", "serviceaccount", "default", "--namespace=kube-public", f"{word}=x"),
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


def test_each_built_in_manager_is_known_as_the_control_planes(one_test):
    """One that isn't makes the cluster's own upkeep look like a test's change, which costs a controller process."""
    with one_test() as run:
        for version in run.recording.timeline.live():
            if version.namespace in ("", "kube-system"):
                unmanaged = version.object
                managers = [each["manager"] for each in unmanaged["metadata"].pop("managedFields", [])]
                assert not has_other_managers(Version.of(0, version.resource, unmanaged), version), managers


def owned_by(kind, handle):
    return {"ownerReferences": [{"apiVersion": "v1", "kind": kind, "name": handle.name, "uid": handle.uid}]}


def test_a_process_is_kept_unless_something_that_it_may_remember_is_undone(one_test):
    def make_child(run, puppet, kind, owner):
        child = placed(config_map("child"), **owned_by(kind, owner))
        assert puppet.call("POST", "/api/v1/namespaces/default/configmaps", child)[0] == 201

    def child_of_the_tests(run, puppet):
        make_child(run, puppet, "ConfigMap", run.kube.apply(placed(config_map(), **OWN)))

    def child_of_the_releases(run, puppet):
        make_child(run, puppet, "ServiceAccount", run.kube.get("ServiceAccount", "puppet", **OWN))

    def label_on_a_node(run, puppet):
        binding = "create clusterrolebinding more --clusterrole=cluster-admin --serviceaccount=default:puppet"
        run.public_cluster.kubectl(*binding.split())
        path = f"/api/v1/nodes/{run.kube.nodes().first.name}"
        assert wait_until(lambda: puppet.call("PATCH", path, {"metadata": {"labels": {"a": "b"}}})[0] == 200, 30)

    processes = []
    for act in child_of_the_tests, child_of_the_releases, label_on_a_node, lambda *_: None:
        with one_test() as run:
            processes.append(about(run.kube)["pid"])
            act(run, Client(about(run.kube)["kubeconfig"]))
    assert [before == after for before, after in itertools.pairwise(processes)] == [True, False, False]


def test_a_process_is_replaced_if_the_test_deleted_what_it_made_for_itself(one_test):
    with one_test() as run:
        first = about(run.kube)
        account = run.kube.get("ServiceAccount", "puppet", **OWN)
        own = run.kube.get("ConfigMap", "puppet", **OWN)
        own.patch({"metadata": owned_by("ServiceAccount", account)})
        run._environment.pristine.adopt(run.recording.timeline.find(own.uid))  # as if it had been made with an owner
        own.delete()
    with one_test() as run:
        assert about(run.kube)["pid"] != first["pid"]


def test_ending_an_earlier_tests_controller_is_no_likely_cause(one_test):
    with one_test():
        pass
    with one_test(controller=False) as run:
        assert likely_causes(run.recording) == []


def test_a_second_api_version_is_watched_only_for_the_test_that_reads_it(one_test):
    def autoscaler(version):
        spec = {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
        meta = {"name": "web"}
        return {
            "apiVersion": f"autoscaling/{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": meta,
            "spec": spec,
        }

    def api_versions(versions):
        return [each.resource.version for each in versions if each.resource.group == "autoscaling"]

    with one_test(controller=False) as run:
        expect(run.kube.apply(autoscaler("v1"))).to_match({"apiVersion": "autoscaling/v1"})
        run.cluster.catch_up()
        assert api_versions(run.recording.timeline.live()) == ["v2"]
    with one_test(controller=False) as run:
        run.kube.apply(autoscaler("v2"))
    assert set(api_versions(run.recording.timeline.of(Version))) == {"v2"}


def gizmos(*names):
    """Their CRD, which serves these versions."""
    (first,) = GADGETS["spec"]["versions"]
    versions = [first | {"name": name, "storage": name == "v1"} for name in names]
    return GADGETS | {"spec": GADGETS["spec"] | {"versions": versions}}


def with_a_gizmo(*versions):
    gizmo = {"apiVersion": "test.example/v1", "kind": "Gizmo", "metadata": {"name": "own"}}
    return dataclasses.replace(PUPPET, manifests=[*PUPPET.manifests, gizmos(*versions), gizmo])


def test_a_releases_object_is_put_back_after_an_upgrade_that_drops_its_api_version(one_test):
    with one_test(release=with_a_gizmo("v1", "v2")) as run:
        run.controller.upgrade(with_a_gizmo("v1"))
        run.kube.get("Gizmo", "own").patch({"metadata": {"labels": {"left": "over"}}})
    with one_test(release=with_a_gizmo("v1")) as run:
        assert "labels" not in run.kube.get("Gizmo", "own").read()["metadata"]
        run.public_cluster.kubectl("delete", "crd", "gizmos.test.example")


def test_an_api_version_that_a_test_adds_is_gone_for_the_next(one_test):
    with one_test(controller=False) as run:
        crd = run.kube.get("CustomResourceDefinition", "gauges.test.example").read()
        crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
        run.kube.apply(crd)
    with one_test(controller=False) as run:
        assert len(run.kube.list("Gauge")) == 0


def test_a_version_that_a_test_has_stored_is_forgotten_for_the_next(one_test):
    release = dataclasses.replace(PUPPET, manifests=[*PUPPET.manifests, gizmos("v1", "v2")])
    migrated = gizmos("v1", "v2")
    for version in migrated["spec"]["versions"]:
        version["storage"] = not version["storage"]
    with one_test(release=release) as run:
        assert run.kube.apply(migrated).read()["status"]["storedVersions"] == ["v1", "v2"]
    with one_test(release=release) as run:
        crd = run.kube.get("CustomResourceDefinition", "gizmos.test.example").read()
        assert crd["status"]["storedVersions"] == ["v1"]
        run.public_cluster.kubectl("delete", "crd", "gizmos.test.example")
