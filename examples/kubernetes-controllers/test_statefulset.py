import pytest

from harness import expect

# A true finding of the sweep, and a relative of kubernetes/kubernetes#80698.
SAME_NUMBER = "revisions are numbered from the cache, so while it lags two templates both become revision 1"
# Two more: a relative of kubernetes/kubernetes#59848, and #67250.
BY_NAME = "it deletes a pod by its name alone, so on a stale view it deletes the pod's successor"
STUCK = "a rollback waits for the broken pod to turn Ready"


def ready(replicas):
    return {"status": {"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas}}


def named(*names):
    return lambda pods: sorted(pod["metadata"]["name"] for pod in pods) == list(names)


def test_pods_are_numbered_from_zero(kube, controller, workload):
    db = kube.apply(workload("StatefulSet", "db", serviceName="db", replicas=3))

    expect(db).to_match(ready(3))
    expect(kube.pods(owner=db)).to_match(named("db-0", "db-1", "db-2"))


def test_scaling_down_removes_the_highest_numbers(kube, controller, workload):
    db = kube.apply(workload("StatefulSet", "db", serviceName="db", replicas=3))
    expect(db).to_match(ready(3))

    db.patch({"spec": {"replicas": 1}})

    expect(db).to_match(ready(1))
    expect(kube.pods(owner=db)).to_match(named("db-0"))


@pytest.mark.harness_waive(fault="delay_watch added controllerrevisions", reason=SAME_NUMBER)
@pytest.mark.harness_waive(fault="miss_events added controllerrevisions", reason=SAME_NUMBER)
@pytest.mark.harness_waive(fault="rewind", reason=BY_NAME)
@pytest.mark.harness_waive(fault="undo", reason=STUCK)
def test_a_new_template_replaces_every_pod_under_its_old_name(kube, controller, workload):
    db = kube.apply(workload("StatefulSet", "db", serviceName="db", replicas=2))
    expect(db).to_match(ready(2))

    second = {"metadata": {"labels": {"version": "2"}}}
    db.patch({"spec": {"template": second}})

    expect(db).to_match(ready(2))
    expect(kube.pods(owner=db)).to_match(second)
    expect(kube.pods(owner=db)).to_match(named("db-0", "db-1"))
