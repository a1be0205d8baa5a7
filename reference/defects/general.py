"""One bug for each general check to catch."""

import time
from typing import ClassVar

from reference.apis.batchjobs import BatchJobs
from reference.apis.nodepools import NodePools
from reference.apis.pods import has_ended
from reference.apis.rollouts import Rollouts
from reference.apis.workflows import Workflows
from reference.defects.habits import Unowned
from reference.runtime.conditions import find_condition
from reference.runtime.errors import Conflict
from reference.runtime.objects import Object, annotations_of, key_of, name_of, uid_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import NODE_POOLS, PODS


class StatusNeverQuiet(Rollouts):
    """`quiet`: polls, and puts the time of each look in status."""

    async def write_status(self, obj: Object, status: Object) -> None:
        find_condition(status, "Completed")["message"] = f"checked at {time.time():.3f}"
        self.queue.add_after(key_of(obj), 0.1)
        await super().write_status(obj, status)


class RenderedConfigsLeaked(Unowned, NodePools):
    """`clean`: a pool's merged configs, which are cluster-scoped, outlive it."""


class GenerationNotObserved(Workflows):
    """`generation`: skips a status write when nothing but `observedGeneration` would change."""

    async def write_status(self, obj: Object, status: Object) -> None:
        if status != obj.get("status"):
            await super().write_status(obj, status)


class AnnotationsWiped(NodePools):
    """`kept`: after a conflict, makes the fresh pool's annotations match those of its stale copy."""

    async def add_finalizer(self, pool: Object) -> Object:
        try:
            return await super().add_finalizer(pool)
        except Conflict:
            if (fresh := await self.client.get(NODE_POOLS, key_of(pool))) is None:
                raise
            stale = dict.fromkeys(annotations_of(fresh)) | annotations_of(pool)
            fresh = await self.client.patch(NODE_POOLS, fresh, {"metadata": {"annotations": stale}})
            return await super().add_finalizer(fresh)


class UpgradeRestartsPods(BatchJobs):
    """`undisturbed`: replaces the running pods of each job that it inherits from the old release."""

    migrated: ClassVar[set[str]] = set()

    async def sync(self, job: Object, group: Object | None) -> None:
        if group and name_of(group) == name_of(job) and uid_of(job) not in self.migrated:
            for pod in await self.children(PODS, job):
                if not has_ended(pod):
                    await self.client.evict(pod)
            self.migrated.add(uid_of(job))
        await super().sync(job, group)


DEFECTS: dict[str, type[Reconciler]] = {
    "status-never-quiet": StatusNeverQuiet,
    "rendered-configs-leaked": RenderedConfigsLeaked,
    "generation-not-observed": GenerationNotObserved,
    "annotations-wiped": AnnotationsWiped,
    "upgrade-restarts-pods": UpgradeRestartsPods,
}
