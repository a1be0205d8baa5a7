"""One simulated pod's life. Each call to `advance` takes the one step that a kubelet would report next."""

from harness.api.client import Object
from harness.nodes.protocol import STOP_CODE
from harness.nodes.rulebook import Rulebook
from harness.nodes.simulated.containers import Container


class PodRun:
    def __init__(self, pod: Object, now: float) -> None:
        spec = pod["spec"]
        policy = spec.get("restartPolicy", "Always")
        self.started_at = now
        self.inits = [_init_container(each, policy) for each in spec.get("initContainers", [])]
        self.mains = [Container(each["name"], each["image"], policy) for each in spec["containers"]]
        self.rules = Rulebook()
        self.is_ending = False  # its conditions say so, but its last phase waits until it is stopped
        self.is_taken_down = self.stopped = False
        self.past_deadline = False

    @property
    def containers(self) -> list[Container]:
        return self.inits + self.mains

    @property
    def is_initialized(self) -> bool:
        has_begun = any(main.id for main in self.mains)
        return has_begun or all(each.is_running if each.is_sidecar else each.has_succeeded for each in self.inits)

    @property
    def phase(self) -> str:
        if not self.stopped:
            return "Running" if any(main.id for main in self.mains) else "Pending"
        return self.outcome

    @property
    def outcome(self) -> str:
        succeeded = all(main.has_succeeded for main in self.mains) and not self.past_deadline
        return "Succeeded" if succeeded else "Failed"

    def is_ready(self, container: Container) -> bool:
        if container.is_init and not container.is_sidecar:
            return container.has_succeeded
        return container.is_running and self.rules.is_ready(container)

    def advance(self, pod: Object, now: float) -> bool:
        """Take one step, if one is due."""
        if self.stopped:
            return False
        self.past_deadline = now >= self._deadline(pod)
        if self.is_ending or "deletionTimestamp" in pod["metadata"]:
            self._stop(now)
            return True
        if self._has_ended() and not self.past_deadline:  # but for its sidecars
            self._stop_containers(now)
            return True
        steps = [] if self.past_deadline else [self._step(container, now) for container in self._active()]
        self.settle()
        return any(steps) or self.is_ending

    def settle(self) -> None:
        """Begin to end the pod if nothing is left for it to do."""
        is_idle = not any(each.is_running for each in self.containers)
        self.is_ending = self.is_ending or self.past_deadline or (is_idle and self._has_ended())

    def next_due(self, pod: Object) -> float:
        if self.stopped:
            return float("inf")
        restarts = [each.restart_at for each in self.containers if each.restart_at is not None]
        return min([self._deadline(pod), *restarts, *map(self._exit_due, self.containers)])

    def _active(self) -> list[Container]:
        """Init containers take turns, and the others wait for them all."""
        for index, init in enumerate(self.inits):
            if not self.is_initialized and not (init.is_running if init.is_sidecar else init.has_succeeded):
                return self.inits[: index + 1]
        return self.containers

    def _step(self, container: Container, now: float) -> bool:
        rule = self.rules.find("exit", container)
        if not container.id or (container.restart_at is not None and now >= container.restart_at):
            container.start(now)
        elif container.restart_at is not None and not container.backing_off:
            container.backing_off = True
        elif rule and now >= self._exit_due(container):
            rule.fired += 1
            container.exit(now, rule.code)
        elif container.is_running and container.is_init and not container.is_sidecar and not rule:
            container.exit(now, 0)
        else:
            return False
        return True

    def _has_ended(self) -> bool:
        init_failed = any(init.is_finished and not init.has_succeeded for init in self.inits)
        return init_failed or all(main.is_finished for main in self.mains)

    def _stop(self, now: float) -> None:
        self.stopped = True
        self._stop_containers(now)

    def _stop_containers(self, now: float) -> None:
        self.is_ending = self.is_taken_down = True
        for container in self.containers:
            container.stop(now, self.rules.stop_code(container) if container.is_running else STOP_CODE)

    def _exit_due(self, container: Container) -> float:
        rule = self.rules.find("exit", container)
        if rule is None or container.started_at is None:
            return float("inf")
        return max(container.started_at, self.rules.since[rule]) + rule.after

    def _deadline(self, pod: Object) -> float:
        return self.started_at + float(pod["spec"].get("activeDeadlineSeconds", "inf"))


def _init_container(spec: Object, pod_policy: str) -> Container:
    is_sidecar = spec.get("restartPolicy") == "Always"
    policy = "Always" if is_sidecar else "Never" if pod_policy == "Never" else "OnFailure"
    return Container(spec["name"], spec["image"], policy, is_init=True, is_sidecar=is_sidecar)
