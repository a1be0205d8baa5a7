"""The bugs that the five failure modes come from, and their near relations. A scenario catches each."""

import contextlib

from reference.apis.batchjobs import BatchJobs
from reference.apis.nodepools import NodePools
from reference.apis.nodes import NodeState
from reference.apis.rollouts import Rollouts
from reference.apis.trainingjobs import TrainingJobs
from reference.apis.workflows import Workflows
from reference.runtime.errors import Conflict
from reference.runtime.objects import Object, key_of, name_of
from reference.runtime.reconciler import Reconciler


class DaemonExitIgnored(Workflows):
    """Stopped daemons exit nonzero, so every failed daemon is taken for a stopped one."""

    def daemon_failed(self, workflow: Object, state: Object, failure: Object) -> Object:
        return {"phase": "Succeeded"}


class StoppedDaemonFailed(Workflows):
    """Judges by the exit code alone, so a daemon fails for having been stopped."""

    def was_stopped(self, state: Object) -> bool:
        return False


class LegacyPodGroupUnsynced(BatchJobs):
    """Finds the old name when it comes to create a group, but not when it comes to sync the job."""

    async def sync(self, job: Object, group: Object | None) -> None:
        if group is None or name_of(group) != name_of(job):
            await super().sync(job, group)


class LegacyPodGroupDuplicated(BatchJobs):
    """Has never heard of the old name."""

    def group_names(self, job: Object) -> list[str]:
        return super().group_names(job)[:1]


class StaleProgressDeadline(Rollouts):
    """The clock still shows the moment when the rollout became healthy."""

    def restart_clock(self, status: Object, now: float) -> None:
        pass


class DeadlineNeverFires(Rollouts):
    """Looks at the deadline only when some event arrives."""

    def wake_at_deadline(self, rollout: Object, status: Object) -> None:
        pass


class ConflictDropped(TrainingJobs):
    """Assumes that whoever caused the conflict also caused another reconcile."""

    async def write_status(self, obj: Object, status: Object) -> None:
        with contextlib.suppress(Conflict):
            await super().write_status(obj, status)


class ConflictOverwritten(TrainingJobs):
    """Gets past a conflict by putting the fresh resourceVersion on its stale status."""

    async def write_status(self, obj: Object, status: Object) -> None:
        try:
            await super().write_status(obj, status)
        except Conflict:
            if fresh := await self.client.get(self.resource, key_of(obj)):
                await super().write_status(fresh, status)


class UpdatedByCurrentOnly(NodePools):
    """A node that is failing on another config looks done, and is never told to come back."""

    def is_updated(self, node: NodeState, target: str) -> bool:
        return node.current == target


class MaxUnavailableExceeded(NodePools):
    """Forgets the nodes that are still busy with an earlier target."""

    def count_unavailable(self, nodes: list[NodeState], target: str) -> int:
        return super().count_unavailable([node for node in nodes if node.desired == target], target)


DEFECTS: dict[str, type[Reconciler]] = {
    "daemon-exit-ignored": DaemonExitIgnored,
    "stopped-daemon-failed": StoppedDaemonFailed,
    "legacy-podgroup-unsynced": LegacyPodGroupUnsynced,
    "legacy-podgroup-duplicated": LegacyPodGroupDuplicated,
    "stale-progress-deadline": StaleProgressDeadline,
    "deadline-never-fires": DeadlineNeverFires,
    "conflict-dropped": ConflictDropped,
    "conflict-overwritten": ConflictOverwritten,
    "updated-by-current-only": UpdatedByCurrentOnly,
    "max-unavailable-exceeded": MaxUnavailableExceeded,
}
