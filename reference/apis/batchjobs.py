"""BatchJob: gets its pods only once a scheduler has admitted its PodGroup.

A group is named `<job>-<uid>`, but jobs from the old release have one named `<job>`. Creating, syncing and
deleting all go through the one lookup, so they can't disagree about which group a job has.
"""

from reference.apis.pods import INDEX, count_phases, lifecycle, missing_indexes, new_pod
from reference.runtime.objects import Object, is_deleting, name_of, status_of, uid_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import BATCH_JOBS, GROUP, POD_GROUPS, PODS

POD_GROUP = f"{GROUP}/pod-group"
ENDED = ("Completed", "Failed")


class BatchJobs(Reconciler):
    resource = BATCH_JOBS

    def subscribe(self) -> None:
        self.watch_children(PODS, lifecycle)
        self.watch_children(POD_GROUPS, _is_admitted)

    def group_names(self, job: Object) -> list[str]:
        """The names that the job's group may have. A new group takes the first."""
        return [f"{name_of(job)}-{uid_of(job)}", name_of(job)]

    async def find_group(self, job: Object) -> Object | None:
        """A name is not enough: one job's old-style name can be another job's new-style name."""
        owned = {name_of(group): group for group in await self.children(POD_GROUPS, job)}
        return next((owned[name] for name in self.group_names(job) if name in owned), None)

    async def reconcile(self, job: Object) -> None:
        group = await self.find_group(job)
        if group is None and status_of(job).get("phase") not in ENDED:
            wanted = {"metadata": {"name": self.group_names(job)[0]}, "spec": {"minMember": _size(job)}}
            group = await self.create_child(POD_GROUPS, job, wanted)
        await self.sync(job, group)

    async def sync(self, job: Object, group: Object | None) -> None:
        pods = await self.children(PODS, job)
        status = _next_status(job, pods, admitted=group is not None and _is_admitted(group))
        await self.write_status(job, status)

        if group is None or is_deleting(group):
            return
        if status["phase"] in ENDED:
            await self.release_group(job, group)
        elif _is_admitted(group):
            for index in missing_indexes(pods, _size(job)):
                pod = new_pod(f"{name_of(job)}-{index}", job["spec"]["template"], {INDEX: str(index)})
                pod["metadata"]["annotations"] = {POD_GROUP: name_of(group)}
                await self.create_child(PODS, job, pod)

    async def release_group(self, job: Object, group: Object) -> None:
        await self.client.delete(POD_GROUPS, group)


def _size(job: Object) -> int:
    return int(job["spec"]["replicas"])


def _is_admitted(group: Object) -> bool:
    return status_of(group).get("phase") == "Admitted"


def _next_status(job: Object, pods: list[Object], admitted: bool) -> Object:
    status = status_of(job)
    counts = count_phases(pods)
    status.update({phase.lower(): counts[phase] for phase in ("Pending", "Running", "Succeeded", "Failed")})
    if status.get("phase") in ENDED:
        return status
    if counts["Succeeded"] + counts["Failed"] >= _size(job):
        return {**status, "phase": "Failed" if counts["Failed"] else "Completed"}
    return {**status, "phase": "Running" if admitted or pods else "Pending"}
