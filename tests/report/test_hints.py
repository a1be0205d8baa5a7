"""The likely causes that a failure points to."""

import pytest

from harness import expect
from harness.report.hints import likely_causes
from tests.support.objects import config_map, deployment, pod
from tests.support.puppet import PUPPET


@pytest.fixture
def release():
    return PUPPET


@pytest.fixture
def hints(kube, controller):
    def hints():
        controller.requests()
        return "\n".join(likely_causes(kube._recording))

    return hints


def test_a_denial_comes_with_its_rule_until_it_heals(kube, controller, puppet, hints):
    create = "POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map()
    with controller.faults.fail("create configmaps", 403):
        puppet.call(*create)
    assert hints() == ""
    with controller.without_permission("create configmaps"):
        puppet.call(*create)
    assert 'resources: ["configmaps"]\n    verbs: ["create"]' in hints()
    puppet.call(*create)
    assert hints() == ""


def test_a_write_that_the_server_refused(kube, puppet, hints):
    puppet.call("POST", f"/api/v1/namespaces/{kube.namespace}/configmaps", config_map("No_Good"))
    assert "The server refused the controller: create configmaps No_Good → 422" in hints()


def test_a_panic_that_the_controller_survived(kube, hints):
    kube._recording.timeline.log("E1225 runtime.go:79] Observed a panic: nil map")
    assert "The controller logged a crash at" in hints()


def test_an_unschedulable_pod(cluster, kube, hints):
    stuck = kube.apply(pod(cluster, nodeSelector={"disk": "none"}))
    expect(stuck).to_have_condition("PodScheduled", "False")
    assert "Pod/one cannot be scheduled: 0/2 nodes are available" in hints()


def test_a_warning(cluster, kube, hints):
    kube.apply(deployment(cluster, serviceAccountName="missing"))
    assert kube.list("Event").where({"reason": "FailedCreate"}).first
    assert "has a Warning, FailedCreate: Error creating" in hints()


def test_a_controller_that_was_left_down(controller, hints):
    controller.kill()
    assert "The controller has been down since" in hints()
    controller.start()
    assert hints() == ""
