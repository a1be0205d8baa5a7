"""A pod is evicted after the rollout completed.

The progress deadline runs from a timestamp that stands still while a rollout is healthy. In Argo Rollouts,
the first pod lost after a long idle time made the rollout time out at once.

No test here races a deadline. One that must not fire is ten minutes long, and one that must fire is
shortened only when the rollout is in the state that should time out.
"""

import time
from datetime import datetime, timedelta

import pytest

from e2e.story import condition, failure_mode, manifest, step
from harness import expect

pytestmark = failure_mode(
    "A pod is evicted after the rollout completed", "https://github.com/argoproj/argo-rollouts/pull/1649"
)

LONG, SHORT = 600, 2

HEALTHY = {"status": {"phase": "Healthy"}}
DEGRADED = {"status": {"phase": "Degraded"}}
ABORTED = {"status": {"aborted": True}}
POD_LOST = condition("Progressing", reason="ReplicaSetNotAvailable")
TIMED_OUT = condition("Progressing", "False", reason="ProgressDeadlineExceeded")


def version(number):
    return {"version": str(number)}


def shifted(timestamp, seconds):
    return (datetime.fromisoformat(timestamp) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def progressing(status):
    return next(each for each in status["conditions"] if each["type"] == "Progressing")


@pytest.fixture
def deploy(kube, controller, template):
    def deploy(abort=False):
        with step("a rollout of two pods turns Healthy"):
            spec = {"replicas": 2, "progressDeadlineSeconds": LONG, "progressDeadlineAbort": abort}
            rollout = kube.apply(manifest("Rollout", "web", template={**template, "labels": version(1)}, **spec))
            expect(rollout).to_match(HEALTHY)
        return rollout

    return deploy


# Three ways to lose a pod. Each makes the loss last, so that it can't be missed, and returns the cure.


def by_eviction(rollout, pods):
    cure = keep_replacements_unready(pods)
    pods.first.evict()
    return cure


def by_readiness(rollout, pods):
    pod = pods.first
    pod.set_ready(False)
    return lambda: pod.set_ready(True)


def by_restart(rollout, pods):
    cure = keep_replacements_unready(pods)
    newest = max(pod.read()["metadata"]["creationTimestamp"] for pod in pods)
    rollout.patch({"spec": {"restartAt": shifted(newest, 1)}})
    return cure


def keep_replacements_unready(pods):
    originals = {pod.uid for pod in pods}
    replacements = pods.where(lambda pod: pod["metadata"]["uid"] not in originals)
    rule = replacements.will_stay_unready()

    def cure():
        replacement = replacements.first
        expect(replacement).to_match({"status": {"phase": "Running"}})
        rule.cancel()
        replacement.set_ready(True)

    return cure


@pytest.mark.happy_path
def test_rollout_moves_to_a_new_template(kube, deploy):
    rollout = deploy()
    old_pods = kube.pods(labels=version(1))
    expect(old_pods).to_have_count(2)

    with step("the template changes, and new pods take over"):
        rollout.patch({"spec": {"template": {"labels": version(2)}}})
        expect(rollout).to_match({"status": {"phase": "Healthy", "availableReplicas": 2}})
        expect(kube.pods(labels=version(2))).to_have_count(2)

    with step("the old pods go"):
        expect(old_pods).to_be_gone()
        expect(kube.list("ReplicaSet", owner=rollout)).to_have_count(1)


@pytest.mark.catches("stale-progress-deadline", step="a pod is lost, and the rollout is never Degraded")
@pytest.mark.parametrize(
    ("lose_a_pod", "abort"),
    [(by_eviction, False), (by_eviction, True), (by_readiness, True), (by_restart, True)],
    ids=["eviction", "eviction, abort on", "unready, abort on", "restartAt, abort on"],
)
def test_losing_a_pod_does_not_degrade_a_finished_rollout(kube, deploy, lose_a_pod, abort):
    rollout = deploy(abort)

    with step("it idles past its deadline"):
        rollout.age(2 * LONG)

    with (
        step("a pod is lost, and the rollout is never Degraded"),
        expect(rollout).passes_through(POD_LOST, HEALTHY),
        expect(rollout).never(DEGRADED),
        expect(rollout).never(ABORTED),
    ):
        cure = lose_a_pod(rollout, kube.pods(owner=rollout))
        expect(rollout).to_match({"status": {"availableReplicas": 1}})
        cure()


@pytest.mark.catches("deadline-never-fires", step="with no further event, the rollout times out")
def test_pod_that_stays_down_degrades_the_rollout_but_does_not_abort_it(kube, deploy):
    rollout = deploy(abort=True)
    pod = kube.pods(owner=rollout).first

    with step("it idles past a short deadline, and its clock stands still"):
        rollout.patch({"spec": {"progressDeadlineSeconds": SHORT}})
        expect(rollout).to_match(HEALTHY)
        clock = progressing(rollout.read()["status"])["lastUpdateTime"]
        expect(rollout).to_stay(condition("Progressing", lastUpdateTime=clock), seconds=SHORT + 1)

    with expect(rollout).never(ABORTED):
        with step("a pod goes down, and stays down"), expect(rollout).passes_through(POD_LOST):
            before_the_loss = time.monotonic()
            pod.set_ready(False)

        with step("with no further event, the rollout times out"):
            expect(rollout).to_match(DEGRADED)
            expect(rollout).to_match(TIMED_OUT)

        with step("the time was counted from the loss"):
            assert time.monotonic() - before_the_loss >= SHORT

        with step("the pod comes back, and the rollout heals"):
            pod.set_ready(True)
            expect(rollout).to_match(HEALTHY)


def test_update_that_is_stuck_times_out_and_aborts(kube, deploy):
    rollout = deploy(abort=True)
    stable = rollout.read()["status"]["stableRevision"]
    old_pods, new_pods = kube.pods(labels=version(1)), kube.pods(labels=version(2))

    with expect(old_pods).always(condition("Ready")), expect(old_pods).always(lambda pods: len(pods) == 2):
        with step("the pods of a new template run, but never turn Ready"):
            new_pods.will_stay_unready()
            rollout.patch({"spec": {"template": {"labels": version(2)}}})
            expect(new_pods).to_have_count(2)
            expect(new_pods).to_match({"status": {"phase": "Running"}})
            expect(rollout).to_match({"status": {"phase": "Progressing", "aborted": False}})

        with step("the deadline passes, and the update is aborted"):
            rollout.patch({"spec": {"progressDeadlineSeconds": 1}})
            expect(rollout).to_match(TIMED_OUT)
            expect(rollout).to_match({"status": {"phase": "Degraded", "aborted": True, "stableRevision": stable}})

        with step("the new pods go, and the old ones serve on"):
            expect(new_pods).to_be_gone()
