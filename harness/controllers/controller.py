"""What the `controller` fixture gives: one test's hold on the running release."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.api.discovery import CRDS, NAMESPACES
from harness.controllers.install.release import Release
from harness.controllers.rbac.revocation import Revocation
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host import loop
from harness.proxy.calls import On
from harness.timeline.entries import LogLine, Request
from harness.timeline.recording import Recording
from harness.timeline.timeline import LOG_LIMIT, MEGABYTE

if TYPE_CHECKING:
    from harness.faults.verbs import Faults

__tracebackhide__ = True

UPGRADE = "upgrade the controller"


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
        return str(Request(**vars(self)))


class Controller:
    def __init__(
        self, supervisor: Supervisor, recording: Recording, faults: "Faults", after_upgrade: Callable[[], None]
    ) -> None:
        self._supervisor, self._recording, self._after_upgrade = supervisor, recording, after_upgrade
        self._revocations: list[Revocation] = []
        self._was_handled = False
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
        rendered = self._supervisor.read(release)
        with self._handling(UPGRADE):
            self._supervisor.stop()
            self._supervisor.install(rendered, spare=(CRDS,))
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
        """Its requests so far in this test, in the test's namespace or at cluster scope."""
        found = self._requests(on, {"", self._recording.namespace})
        return [Record(each.at, each.verb, each.resource, each.name, each.code, each.message) for each in found]

    def without_permission(self, on: str) -> Revocation:
        """A block in which the release's real roles lack this permission."""
        self._was_handled = True
        self._revocations.append(Revocation(self._supervisor, self._recording, on))
        return self._revocations[-1]

    def _requests(self, on: str | None, namespaces: set[str]) -> list[Request]:
        timeline = self._recording.timeline
        wanted = None if on is None else On.parse(on, self._recording.recorder.discovery.served)
        loop.run(self._supervisor.proxy.drain())
        if timeline.overflowed:
            timeline.check()
        in_scope = (each for each in timeline.of(Request) if each.namespace in namespaces)
        return [each for each in in_scope if wanted is None or wanted.matches(each)]

    def _namespaces(self, earlier: set[str]) -> set[str]:
        """The test's own and those made during it, with "" for cluster scope. `earlier` has the UIDs of the rest."""
        foreign = earlier | {each.uid for each in self._supervisor.installed}
        made = (each.name for each in self._recording.timeline.latest(NAMESPACES) if each.uid not in foreign)
        return {"", self._recording.namespace, *made}

    @property
    def _is_running(self) -> bool:
        self._supervisor.reviver.wait()
        return self._supervisor.is_running

    @property
    def _is_untouched(self) -> bool:
        return self._is_running and not self._was_handled and not self.faults._was_used

    @contextlib.contextmanager
    def _handling(self, step: str) -> Iterator[None]:
        self._was_handled = True
        self._supervisor.reviver.wait()
        timeline = self._recording.timeline
        with timeline.step(step):
            # A death that no wait has told the test of would be covered up by a restart.
            if not timeline.death_was_told:
                timeline.check()
            timeline.death, timeline.death_was_told = None, False
            yield
