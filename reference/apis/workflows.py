"""Workflow: steps run in order, as pods. A daemon step lets the next one start once it is Ready.

Stopping a daemon makes it exit 143 or 137, just as a crash or a kill for memory can. So `stopRequested` is
written to status before the stop, and only that tells the two apart.
"""

from reference.apis.pods import has_ended, health, is_ready, new_pod, phase_of
from reference.runtime.objects import Object, is_deleting, key_of, labels_of, name_of, status_of
from reference.runtime.reconciler import Reconciler
from reference.runtime.resources import GROUP, PODS, WORKFLOWS

STEP = f"{GROUP}/step"
ENDED = ("Succeeded", "Failed")


class Workflows(Reconciler):
    resource = WORKFLOWS

    def subscribe(self) -> None:
        self.watch_children(PODS, health)

    async def reconcile(self, workflow: Object) -> None:
        pods = {labels_of(pod).get(STEP, ""): pod for pod in await self.children(PODS, workflow)}
        status = self.next_status(workflow, pods)
        await self.write_status(workflow, status)
        if status["phase"] == "Stopping" and status != workflow.get("status"):
            self.queue.add(key_of(workflow))  # A step that has no running pod ends with no further event.

        for step in workflow["spec"]["steps"]:
            state, pod = status["steps"].get(step["name"], {}), pods.get(step["name"])
            if state.get("stopRequested"):
                await self.stop(pod)
            elif state.get("phase") == "Pending":
                name = f"{name_of(workflow)}-{step['name']}"
                await self.create_child(PODS, workflow, new_pod(name, step["template"], {STEP: step["name"]}))

    async def stop(self, pod: Object | None) -> None:
        """A deadline, unlike a deletion, leaves the pod with its logs and exit code."""
        if pod and not has_ended(pod) and pod["spec"].get("activeDeadlineSeconds") != 1:
            await self.client.patch(PODS, pod, {"spec": {"activeDeadlineSeconds": 1}})

    def next_status(self, workflow: Object, pods: dict[str, Object]) -> Object:
        status = status_of(workflow)
        steps = workflow["spec"]["steps"]
        states: dict[str, Object] = status.setdefault("steps", {})
        for step in steps:
            state = states.get(step["name"])
            if state and state["phase"] not in ENDED:
                state.update(self.assess(workflow, step, state, pods.get(step["name"])))

        failure = _first_failure(steps, states)
        due = next((step["name"] for step in steps if not _is_done(states.get(step["name"], {}))), None)
        if due and not failure:
            states.setdefault(due, {"phase": "Pending"})
            return {**status, "phase": "Running"}

        active = [state for state in states.values() if state["phase"] not in ENDED]
        for state in active:
            state["stopRequested"] = True
        if active:
            return {**status, "phase": "Stopping"}
        return {**status, "phase": "Failed", "message": failure} if failure else {**status, "phase": "Succeeded"}

    def assess(self, workflow: Object, step: Object, state: Object, pod: Object | None) -> Object:
        """What has changed for a step that had not ended."""
        if self.was_stopped(state):
            if pod and phase_of(pod) == "Running":
                return {}
            return {
                "phase": "Succeeded" if step["daemon"] else "Failed",
                "message": "stopped by the controller",
            }
        if pod is None and state["phase"] == "Pending":
            return {}
        if pod is None or is_deleting(pod):
            return {"phase": "Failed", "message": "its pod was deleted"}
        if phase_of(pod) == "Succeeded":
            return {"phase": "Succeeded"}
        if phase_of(pod) == "Failed":
            failure = {"phase": "Failed", "message": _cause(pod)}
            return self.daemon_failed(workflow, state, failure) if step["daemon"] else failure
        return {"phase": "Running", "ready": True} if step["daemon"] and is_ready(pod) else {"phase": "Running"}

    def was_stopped(self, state: Object) -> bool:
        return bool(state.get("stopRequested"))

    def daemon_failed(self, workflow: Object, state: Object, failure: Object) -> Object:
        if state.get("ready") and workflow["spec"]["daemonFailurePolicy"] == "Ignore":
            return {**failure, "ignored": True}
        return failure


def _is_done(state: Object) -> bool:
    """Whether the next step may start."""
    return state.get("phase") == "Succeeded" or bool(state.get("ready"))


def _first_failure(steps: list[Object], states: dict[str, Object]) -> str | None:
    for step in steps:
        state = states.get(step["name"], {})
        if state.get("phase") == "Failed" and not state.get("ignored"):
            return f"step {step['name']} failed: {state['message']}"
    return None


def _cause(pod: Object) -> str:
    for container in pod["status"].get("containerStatuses", []):
        if ended := container.get("state", {}).get("terminated"):
            return f"exit code {ended['exitCode']} ({ended.get('reason', 'Error')})"
    return str(pod["status"].get("reason", "its pod failed"))
