"""Pods that are slow to stop. The same tests run on kind."""

from harness import expect
from tests.support.objects import pod

READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def ended(code):
    return {"status": {"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"exitCode": code}}}]}}


def deleted(cluster, kube, **spec):
    one = kube.apply(pod(cluster, **spec))
    expect(one).to_match(READY)
    one.delete()
    return one


def test_a_slow_pod_runs_on_until_the_rule_is_cancelled(cluster, kube):
    rule = kube.pods().will_stop_slowly(600)
    one = deleted(cluster, kube, terminationGracePeriodSeconds=900)
    expect(one).to_stay(READY, seconds=1)
    with expect(one).passes_through(ended(143)):
        rule.cancel()
    expect(one).to_be_gone()


def test_a_slow_pod_stops_in_its_own_time(cluster, kube):
    kube.pods().will_stop_slowly(1)
    one = deleted(cluster, kube)
    expect(one).to_be_gone()

    going = [version for version in one.history() if "deletionTimestamp" in version.object["metadata"]]
    assert going[-1].object["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 143
    assert going[-1].at - going[0].at > 0.9


def test_a_slow_pod_can_be_told_to_exit(cluster, kube):
    kube.pods().will_stop_slowly(600)
    one = kube.apply(
        pod(cluster, terminationGracePeriodSeconds=900)
        | {"metadata": {"name": "one", "finalizers": ["test.example/hold"]}}
    )
    expect(one).to_match(READY)
    one.delete()
    one.exit(3)
    expect(one).to_match(ended(3))


def test_a_pod_that_outlasts_its_grace_period_is_killed(cluster, kube):
    kube.pods().will_stop_slowly(600)
    with expect(kube.get("Pod", "one")).passes_through(ended(137)):
        one = deleted(cluster, kube, terminationGracePeriodSeconds=2)
    expect(one).to_be_gone()
