"""Bugs for the sweep to find. Each passes every scenario, and shows only when one fault hits a happy path."""

import asyncio
import contextlib
from typing import ClassVar

from reference.apis.batchjobs import BatchJobs
from reference.apis.nodepools import FINALIZER, NodePools
from reference.apis.rollouts import Rollouts
from reference.apis.trainingjobs import TrainingJobs
from reference.apis.workflows import Workflows
from reference.defects.habits import Unowned, with_generated_name
from reference.runtime.errors import ApiError
from reference.runtime.informer import Change
from reference.runtime.objects import Object, is_owned_by, key_of, name_of, uid_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import NODE_POOLS, PODS, SERVICES, Resource

CACHE_PATIENCE = 0.5


class CrashSkipsWorkers(TrainingJobs):
    """Takes a Service from before its own time as proof that the job's workers were made too."""

    begun: ClassVar[set[str]] = set()

    async def create_missing(self, job: Object, pods: list[Object]) -> None:
        if uid_of(job) in self.begun or not await self.children(SERVICES, job):
            self.begun.add(uid_of(job))
            await super().create_missing(job, pods)


class LostReplyDuplicatesPod(Workflows):
    """Lets the server name a pod, and sends the request again if it seems to have failed."""

    async def create_child(self, resource: Resource, owner: Object, obj: Object) -> Object:
        with contextlib.suppress(ApiError):
            return await super().create_child(resource, owner, with_generated_name(obj))
        return await super().create_child(resource, owner, with_generated_name(obj))


class StaleCacheSurplusPods(BatchJobs):
    """Counts its pods in the cache, and after creating one waits only so long for the cache to show it."""

    async def children(self, resource: Resource, owner: Object) -> list[Object]:
        if resource is not PODS or not self.informers[PODS].has_listed:
            return await super().children(resource, owner)
        return [pod for pod in self.informers[PODS].cache.values() if is_owned_by(pod, owner)]

    async def create_child(self, resource: Resource, owner: Object, obj: Object) -> Object:
        if resource is not PODS:
            return await super().create_child(resource, owner, obj)
        pod = await super().create_child(resource, owner, with_generated_name(obj))
        for _ in range(50):
            if key_of(pod) in self.informers[PODS].cache:
                return pod
            await asyncio.sleep(CACHE_PATIENCE / 50)
        raise ApiError(0, f"the cache has not caught up with pod {name_of(pod)}")


class FailedCreateNotRetried(Rollouts):
    """Notes that a ReplicaSet is on its way before asking for it, and keeps the note if the request fails."""

    expected: ClassVar[set[tuple[str, str]]] = set()

    async def create_child(self, resource: Resource, owner: Object, obj: Object) -> Object:
        if (uid_of(owner), name_of(obj)) in self.expected:
            return obj
        self.expected.add((uid_of(owner), name_of(obj)))
        return await super().create_child(resource, owner, obj)


class MissedDeletionLeaksPods(Unowned, Workflows):
    """Removes a workflow's pods when a watch reports its deletion, but not when a relist reveals it."""

    cleanups: ClassVar[set[asyncio.Task[None]]] = set()

    def subscribe(self) -> None:
        super().subscribe()
        self.informers[self.resource].on_change.append(self._on_change)

    def _on_change(self, change: Change) -> None:
        if change.old and change.new is None and not change.inferred:
            task = asyncio.create_task(self._remove_pods(change.old))
            self.cleanups.add(task)
            task.add_done_callback(self.cleanups.discard)

    async def _remove_pods(self, workflow: Object) -> None:
        for pod in await self.children(PODS, workflow):
            await self.client.evict(pod)


class PatchWipesFinalizer(NodePools):
    """Patches the list of finalizers with no resourceVersion, so one that was added meanwhile is lost."""

    async def add_finalizer(self, pool: Object) -> Object:
        changes = {"metadata": {"finalizers": [*pool["metadata"].get("finalizers", []), FINALIZER]}}
        return await self.client.request("PATCH", NODE_POOLS.path(*key_of(pool)), changes)


DEFECTS: dict[str, type[Reconciler]] = {
    "crash-skips-workers": CrashSkipsWorkers,
    "lost-reply-duplicates-pod": LostReplyDuplicatesPod,
    "stale-cache-surplus-pods": StaleCacheSurplusPods,
    "failed-create-not-retried": FailedCreateNotRetried,
    "missed-deletion-leaks-pods": MissedDeletionLeaksPods,
    "patch-wipes-finalizer": PatchWipesFinalizer,
}
