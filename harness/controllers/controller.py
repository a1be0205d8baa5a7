"""What the `controller` fixture gives: one test's hold on the running release."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.controllers.install.release import Release
from harness.controllers.rbac.revocation import Revocation
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host import loop
from harness.proxy.on import On
from harness.timeline.entries import Lifecycle, LogLine, Request
from harness.timeline.recording import Recording
from harness.timeline.timeline import LOG_LIMIT, MEGABYTE

if TYPE_CHECKING:
    from harness.faults.verbs import Faults

__tracebackhide__ = True


@dataclass(frozen=True)
class Record:
    """What a test sees of a request."""

    at: float
    verb: str
    resource: str
    name: str
    code: int
    message: str

    def __str__(self) -> str:
        words = [self.verb, self.resource, self.name, "→", self.code or "no reply", self.message]
        return " ".join(str(word) for word in words if word)


class Controller:
    def __init__(
        self, supervisor: Supervisor, recording: Recording, faults: "Faults", after_upgrade: Callable[[], None]
    ) -> None:
        self._supervisor, self._recording, self._after_upgrade = supervisor, recording, after_upgrade
        self.faults = faults

    def __repr__(self) -> str:
        return f"<Controller {'running' if self._is_running else 'stopped'}>"

    def stop(self) -> None:
        """Send SIGTERM, and return when it has ended."""
        with self._handling("stop the controller"):
            self._supervisor.stop()

    def kill(self) -> None:
        """Send SIGKILL, and return when it has ended."""
        with self._handling("kill the controller"):
            self._supervisor.kill()

    def start(self) -> None:
        """Start it if it is down. Returns once its own requests come through."""
        with self._handling("start the controller"):
            self._supervisor.start()

    def restart(self) -> None:
        with self._handling("restart the controller"):
            self._supervisor.stop()
            self._supervisor.start()

    def upgrade(self, release: Release) -> None:
        """Stop it, apply the new manifests, prune what only the old ones had (never CRDs), and start the new one."""
        rendered = self._supervisor.read(release, as_upgrade=True)
        with self._handling("upgrade the controller"):
            self._recording.timeline.add(Lifecycle(self._recording.timeline.now(), "upgrade"))
            self._supervisor.stop()
            self._supervisor.install(rendered, is_upgrade=True)
            self._supervisor.start()
            self._supervisor.cluster.ready()
        self._after_upgrade()

    def logs(self) -> str:
        """What it has printed during this test."""
        if self._recording.timeline.log_overflowed:
            raise HarnessError(
                f"The controller printed over {LOG_LIMIT // MEGABYTE} MB in this test, and the rest was dropped. "
                "Lower its log level."
            )
        return "".join(f"{line.text}\n" for line in self._recording.timeline.of(LogLine))

    def requests(self, on: str | None = None) -> list[Record]:
        """Its requests so far in this test."""
        timeline = self._recording.timeline
        wanted = None if on is None else On.parse(on, self._recording.recorder.discovery.served)
        loop.run(self._supervisor.proxy.drain())
        if timeline.overflowed:
            timeline.check()
        records = []
        for each in timeline.of(Request):
            if timeline.scope.admits(each.namespace) and (wanted is None or wanted.matches(each)):
                records.append(Record(each.at, each.verb, each.resource, each.name, each.code, each.message))
        return records

    def without_permission(self, on: str) -> Revocation:
        """A block in which the release's real roles lack this permission."""
        self._supervisor.was_disturbed = True
        return Revocation(self._supervisor, self._recording, on)

    @property
    def _is_running(self) -> bool:
        self._supervisor.reviver.wait()
        return self._supervisor.is_running

    @contextlib.contextmanager
    def _handling(self, step: str) -> Iterator[None]:
        self._supervisor.was_disturbed = True
        self._supervisor.reviver.wait()
        timeline = self._recording.timeline
        with timeline.step(step):
            # A death that no wait has told the test of would be covered up by a restart.
            if not timeline.death_was_told:
                timeline.check()
            timeline.death, timeline.death_was_told = None, False
            yield
