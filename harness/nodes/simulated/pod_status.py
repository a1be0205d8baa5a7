"""The status that a kubelet would write for a simulated pod."""

from harness.api.client import Object
from harness.api.pods import has_ended
from harness.nodes.simulated.containers import timestamp
from harness.nodes.simulated.pod_run import PodRun

KUBELET = "kubelet"  # the field manager, which tells a node's writes from a test's
_DEADLINE = {
    "reason": "DeadlineExceeded",
    "message": "Pod was active on the node longer than the specified deadline",
}


def pod_status(run: PodRun, pod: Object, address: str, node_address: str, now: float) -> Object:
    """The pod's whole status: what others wrote there stays, and so does a final phase."""
    status: Object = pod["status"] | {
        "phase": pod["status"]["phase"] if has_ended(pod) else run.phase,
        "observedGeneration": pod["metadata"].get("generation"),
        "startTime": timestamp(run.started_at),
        "hostIP": node_address,
        "hostIPs": [{"ip": node_address}],
        "conditions": _conditions(run, pod, now),
    }
    for field, containers in ("initContainerStatuses", run.inits), ("containerStatuses", run.mains):
        if containers:
            by_name = containers if containers is run.inits else sorted(containers, key=lambda each: each.name)
            status[field] = [each.status(ready=run.is_ready(each), waiting_for=run.waiting_for) for each in by_name]
    if run.has_sandbox or pod["spec"].get("hostNetwork"):
        status |= {"podIP": address, "podIPs": [{"ip": address}]}
    return status | _DEADLINE if run.past_deadline and run.stopped else status


def _conditions(run: PodRun, pod: Object, now: float) -> list[Object]:
    written = {condition["type"]: condition for condition in pod["status"].get("conditions", [])}
    containers_ready = _containers_ready(run)
    ours = {
        "PodReadyToStartContainers": {"status": str(run.has_sandbox and not run.is_taken_down)},
        "Initialized": _initialized(run),
        "Ready": _gates_ready(pod, written) if containers_ready["status"] == "True" else containers_ready,
        "ContainersReady": containers_ready,
        "PodScheduled": {"status": "True"},
    }
    conditions = [condition for kind, condition in written.items() if kind not in ours]
    for kind, condition in ours.items():
        before = written.get(kind, {})
        since = before.get("lastTransitionTime") if before.get("status") == condition["status"] else None
        stamps = {
            "lastProbeTime": None,
            "lastTransitionTime": since or timestamp(now),
            "observedGeneration": pod["metadata"].get("generation"),
        }
        conditions.append({"type": kind} | condition | stamps)
    return conditions


def _initialized(run: PodRun) -> Object:
    if run.is_initialized:
        has_succeeded = run.is_ending and run.outcome == "Succeeded"
        return {"status": "True", "reason": "PodCompleted"} if has_succeeded else {"status": "True"}
    names = " ".join(init.name for init in run.inits if not run.is_ready(init))
    return _false("ContainersNotInitialized", f"containers with incomplete status: [{names}]")


def _containers_ready(run: PodRun) -> Object:
    if run.is_ending and not run.is_cut_short:
        return {"status": "False", "reason": "PodCompleted" if run.outcome == "Succeeded" else "PodFailed"}
    lasting = [each for each in run.containers if each.is_sidecar or not each.is_init]
    names = " ".join(each.name for each in lasting if not run.is_ready(each))
    return _false("ContainersNotReady", f"containers with unready status: [{names}]") if names else {"status": "True"}


def _gates_ready(pod: Object, written: dict[str, Object]) -> Object:
    closed = []
    for gate in (each["conditionType"] for each in pod["spec"].get("readinessGates", [])):
        if gate not in written:
            closed.append(f'corresponding condition of pod readiness gate "{gate}" does not exist.')
        elif (status := written[gate]["status"]) != "True":
            closed.append(f'the status of pod readiness gate "{gate}" is not "True", but {status}')
    return _false("ReadinessGatesNotReady", ", ".join(closed)) if closed else {"status": "True"}


def _false(reason: str, message: str) -> Object:
    return {"status": "False", "reason": reason, "message": message}
