"""The hints for a failure that comes from simulated nodes, on which no program runs, and not from the controller."""

import re
from collections.abc import Iterator

from harness.api.discovery import EVENTS, NODES, PODS, Resource
from harness.checks.evidence import unhealed
from harness.timeline.entries import CLUSTER, HARNESS, Lifecycle, LogLine, Request, Step, Version
from harness.timeline.recording import Recording

_SERVICES = Resource("", "v1", "services", "Service", namespaced=True)
_NEED_A_PROGRAM = ("pods/attach", "pods/portforward", "pods/proxy", "services/proxy", "nodes/proxy")
_NO_ANSWER = re.compile(
    r"dial tcp|no such host|refused|timed? ?out|unreachable|no route|deadline exceeded|cannot connect|"
    r"error sending request|name or service not known|name resolution|no endpoints available",
    re.IGNORECASE,
)
_HOST = re.compile(r"[a-z0-9][a-z0-9.-]*[a-z0-9]")
_LAST_LINES = 2000
_CURE = "Use --harness-cluster=kind for this test"


def limits_met(recording: Recording) -> Iterator[str]:
    if not any(map(_is_simulated, recording.timeline.latest(NODES))):
        return
    pods = [pod for pod in recording.timeline.live(PODS) if pod.namespace in recording.scope]
    yield from _unserved_requests(recording)
    yield from _unanswered_calls(recording, pods)
    yield from _endless_pods(recording, pods)


def _is_simulated(node: Version) -> bool:
    runtime: str = node.object.get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "")
    return runtime.startswith("simulated:")


def _unserved_requests(recording: Recording) -> Iterator[str]:
    for request in recording.timeline.of(Request):
        if request.resource in _NEED_A_PROGRAM and request.code >= 400 and request.code not in (403, 404):
            yield f"The nodes are simulated and run no program, so they can't serve {request.resource}. {_CURE}."


def _unanswered_calls(recording: Recording, pods: list[Version]) -> Iterator[str]:
    """A complaint about a connection, to an address at which only a pod could answer."""
    places = _places(recording, pods)
    if not places:
        return
    complaints = [line.text for line in recording.timeline.of(LogLine)[-_LAST_LINES:]]
    complaints += [request.message for request in unhealed(recording.timeline.of(Request))]
    complaints += [str(event.object.get("message")) for event in recording.timeline.live(EVENTS) if event.at]
    for complaint in reversed(complaints):
        for host in _HOST.findall(complaint) if _NO_ANSWER.search(complaint) else []:
            place = _place_of(host, places)
            if place:
                yield (
                    f"A call to {host} failed, which is {place}. The nodes are simulated and run no program, "
                    f"so nothing answers there. {_CURE}, or point the controller at a server of the test's own."
                )
                return


def _places(recording: Recording, pods: list[Version]) -> dict[str, str]:
    """The titles of pods and Services, by their addresses and names."""
    places = {}
    for pod in pods:
        places[pod.object.get("status", {}).get("podIP")] = pod.title
    was_down = any(each.event in ("stop", "kill", "crash", "death") for each in recording.timeline.of(Lifecycle))
    for service in recording.timeline.live(_SERVICES):
        if was_down and recording.provenance.creator(service.uid) in (HARNESS, CLUSTER):
            continue  # one of the release's may lead to the process that was down
        if service.namespace in recording.scope and (service.namespace, service.name) != ("default", "kubernetes"):
            places[service.object.get("spec", {}).get("clusterIP")] = service.title
            places[f"{service.name}.{service.namespace}"] = service.title
    return {host: title for host, title in places.items() if host and not host.startswith("127.")}


def _place_of(host: str, places: dict[str, str]) -> str | None:
    """A Service's name may have a pod's before it, and the cluster's domain after it."""
    name = ".".join(host.partition(".svc")[0].split(".")[-2:])
    return places.get(host) or places.get(name)


def _endless_pods(recording: Recording, pods: list[Version]) -> Iterator[str]:
    """Only while the test waits, or a wait has failed. At other times a running pod is nothing to remark on."""
    steps = [step for step in recording.timeline.of(Step) if step.role != "story"]
    if not steps or steps[-1].role != "wait" or not (steps[-1].failed or steps[-1].until is None):
        return
    for pod in pods:
        content = pod.object
        is_meant_to_end = content["spec"].get("restartPolicy") in ("Never", "OnFailure")
        if is_meant_to_end and content.get("status", {}).get("phase") == "Running" and not pod.is_going:
            yield (
                f"{pod.title} is still running. The nodes are simulated, so a pod never ends by itself. "
                "If it should have, call pod.finish(0), or set a rule with kube.pods().will_exit(0)."
            )
            return
