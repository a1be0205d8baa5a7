"""Each fault, against the reference controller (JSON) and against a client-go one (protobuf)."""

import sys
from dataclasses import dataclass

import pytest

from harness import Release, expect
from tests.support.client_go import client_go, replication_controller

SOME_PHASE = {"status": {"phase": "Running"}}


@dataclass
class Workload:
    """Something that makes two pods, and counts them in its status."""

    manifest: dict
    resource: str
    count: str

    def having(self, pods):
        return lambda now: now["status"].get(self.count, 0) == pods


@pytest.fixture(scope="module", params=["reference", "client-go"])
def flavour(request):
    return request.param


@pytest.fixture
def release(flavour, cluster):
    if flavour == "client-go":
        return client_go(cluster)
    return Release(["manifests/new"], command=[sys.executable, "-m", "reference"])


@pytest.fixture
def workload(flavour, cluster):
    if flavour == "client-go":
        return Workload(replication_controller(cluster), "replicationcontrollers", "readyReplicas")
    spec = {"workers": 2, "template": {"image": cluster.stand_in_image}}
    job = {"apiVersion": "reference.example.com/v1", "kind": "TrainingJob", "metadata": {"name": "job"}, "spec": spec}
    return Workload(job, "trainingjobs", "active")


def codes(controller, on):
    return [request.code for request in controller.requests(on)]


def test_conflict(kube, controller, workload):
    on = f"update {workload.resource}/status"
    with controller.faults.conflict(on, times=2) as fault:
        owner = kube.apply(workload.manifest)
        expect(owner).to_match(workload.having(2))

    assert (fault.fired, fault.rejected) == (2, 2)
    assert codes(controller, on)[:2] == [409, 409]
    assert "the object has been modified" in controller.requests(on)[0].message
    assert "kube-harness/conflict" in owner.read()["metadata"]["annotations"]


def test_fail_with_each_code(kube, controller, workload):
    for index, code in enumerate([403, 404, 409, 429, 500, 503, 504]):
        before = len(controller.requests("create pods"))
        with controller.faults.fail("create pods", code):
            owner = kube.apply(workload.manifest | {"metadata": {"name": f"number-{index}"}})
            expect(owner).to_match(workload.having(2))
        assert codes(controller, "create pods")[before] == code


def test_a_full_quota_reaches_the_user_as_an_event(kube, controller, workload):
    with controller.faults.fail("create pods", 403, controller.faults.FULL_QUOTA, times=None):
        owner = kube.apply(workload.manifest)
        warning = kube.list("Event").where({"type": "Warning", "involvedObject": {"uid": owner.uid}}).first
        assert "is forbidden: exceeded quota" in warning.read()["message"]
        assert len(kube.pods()) == 0
    expect(owner).to_match(workload.having(2))


def test_a_refused_watch_comes_back(kube, controller, workload):
    with controller.faults.fail(f"watch {workload.resource}", 503):
        pass
    expect(kube.apply(workload.manifest)).to_match(workload.having(2))
    assert codes(controller, f"watch {workload.resource}").count(503) == 1


def test_lose_reply(kube, controller, workload):
    with controller.faults.lose_reply("create pods") as fault:
        owner = kube.apply(workload.manifest)
    expect(owner).to_match(workload.having(2))
    expect(kube.pods(owner=owner)).to_have_count(2)

    first = controller.requests("create pods")[0]
    assert (first.code, fault.fired) == (201, 1)
    assert first.name.startswith(owner.name)


def test_crash_after(kube, controller, workload):
    with controller.faults.crash_after("create pods"):
        owner = kube.apply(workload.manifest)
    expect(kube.pods()).to_match(SOME_PHASE)
    expect(kube.pods()).to_stay(lambda pods: len(pods) == 1, seconds=0.3)

    controller.start()
    expect(owner).to_match(workload.having(2))


def test_hold(kube, controller, workload):
    with controller.faults.hold("create pods") as held:
        owner = kube.apply(workload.manifest)
        held.wait()
        expect(kube.pods()).to_stay(lambda pods: not pods, seconds=0.3)
    expect(owner).to_match(workload.having(2))


def test_delay_watch(kube, controller, workload):
    with controller.faults.delay_watch(workload.resource, 0.7):
        owner = kube.apply(workload.manifest)
    expect(owner).to_match(workload.having(2))

    assert kube.pods().first.history()[0].at - owner.history()[0].at > 0.5


def test_miss_events(kube, controller, workload):
    lists = len(controller.requests(f"list {workload.resource}"))
    with controller.faults.miss_events(workload.resource) as missed:
        owner = kube.apply(workload.manifest)
        missed.wait()
        expect(kube.pods()).to_stay(lambda pods: not pods, seconds=0.3)
    expect(owner).to_match(workload.having(2))

    assert len(controller.requests(f"list {workload.resource}")) == lists + 1


def test_without_permission(kube, controller, workload):
    with controller.without_permission(f"update {workload.resource}/finalizers"):
        owner = kube.apply(workload.manifest)
        warning = kube.list("Event").where({"type": "Warning"}).first
        assert "cannot set blockOwnerDeletion" in warning.read()["message"]
        assert len(kube.pods()) == 0
    expect(owner).to_match(workload.having(2))
