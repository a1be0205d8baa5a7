"""The hints for a failure that comes from simulated nodes, on which no program runs, and not from the controller."""

from collections.abc import Iterator

from harness.api.discovery import NODES, PODS
from harness.timeline.entries import Request, Step, Version
from harness.timeline.recording import Recording

_NEED_A_PROGRAM = ("pods/attach", "nodes/proxy")
_CURE = "Use --harness-cluster=kind for this test"


def limits_met(recording: Recording) -> Iterator[str]:
    if not any(map(_is_simulated, recording.timeline.latest(NODES))):
        return
    pods = [pod for pod in recording.timeline.live(PODS) if pod.namespace in recording.scope]
    yield from _unserved_requests(recording)
    yield from _endless_pods(recording, pods)


def _is_simulated(node: Version) -> bool:
    runtime: str = node.object.get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "")
    return runtime.startswith("simulated:")


def _unserved_requests(recording: Recording) -> Iterator[str]:
    for request in recording.timeline.of(Request):
        if request.resource in _NEED_A_PROGRAM and request.code >= 400 and request.code not in (403, 404):
            yield f"The nodes are simulated and run no program, so they can't serve {request.resource}. {_CURE}."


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
