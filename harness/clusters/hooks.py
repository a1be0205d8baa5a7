"""Runs a chart's hooks as Helm does: one at a time, each Job or Pod to its end, and deleted as its policy says."""

import time

from harness.api.client import Api, Object
from harness.api.discovery import EVENTS, PODS, UnknownKind
from harness.clusters.applying import Applied, apply_all
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.host.waiting import wait_until
from harness.rendering.charts import Hook
from harness.rendering.renderer import DEFAULT_NAMESPACE
from harness.timeline.recorder import PATIENCE

__tracebackhide__ = True

_HELMS_TIMEOUT = 300
_JOB_CONTROLLER_NAMES = {"job", "job-controller"}
_SCHEDULER_PATIENCE = 10  # a new node is tainted for a moment


def run(
    cluster: RunningCluster, hooks: list[Hook], into: list[Applied], api: Api | None, *, is_upgrade: bool
) -> list[Applied]:
    done: list[tuple[Hook, Applied]] = []
    for hook in hooks:
        # An installation starts from nothing, whatever an earlier test's release has left.
        if "before-hook-creation" in hook.deletion_policies or not is_upgrade:
            _delete(cluster, _namesakes(cluster, hook), into)
        applied = apply_all(cluster, [hook], DEFAULT_NAMESPACE, into, api)[0]
        failure = _await_end(cluster, applied)
        if failure:
            if "hook-failed" in hook.deletion_policies:
                _delete(cluster, [applied], into)
            _delete_succeeded(cluster, done, into)
            title = f"{applied.resource.kind}/{applied.name}"
            raise HarnessError(f'{hook.source}: the hook {title} {failure}. Mend it, or write omit=["{title}"].')
        done.append((hook, applied))
    # Not before now, since a Job may need the account that an earlier hook made.
    _delete_succeeded(cluster, done, into)
    return [applied for _, applied in done]


def _delete_succeeded(cluster: RunningCluster, done: list[tuple[Hook, Applied]], into: list[Applied]) -> None:
    unwanted = [applied for hook, applied in reversed(done) if "hook-succeeded" in hook.deletion_policies]
    _delete(cluster, unwanted, into)


def _delete(cluster: RunningCluster, objects: list[Applied], into: list[Applied]) -> None:
    """A Job's pods go with it at once, so that no test meets them."""
    pods = [_as_applied(cluster, pod) for each in objects if _is_job(each) for pod in _pods_of(cluster, each)]
    if objects:
        remove(cluster, objects + pods, patience=0)
    gone = {each.uid for each in objects}
    into[:] = [each for each in into if each.uid not in gone]


def _namesakes(cluster: RunningCluster, hook: Hook) -> list[Applied]:
    meta = hook.object["metadata"]
    try:
        resource = cluster.recorder.resource(hook.object["kind"], hook.object["apiVersion"])
    except UnknownKind:
        return []  # applying it will name the template
    found = cluster.api.find(resource.path(meta.get("namespace", ""), meta["name"])) if meta.get("name") else None
    return [_as_applied(cluster, found)] if found else []


def _await_end(cluster: RunningCluster, applied: Applied) -> str:
    """Why a Job or a Pod did not succeed, or nothing if it did. Helm waits for no other kind."""
    if not (_is_job(applied) or applied.resource == PODS) or not _can_run(cluster, applied):
        return ""
    cluster.ready()
    began = time.monotonic()
    ending: str | None = None

    def has_ended() -> bool:
        nonlocal ending
        content = cluster.api.find(applied.path)
        ending = _ending(content) if content else ""  # a Job with a short time to live may be gone already
        if content and ending is None:
            for pod in _pods_of(cluster, applied) if _is_job(applied) else [content]:
                if not cluster.nodes.runs_images:
                    _end_containers(cluster, pod)
                if time.monotonic() - began > _SCHEDULER_PATIENCE and _why_unscheduled(pod):
                    ending = f"fits no node: {_why_unscheduled(pod)}"
        return ending is not None

    patience = _HELMS_TIMEOUT if cluster.nodes.runs_images else PATIENCE
    wait_until(has_ended, patience)
    return f"did not end within {patience} s{_last_warning(cluster, applied)}" if ending is None else ending


def _can_run(cluster: RunningCluster, applied: Applied) -> bool:
    """A cluster that was asked to do without nodes, or without Jobs, gets the hook and doesn't wait for it."""
    is_turned_off = _is_job(applied) and _JOB_CONTROLLER_NAMES & set(cluster.config.disable_controllers)
    return cluster.config.nodes > 0 and not is_turned_off


def _ending(content: Object) -> str | None:
    """Empty for a success, and None while it goes on."""
    status = content.get("status", {})
    holding = {each["type"]: each for each in status.get("conditions", []) if each["status"] == "True"}
    if status.get("phase") == "Succeeded" or "Complete" in holding:
        return ""
    if status.get("phase") == "Failed" or "Failed" in holding:
        account: Object = holding.get("Failed") or status
        return f"failed: {account.get('message', 'a container exited with an error').rstrip('.')}"
    return None


def _end_containers(cluster: RunningCluster, pod: Object) -> None:
    for container in pod["status"].get("containerStatuses", []):
        if "running" in container["state"]:
            cluster.nodes.exit(pod, container["name"], 0)


def _why_unscheduled(pod: Object) -> str:
    for condition in pod["status"].get("conditions", []):
        if condition.get("reason") == "Unschedulable":
            return str(condition["message"]).partition(". ")[0]
    return ""


def _last_warning(cluster: RunningCluster, applied: Applied) -> str:
    """Only an Event tells that a Job's pods are refused, as for a missing account, or can't mount a Secret."""
    uids = {applied.uid} | {pod["metadata"]["uid"] for pod in _pods_of(cluster, applied)}
    warnings = cluster.api.call("GET", EVENTS.path(applied.namespace), fieldSelector="type=Warning")["items"]
    events = [each for each in warnings if each["involvedObject"].get("uid") in uids]
    return f": {events[-1]['message'].rstrip('.')}" if events else ""


def _is_job(applied: Applied) -> bool:
    return applied.resource.name == "jobs.batch"


def _pods_of(cluster: RunningCluster, job: Applied) -> list[Object]:
    selector = f"batch.kubernetes.io/controller-uid={job.uid}"
    pods = cluster.api.call("GET", PODS.path(job.namespace), labelSelector=selector)["items"]
    return [pod | {"apiVersion": PODS.api_version, "kind": PODS.kind} for pod in pods]


def _as_applied(cluster: RunningCluster, content: Object) -> Applied:
    meta = content["metadata"]
    resource = cluster.recorder.resource(content["kind"], content["apiVersion"])
    return Applied(resource, meta.get("namespace", ""), meta["name"], meta["uid"], int(meta["resourceVersion"]))
