"""Keeps one release installed on a cluster, and its controller running, from test to test."""

import asyncio
import contextlib
import threading
import time
from typing import Literal

from harness.clusters.applying import Applied
from harness.clusters.existing.backend import require_one_worker
from harness.clusters.existing.guarded_api import GuardedApi
from harness.clusters.kind.backend import KindBackend
from harness.clusters.running import RunningCluster
from harness.controllers.install.installation import Installation
from harness.controllers.install.release import Release
from harness.controllers.install.rendered import RenderedRelease
from harness.controllers.processes import leader_election
from harness.controllers.processes.in_cluster import ClusterRunner, obstacle
from harness.controllers.processes.on_host import HostRunner
from harness.controllers.processes.revival import Reviver
from harness.controllers.processes.runner import Runner
from harness.controllers.webhooks.configurations import Webhooks
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.proxy.on import On
from harness.proxy.server import Proxy
from harness.timeline.entries import CONTROLLER, Lifecycle, Request

__tracebackhide__ = True

START_PATIENCE = 120  # `go run` may have to compile first
_CALM, _SILENCE, _LONGEST_WARM_UP = 0.05, 1, 5


class Supervisor:
    def __init__(self, cluster: RunningCluster) -> None:
        self.cluster = cluster
        self.proxy = Proxy(cluster.recorder, cluster.api.adopt if isinstance(cluster.api, GuardedApi) else None)
        self.gate = self.proxy.gate(CONTROLLER)
        self.revoked: list[On] = []  # what `without_permission` has taken away just now
        self.was_disturbed = False  # by a test or a fault, so that the next test needs a new process
        self.rendered: RenderedRelease | None = None
        self.installation = Installation(cluster)
        self.is_running = False
        self.webhooks = Webhooks(cluster, [])
        self.reviver = Reviver(self._kill, self.start)
        self._runner: Runner | None = None
        self._turn = threading.Lock()  # a crash fault kills from another thread

    def close(self) -> None:
        self.kill()
        self.proxy.close()

    @property
    def installed(self) -> list[Applied]:
        return self.installation.objects

    def read(self, release: Release, *, as_upgrade: bool = False) -> RenderedRelease:
        if not self.cluster.is_disposable:
            require_one_worker(self.cluster.settings, "one release")
        return self.installation.read(release, self.rendered if as_upgrade else None)

    def install(self, rendered: RenderedRelease | None, *, is_upgrade: bool = False) -> None:
        """Put a release in place of the last one. The controller must be stopped."""
        self.rendered, self._runner = None, self._runner_for(rendered) if rendered else None
        self.webhooks.lift()
        self.webhooks = Webhooks(self.cluster, self._runner.documents() if self._runner else [])
        self.installation.apply(self.webhooks.other_documents, is_upgrade=is_upgrade)
        self.rendered = rendered
        if rendered:
            self.cluster.learn_kinds()

    def start(self) -> None:
        """Returns once the controller's own requests come through the proxy."""
        loop.run(self.proxy.drain())  # one of them may be about to crash it
        timeline, runner = self.cluster.recorder.timeline, self._runner
        assert runner and self.rendered
        with self._turn:
            self.reviver.is_wanted = True
            if self.is_running:
                return
            self.webhooks.put_in_place(self.installed)
            leader_election.vacate(self.cluster, self.rendered, self.gate.leases)
            arrivals, position = self.gate.arrivals, len(timeline.entries)
            timeline.add(Lifecycle(timeline.now(), "start"))
            loop.call(self.gate.open)
            self.is_running = self.cluster.has_run_a_controller = True
            try:
                runner.start(self._died)
            except BaseException:
                self.is_running = False
                raise
        if not timeline.wait(lambda: self.gate.arrivals > arrivals, START_PATIENCE, poll=0.01):
            raise HarnessError(
                f"The controller made no request within {START_PATIENCE} s. It must use the file that KUBECONFIG "
                f"names, or be given {{kubeconfig}} in its command. {runner.tail()}"
            )
        self._await_watches(position)
        if self.is_running:
            runner.await_ready()
            self.webhooks.probe.await_answers(runner.tail, is_moot=lambda: not self.is_running)
        self._note("ready")
        self.installation.finish()

    def prepare_clean_up(self) -> None:
        """Objects can't be deleted past a webhook that is down, and a converting one can't be done without."""
        if not self.is_running and self.webhooks.converts and self.rendered:
            self.cluster.recorder.timeline.death = None
            with contextlib.suppress(HarnessError):
                self.start()
        if not self.is_running:
            self.webhooks.lift()

    @property
    def keeps_others_waiting(self) -> bool:
        return isinstance(self._runner, HostRunner) and self._runner.has_fixed_ports

    def stop(self) -> None:
        self.reviver.is_wanted = False
        with self._turn:
            if self._runner and self.is_running:
                self._note("stop")
                self._runner.stop()
            self.is_running = False
        loop.call(self.gate.shut)
        loop.run(self.proxy.drain())

    def kill(self) -> None:
        self.reviver.is_wanted = False
        self._note("kill")
        loop.call(self.gate.bar)
        self._kill()
        loop.run(self.proxy.drain())

    async def crash(self) -> None:
        self.reviver.is_wanted = False
        self._note("crash")
        self.gate.bar()
        await asyncio.to_thread(self._kill)

    async def crash_and_revive(self) -> None:
        self._note("crash")
        self.gate.bar()
        await asyncio.wrap_future(self.reviver.revive(self.cluster.recorder.timeline, "was killed"))

    def _note(self, event: Literal["ready", "stop", "kill", "crash", "death"]) -> None:
        if self.is_running:
            timeline = self.cluster.recorder.timeline
            timeline.add(Lifecycle(timeline.now(), event))

    def _kill(self) -> None:
        """Connections are cut last: a controller that lost them first might exit by itself."""
        with self._turn:
            if self._runner:
                self._runner.kill()
            self.is_running = False
            loop.call(self.gate.shut)

    def _runner_for(self, rendered: RenderedRelease) -> Runner:
        release, backend = rendered.release, self.cluster.backend
        if release.image and isinstance(backend, KindBackend):
            if not (cause := obstacle(self.cluster, rendered)):
                return ClusterRunner(self.cluster, backend, self.proxy, rendered)
            if not release.command:
                raise HarnessError(f"This release has only an image, but {cause}. Give the Release a command= too.")
        if not release.command:
            cause = (
                "simulated nodes run no images" if self.cluster.is_disposable else "an existing cluster can't load it"
            )
            raise Unsupported(
                f"This release has only an image, and {cause}. "
                "Use --harness-cluster=kind, or give the Release a command= too."
            )
        return HostRunner(self.cluster, self.proxy, rendered)

    def _died(self, how: str) -> None:
        timeline = self.cluster.recorder.timeline
        self._note("death")
        if self.reviver.forgives_exit():
            self.reviver.revive(timeline, how.partition(". ")[0])
        else:
            timeline.death, self.is_running = f"The controller {how}", False
        timeline.wake()

    def _await_watches(self, position: int) -> None:
        """Give its caches time to fill, so that it hears of the test's first object from a watch, every time.

        No signal tells of that. We take it as done when it watches all that it listed and opens no more.
        """
        timeline = self.cluster.recorder.timeline
        kinds: dict[str, set[tuple[str, str]]] = {"list": set(), "watch": set()}
        last_news = last_request = time.monotonic()

        def is_warm() -> bool:
            nonlocal position, last_news, last_request
            entries, now = timeline.entries[position:], time.monotonic()
            position += len(entries)
            for request in (entry for entry in entries if isinstance(entry, Request)):
                last_request = now
                # client-go first asks for its list as a watch, and falls back to both if the server refuses that.
                verb = "list" if (request.verb, request.code) == ("watch", 422) else request.verb
                if verb in kinds and (request.group, request.resource) not in kinds[verb]:
                    kinds[verb].add((request.group, request.resource))
                    last_news = now
            is_watching = bool(kinds["watch"]) and kinds["list"] <= kinds["watch"]
            return now - last_news > _CALM if is_watching else now - last_request > _SILENCE

        timeline.wait(is_warm, _LONGEST_WARM_UP, poll=0.01)
