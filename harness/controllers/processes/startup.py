"""Takes one process from its launch until it is at work.

Processes that issue their own certificates start in a roundabout way. One fills a Secret and exits, to be restarted
with it. Another can't start until that Secret exists, or exits while it is empty. A kubelet sees them through, and so
does this: an early exit is forgiven if what the process mounts has changed since its launch.
"""

import threading
import time
from collections.abc import Callable

from harness.clusters.running import RunningCluster
from harness.containers.environment import content_of
from harness.containers.sources import MountedSource, mounted_sources
from harness.controllers.deployment import pod_of
from harness.controllers.processes.replica import Replica
from harness.errors import HarnessError
from harness.timeline.entries import Request

__tracebackhide__ = True

START_PATIENCE = 120  # `go run` may have to compile first
_CALM = 0.05
_SILENCE = 1
_LONGEST_WARM_UP = 5
_MOST_LAUNCHES = 5


class Startup:
    def __init__(
        self,
        cluster: RunningCluster,
        replica: Replica,
        siblings: list[Replica],
        on_death: Callable[[str], None],
        *,
        serves: bool,
    ) -> None:
        """`siblings` are the release's other processes. `on_death` hears of each exit that is not forgiven.

        `serves` means that the API server calls it.
        """
        self._serves = serves
        self.replica = replica
        self._cluster = cluster
        self._siblings = siblings
        self._on_death = on_death
        self._sources = mounted_sources(pod_of(replica.program)) if replica.program.deployment else []
        self._exit_lock = threading.Lock()  # an exit is heard on another thread, and must be reported once
        self._launches = 0
        self._mounted: dict[MountedSource, dict[str, bytes]] = {}
        self._early_exit: str | None = None
        self._is_over = False
        self._since = time.monotonic()  # when it began to wait for whatever it waits for now
        self._warm_up: _WarmUp | None = None

    def advance(self) -> bool:
        """Do what can be done now, and say whether it is at work."""
        if self._early_exit is not None:
            self._judge_exit()
        elif not self._launches:
            self._launch_if_possible()
        if self._early_exit is not None or not self._warm_up:
            return self._is_over
        if not self.replica.is_running:  # a fault has crashed it
            return True
        return self._is_at_work(self._warm_up)

    def conclude(self) -> None:
        """From now on, any exit is a death."""
        self._is_over = True
        self._report_exit()

    def _launch_if_possible(self) -> None:
        missing = self.replica.runner.missing_sources()
        if missing:
            if not self._may_still_come():
                raise HarnessError(
                    f"{self.replica.subject} cannot start: its pod mounts the {missing[0]}, which does not exist. "
                    "Add it to the release's manifests, where a dict will do, or make the volume optional."
                )
            return
        self._launches += 1
        self._mounted = self._read_sources()
        self._early_exit = None
        self._since = time.monotonic()
        self._warm_up = _WarmUp(self._cluster, self.replica)
        self.replica.launch(self._exited)

    def _exited(self, how: str) -> None:
        self._early_exit = how
        self._since = time.monotonic()
        if self._is_over:
            self._report_exit()
        self._cluster.recorder.timeline.wake()

    def _report_exit(self) -> None:
        with self._exit_lock:
            how, self._early_exit = self._early_exit, None
        if how is not None:
            self._on_death(how)

    def _judge_exit(self) -> None:
        mounted = self._read_sources()
        lacks_a_secret = any(source.kind == "Secret" and not content for source, content in mounted.items())
        if mounted != self._mounted and self._launches < _MOST_LAUNCHES:
            self.replica.note("stop")
            self.replica.end_by_force()
            self._launch_if_possible()
        elif not (lacks_a_secret and self._has_company() and self._is_in_time()):
            self.conclude()

    def _has_company(self) -> bool:
        return any(each.is_wanted and each.program is not self.replica.program for each in self._siblings)

    def _is_in_time(self) -> bool:
        return time.monotonic() - self._since < self._cluster.settings.timeout

    def _may_still_come(self) -> bool:
        """Another process may make it, or a pod that really runs, such as cert-manager's."""
        return (self._has_company() or self._cluster.nodes.runs_images) and self._is_in_time()

    def _read_sources(self) -> dict[MountedSource, dict[str, bytes]]:
        return {each: content_of(self._cluster.api.find(each.path) or {}) for each in self._sources}

    def _is_at_work(self, warm_up: "_WarmUp") -> bool:
        runner = self.replica.runner
        warm_up.look(is_listening=runner.is_listening if self._serves else None, is_alone=not self._has_company())
        if warm_up.is_over and runner.is_observed():
            return True
        if time.monotonic() - self._since > START_PATIENCE:
            if warm_up.is_over:
                raise HarnessError(f"The pod of {self.replica.title} was not reported running. {runner.tail()}")
            raise HarnessError(
                f"{self.replica.subject} made no request within {START_PATIENCE} s. It must use the file that "
                f"KUBECONFIG names, or be given {{kubeconfig}} in its command. {runner.tail()}"
            )
        return False


class _WarmUp:
    """Gives a process's caches time to fill, so that it hears of the test's first object from a watch, every time.

    No signal tells of that. We take it as done when it watches all that it listed and opens no more.
    """

    def __init__(self, cluster: RunningCluster, replica: Replica) -> None:
        self.is_over = False
        self._timeline = cluster.recorder.timeline
        self._gate = replica.gate
        self._arrivals = replica.gate.arrivals
        self._position = len(self._timeline.entries)
        self._kinds: dict[str, set[tuple[str, str]]] = {"list": set(), "watch": set()}
        self._listening_since: float | None = None
        self._is_heard = False
        self._last_request = 0.0
        self._last_news = 0.0

    def look(self, is_listening: Callable[[], bool] | None, *, is_alone: bool) -> None:
        """It may turn out not to be over after all: some start their controllers once they have a certificate."""
        now = time.monotonic()
        if is_listening and self._listening_since is None and is_listening():
            self._listening_since = now
        if not self._is_heard and self._gate.arrivals > self._arrivals:
            self._is_heard = True
            self._last_request = self._last_news = now
        if not self._is_heard:  # a server of webhooks alone may never make one
            patience = _LONGEST_WARM_UP if is_alone else _SILENCE
            self.is_over = self._listening_since is not None and now - self._listening_since > patience
            return
        self._read_requests(now)
        is_watching = bool(self._kinds["watch"]) and self._kinds["list"] <= self._kinds["watch"]
        is_warm = now - self._last_news > _CALM if is_watching else now - self._last_request > _SILENCE
        is_serving = not is_listening or self._listening_since is not None
        self.is_over = (is_warm and is_serving) or now - self._last_news > _LONGEST_WARM_UP

    def _read_requests(self, now: float) -> None:
        entries = self._timeline.entries[self._position :]
        self._position += len(entries)
        for request in entries:
            if not isinstance(request, Request) or request.actor != self._gate.actor:
                continue
            self._last_request = now
            # client-go first asks for its list as a watch, and falls back to both if the server refuses that.
            verb = "list" if (request.verb, request.code) == ("watch", 422) else request.verb
            if verb in self._kinds and (request.group, request.resource) not in self._kinds[verb]:
                self._kinds[verb].add((request.group, request.resource))
                self._last_news = now
