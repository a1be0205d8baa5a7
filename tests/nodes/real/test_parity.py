"""Simulated nodes against real kubelets: each story runs on both, and the statuses must agree.

A kubelet samples its containers once a second, so it may skip a state. It must write none that the simulation
doesn't, and none out of order. Phases, the turns of Ready and the last state must be the same. Each
Warning Event of the simulation's must be one that a kubelet writes.
"""

import contextlib
import dataclasses
import ipaddress
import itertools

import pytest

from harness.api.discovery import EVENTS, NODES, PODS
from harness.plugin import options
from harness.run.environment import Environment
from harness.run.testrun import TestRun
from harness.timeline.entries import Version
from tests.nodes.real.stories import STORIES

pytestmark = pytest.mark.kind


@pytest.fixture(scope="module")
def embedded(pytestconfig, cluster_config):
    settings = dataclasses.replace(options.settings(pytestconfig), cluster="embedded")
    with contextlib.closing(Environment(settings, cluster_config)) as environment:
        yield environment


@pytest.fixture
def simulated(embedded, tmp_path):
    test_run = TestRun(embedded, "parity", tmp_path, tmp_path, contextlib.nullcontext)
    test_run.without_controller()
    yield test_run
    test_run.end(passed=True)


@pytest.mark.parametrize("name", STORIES)
def test_simulated_nodes_write_what_a_kubelet_writes(name, cluster, kube, simulated):
    real_pod, real_node = record(STORIES[name], cluster, kube)
    real_pod = without_stale_copies(real_pod)
    our_pod, our_node = record(STORIES[name], simulated.public_cluster, simulated.kube)

    assert our_pod[-1] == real_pod[-1]
    for aspect in (lambda state: state["phase"], is_ready):
        assert turns(map(aspect, our_pod)) == turns(map(aspect, real_pod))
    rest = iter(our_pod)
    for state in past_first_probes(real_pod):
        assert state in rest, f"the simulation lacks this, or has it too early:\n{state}"
    assert our_node == real_node
    assert warnings(simulated.kube) <= warnings(kube)


def record(tell, cluster, kube):
    """The states of the story's pod, and those of its node."""
    tell(cluster, kube)
    timeline = kube._recording.timeline
    for resource in (PODS, NODES):
        kube._recording.recorder.catch_up(resource)
    versions = timeline.baseline + timeline.of(Version)
    pods = [each.object for each in versions if (each.resource, each.namespace) == (PODS, kube.namespace)]
    nodes = [each.object for each in versions if (each.resource, each.name) == (NODES, pods[-1]["spec"]["nodeName"])]
    return turns(map(pod_state, pods)), turns(map(node_state, nodes))


def without_stale_copies(states):
    """If somebody else fails a pod, its kubelet may write its own Running once more before it has stopped the pod."""
    phases = [each["phase"] for each in states]
    failed_at = phases.index("Failed") if "Failed" in phases else len(states)
    return turns([*states[:failed_at], *(each for each in states[failed_at:] if each["phase"] != "Running")])


def warnings(kube):
    """Why a pull fails is in the runtime's words, and so is left out."""
    kube._recording.recorder.catch_up(EVENTS)
    found = set()
    for version in kube._recording.timeline.of(Version):
        event = version.object
        if (version.resource, version.namespace) == (EVENTS, kube.namespace) and event["type"] == "Warning":
            about = event["involvedObject"]
            message = event["message"].replace(kube.namespace, "NAMESPACE").replace(about.get("uid", "UID"), "UID")
            if event["source"].get("component") == "kubelet" and "pull" not in message.lower():
                found.add((about.get("fieldPath"), event["reason"], message))
    return found


def pod_state(pod):
    status = pod["status"]
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return {
        "phase": status["phase"],
        "reason": (status.get("reason"), status.get("message")),
        "has_address": "podIP" in status,
        "has_the_nodes_address": status.get("podIP", "") == status.get("hostIP"),
        "conditions": conditions(pod),
        "containers": [container_state(each) for each in containers],
    }


def container_state(status):
    def brief(state):
        return {name: (detail.get("reason"), detail.get("exitCode")) for name, detail in state.items()}

    # Once a container has ended, the kubelet's garbage collection may take the one before it at any moment.
    last = {} if "terminated" in status["state"] else brief(status["lastState"])
    flags = {key: status[key] for key in ("name", "ready", "started", "restartCount")}
    return flags | {"state": brief(status["state"]), "lastState": last}


def node_state(node):
    addresses = [each["address"] for each in node["status"]["addresses"] if each["type"] == "InternalIP"]
    is_on_loopback = ipaddress.ip_address(addresses[0]).is_loopback
    return conditions(node), node["spec"].get("unschedulable"), is_on_loopback


def conditions(content):
    listed = content["status"].get("conditions", [])
    return {each["type"]: (each["status"], each.get("reason"), each.get("message")) for each in listed}


def is_ready(state):
    return state["conditions"].get("Ready", ["False"])[0] == "True"


def past_first_probes(states):
    """A real container runs for a moment before its first probe passes. A simulated one is ready at once."""

    def runs(state, ready):
        running = (each for each in state["containers"] if "running" in each["state"])
        return {(each["name"], each["restartCount"]) for each in running if each["ready"] == ready}

    yet_to_be_ready = set().union(*(runs(state, ready=True) for state in states))
    for state in states:
        yet_to_be_ready -= runs(state, ready=True)
        if not runs(state, ready=False) & yet_to_be_ready:
            yield state


def turns(values):
    return [value for value, _ in itertools.groupby(values)]
