"""One simulated container's life: wait, start, exit, back off, restart. Time is passed in, so this is pure logic."""

import time
import uuid
from dataclasses import dataclass, field

from harness.api.client import Object
from harness.nodes.protocol import KILL_CODE, PodRule
from harness.nodes.restarts import RESTART_ALL, restart_action
from harness.nodes.simulated.holds import Hold

_FIRST_BACKOFF, _LONGEST_BACKOFF = 10, 300
_NEVER_RAN = {
    "exitCode": KILL_CODE,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
    "startedAt": None,
    "finishedAt": None,
}


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass
class ContainerLog:
    """What one run of a container has printed."""

    pieces: list[tuple[float, bytes]] = field(default_factory=list)  # each with its time
    rules: list[PodRule] = field(default_factory=list)  # those whose text is in it
    is_over: bool = False


@dataclass
class Container:
    """One container of a pod, across its restarts."""

    spec: Object
    pod_policy: str
    is_init: bool = False
    id: str = ""  # of its latest run
    image: str = ""  # of its latest run
    started_at: float | None = None  # set while it runs
    ended: Object | None = None  # set from its exit to its restart
    previous: Object | None = None
    restarts: int = 0
    restart_at: float | None = None
    restarts_all: bool = False  # its exit asks for the whole pod to begin again
    failures: int = 0  # the restarts that count towards its back-off
    backing_off: bool = False
    hold: Hold | None = None
    awaits_probe: bool = False
    awaited: list[PodRule] = field(default_factory=list)  # those whose programs must be up before it is ready
    log: ContainerLog = field(default_factory=ContainerLog)
    previous_log: ContainerLog | None = None

    def __post_init__(self) -> None:
        self.name: str = self.spec["name"]
        self.is_sidecar = self.is_init and self.spec.get("restartPolicy") == "Always"

    @property
    def is_running(self) -> bool:
        return self.started_at is not None

    @property
    def has_succeeded(self) -> bool:
        return self.is_finished and self.ended is not None and self.ended["exitCode"] == 0

    @property
    def is_finished(self) -> bool:
        return self.ended is not None and self.restart_at is None

    def is_due(self, now: float) -> bool:
        """Whether it is time to start it, or to start it again."""
        return not self.id or (self.restart_at is not None and now >= self.restart_at)

    def start(self, now: float) -> None:
        if self.ended:
            self._count_restart()
        self.id, self.image = f"simulated://{uuid.uuid4().hex}", self.spec["image"]
        self.started_at, self.restart_at, self.backing_off, self.hold = now, None, False, None

    def exit(self, now: float, code: int, reason: str = "") -> None:
        self.ended = {
            "exitCode": code,
            "reason": reason or ("Error" if code else "Completed"),
            "startedAt": timestamp(self.started_at or now),
            "finishedAt": timestamp(now),
            "containerID": self.id,
        }
        self.started_at, self.log.is_over = None, True
        action = restart_action(self.spec, self.pod_policy, code, is_init=self.is_init)
        self.restarts_all = action == RESTART_ALL
        if action:
            self.restart_at = now + _backoff_after(self.failures)
            self.failures += 1

    def replace(self, now: float) -> None:
        """Start it again at once, whatever its policy. A back-off is kept for each image.

        A kubelet reports no moment between the two runs, so it is the new one that is seen unready.
        """
        self.restart_at, self.failures, self.backing_off, self.restarts_all = now, 0, False, False
        self.image, self.awaits_probe = self.spec["image"], True

    def begin_again(self, now: float) -> None:
        """Take it back to before its first start, but for its count of restarts."""
        if self.is_running:
            self.exit(now, KILL_CODE, "RestartingAllContainers")
        if self.ended:
            self._count_restart()
        self.id, self.restart_at, self.backing_off, self.restarts_all = "", None, False, False

    def stop(self, now: float, code: int) -> None:
        if self.is_running:
            self.exit(now, code)
        self.restart_at, self.backing_off, self.hold = None, False, None

    def give_up(self) -> None:
        """Its pod has ended, so it never will start."""
        self.ended = self.ended or _NEVER_RAN

    def status(self, *, ready: bool, waiting_for: str) -> Object:
        state, last = {"waiting": {"reason": waiting_for}}, self.previous
        if self.started_at is not None:
            state = {"running": {"startedAt": timestamp(self.started_at)}}
        elif self.hold:
            state = {"waiting": {"reason": self.hold.reason, "message": self.hold.message}}
            last = self.ended or last
        elif self.backing_off:
            message = f"back-off {_backoff_after(self.failures - 1)}s restarting failed container={self.name}"
            state, last = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}, self.ended
        elif self.ended:
            state = {"terminated": self.ended}
        identity = {"containerID": self.id, "imageID": f"simulated://{self.image}"} if self.id else {}
        return {
            "name": self.name,
            "image": self.image if self.id else self.spec["image"],
            "imageID": "",
            "ready": ready,
            "started": self.is_running,
            "restartCount": self.restarts,
            "state": state,
            "lastState": {"terminated": last} if last else {},
        } | identity

    def _count_restart(self) -> None:
        self.previous, self.ended, self.restarts = self.ended, None, self.restarts + 1
        self.previous_log, self.log = self.log, ContainerLog()


def _backoff_after(failures: int) -> int:
    """As with a kubelet, the first restart is immediate."""
    return min(_FIRST_BACKOFF << (failures - 1), _LONGEST_BACKOFF) if failures else 0
