"""TrainingJob: worker pods and a headless Service, which block the job's foreground deletion.

`blockOwnerDeletion` is why the role needs `update` on `trainingjobs/finalizers`. Other writers may add
conditions to a job, so a status write that meets a 409 starts again from a new read.
"""

import contextlib
import time

from reference.apis.pods import INDEX, count_phases, lifecycle, missing_indexes, new_pod
from reference.runtime.conditions import format_time, is_true, set_condition
from reference.runtime.errors import ApiError, Conflict
from reference.runtime.objects import Object, digest, is_deleting, key_of, name_of, status_of, uid_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import EVENTS, PODS, SERVICES, TRAINING_JOBS


class TrainingJobs(Reconciler):
    resource = TRAINING_JOBS

    def subscribe(self) -> None:
        self.watch_children(PODS, lifecycle)
        self.watch_children(SERVICES, is_deleting)

    def owner_reference(self, owner: Object) -> Object:
        return {**super().owner_reference(owner), "blockOwnerDeletion": True}

    async def reconcile(self, job: Object) -> None:
        pods = await self.children(PODS, job)
        status = _next_status(job, pods, time.time())
        await self.write_status(job, status)
        if _has_ended(status):
            return
        try:
            await self.create_missing(job, pods)
        except Conflict:
            raise
        except ApiError as error:
            await self.warn(job, "FailedCreate", error.message)
            raise

    async def create_missing(self, job: Object, pods: list[Object]) -> None:
        name = name_of(job)
        if not await self.children(SERVICES, job):
            spec = {"clusterIP": "None", "selector": self.child_labels(job)}
            await self.create_child(SERVICES, job, {"metadata": {"name": name}, "spec": spec})
        for index in missing_indexes(pods, job["spec"]["workers"]):
            pod = new_pod(f"{name}-worker-{index}", job["spec"]["template"], {INDEX: str(index)})
            pod["spec"].update(hostname=name_of(pod), subdomain=name)
            await self.create_child(PODS, job, pod)

    async def warn(self, job: Object, reason: str, message: str) -> None:
        """Named by its content, so that a failure that lasts leaves one Event and not one for each retry."""
        namespace, name = key_of(job)
        now = format_time(time.time())
        subject = {"apiVersion": job["apiVersion"], "kind": job["kind"], "uid": uid_of(job)}
        event = {
            "metadata": {"namespace": namespace, "name": f"{name}.{digest([uid_of(job), reason, message])}"},
            "involvedObject": {**subject, "namespace": namespace, "name": name},
            "source": {"component": "reference"},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        with contextlib.suppress(ApiError):
            await self.client.create(EVENTS, event)


def _has_ended(status: Object) -> bool:
    return is_true(status, "Succeeded") or is_true(status, "Failed")


def _next_status(job: Object, pods: list[Object], now: float) -> Object:
    status = status_of(job)
    counts = count_phases(pods)
    status.update(active=counts["Running"], succeeded=counts["Succeeded"], failed=counts["Failed"])
    if _has_ended(status):
        return status

    workers = job["spec"]["workers"]
    if counts["Failed"]:
        state, reason = "Failed", "WorkerFailed"
    elif counts["Succeeded"] >= workers:
        state, reason = "Succeeded", "WorkersSucceeded"
    elif counts["Running"] + counts["Succeeded"] >= workers:
        state, reason = "Running", "WorkersRunning"
    else:
        state, reason = "Pending", "WorkersPending"
    # All three are always there, so the end state doesn't depend on which states were seen on the way.
    for kind in ("Running", "Succeeded", "Failed"):
        set_condition(status, kind, kind == state, reason, now)
    return status
