"""A pod's verbs. Each gives the nodes an order, and returns once the API shows its effect."""

from collections.abc import Callable

from harness.api.client import ApiError, Object
from harness.api.pods import has_ended
from harness.errors import Gone, HarnessError
from harness.nodes.protocol import KILL_CODE
from harness.nodes.restarts import restart_action
from harness.objects.handle import Handle
from harness.timeline.entries import Command

__tracebackhide__ = True


class Pod(Handle):
    def exit(self, code: int, container: str | None = None) -> None:
        """Make a container exit; by default the first. It restarts or not as the pod's policy says."""
        check_exit_code(code)
        with self._recording.timeline.step(f"exit {self} with {code}", steers=True):
            self._exit(container, code)

    def finish(self, code: int = 0) -> None:
        """End the first container with this code and then the others with 0, as when sidecars follow the first out."""
        check_exit_code(code)
        with self._recording.timeline.step(f"finish {self} with {code}", steers=True):
            spec = self.read()["spec"]
            first, *others = [each["name"] for each in spec["containers"]]
            self._exit(first, code)
            for name in others:
                state = _status_of(self.read(), name).get("state", {})
                if "terminated" not in state and state.get("waiting", {}).get("reason") != "CrashLoopBackOff":
                    self._exit(name, 0)
            codes = dict.fromkeys(others, 0) | {first: code}
            if not any(restart_action(each, spec["restartPolicy"], codes[each["name"]]) for each in spec["containers"]):
                self._await(has_ended, "did not end")  # the kubelet has yet to stop any init container that lasts

    def oom_kill(self, container: str | None = None) -> None:
        """Have a container killed for using too much memory."""
        with self._recording.timeline.step(f"kill {self} for memory", steers=True):
            self._end(container, KILL_CODE, self._context.cluster.nodes.oom_kill)

    def set_ready(self, ready: bool) -> None:
        """Make the containers pass or fail their readiness probes."""
        if not isinstance(ready, bool):
            raise HarnessError(f"set_ready({ready!r}) takes True or False.")
        with self._recording.timeline.step(f"make {self} {'ready' if ready else 'unready'}", steers=True):
            pod = self._running(self._container(None))
            self._context.cluster.nodes.set_ready(pod, ready)
            self._await(lambda now: condition(now, "ContainersReady") == str(ready), "did not change", pod)

    def evict(self) -> None:
        """Evict through the Eviction API. A disruption budget that forbids it raises HarnessError."""
        with self._recording.timeline.step(f"evict {self}", steers=True):
            self._recording.require(lambda: self._try_eviction(patient=False), f"{self} was not evicted")
            self._catch_up()

    def logs(self, container: str | None = None) -> str:
        return self._context.cluster.nodes.logs(self.read(), self._container(container))

    def commands(self) -> list[str]:
        """What `exec` has asked of the pod in this test, oldest first. Each is its words, joined by spaces."""
        self._recording.require_current()
        uid = self.uid
        self._recording.recorder.catch_up(self._resource, self._namespace, self.name)
        timeline = self._recording.timeline
        pod = timeline.find(uid, self._resource)  # one that has gone is found too
        if pod is None:
            raise Gone(f"{self} was deleted.")
        self._context.cluster.nodes.require_answering(pod)
        return [command.text for command in timeline.of(Command) if command.uid == uid]

    def _try_eviction(self, *, patient: bool) -> bool:
        """False if it is worth trying again."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": self.name},
            "deleteOptions": {"preconditions": {"uid": self.uid}},
        }
        try:
            self._recording.api.call("POST", f"{self._path}/eviction", eviction)
        except ApiError as error:
            self.read()
            if error.code == 429 and (patient or "still being processed" in error.details):
                return False
            raise error.retold(f"{self} was not evicted: {error} {error.details}") from None
        return True

    def _exit(self, container: str | None, code: int) -> None:
        self._end(container, code, lambda pod, name: self._context.cluster.nodes.exit(pod, name, code))

    def _end(self, container: str | None, code: int, order: Callable[[Object, str], None]) -> None:
        name = self._container(container)
        pod = self._running(name)
        identity = _status_of(pod, name)["containerID"]
        order(pod, name)

        def has_exited(now: Object) -> bool:
            status = _status_of(now, name)
            ends = (status.get(key, {}).get("terminated", {}) for key in ("state", "lastState"))
            return any((end.get("containerID"), end.get("exitCode")) == (identity, code) for end in ends)

        self._await(lambda now: has_exited(now) and not _is_ending(now), f"did not exit with {code}", pod)

    def _container(self, name: str | None) -> str:
        spec = self.read()["spec"]
        names: list[str] = [each["name"] for each in spec["containers"] + spec.get("initContainers", [])]
        if name is not None and name not in names:
            raise HarnessError(f"{self} has no container {name!r}. It has {', '.join(names)}.")
        return name or names[0]

    def _running(self, container: str) -> Object:
        """Wait until the container runs, and return the pod as it then is."""
        found: list[Object] = []

        def runs(pod: Object) -> bool:
            if has_ended(pod):
                raise HarnessError(f"{self} has ended already, in phase {pod['status']['phase']}.")
            found[:] = [pod]
            return "running" in _status_of(pod, container).get("state", {})

        self._await(runs, "did not start")
        return found[0]


def condition(content: Object, kind: str) -> str | None:
    conditions = content.get("status", {}).get("conditions", [])
    return next((each["status"] for each in conditions if each["type"] == kind), None)


def check_exit_code(code: int) -> None:
    if type(code) is not int or not 0 <= code <= 255:
        raise HarnessError(f"An exit code is a whole number from 0 to 255, not {code!r}.")


def _is_ending(pod: Object) -> bool:
    """A kubelet holds back a pod's last phase until it has taken the pod down, but its conditions tell."""
    reasons = {each.get("reason") for each in pod["status"].get("conditions", [])}
    return bool(reasons & {"PodCompleted", "PodFailed"}) and not has_ended(pod)


def _status_of(pod: Object, container: str) -> Object:
    statuses = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    return next((status for status in statuses if status["name"] == container), {})
