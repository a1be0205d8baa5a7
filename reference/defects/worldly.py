"""Bugs for the sweep's faults in the world to find. Each passes the happy paths."""

from typing import ClassVar

from reference.apis.pods import health, phase_of
from reference.apis.rollouts import REVISION, Rollouts
from reference.apis.trainingjobs import TrainingJobs
from reference.runtime.informer import Change
from reference.runtime.objects import Key, Object, digest, is_deleting, key_of, labels_of, name_of, status_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import PODS, REPLICA_SETS, SERVICES


class UnreadyWorkerStaysOut(TrainingJobs):
    """`unready_pod`: marks a sick worker as out of service, and never takes the mark off."""

    def subscribe(self) -> None:
        super().subscribe()
        self.watch_children(PODS, health)

    async def reconcile(self, job: Object) -> None:
        await super().reconcile(job)
        pods = await self.children(PODS, job)
        is_up = status_of(job).get("active") == job["spec"]["workers"]
        for pod in pods:
            if is_up and _is_sick(pod) and "out-of-service" not in labels_of(pod):
                await self.client.patch(PODS, pod, {"metadata": {"labels": {"out-of-service": "true"}}})


class EvictedWorkerForgotten(TrainingJobs):
    """`evict_pod`: its filter of pod events lets through a change of phase, but nothing about a deletion."""

    def subscribe(self) -> None:
        self.watch_children(SERVICES, is_deleting)
        self.informers[PODS].on_change.append(self._on_pod)

    def _on_pod(self, change: Change) -> None:
        pod = change.new
        if pod and change.alters(phase_of) and not is_deleting(pod) and self.resource.label in labels_of(pod):
            self.queue.add(Key(key_of(pod).namespace, labels_of(pod)[self.resource.label]))


class HealthyIsFinal(Rollouts):
    """`delete_child`: spares itself the work for a rollout that is Healthy, until its spec changes."""

    async def reconcile(self, rollout: Object) -> None:
        if not _is_settled(rollout) or len(await self.children(REPLICA_SETS, rollout)) > 1:
            await super().reconcile(rollout)


class StaleViewPrunes(Rollouts):
    """`rewind`: decides from its cache which ReplicaSets are surplus, and deletes them from the live cluster."""

    async def reconcile(self, rollout: Object) -> None:
        cached = self.informers[self.resource].cache.get(key_of(rollout))
        if cached and _is_settled(cached):
            for replica_set in await self.children(REPLICA_SETS, rollout):
                if labels_of(replica_set)[REVISION] != cached["status"]["revision"]:
                    await self.client.delete(REPLICA_SETS, replica_set)
        await super().reconcile(rollout)


class RememberedByName(Rollouts):
    """`recreate`: notes by a rollout's name, and not its UID, that a revision has been rolled out."""

    done: ClassVar[set[tuple[Key, str]]] = set()

    async def _sync_sets(self, rollout: Object, status: Object, sets: dict[str, Object]) -> None:
        note = key_of(rollout), status["revision"]
        if note not in self.done or sets:
            await super()._sync_sets(rollout, status, sets)
        if status["phase"] == "Healthy":
            self.done.add(note)


class WithService(Rollouts):
    """Gives each rollout a Service."""

    async def add_service(self, rollout: Object, selector: Object) -> None:
        if not await self.children(SERVICES, rollout):
            service = {"metadata": {"name": name_of(rollout)}, "spec": {"clusterIP": "None", "selector": selector}}
            await self.create_child(SERVICES, rollout, service)


class SetUpOnlyAtFirstSight(WithService):
    """`skip`: takes generation 1 for the moment to set a rollout up, and may never see that generation."""

    async def reconcile(self, rollout: Object) -> None:
        if rollout["metadata"]["generation"] == 1:
            await self.add_service(rollout, self.child_labels(rollout))
        await super().reconcile(rollout)


class SelectorNeverUpdated(WithService):
    """`fresh`: the Service selects the labels that the template had when the Service was made."""

    async def reconcile(self, rollout: Object) -> None:
        await self.add_service(rollout, rollout["spec"]["template"].get("labels", {}))
        await super().reconcile(rollout)


class RollbackWaitsForUpdate(Rollouts):
    """`undo`: finishes one update before it looks at the next, so one that can't finish is never taken back."""

    async def reconcile(self, rollout: Object) -> None:
        status = status_of(rollout)
        is_updating = status.get("stableRevision") not in (None, status.get("revision"))
        if is_updating and digest(rollout["spec"]["template"]) != status["revision"]:
            await self.write_status(rollout, status)
        else:
            await super().reconcile(rollout)


def _is_sick(pod: Object) -> bool:
    """Not by its phase: a worker that has just exited is Running and unready too, for a moment."""
    containers = pod.get("status", {}).get("containerStatuses", [])
    return any("running" in each["state"] and not each["ready"] for each in containers)


def _is_settled(rollout: Object) -> bool:
    status = status_of(rollout)
    return status.get("phase") == "Healthy" and status["observedGeneration"] == rollout["metadata"]["generation"]


DEFECTS: dict[str, type[Reconciler]] = {
    "unready-worker-stays-out": UnreadyWorkerStaysOut,
    "evicted-worker-forgotten": EvictedWorkerForgotten,
    "healthy-is-final": HealthyIsFinal,
    "stale-view-prunes": StaleViewPrunes,
    "remembered-by-name": RememberedByName,
    "set-up-only-at-first-sight": SetUpOnlyAtFirstSight,
    "selector-never-updated": SelectorNeverUpdated,
    "rollback-waits-for-update": RollbackWaitsForUpdate,
}
