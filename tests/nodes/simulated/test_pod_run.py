"""A simulated pod's life as pure logic, with no cluster and no clock."""

import random

import pytest

from harness.nodes.needs import Need
from harness.nodes.protocol import PodRule
from harness.nodes.restarts import restart_action
from harness.nodes.simulated.holds import for_image
from harness.nodes.simulated.pod_run import PodRun
from harness.nodes.simulated.pod_status import pod_status


def rule(action, operator, *values):
    return {"action": action, "exitCodes": {"operator": operator, "values": list(values)}}


def spec_of(name, **more):
    return {"name": name, "image": "example/web:1", **more}


def pod_of(*containers, **spec):
    metadata = {"name": "one", "namespace": "here", "uid": "1"}
    return {"metadata": metadata, "spec": {"containers": list(containers), **spec}, "status": {"phase": "Pending"}}


def come_to_rest(run, pod, now):
    """The statuses that a node would write."""
    written = []
    while run.advance(pod, now):
        pod["status"] = pod_status(run, pod, "198.18.0.1", "198.19.0.1", now)
        written.append(pod["status"])
        assert len(written) < 100
    return written


@pytest.mark.parametrize(
    ("own", "rules", "pod_policy", "code", "is_init", "restarts"),
    [
        (None, [], "Always", 0, False, True),
        (None, [], "Always", 0, True, False),
        (None, [], "Always", 1, True, True),
        ("Never", [], "Always", 1, False, False),
        ("Never", [], "Always", 1, True, False),
        ("OnFailure", [], "Never", 1, False, True),
        ("Always", [], "Never", 0, True, True),
        ("Never", [rule("Restart", "In", 42)], "Never", 42, False, True),
        ("Never", [rule("Restart", "In", 42)], "Always", 1, False, False),
        ("Never", [rule("Restart", "NotIn", 42)], "Never", 42, False, False),
        ("Never", [rule("Restart", "NotIn", 42)], "Never", 0, False, True),
        ("Never", [rule("Restart", "NotIn", 42)], "Never", 0, True, False),
    ],
)
def test_rules_come_before_the_containers_policy_and_that_before_the_pods(
    own, rules, pod_policy, code, is_init, restarts
):
    container = {"restartPolicy": own, "restartPolicyRules": rules} if own else {}
    assert bool(restart_action(container, pod_policy, code, is_init=is_init)) == restarts


def test_a_rule_can_restart_all_containers_from_the_first_init_container():
    main = spec_of("main", restartPolicy="Never", restartPolicyRules=[rule("RestartAllContainers", "In", 88)])
    pod = pod_of(main, spec_of("other"), initContainers=[spec_of("prepare")], restartPolicy="Never")
    run = PodRun(pod, 0)
    come_to_rest(run, pod, 0)
    run.container("main").exit(1, 88)

    written = come_to_rest(run, pod, 1)
    assert any("running" in each["initContainerStatuses"][0]["state"] for each in written)
    ends = [
        (each["restartCount"], each["lastState"]["terminated"]["exitCode"]) for each in written[-1]["containerStatuses"]
    ]
    assert (written[-1]["phase"], ends) == ("Running", [(1, 88), (1, 137)])


def test_a_changed_image_restarts_only_its_container_and_ends_a_back_off():
    pod = pod_of(spec_of("main"), spec_of("other"), initContainers=[spec_of("prepare")])
    run = PodRun(pod, 0)
    for _ in range(2):
        come_to_rest(run, pod, 0)
        run.container("main").exit(0, 1)
    assert come_to_rest(run, pod, 0)[-1]["containerStatuses"][0]["state"]["waiting"]["reason"] == "CrashLoopBackOff"

    pod["spec"]["containers"][0] = spec_of("main", image="example/web:2")
    pod["spec"]["initContainers"][0] = spec_of("prepare", image="example/web:2")
    status = come_to_rest(run, pod, 1)[-1]
    shown = [(each["image"], each["restartCount"], each["ready"]) for each in status["containerStatuses"]]
    assert shown == [("example/web:2", 2, True), ("example/web:1", 0, True)]
    assert status["initContainerStatuses"][0]["restartCount"] == 0


@pytest.mark.parametrize(
    "image",
    ["nginx", "a/b_c__d--e.f:V_1.0-x", "Registry.Example:5000/a/b", "[::1]:5000/a", "a:1@sha256:" + "0" * 64],
)
def test_an_image_that_could_exist_is_not_held_back(image):
    assert for_image(image) is None


@pytest.mark.parametrize(
    "image", ["Nginx", "nginx:", ":1", "a b", "a:1+2", "ko://a/b", "a//b", "a@sha256:0", "a:$(TAG)"]
)
def test_an_image_that_could_not_is(image):
    assert for_image(image).reason == "InvalidImageName"


@pytest.mark.parametrize("seed", range(200))
def test_whatever_happens_a_pod_comes_to_rest_and_a_final_phase_stays(seed):
    chance = random.Random(seed)
    inits = [spec_of("prepare"), spec_of("sidecar", restartPolicy="Always")]
    chance.shuffle(inits)
    policy = chance.choice(["Always", "OnFailure", "Never"])
    pod = pod_of(spec_of("main"), spec_of("other"), initContainers=inits[: chance.randrange(3)], restartPolicy=policy)
    run = PodRun(pod, 0)
    rules = [
        PodRule("exit", bool, 1, after=3, container=chance.choice(["main", "prepare", "sidecar"])),
        PodRule("wait", bool, reason=chance.choice(["ImagePullBackOff", "ContainerCreating"])),
        PodRule("stop slowly", bool, after=7),
    ]
    needs = [
        Need("Secret", "a", container="other"),
        Need("Secret", "a", container="sidecar"),
        Need("Secret", "a", volume="v"),
    ]
    phases = []
    for now in range(0, 60, 2):
        run.rules.adopt([each for each in rules if chance.random() < 0.4], now, has_ended=run.stopped)
        run.lacking = [each for each in needs if chance.random() < 0.3]
        target, roll = chance.choice(run.containers), chance.random()
        if roll < 0.3 and target.is_running:
            target.exit(now, chance.randrange(2))
        elif roll > 0.97:
            pod["metadata"] |= {"deletionTimestamp": "now", "deletionGracePeriodSeconds": 5}
        elif roll > 0.8:
            pod["spec"]["containers"][0] = spec_of("main", image=f"example/web:{now}")
        for status in come_to_rest(run, pod, now):
            phases.append(status["phase"])
            if status["phase"] in ("Succeeded", "Failed"):
                assert not any("running" in each["state"] for each in status["containerStatuses"])
        assert run.next_due(pod) > now, "the node would spin"
    order = ["Pending", "Running", "Succeeded", "Failed"]
    assert phases == sorted(phases, key=order.index)
    assert not {"Succeeded", "Failed"} <= set(phases)
