"""What the `controller` fixture gives: one test's hold on the running release."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.arguments import require
from harness.controllers.install.release import Release
from harness.controllers.processes.replica import Replica
from harness.controllers.rbac.revocation import Revocation
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host import loop
from harness.network.faults import CallPattern
from harness.proxy.on import On
from harness.timeline.entries import CLUSTER, CONTROLLER, TEST, Lifecycle, LogLine, NetworkCall, Request
from harness.timeline.recording import Recording
from harness.timeline.timeline import LOG_LIMIT, MEGABYTE

if TYPE_CHECKING:
    from harness.faults.verbs import Faults

__tracebackhide__ = True

_ASK_ONE = "Ask one of them: controller[name], controller.replicas[0] or controller.leader."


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


@dataclass(frozen=True)
class Activity:
    """What an expectation may ask about the controller."""

    recording: Recording
    is_running: Callable[[], bool]
    is_writing: Callable[[], bool]


class Controller:
    """The controller as a whole, or some of its processes. It acts on all that it stands for."""

    def __init__(
        self,
        supervisor: Supervisor,
        recording: Recording,
        faults: "Faults",
        after_upgrade: Callable[[], None],
        actors: list[str] | None = None,
    ) -> None:
        """`actors` names its processes. With None it has all, also those that an upgrade brings."""
        self._supervisor = supervisor
        self._recording = recording
        self._after_upgrade = after_upgrade
        self._actors = actors
        self._parts: dict[tuple[str, ...], Controller] = {}  # shared by all, so that the same part is the same object
        self.faults = faults

    def __repr__(self) -> str:
        state = "running" if self._is_running else "stopped"
        return f"<Controller {' '.join([*(self._actors or []), state])}>"

    def __getitem__(self, name: str) -> "Controller":
        """The process that runs in place of this Deployment, with all its replicas."""
        require("controller[name]", name, str, 'controller["manager"], or controller.replicas[0]')
        found = [each for each in self._processes() if each.program.is_called(name)]
        if not found:
            names = dict.fromkeys(each.program.name for each in self._processes() if each.program.name)
            raise HarnessError(
                f"The controller has no process named {name!r}. Each is named after its Deployment: "
                f"{', '.join(names) or 'this release has none'}."
            )
        return self._part(found)

    @property
    def replicas(self) -> list["Controller"]:
        """Each of its processes alone, running or not."""
        return [self._part([each]) for each in self._processes()]

    @property
    def leader(self) -> "Controller":
        """Wait until one of its running processes holds a leader lock, and give that one."""
        timeline, timeout = self._recording.timeline, self._recording.timeout
        leaders: list[Replica] = []

        def has_leader() -> bool:
            loop.run(self._supervisor.proxy.drain())
            leaders[:] = [each for each in self._processes() if each.is_leader()]
            return bool(leaders)

        with self._recording.waiting(f"wait for a leader of {self._title}"):
            if not timeline.wait(has_leader, timeout, poll=0.05):
                raise self._recording.failure(
                    f"No running process of {self._title} held a Lease within {timeout:g} s",
                    ["leader election may be off; a kubebuilder manager takes --leader-elect"],
                )
        if len(leaders) > 1:
            raise HarnessError(
                f"{' and '.join(each.actor for each in leaders)} each hold a Lease of their own. "
                "If they are different programs, ask for controller[name].leader."
            )
        return self._part(leaders)

    def port(self, name: str | int) -> int:
        """Where on 127.0.0.1 it listens: for a number that it binds, or for the NAME of a {port:NAME}."""
        require("port(name)", name, str | int, 'controller.port(8080) or controller.port("metrics")')
        is_named = any(name in each.runner.ports for each in self._processes())
        if isinstance(name, int) or (name.isdecimal() and not is_named):
            return self._real_port(int(name))
        owners = [each for each in self._processes() if name in each.runner.ports]
        if not owners:
            names = sorted({known for each in self._processes() for known in each.runner.ports})
            raise HarnessError(
                f"There is no {{port:{name}}} in the command or env of {self._title}. "
                f"The names there are: {', '.join(names) or 'none'}."
            )
        if len(owners) > 1:
            raise HarnessError(
                f"{' and '.join(each.actor for each in owners)} each have a {{port:{name}}} of their own. {_ASK_ONE}"
            )
        return owners[0].runner.ports[name]

    def stop(self) -> None:
        """Send SIGTERM, and return when it has ended."""
        with self._handling("stop"):
            self._supervisor.stop(self._processes())

    def kill(self) -> None:
        """Send SIGKILL, and return when it has ended."""
        with self._handling("kill"):
            self._supervisor.kill(self._processes())

    def start(self) -> None:
        """Start it if it is down. Returns once its own requests come through."""
        with self._handling("start"):
            self._supervisor.start(self._processes())

    def restart(self) -> None:
        with self._handling("restart"):
            self._supervisor.stop(self._processes())
            self._supervisor.start(self._processes())

    def upgrade(self, release: Release) -> None:
        """Stop it, apply the new manifests, prune what only the old ones had (never CRDs), and start the new one."""
        if self._actors is not None:
            raise HarnessError("An upgrade is of the whole controller. Call controller.upgrade(release).")
        rendered = self._supervisor.read(release, as_upgrade=True)
        with self._handling("upgrade"):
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
        lines = self._recording.timeline.of(LogLine)
        return "".join(f"{line.text}\n" for line in lines if self._stands_for(line.actor))

    def requests(self, on: str | None = None) -> list[Record]:
        """Its requests so far in this test."""
        timeline = self._recording.timeline
        wanted = None if on is None else On.parse(on, self._recording.recorder.discovery.served)
        loop.run(self._supervisor.proxy.drain())
        if timeline.overflowed:
            timeline.check()
        records = []
        for each in timeline.of(Request):
            is_wanted = self._stands_for(each.actor) and (wanted is None or wanted.finds(each))
            if is_wanted and timeline.scope.admits(each.namespace):
                records.append(Record(each.at, each.verb, each.resource, each.name, each.code, each.message))
        return records

    def calls(self, on: str | None = None) -> list[NetworkCall]:
        """Its dials beyond loopback so far in this test, and its HTTP requests to what the harness serves.

        `on` picks some, as in "POST api.example.com/buckets" or "dial db-0:5432".
        """
        wanted = None if on is None else CallPattern.parse(on)
        calls = [each for each in self._recording.timeline.of(NetworkCall) if self._stands_for(each.actor)]
        return [each for each in calls if wanted is None or wanted.matches(each)]

    def without_permission(self, on: str) -> Revocation:
        """A block in which the release's real roles lack this permission."""
        self._supervisor.was_disturbed = True
        return Revocation(self._supervisor, self._recording, on, {each.program for each in self._processes()})

    def _real_port(self, port: int) -> int:
        if not 0 < port < 65536:
            raise HarnessError(f"A port is from 1 to 65535, not {port}.")
        timeline, timeout = self._recording.timeline, self._recording.timeout
        found: dict[str, int] = {}

        def is_bound() -> bool:
            for each in self._processes():
                if real := each.runner.real_port(port):
                    found[each.actor] = real
            return bool(found) or not any(each.is_running for each in self._processes())

        self._supervisor.reviver.wait()
        timeline.wait(is_bound, timeout, poll=0.02)
        if not found:
            raise HarnessError(f"No running process of {self._title} has bound port {port}.")
        if len(found) > 1:
            raise HarnessError(f"{' and '.join(found)} each have a port {port} of their own. {_ASK_ONE}")
        return found.popitem()[1]

    def _processes(self) -> list[Replica]:
        found = [each for each in self._supervisor.replicas if self._stands_for(each.actor)]
        if self._actors and not found:
            raise HarnessError(f"The release that runs now has no {self._actors[0]}. Ask `controller` for it afresh.")
        return found

    def _stands_for(self, actor: str) -> bool:
        return actor not in (TEST, CLUSTER) and (self._actors is None or actor in self._actors)

    def _part(self, processes: list[Replica]) -> "Controller":
        actors = [each.actor for each in processes]
        if tuple(actors) not in self._parts:
            faults = type(self.faults)(self._supervisor, self._recording, actors)  # its package imports this one
            part = Controller(self._supervisor, self._recording, faults, self._after_upgrade, actors)
            part._parts = self._parts
            self._parts[tuple(actors)] = part
        return self._parts[tuple(actors)]

    @property
    def _title(self) -> str:
        return "the controller" if self._actors in (None, [CONTROLLER]) else ", ".join(self._actors or [])

    @property
    def _is_running(self) -> bool:
        """Whether each of its programs has a replica that runs."""
        self._supervisor.reviver.wait()
        replicas = [each for each in self._supervisor.replicas if self._stands_for(each.actor)]
        running = {each.program for each in replicas if each.is_running}
        return bool(replicas) and all(each.program in running for each in replicas)

    @contextlib.contextmanager
    def _handling(self, verb: str) -> Iterator[None]:
        self._supervisor.was_disturbed = True
        self._supervisor.reviver.wait()
        timeline = self._recording.timeline
        with timeline.step(f"{verb} {self._title}"):
            # A death that no wait has told the test of would be covered up by a restart.
            if not timeline.death_was_told:
                timeline.check()
            timeline.death, timeline.death_was_told = None, False
            yield


def activity_of(controller: Controller) -> Activity:
    return Activity(controller._recording, lambda: controller._is_running, controller._supervisor.proxy.is_writing)
