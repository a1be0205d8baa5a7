import itertools

import pytest

from harness import Gone, HarnessError, Unsupported, expect
from tests.support.objects import deployment, pod


def phase(name):
    return {"status": {"phase": name}}


def container(**status):
    return {"status": {"containerStatuses": [status]}}


def ended(code, **more):
    return {"terminated": {"exitCode": code, **more}}


def with_init(cluster, **spec):
    return pod(cluster, initContainers=[{"name": "prepare", "image": cluster.stand_in_image}], **spec)


def test_a_pod_is_pending_then_running_and_ready(cluster, kube):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")

    phases = [version.object["status"]["phase"] for version in one.history()]
    assert [name for name, _ in itertools.groupby(phases)] == ["Pending", "Running"]
    assert one.read()["status"]["podIP"]


@pytest.mark.parametrize(
    ("policy", "code", "outcome"),
    [("Never", 0, "Succeeded"), ("Never", 3, "Failed"), ("OnFailure", 0, "Succeeded")],
)
def test_an_exit_ends_the_pod(cluster, kube, policy, code, outcome):
    one = kube.apply(pod(cluster, restartPolicy=policy))
    one.exit(code)

    status = one.read()["status"]
    assert (status["phase"], status["containerStatuses"][0]["state"]["terminated"]["exitCode"]) == (outcome, code)
    with pytest.raises(HarnessError, match="has ended already"):
        one.exit(1)


@pytest.mark.parametrize(("policy", "code"), [("Always", 0), ("OnFailure", 2)])
def test_the_first_restart_is_prompt_and_the_second_backs_off(cluster, kube, policy, code):
    one = kube.apply(pod(cluster, restartPolicy=policy))
    one.exit(code)
    expect(one).to_match(container(restartCount=1, ready=True, lastState=ended(code)))
    one.exit(code)
    expect(one).to_match(container(restartCount=1, state={"waiting": {"reason": "CrashLoopBackOff"}}))


def test_a_kill_for_memory_says_so(cluster, kube):
    one = kube.apply(pod(cluster, restartPolicy="Never"))
    one.oom_kill()
    expect(one).to_match(container(state=ended(137, reason="OOMKilled")), timeout=0)


def test_one_container_of_two_exits_and_the_pod_runs_on(cluster, kube):
    containers = [{"name": name, "image": cluster.stand_in_image} for name in ("main", "helper")]
    one = kube.apply(pod(cluster, restartPolicy="Never", containers=containers))
    one.exit(4, container="helper")

    expect(one).to_match(phase("Running"), timeout=0)
    expect(one).to_have_condition("Ready", "False", timeout=0)
    with pytest.raises(HarnessError, match=r"no container 'nope'. It has main, helper"):
        one.exit(1, container="nope")


def test_readiness_shows_when_the_verb_returns(cluster, kube):
    one = kube.apply(pod(cluster))
    for ready in (False, True):
        one.set_ready(ready)
        expect(one).to_have_condition("Ready", str(ready), timeout=0)


def test_a_readiness_gate_holds_a_pod_back(cluster, kube):
    one = kube.apply(pod(cluster, readinessGates=[{"conditionType": "example.com/warm"}]))
    expect(one).to_have_condition("Ready", "False", reason="ReadinessGatesNotReady")
    one.patch_status({"conditions": [{"type": "example.com/warm", "status": "True"}]})
    expect(one).to_have_condition("Ready")


def test_init_containers_finish_before_the_others_start(cluster, kube):
    running = {"running": {"startedAt": None}}
    initializing = {"status": {"phase": "Pending", "initContainerStatuses": [{"started": True}]}}
    one = kube.get("Pod", "one")
    with expect(one).passes_through(initializing, phase("Running")):
        kube.apply(with_init(cluster))
    expect(one).to_match({"status": {"initContainerStatuses": [{"state": ended(0) | running}]}}, timeout=0)


def test_a_failed_init_container_fails_the_pod(cluster, kube):
    kube.pods().will_exit(5, container="prepare")
    with expect(kube.pods()).never(phase("Running")):
        one = kube.apply(with_init(cluster, restartPolicy="Never"))
        expect(one).to_match({"status": {"phase": "Failed", "initContainerStatuses": [{"state": ended(5)}]}})


def test_a_deadline_stops_the_pod_and_leaves_its_exit_code(cluster, kube):
    kube.pods().will_exit_when_stopped(137)
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    one.patch({"spec": {"activeDeadlineSeconds": 1}})

    expect(one).to_match({"status": {"phase": "Failed", "reason": "DeadlineExceeded"}})
    expect(one).to_match(container(state=ended(137)))


def test_a_deleted_pod_reports_its_end_and_goes(cluster, kube):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    with expect(one).passes_through(container(state=ended(143))):
        one.delete()
    expect(one).to_be_gone()
    with pytest.raises(Gone):
        one.evict()


def test_an_evicted_pod_is_replaced(cluster, kube):
    web = kube.apply(deployment(cluster))
    expect(web).to_match({"status": {"readyReplicas": 2}})
    victim = kube.pods(owner=web).first
    with expect(victim).passes_through({"status": {"conditions": [{"type": "DisruptionTarget"}]}}):
        victim.evict()

    expect(victim).to_be_gone()
    expect(kube.pods(owner=web)).to_have_count(2)


def test_a_disruption_budget_refuses_an_eviction(cluster, kube):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    kube.apply("""
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: keep}
        spec: {minAvailable: 1, selector: {matchLabels: {app: one}}}
    """)
    with pytest.raises(HarnessError, match="disruption budget"):
        one.evict()


def test_a_rule_reaches_pods_yet_to_come_before_they_are_ready(cluster, kube):
    web = kube.get("Deployment", "web")
    pods = kube.pods(owner=web)
    rule = pods.will_stay_unready()
    with expect(pods).never(container(ready=True)):
        kube.apply(deployment(cluster))
        expect(pods.where(phase("Running"))).to_have_count(2)

    rule.cancel()
    expect(web).to_match({"status": {"readyReplicas": 2}})


def test_a_rule_leaves_other_pods_alone(cluster, kube):
    kube.pods(labels={"app": "doomed"}).will_exit(7)
    with expect(kube.pods(labels={"app": "doomed"})).never(container(ready=True)):
        doomed, spared = kube.apply_all([pod(cluster, name, restartPolicy="Never") for name in ("doomed", "spared")])
        expect(doomed).to_match(container(state=ended(7)))
    expect(spared).to_have_condition("Ready")


def test_a_delayed_exit_comes_after_readiness(cluster, kube):
    kube.pods().will_exit(0, after=1)
    with expect(kube.get("Pod", "one")).passes_through(container(ready=True), phase("Succeeded")):
        kube.apply(pod(cluster, restartPolicy="Never"))


def test_a_real_image_has_no_log_here_and_the_error_names_kind(cluster, kube):
    one = kube.apply(pod(cluster, containers=[{"name": "main", "image": "example/web:1"}]))
    with pytest.raises(Unsupported, match="--harness-cluster=kind"):
        one.logs()


@pytest.mark.parametrize(("code", "outcome"), [(0, "Succeeded"), (4, "Failed")])
def test_finish_ends_every_container(cluster, kube, code, outcome):
    containers = [{"name": name, "image": cluster.stand_in_image} for name in ("work", "early", "aid")]
    sidecar = {"name": "sidecar", "image": cluster.stand_in_image, "restartPolicy": "Always"}
    one = kube.apply(pod(cluster, restartPolicy="Never", containers=containers, initContainers=[sidecar]))
    one.exit(0, container="early")
    one.finish(code)

    status = one.read()["status"]
    assert status["phase"] == outcome
    codes = {each["name"]: each["state"]["terminated"]["exitCode"] for each in status["containerStatuses"]}
    assert codes == {"work": code, "early": 0, "aid": 0}
