"""Keeps one release installed on a cluster, and its controller's processes running, from test to test."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Sequence

from harness.clusters.applying import Applied
from harness.clusters.running import RunningCluster
from harness.controllers.install.installation import Installation
from harness.controllers.install.release import Release
from harness.controllers.install.rendered import Program, RenderedRelease
from harness.controllers.lineup import Lineup, runs_as_image
from harness.controllers.processes import coverage
from harness.controllers.processes.replica import Replica
from harness.controllers.processes.revival import Reviver
from harness.controllers.processes.startup import Startup
from harness.controllers.webhooks.configurations import Webhooks
from harness.errors import HarnessError
from harness.host import loop
from harness.proxy.on import On
from harness.proxy.server import Proxy

__tracebackhide__ = True

_HOW_TO_SERVE = (
    "On the host it must listen on the Service's target port or on {port:webhook}, and serve the certificate in "
    "$TMPDIR/k8s-webhook-server/serving-certs. If it issues its own, or reads it from a fixed path, give the "
    "Release as_pod=True."
)


class Supervisor:
    def __init__(self, cluster: RunningCluster) -> None:
        self.cluster = cluster
        self.proxy = Proxy(cluster.recorder, cluster.backend.on_create)
        self.revoked: list[On] = []  # what `without_permission` has taken away just now
        self.was_disturbed = False  # by a test or a fault, so that the next test needs a new process
        self.rendered: RenderedRelease | None = None
        self.installation = Installation(cluster)
        self.webhooks = Webhooks(cluster, [], [], {})
        self.reviver = Reviver(lambda replica: self.start([replica]), self._is_called)
        self._lineup: Lineup | None = None
        self._starting = threading.Lock()  # a revival starts a process from another thread
        cluster.network.forwarder = self.proxy.forwarder

    @property
    def replicas(self) -> list[Replica]:
        return self._lineup.replicas if self._lineup else []

    @property
    def is_running(self) -> bool:
        """Whether all of its processes are."""
        return bool(self.replicas) and all(each.is_running for each in self.replicas)

    def is_busy(self) -> bool:
        """Whether the controller waits for the answer to a write or a call."""
        return self.proxy.is_writing() or self.cluster.network.is_calling()

    def close(self) -> None:
        """The last stop is graceful, since only then do some programs write their coverage or their profile."""
        try:
            if not self.cluster.recorder.timeline.breakdown:
                self.retire()
        finally:
            self.kill()
            self.proxy.close()
            if self._lineup:
                self._lineup.close()

    @property
    def installed(self) -> list[Applied]:
        return self.installation.objects

    def read(self, release: Release, *, as_upgrade: bool = False) -> RenderedRelease:
        self.cluster.backend.require_own("one release")
        rendered = self.installation.read(release, self.rendered if as_upgrade else None)
        for program in rendered.programs if as_upgrade else ():  # before the old release is stopped
            runs_as_image(self.cluster, rendered, program)
        return rendered

    def install(self, rendered: RenderedRelease | None, *, is_upgrade: bool = False) -> None:
        """Put a release in place of the last one. The controller must be stopped."""
        self._line_up(rendered)
        self.installation.apply(self.webhooks.other_documents, is_upgrade=is_upgrade)
        self.rendered = rendered
        if rendered:
            self.cluster.learn_kinds()

    def start(self, replicas: Sequence[Replica] | None = None) -> None:
        """Start those that are down, by default of all. Returns once they are at work and their webhooks answer."""
        loop.run(self.proxy.drain())  # a request may be about to crash one
        with self._starting:
            down = []
            for replica in self.replicas if replicas is None else replicas:
                replica.is_wanted = True
                if not replica.is_up():
                    down.append(replica)
            if not down:
                return
            for replica in down:
                replica.runner.prepare(self.installed)
            self.webhooks.put_in_place(self.installed)
            startups = [self._startup_of(replica) for replica in down]
            try:
                self._await_work(startups)
            finally:
                for startup in startups:
                    startup.conclude()
            self.cluster.recorder.timeline.check()
            for replica in down:
                replica.note("ready")
            self.installation.finish()

    def stop(self, replicas: Sequence[Replica] | None = None) -> None:
        """The last to be named goes first, since it may depend on the others."""
        for replica in reversed(self.replicas if replicas is None else replicas):
            replica.stop()
        self._hand_over()

    def retire(self) -> None:
        """Stop it when no test needs it any more."""
        # The API server keeps spare connections to webhooks. A Go server waits up to 5 s for their first request.
        if self._lineup and self._lineup.routes:
            self._lineup.routes.hang_up()
        self.stop()

    def kill(self, replicas: Sequence[Replica] | None = None) -> None:
        condemned = self.replicas if replicas is None else replicas
        for replica in condemned:
            replica.is_wanted = False
            loop.call(replica.condemn, "kill")
        for replica in condemned:
            replica.end_by_force()
        self._hand_over()

    def dismiss(self) -> None:
        """End it between two tests: at once, unless it has coverage to write."""
        if self.rendered and coverage.is_wanted(self.cluster.settings.cover, self.rendered.release.env):
            self.retire()
        self.kill()

    async def crash(self, actor: str) -> None:
        replica = self._replica_called(actor)
        replica.is_wanted = False
        replica.condemn("crash")
        await asyncio.to_thread(replica.end_by_force)
        await asyncio.to_thread(self._vacate_for_standby, replica)

    async def crash_and_revive(self, actor: str) -> None:
        replica = self._replica_called(actor)
        replica.condemn("crash")
        await asyncio.wrap_future(self.reviver.revive(replica, self.cluster.recorder.timeline, "was killed"))

    def user_of(self, actor: str) -> str:
        return self._replica_called(actor).program.user

    def prepare_clean_up(self) -> None:
        """Objects can't be deleted past a webhook that is down, and a converting one can't be done without."""
        if not self.is_running and self.webhooks.converts and self.rendered:
            self.cluster.recorder.timeline.death = None
            with contextlib.suppress(HarnessError):
                self.start()
        if not self.is_running:
            self.webhooks.lift()

    def _line_up(self, rendered: RenderedRelease | None) -> None:
        self.rendered = None
        self.webhooks.lift()
        self.webhooks = Webhooks(self.cluster, [], [], {})
        if self._lineup:
            for replica in self.replicas:  # the next release's processes may have other names
                replica.vacate()
                replica.runner.withdraw()
            self._lineup.close()
        self._lineup = None
        if rendered:
            self._lineup = Lineup(self.cluster, self.proxy, rendered)
            self.webhooks = self._lineup.rig()

    def _replica_called(self, actor: str) -> Replica:
        """The gate of a process that an upgrade has just replaced may still name it, and then any will do."""
        return next((each for each in self.replicas if each.actor == actor), self.replicas[0])

    def _startup_of(self, replica: Replica) -> Startup:
        died = functools.partial(self._died, replica)
        return Startup(self.cluster, replica, self.replicas, died, serves=self._is_called(replica))

    def _is_called(self, replica: Replica) -> bool:
        return bool(self._lineup and self._lineup.is_called(replica.program))

    def _await_work(self, startups: list[Startup]) -> None:
        timeline, timeout = self.cluster.recorder.timeline, self.cluster.settings.timeout
        asking_since = ask_again_at = 0.0

        def is_at_work() -> bool:
            nonlocal asking_since, ask_again_at
            are_ready = [each.advance() for each in startups]
            if not all(are_ready) or time.monotonic() < ask_again_at:
                return False
            asking_since = asking_since or time.monotonic()
            obstacle = self.webhooks.obstacle(self._stopped_programs(), self.installed)
            waited = time.monotonic() - asking_since
            ask_again_at = time.monotonic() + waited / 10  # each refused call is a line in the controller's log
            if obstacle and waited > timeout:
                tails = "\n".join(f"{each.replica.subject}: {each.replica.runner.tail()}" for each in startups)
                raise HarnessError(
                    f"The controller's webhooks did not answer within {timeout:g} s: {obstacle}\n"
                    f"{_HOW_TO_SERVE}\n{tails}"
                )
            return not obstacle

        while not timeline.wait(is_at_work, timeout, poll=0.01):
            pass  # each part of the start has a limit of its own, and raises when that is passed

    def _stopped_programs(self) -> list[Program]:
        running = [each.program for each in self.replicas if each.is_running]
        return [each.program for each in self.replicas if each.program not in running]

    def _hand_over(self) -> None:
        loop.run(self.proxy.drain())
        for replica in self.replicas:
            self._vacate_for_standby(replica)

    def _vacate_for_standby(self, replica: Replica) -> None:
        """So that another replica takes over at its next try, and not when the Lease has expired."""
        if not replica.is_running and replica.program not in self._stopped_programs():
            replica.vacate()

    def _died(self, replica: Replica, how: str) -> None:
        timeline = self.cluster.recorder.timeline
        replica.note("death")
        timeline.death = timeline.death or f"{replica.subject} {how}"
        replica.is_running = False
        timeline.wake()
