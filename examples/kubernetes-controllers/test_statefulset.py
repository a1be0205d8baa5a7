from harness import expect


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


def test_a_new_template_replaces_every_pod_under_its_old_name(kube, controller, workload):
    db = kube.apply(workload("StatefulSet", "db", serviceName="db", replicas=2))
    expect(db).to_match(ready(2))

    second = {"metadata": {"labels": {"version": "2"}}}
    db.patch({"spec": {"template": second}})

    expect(db).to_match(ready(2))
    expect(kube.pods(owner=db)).to_match(second)
    expect(kube.pods(owner=db)).to_match(named("db-0", "db-1"))
