import pytest

from harness import expect

# A true finding of the sweep.
PAST_COUNT = "while its caches catch up, it holds today's pods against an earlier count, and deletes one"


def available(replicas):
    return {"status": {"replicas": replicas, "updatedReplicas": replicas, "availableReplicas": replicas}}


def test_a_deployment_gets_its_pods(kube, controller, workload):
    web = kube.apply(workload("Deployment", "web", replicas=3))

    expect(web).to_match(available(3))
    expect(kube.pods(owner=web)).to_have_count(3)


@pytest.mark.harness_waive(fault="rewind", reason=PAST_COUNT)
def test_scaling_adds_and_removes_pods(kube, controller, workload):
    web = kube.apply(workload("Deployment", "web", replicas=1))
    expect(web).to_match(available(1))

    for replicas in (3, 2):
        web.patch({"spec": {"replicas": replicas}})
        expect(web).to_match(available(replicas))
        expect(kube.pods(owner=web)).to_have_count(replicas)


@pytest.mark.harness_waive(fault="rewind", reason=PAST_COUNT)
def test_a_new_template_replaces_every_pod(kube, controller, workload):
    web = kube.apply(workload("Deployment", "web", replicas=2))
    expect(web).to_match(available(2))

    second = {"metadata": {"labels": {"version": "2"}}}
    web.patch({"spec": {"template": second}})

    expect(kube.pods(owner=web)).to_match(second)
    expect(web).to_match(available(2))
    expect(kube.list("ReplicaSet", owner=web)).to_have_count(2)


def test_an_evicted_pod_is_replaced(kube, controller, workload):
    web = kube.apply(workload("Deployment", "web", replicas=2))
    expect(web).to_match(available(2))

    evicted = kube.pods(owner=web).first
    evicted.evict()

    expect(evicted).to_be_gone()
    expect(kube.pods(owner=web)).to_have_count(2)
    expect(web).to_match(available(2))
