"""A simulated node runs no pod that a real one would hold back. test_parity.py compares these with a kubelet."""

import ipaddress

import pytest

from harness import HarnessError, expect
from harness.nodes.commands import rule_for, unanswered
from harness.nodes.needs import held_back_by
from tests.nodes.real.stories import STORIES, container, secret, stand_in, variable, waiting
from tests.support.objects import config_map, pod

ITEMS = [{"key": "mode", "path": "mode"}]
BAD_CONFIGURATION, CREATING = "CreateContainerConfigError", "ContainerCreating"
NO_MOUNT = 'MountVolume.SetUp failed for volume "v" : '
# By name: what the container has, its volume, what it lacks, and the kubelet's reason and Event.
LACKS = {
    "envFrom": (
        {"envFrom": [{"secretRef": {"name": "late"}}]},
        None,
        ("Secret/late", BAD_CONFIGURATION, 'Error: secret "late" not found'),
    ),
    "env": (
        {"env": [variable("configMapKeyRef", "late", "mode")]},
        None,
        ("ConfigMap/late", BAD_CONFIGURATION, 'Error: configmap "late" not found'),
    ),
    "env key": (
        {"env": [variable("secretKeyRef", "empty", "mode")]},
        None,
        ("the key mode of Secret/empty", BAD_CONFIGURATION, "Error: couldn't find key mode in Secret {}/empty"),
    ),
    "volume": (
        {},
        {"configMap": {"name": "late"}},
        ("ConfigMap/late", CREATING, NO_MOUNT + 'configmap "late" not found'),
    ),
    "volume key": (
        {},
        {"secret": {"secretName": "empty", "items": ITEMS}},
        ("the key mode of Secret/empty", CREATING, NO_MOUNT + "references non-existent secret key: mode"),
    ),
    "csi": (
        {},
        {"csi": {"driver": "disks.test.example", "nodePublishSecretRef": {"name": "late"}}},
        ("Secret/late", CREATING, NO_MOUNT + 'secret "late" not found'),
    ),
    "projected": (
        {},
        {"projected": {"sources": [{"secret": {"name": "empty"}}, {"secret": {"name": "late", "items": ITEMS}}]}},
        ("Secret/late", CREATING, NO_MOUNT + 'secret "late" not found'),
    ),
}


def warnings(kube):
    events = [each.read() for each in kube.list("Event")]
    return [each["message"] for each in events if each["type"] == "Warning" and each["source"].get("host")]


@pytest.mark.parametrize("name", LACKS)
def test_a_pod_waits_for_what_it_lacks_and_says_why(cluster, kube, name):
    more, volume, (lacked, reason, warning) = LACKS[name]
    empty = kube.apply(secret("empty"))
    main = stand_in(cluster, "main", **more, volumeMounts=[{"name": "v", "mountPath": "/v"}])
    one = kube.apply(pod(cluster, containers=[main], volumes=[{"name": "v"} | (volume or {})]))
    expect(lambda: warnings(kube)).to_match([warning.format(kube.namespace)])
    expect(one).to_match(waiting(reason))
    status = one.read()["status"]
    assert (status["phase"], "podIP" in status) == ("Pending", not volume)
    assert [str(need) for need in held_back_by(one.read(), [empty.read()])] == [lacked]

    kube.apply_all([secret("late", mode="1"), secret("empty", mode="1"), config_map("late", mode="1")])
    expect(one).to_have_condition("Ready")
    assert held_back_by(one.read(), []) == []


def test_a_secret_that_has_gone_holds_back_a_restart_but_not_a_mounted_volume(cluster, kube):
    login = kube.apply(secret("login"))
    reader = stand_in(cluster, "reader", envFrom=[{"secretRef": {"name": "login"}}])
    mounter = stand_in(cluster, "mounter", volumeMounts=[{"name": "v", "mountPath": "/v"}])
    one = kube.apply(
        pod(cluster, containers=[reader, mounter], volumes=[{"name": "v", "secret": {"secretName": "login"}}])
    )
    expect(one).to_have_condition("Ready")
    login.delete()
    expect(login).to_be_gone()
    one.finish(1)

    held = {"name": "reader", "state": {"waiting": {"reason": BAD_CONFIGURATION}}, "restartCount": 0}
    restarted = {"name": "mounter", "ready": True, "restartCount": 1}
    expect(one).to_match({"status": {"phase": "Running", "containerStatuses": [restarted, held]}})


def test_a_pod_that_skips_the_scheduler_waits_for_its_claim(cluster, kube):
    main = stand_in(cluster, "main", volumeMounts=[{"name": "v", "mountPath": "/v"}])
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "absent"}}]
    one = kube.apply(pod(cluster, nodeName=kube.nodes().first.name, containers=[main], volumes=volumes))
    expect(lambda: len(warnings(kube))).to_match(1)
    assert one.read()["status"]["phase"] == "Pending"


@pytest.mark.parametrize(
    "name",
    [
        "missing_key_holds_back_one_container",
        "init_container_lacks_a_key",
        "late_config_map_for_a_volume",
        "nothing_optional_or_unused_is_waited_for",
        "deletion_before_the_start",
        "root_where_it_is_forbidden",
        "impossible_image",
        "changed_image",
        "added_capacity",
    ],
)
def test_a_story_ends_as_it_does_on_a_kubelet(cluster, kube, name):
    STORIES[name](cluster, kube)


@pytest.mark.parametrize("reason", ["ImagePullBackOff", "CreateContainerError", CREATING])
def test_a_pod_waits_until_its_rule_is_cancelled(cluster, kube, reason):
    rule = kube.pods().will_wait(reason)
    one = kube.apply(pod(cluster))
    expect(lambda: len(warnings(kube)) > 0).to_match(True)
    expect(one).to_match(waiting(reason))
    assert (one.read()["status"]["phase"], one.logs()) == ("Pending", "")
    rule.cancel()
    expect(one).to_have_condition("Ready", timeout=5)


def test_a_reason_that_no_kubelet_gives_is_refused(kube):
    with pytest.raises(HarnessError, match=r"will_wait\('Sleepy'\) takes a reason .*: ImagePullBackOff, "):
        kube.pods().will_wait("Sleepy")


@pytest.mark.parametrize("phase", ["Failed", "Succeeded"])
def test_a_final_phase_that_somebody_wrote_stays_and_stops_the_containers(cluster, kube, phase):
    one = kube.apply(pod(cluster))
    expect(one).to_have_condition("Ready")
    one.patch_status({"phase": phase, "reason": "GivenUp"})
    with expect(one).never({"status": {"phase": "Running"}}):
        expect(one).to_match(container(state={"terminated": {"exitCode": 143}}, restartCount=0))
    expect(one).to_match({"status": {"phase": phase, "reason": "GivenUp"}}, timeout=0)


def test_nodes_have_addresses_of_their_own_which_a_pod_on_the_hosts_network_shares(cluster, kube):
    addresses = {node.name: node.read()["status"]["addresses"][0]["address"] for node in kube.nodes()}
    assert len(set(addresses.values())) == 2
    assert not any(ipaddress.ip_address(each).is_loopback for each in addresses.values())
    for name, address in addresses.items():
        one = kube.apply(pod(cluster, name, nodeName=name, hostNetwork=True))
        expect(one).to_match({"status": {"phase": "Running", "hostIP": address, "podIP": address}})
        assert cluster.kubectl("logs", "-n", kube.namespace, name) == ""


def test_capacity_that_is_taken_away_is_no_longer_allocatable(kube):
    node = kube.nodes().first
    for amount in ("2", None):
        node.patch_status({"capacity": {"test.example/gpu": amount}})
        expect(node).to_match(lambda now, amount=amount: now["status"]["allocatable"].get("test.example/gpu") == amount)


def test_a_log_request_is_unanswered_until_a_rule_answers_it(cluster, kube):
    expect(kube.apply(pod(cluster, containers=[{"name": "main", "image": "example/web:1"}]))).to_have_condition("Ready")
    with pytest.raises(HarnessError, match="will_log"):
        cluster.kubectl("logs", "-n", kube.namespace, "one")
    [request] = unanswered(kube._recording.timeline)
    assert (request.pod, request.container, rule_for(request)) == ("one", "main", 'kube.pods().will_log("...")')

    kube.pods().will_log("")
    assert cluster.kubectl("logs", "-n", kube.namespace, "one") == ""
    assert unanswered(kube._recording.timeline) == []
