"""One simulated pod's life. Each call to `advance` takes the one step that a kubelet would report next."""

import math
from collections.abc import Callable

from harness.api.client import Object
from harness.api.pods import has_ended
from harness.nodes.needs import Need
from harness.nodes.protocol import KILL_CODE, STOP_CODE, PodRule
from harness.nodes.rulebook import Rulebook
from harness.nodes.simulated import holds
from harness.nodes.simulated.containers import Container
from harness.nodes.simulated.holds import Hold

_SHORTEST_GRACE = 2  # a kubelet gives a container this long, even if its pod says less

Order = Callable[["PodRun", float], None]  # what a test or a program does to a pod, given the time


class PodRun:
    """The state of a pod on its node. It is pure logic: the time and the pod as it now is are passed in."""

    def __init__(self, pod: Object, now: float) -> None:
        spec = pod["spec"]
        policy = spec.get("restartPolicy", "Always")
        self.started_at = now
        self.inits = [Container(each, policy, is_init=True) for each in spec.get("initContainers", [])]
        self.mains = [Container(each, policy) for each in spec["containers"]]
        self.rules = Rulebook()
        self.lacking: list[Need] = []  # kept up to date by whoever calls `advance`
        self.warnings: list[tuple[Hold, Container | None]] = []  # Events that have yet to be written
        self.has_sandbox = False  # and with it, its volumes and its address
        self.is_ending = False  # its conditions say so, but its last phase waits until it is stopped
        self.is_taken_down = self.stopped = False
        self.past_deadline = False
        self.is_cut_short = False  # deleted while it waited to start, so its conditions never tell of its end
        self._sandbox_holds: list[Hold] = []
        self._deleted_at: float | None = None
        self._final_phase = ""  # one that somebody else has written

    @property
    def containers(self) -> list[Container]:
        return self.inits + self.mains

    @property
    def is_initialized(self) -> bool:
        has_begun = any(main.id or main.hold for main in self.mains)
        return has_begun or all(each.is_running if each.is_sidecar else each.has_succeeded for each in self.inits)

    @property
    def phase(self) -> str:
        if not self.stopped:
            return "Running" if all(main.id for main in self.mains) else "Pending"
        return self.outcome

    @property
    def outcome(self) -> str:
        succeeded = all(main.has_succeeded for main in self.mains) and not self.past_deadline
        return self._final_phase or ("Succeeded" if succeeded else "Failed")

    @property
    def waiting_for(self) -> str:
        """The reason of a container whose turn has not come."""
        return "PodInitializing" if self.inits else holds.CREATING

    def container(self, name: str) -> Container | None:
        return next((each for each in self.containers if each.name == name), None)

    def is_ready(self, container: Container) -> bool:
        if container.is_init and not container.is_sidecar:
            return container.has_succeeded
        is_starting = container.awaits_probe or any(rule in self.rules.since for rule in container.awaited)
        return container.is_running and not is_starting and self.rules.is_ready(container)

    def programs_of(self, container: Container) -> list[PodRule]:
        """The rules whose programs run with a container. One that names none is for the pod's first."""
        rules = self.rules.all("run", container)
        return [rule for rule in rules if rule.container or container is self.mains[0]]

    def advance(self, pod: Object, now: float) -> bool:
        """Take one step, if one is due."""
        if self.stopped:
            return False
        self._read(pod, now)
        if has_ended(pod) and not self._final_phase:
            self._final_phase, self.is_ending = pod["status"]["phase"], True
            return True
        if self._deleted_at is not None and now < self._stop_due(pod):
            return False
        if self.is_ending or self._deleted_at is not None:
            self._stop(pod, now)
            return True
        if self._has_ended() and not self.past_deadline:  # but for its sidecars
            self._stop_containers(now)
            return True
        has_stepped = False
        if not self.past_deadline and self._make_sandbox(pod):
            for container in self._active():
                has_stepped |= self._step(container, pod, now)
        self.settle()
        return has_stepped or self.is_ending

    def settle(self) -> None:
        """Begin to end the pod if nothing is left for it to do."""
        is_idle = not any(each.is_running for each in self.containers)
        self.is_ending = self.is_ending or self.past_deadline or (is_idle and self._has_ended())

    def next_due(self, pod: Object) -> float:
        if self.stopped:
            return math.inf
        if self._deleted_at is not None:
            return self._stop_due(pod)
        times = [self._deadline(pod)]
        for container in self._active():
            times.append(self._exit_due(container))
            if container.restart_at is not None and not container.hold:
                times.append(container.restart_at)
        return min(times)

    def _read(self, pod: Object, now: float) -> None:
        """Take in what others may have changed."""
        specs = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
        for container, spec in zip(self.containers, specs, strict=True):
            container.spec = spec
            self._print(container, now)
        self.past_deadline = now >= self._deadline(pod)
        if "deletionTimestamp" in pod["metadata"] and self._deleted_at is None:
            self._deleted_at = now
            if (rule := self.rules.find("stop slowly", self.mains[0])) and self._has_running_main():
                rule.fired += 1

    def _make_sandbox(self, pod: Object) -> bool:
        """Returns whether the pod has one."""
        if self.has_sandbox:
            return True
        by_volume: dict[str, Hold] = {}
        for need in self.lacking:
            if need.volume:
                by_volume.setdefault(need.volume, holds.for_need(need, pod["metadata"]["namespace"]))
        found = list(by_volume.values())
        rule = self.rules.find("wait", self.mains[0])
        if not found and rule and rule.reason == holds.CREATING:
            rule.fired += 1
            found.append(holds.for_reason(rule.reason, ""))
        self.warnings += [(hold, None) for hold in found if hold not in self._sandbox_holds]
        self._sandbox_holds, self.has_sandbox = found, not found
        return self.has_sandbox

    def _active(self) -> list[Container]:
        """Init containers take turns, and the others wait for them all."""
        for index, init in enumerate(self.inits):
            if not self.is_initialized and not (init.is_running if init.is_sidecar else init.has_succeeded):
                return self.inits[: index + 1]
        return self.containers

    def _step(self, container: Container, pod: Object, now: float) -> bool:
        rule = self.rules.find("exit", container)
        does_a_task = container.is_init and not container.is_sidecar
        if container.restarts_all:
            for each in self.containers:
                each.begin_again(now)
        elif container.id and not container.is_finished and container.image != container.spec["image"]:
            if container.is_running:
                container.exit(now, self.rules.stop_code(container))
            container.replace(now)
            self._start(container, pod, now)
        elif container.awaits_probe:
            container.awaits_probe = False
        elif container.is_due(now):
            return self._start(container, pod, now)
        elif container.restart_at is not None and not container.backing_off:
            container.backing_off = True
        elif rule and now >= self._exit_due(container):
            rule.fired += 1
            container.exit(now, rule.code)
        elif container.is_running and does_a_task and not rule and not self.programs_of(container):
            container.exit(now, 0)
        else:
            return False
        return True

    def _start(self, container: Container, pod: Object, now: float) -> bool:
        """Start it or hold it back. Returns whether that is news."""
        hold = self._hold_of(container, pod)
        if hold is None:
            container.start(now)
            container.awaited = self.programs_of(container)
            self._print(container, now)
        elif hold == container.hold:
            return False
        else:
            container.hold = hold
            self.warnings.append((hold, container))
        return True

    def _hold_of(self, container: Container, pod: Object) -> Hold | None:
        image = container.spec["image"]
        rule = self.rules.find("wait", container)
        if rule and rule.reason != holds.CREATING:
            rule.fired += 1
            is_first_pull = rule.reason == "ImagePullBackOff" and not container.hold
            return holds.for_reason("ErrImagePull" if is_first_pull else rule.reason, image)
        if hold := holds.for_image(image):
            return hold
        for need in self.lacking:
            if need.container == container.name:
                return holds.for_need(need, pod["metadata"]["namespace"])
        return holds.for_user(container.spec, pod)

    def _print(self, container: Container, now: float) -> None:
        for rule in self.rules.all("log", container):
            if container.is_running and rule not in container.log.rules:
                rule.fired += 1
                container.log.rules.append(rule)
                container.log.pieces.append((now, rule.stdout))

    def _has_ended(self) -> bool:
        init_failed = any(init.is_finished and not init.has_succeeded for init in self.inits)
        return init_failed or all(main.is_finished for main in self.mains)

    def _has_running_main(self) -> bool:
        return any(main.is_running for main in self.mains)

    def _stop(self, pod: Object, now: float) -> None:
        if self._deleted_at is not None and self._slowness() > self._grace(pod):
            for main in self.mains:
                main.stop(now, KILL_CODE)
        is_initializing = any(init.is_running and not init.is_sidecar for init in self.inits)
        self.is_cut_short = self.phase == "Pending" and not (self.is_ending or is_initializing)
        unstarted = self.containers if self.is_initialized else []
        self.stopped = True
        self._stop_containers(now)
        for container in unstarted:
            container.give_up()

    def _stop_containers(self, now: float) -> None:
        self.is_ending = self.is_taken_down = True
        for container in self.containers:
            container.stop(now, self.rules.stop_code(container) if container.is_running else STOP_CODE)

    def _slowness(self) -> float:
        rule = self.rules.find("stop slowly", self.mains[0])
        return rule.after if rule and self._has_running_main() else 0

    def _grace(self, pod: Object) -> float:
        return max(float(pod["metadata"].get("deletionGracePeriodSeconds", 0)), _SHORTEST_GRACE)

    def _stop_due(self, pod: Object) -> float:
        assert self._deleted_at is not None
        return self._deleted_at + min(self._slowness(), self._grace(pod))

    def _exit_due(self, container: Container) -> float:
        rule = self.rules.find("exit", container)
        if rule is None or container.started_at is None:
            return math.inf
        return max(container.started_at, self.rules.since[rule]) + rule.after

    def _deadline(self, pod: Object) -> float:
        return self.started_at + float(pod["spec"].get("activeDeadlineSeconds", math.inf))
