"""One simulated container's life: start, exit, back off, restart. Time is passed in, so this is pure logic."""

import time
import uuid
from dataclasses import dataclass

from harness.api.client import Object

_FIRST_BACKOFF, _LONGEST_BACKOFF = 10, 300


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass
class Container:
    name: str
    image: str
    restart_policy: str
    is_init: bool = False
    is_sidecar: bool = False
    id: str = ""
    started_at: float | None = None  # set while it runs
    ended: Object | None = None  # set from its exit to its restart
    previous: Object | None = None
    restarts: int = 0
    restart_at: float | None = None
    backing_off: bool = False

    @property
    def is_running(self) -> bool:
        return self.started_at is not None

    @property
    def has_succeeded(self) -> bool:
        return self.ended is not None and self.ended["exitCode"] == 0

    @property
    def is_finished(self) -> bool:
        return self.ended is not None and self.restart_at is None

    def start(self, now: float) -> None:
        if self.ended:
            self.previous, self.restarts = self.ended, self.restarts + 1
        self.id = f"simulated://{uuid.uuid4().hex}"
        self.started_at, self.ended, self.restart_at, self.backing_off = now, None, None, False

    def exit(self, now: float, code: int, reason: str = "") -> None:
        self.ended = {
            "exitCode": code,
            "reason": reason or ("Error" if code else "Completed"),
            "startedAt": timestamp(self.started_at or now),
            "finishedAt": timestamp(now),
            "containerID": self.id,
        }
        self.started_at = None
        if self.restart_policy == "Always" or (self.restart_policy == "OnFailure" and code):
            self.restart_at = now + self._backoff()

    def stop(self, now: float, code: int) -> None:
        if self.is_running:
            self.exit(now, code)
        self.restart_at, self.backing_off = None, False

    def status(self, *, ready: bool, waiting_for: str) -> Object:
        state, last = {"waiting": {"reason": waiting_for}}, self.previous
        if self.started_at is not None:
            state = {"running": {"startedAt": timestamp(self.started_at)}}
        elif self.backing_off:
            message = f"back-off {self._backoff()}s restarting failed container={self.name}"
            state, last = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}, self.ended
        elif self.ended:
            state = {"terminated": self.ended}
        identity = {"containerID": self.id, "imageID": f"simulated://{self.image}"} if self.id else {}
        return {
            "name": self.name,
            "image": self.image,
            "imageID": "",
            "ready": ready,
            "started": self.is_running,
            "restartCount": self.restarts,
            "state": state,
            "lastState": {"terminated": last} if last else {},
        } | identity

    def _backoff(self) -> int:
        """As with a kubelet, the first restart is immediate."""
        return min(_FIRST_BACKOFF << (self.restarts - 1), _LONGEST_BACKOFF) if self.restarts else 0
