"""The suite that test_existing.py runs on an existing cluster. THEIRS names a stranger's namespace there."""

import json
import os
from pathlib import Path

import pytest

from harness import ClusterConfig, Release, Unsupported, expect
from harness.api.client import Api
from harness.clusters.existing.guarded_api import GuardedApi
from harness.clusters.existing.inventory import RUN_LABEL
from tests.support.objects import WIDGET_CRD, config_map, widget
from tests.support.puppet import PUPPET, Client, about

THEIRS = os.environ["THEIRS"]
GADGET = {"apiVersion": "test.example/v1", "kind": "Gadget", "metadata": {"name": "one"}}
CLASS = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "ours"}, "value": 1}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "one"},
    "spec": {"containers": [{"name": "main", "image": "example.invalid/app"}]},
}


def refused(message):
    return pytest.raises(Unsupported, match=f"(?s){message}.*--harness-cluster=(embedded|kind)")


def within(namespace, content, **metadata):
    return content | {"metadata": content["metadata"] | {"namespace": namespace, **metadata}}


@pytest.fixture(scope="session", autouse=True)
def note_reads():
    with pytest.MonkeyPatch.context() as patch, Path("reads.jsonl").open("a", buffering=1) as log:
        exchange, lines = Api.exchange, Api.lines

        def note(path, query):
            print(json.dumps([path, bool({"fieldSelector", "labelSelector", "limit"} & query.keys())]), file=log)

        def noted_exchange(api, method, path, *rest, **query):
            if method == "GET":
                note(path, query)
            return exchange(api, method, path, *rest, **query)

        patch.setattr(Api, "exchange", noted_exchange)
        patch.setattr(Api, "lines", lambda api, path, **query: note(path, query) or lines(api, path, **query))
        yield


@pytest.fixture(scope="session")
def with_gadgets():
    """Widgets' CRD is there already and gadgets' is new. Gadgets belong to no namespace."""
    text = WIDGET_CRD.read_text().replace("widget", "gadget").replace("Widget", "Gadget")
    Path("gadgets.yaml").write_text(text.replace("Namespaced", "Cluster"))
    return Release([*PUPPET.manifests, "gadgets.yaml"], command=PUPPET.command)


class TestWithController:
    @pytest.fixture
    def release(self, with_gadgets):
        return with_gadgets

    @pytest.fixture
    def client(self, kube, controller):
        return Client(about(kube)["kubeconfig"])

    @pytest.mark.harness_waive("clean", reason="it leaves things for the harness to remove")
    def test_what_the_controller_makes_is_seen(self, kube, client):
        with expect(kube.list("Gadget")).passes_through({"metadata": {"name": "one"}}):
            held = GADGET | {"metadata": {"name": "one", "finalizers": ["test.example/never"]}}
            assert client.call("POST", "/apis/test.example/v1/gadgets", held)[0] == 201
        assert client.call("POST", "/apis/test.example/v1/gadgets", GADGET | {"metadata": {"name": "two"}})[0] == 201
        abroad = {"metadata": {"generateName": "abroad-"}}
        assert client.call("POST", f"/api/v1/namespaces/{THEIRS}/configmaps", abroad)[0] == 201
        expect(kube.list("ConfigMap")).to_have_count(1)  # its write abroad is none that this must wait for

    def test_the_next_test_starts_clean(self, kube, controller):
        assert len(kube.list("Gadget")) == 0
        owner = kube.apply(GADGET)
        reference = {"apiVersion": "test.example/v1", "kind": "Gadget", "name": "one", "uid": owner.uid}
        child = kube.apply(within(kube.namespace, config_map(), ownerReferences=[reference]))
        owner.delete()
        expect(child).to_be_gone()

    def test_a_conflict_races_only_for_our_objects(self, kube, controller, client):
        path = "/apis/test.example/v1/namespaces/{}/widgets/{}"
        ours = kube.apply(widget())
        with controller.faults.conflict("update widgets"):
            assert client.call("PUT", path.format(kube.namespace, "one"), ours.read())[0] == 409
        unchanged = kube.get("Widget", "theirs", namespace=THEIRS).read()
        with refused("not made by this run"), controller.faults.conflict("update widgets", namespace=THEIRS):
            assert client.call("PUT", path.format(THEIRS, "theirs"), unchanged)[0] == 200

    def test_a_permission_is_taken_from_our_role(self, kube, controller, client):
        with controller.without_permission("list configmaps"):
            assert client.call("GET", f"/api/v1/namespaces/{kube.namespace}/configmaps")[0] == 403

    def test_an_image_is_refused(self, controller):
        with refused("only an image"):
            controller.upgrade(Release(PUPPET.manifests, image="example.invalid/puppet"))


def test_no_version_is_missed(kube):
    for each in kube.apply_all([config_map(), CLASS, within(THEIRS, config_map("ours"))]):
        with pytest.raises(AssertionError, match="blink"), expect(each).never({"metadata": {"labels": {"a": "blink"}}}):
            each.patch({"metadata": {"labels": {"a": "blink"}}})
            each.patch({"metadata": {"labels": {"a": None}}})
        assert len(each.history()) == 3


def test_what_was_there_is_read_but_never_changed(kube, cluster):
    theirs = kube.get("ConfigMap", "theirs", namespace=THEIRS)
    expect(theirs).to_match({"data": {"owner": "somebody"}})
    assert "theirs" in cluster.kubectl("get", "configmaps", f"--namespace={THEIRS}")
    assert kube.apply(within(THEIRS, config_map("theirs", owner="somebody"))) == theirs
    for act in (
        lambda: kube.apply(within(THEIRS, config_map("theirs", owner="us"))),
        lambda: theirs.patch({"data": {"owner": "us"}}),
        lambda: kube.get("Widget", "theirs", namespace=THEIRS).patch_status({"phase": "Ours"}),
        theirs.delete,
        kube.get("Namespace", THEIRS).delete,
    ):
        with refused("not made by this run"):
            act()
    with refused("first word"):
        cluster.kubectl("delete", "configmap", "theirs", f"--namespace={THEIRS}")
    with refused("history would be partial"):
        theirs.history()


def test_an_object_that_appears_at_the_last_moment_is_not_overwritten(kube, monkeypatch):
    async def nothing(api, target):
        return None

    monkeypatch.setattr(GuardedApi, "_find", nothing)
    with pytest.raises(Exception, match="has been modified"):
        kube.apply(within(THEIRS, config_map("theirs", owner="us")))


def test_a_generated_name_is_labelled(kube):
    made = kube.apply(CLASS | {"metadata": {"generateName": "ours-"}})
    assert RUN_LABEL in made.read()["metadata"]["labels"]


def test_nodes_and_pods_take_no_orders(kube, cluster):
    node, pod = kube.nodes().first, kube.apply(POD)
    for act in (node.drain, node.fail, node.recover, node.delete, lambda: pod.exit(1), pod.oom_kill):
        with refused("existing cluster"):
            act()
    for act in (lambda: cluster.stand_in_image, lambda: pod.set_ready(False), kube.pods().will_stay_unready):
        with refused("stand-in"):
            act()
    pod.evict()
    expect(pod).to_be_gone()


def test_webhooks_are_refused(kube):
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    with refused("the whole of an existing cluster"):
        kube.apply(kind | {"metadata": {"name": "ours"}})


@pytest.mark.parametrize(
    "cluster_config",
    [ClusterConfig(nodes=3), ClusterConfig(disable_controllers=["job"]), ClusterConfig(feature_gates={"A": True})],
)
def test_a_config_that_cannot_be_met(request, cluster_config):
    with refused("ClusterConfig"):
        request.getfixturevalue("kube")


def test_killed(kube, controller, tell, hear):
    stuck = {"finalizers": ["test.example/never"]}
    kube.apply_all([CLASS, within(kube.namespace, widget(), **stuck), within(THEIRS, config_map("ours"), **stuck)])
    tell("ready")
    hear("the end")


def test_parallel(controller):
    pass
