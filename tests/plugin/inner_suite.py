"""Run by test_verdicts.py, in this order and on one cluster. Most of these are meant to fail."""

import os
import signal

import psutil
import pytest

from harness import ClusterConfig, Gone, HarnessError, expect
from harness.timeline import timeline
from tests.support.objects import WIDGET_CRD, config_map, deployment, widget
from tests.support.puppet import PUPPET, Client, about

GOOD = {"data": {"state": "good"}}
left = {}


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def cluster_config():
    return ClusterConfig(nodes=2, manifests=[WIDGET_CRD])


def test_mismatch(kube, controller):
    one = kube.apply(widget())
    one.patch_status({"phase": "Healthy"})
    path = f"/apis/test.example/v1/namespaces/{kube.namespace}/widgets/one/status"
    Client(about(kube)["kubeconfig"]).call("PATCH", path, {"status": {"phase": "Degraded"}})
    expect(one).to_match({"status": {"phase": "Healthy"}}, timeout=0.1)


def test_hold_never_entered(kube):
    expect(kube.pods()).never({"status": {"phase": "Failed"}})


def test_hold_broken_under_raises(kube):
    with pytest.raises(Gone), expect(kube.list("ConfigMap")).never(GOOD):
        kube.apply(config_map(state="good"))
        kube.get("ConfigMap", "missing").read()


def test_fault_unfired_under_raises(kube, controller):
    with pytest.raises(Gone), controller.faults.fail("create pods"):
        kube.get("ConfigMap", "missing").read()


@pytest.fixture
def nothing_good(kube):
    with expect(kube.list("ConfigMap")).never(GOOD):
        yield


def test_hold_of_a_fixture_kept(kube, nothing_good):
    kube.apply(config_map(state="bad"))


def test_hold_of_a_fixture_broken(kube, nothing_good):
    kube.apply(config_map(state="good"))


def test_matcher_never_called(kube):
    expect(kube.pods()).to_be_gone  # noqa: B018


def test_rule_never_fired(kube):
    kube.pods(labels={"app": "misspelt"}).will_exit(1)


def test_fault_never_entered(controller):
    controller.faults.fail("create pods")


def test_fault_never_fired(kube, controller):
    object.__setattr__(kube._recording, "timeout", 0.1)
    with controller.faults.fail("create pods"):
        pass


def test_controller_died_unnoticed(kube, controller):
    os.kill(about(kube)["pid"], signal.SIGKILL)
    kube._recording.timeline.wait(lambda: bool(kube._recording.timeline.death), 30, checked=False)


def test_hot_loop(kube, controller, monkeypatch):
    monkeypatch.setattr(timeline, "RECORD_LIMIT", 2 * timeline.MEGABYTE)
    settings = kube.apply(config_map(state="good"))
    client, path = Client(about(kube)["kubeconfig"]), f"/api/v1/namespaces/{kube.namespace}/configmaps/settings"

    with expect(settings).always(GOOD):
        for number in range(30):
            client.call("PATCH", path, {"data": {"flap": str(number) * 100_000}})


def test_leaves_a_mess(cluster, kube, controller):
    left["pid"], left["namespace"] = about(kube)["pid"], kube.namespace
    expect(kube.apply(deployment(cluster))).to_match({"status": {"readyReplicas": 2}})
    kube.apply(widget() | {"metadata": {"name": "stuck", "finalizers": ["example.com/stay"]}})
    kube.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "mess"}})
    cluster.kubectl("create", "priorityclass", "mess", "--value=1")
    node = kube.nodes().first
    node.patch({"metadata": {"labels": {"mess": "yes"}, "annotations": {"mess": "yes"}}})
    node.drain()
    left["handle"] = node


def test_starts_clean_with_the_same_controller(kube, controller):
    assert about(kube)["pid"] == left["pid"]
    assert kube.namespace != left["namespace"]
    for kind in "ClusterRole", "PriorityClass":
        with pytest.raises(Gone):
            kube.get(kind, "mess").read()
    for kind in "Widget", "Pod":
        assert list(kube.list(kind, namespace="*")) == []
    pristine = {"metadata": {"labels": {"mess": None}, "annotations": {"mess": None}}, "spec": {"taints": []}}
    expect(kube.nodes()).to_match(pristine, timeout=0)
    with pytest.raises(HarnessError, match="a test that has ended"):
        left["handle"].history()
    with controller.faults.fail("get pods"):
        Client(about(kube)["kubeconfig"]).call("GET", f"/api/v1/namespaces/{kube.namespace}/pods/a")


def test_a_touched_controller_is_replaced(kube, controller):
    assert about(kube)["pid"] != left["pid"]
    left["pid"] = about(kube)["pid"]


@pytest.fixture
def was_running(kube):
    kube.apply(widget())
    return psutil.pid_exists(left["pid"])


def test_an_earlier_fixture_meets_no_earlier_controller(was_running, kube, controller):
    assert not was_running
    left["pid"] = about(kube)["pid"]


def test_no_controller_unless_asked_for(kube):
    assert not psutil.pid_exists(left["pid"])
    with pytest.raises(Gone):
        kube.get("ClusterRole", "puppet").read()


def test_control_plane_dies(kube):
    next(each for each in psutil.Process().children() if each.name() == "kube-scheduler").kill()
    expect(kube.pods()).to_have_count(1, timeout=3600)
