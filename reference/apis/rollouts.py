"""Rollout: starts a new template's ReplicaSet beside the stable one, and drops the old once it is ready.

The progress deadline runs from the Progressing condition's `lastUpdateTime`, which stands still while the
rollout is healthy. So the clock restarts when Completed turns False, or the first lost pod would time out
at once.
"""

import time

from reference.apis.pods import health, is_ready, pod_template
from reference.runtime.conditions import find_condition, format_time, is_true, parse_time, set_condition
from reference.runtime.objects import (
    Object,
    digest,
    is_deleting,
    is_owned_by,
    key_of,
    labels_of,
    name_of,
    status_of,
)
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import GROUP, PODS, REPLICA_SETS, ROLLOUTS

REVISION = f"{GROUP}/revision"
TIMED_OUT = "ProgressDeadlineExceeded"


class Rollouts(Reconciler):
    resource = ROLLOUTS

    def subscribe(self) -> None:
        self.watch_children(REPLICA_SETS, self.inputs)
        self.watch_children(PODS, health)

    async def reconcile(self, rollout: Object) -> None:
        spec = rollout["spec"]
        sets = {labels_of(each).get(REVISION, ""): each for each in await self.children(REPLICA_SETS, rollout)}
        pods = await self._pods_of(rollout, sets.get(digest(spec["template"])))

        now = time.time()
        restart_at = parse_time(spec["restartAt"]) if "restartAt" in spec else 0
        if restart_at > now:
            self.queue.add_after(key_of(rollout), restart_at - now)
        outdated = [pod for pod in pods if _created(pod) < int(restart_at) and restart_at <= now]

        status = self.next_status(rollout, sum(map(is_ready, pods)), bool(outdated), now)
        await self.write_status(rollout, status)
        await self._sync_sets(rollout, status, sets)
        if outdated and status["availableReplicas"] >= spec["replicas"]:  # One pod at a time.
            await self.client.evict(min(outdated, key=lambda pod: (_created(pod), name_of(pod))))
        if status["phase"] == "Progressing":
            self.wake_at_deadline(rollout, status)

    def next_status(self, rollout: Object, available: int, restarting: bool, now: float) -> Object:
        spec, status = rollout["spec"], status_of(rollout)
        revision = digest(spec["template"])
        is_new = revision != status.get("revision")
        rose = available > status.get("availableReplicas", 0)
        status.update(revision=revision, availableReplicas=available)
        if is_new:
            status["aborted"] = False
        if status.get("aborted"):
            return status

        complete = available == spec["replicas"] and not restarting
        if complete:
            status.update(phase="Healthy", stableRevision=revision)
            if is_new or not is_true(status, "Completed"):
                _set_progressing(status, True, "NewReplicaSetAvailable", now)
            set_condition(status, "Completed", True, "AllPodsAvailable", now)
            return status

        if is_new or rose or not find_condition(status, "Progressing"):
            _set_progressing(status, True, "ReplicaSetUpdated", now)
        elif is_true(status, "Completed"):
            self.restart_clock(status, now)
        set_condition(status, "Completed", False, "PodsUnavailable", now)

        if is_true(status, "Progressing") and now >= _deadline(rollout, status):
            _set_progressing(status, False, TIMED_OUT, now)
        if is_true(status, "Progressing"):
            return {**status, "phase": "Progressing"}
        can_go_back = status.get("stableRevision", revision) != revision
        return {**status, "phase": "Degraded", "aborted": can_go_back and spec["progressDeadlineAbort"]}

    def restart_clock(self, status: Object, now: float) -> None:
        _set_progressing(status, True, "ReplicaSetNotAvailable", now)

    def wake_at_deadline(self, rollout: Object, status: Object) -> None:
        """A pod that stays down sends no event."""
        self.queue.add_after(key_of(rollout), _deadline(rollout, status) - time.time())

    async def _pods_of(self, rollout: Object, replica_set: Object | None) -> list[Object]:
        """Counted from the pods, since a ReplicaSet's status lags behind an eviction."""
        if replica_set is None:
            return []
        pods, _ = await self.client.list(PODS, key_of(rollout).namespace, self.child_labels(rollout))
        return [pod for pod in pods if is_owned_by(pod, replica_set) and not is_deleting(pod)]

    async def _sync_sets(self, rollout: Object, status: Object, sets: dict[str, Object]) -> None:
        replicas = rollout["spec"]["replicas"]
        wanted = {status.get("stableRevision"), None if status.get("aborted") else status["revision"]}
        if status["revision"] in wanted - sets.keys():
            await self.create_child(REPLICA_SETS, rollout, self._new_set(rollout, status["revision"]))
        for revision, replica_set in sets.items():
            if is_deleting(replica_set):
                continue
            if revision not in wanted:
                await self.client.delete(REPLICA_SETS, replica_set)
            elif replica_set["spec"]["replicas"] != replicas:
                await self.client.patch(REPLICA_SETS, replica_set, {"spec": {"replicas": replicas}})

    def _new_set(self, rollout: Object, revision: str) -> Object:
        labels = {**self.child_labels(rollout), REVISION: revision}
        return {
            "metadata": {"name": f"{name_of(rollout)}-{revision}", "labels": labels},
            "spec": {
                "replicas": rollout["spec"]["replicas"],
                "selector": {"matchLabels": labels},
                "template": pod_template(rollout["spec"]["template"], labels, restart_policy="Always"),
            },
        }


def _set_progressing(status: Object, value: bool, reason: str, now: float) -> None:
    set_condition(status, "Progressing", value, reason, now)["lastUpdateTime"] = format_time(now)


def _deadline(rollout: Object, status: Object) -> float:
    """Timestamps are rounded down to the second, so one more is allowed: a deadline is never early."""
    started = parse_time(find_condition(status, "Progressing")["lastUpdateTime"])
    return started + 1 + int(rollout["spec"]["progressDeadlineSeconds"])


def _created(pod: Object) -> float:
    return parse_time(pod["metadata"]["creationTimestamp"])
