"""Restarts a crashed process as a kubelet would, for a sweep. In a plain test, a crash is the test's to handle."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from harness.controllers.processes.replica import Replica
from harness.errors import HarnessError
from harness.timeline.entries import Disturbance
from harness.timeline.timeline import Timeline


class Reviver:
    def __init__(self, start: Callable[[Replica], None], is_called: Callable[[Replica], bool]) -> None:
        """`is_called` says whether the API server calls a process."""
        self._start, self._is_called = start, is_called
        self._under_way = 0
        self._change = threading.Condition()

    def revive(self, replica: Replica, timeline: Timeline, why: str) -> Future[None]:
        """Kill what is left of it, which the future tells of, and start it again in the background."""
        killed: Future[None] = Future()
        killed.set_running_or_notify_cancel()
        is_an_outage = self._is_called(replica)
        if is_an_outage:
            timeline.outage.begin()

        def work() -> None:
            try:
                try:
                    replica.end_by_force()
                finally:
                    killed.set_result(None)
                if replica.is_wanted:
                    self._start(replica)
                    timeline.add(Disturbance(timeline.now(), f"restarted {replica.title}, which {why}"))
            except HarnessError as error:
                timeline.death = timeline.death or f"{replica.subject} could not be restarted: {error}"
                timeline.wake()
            finally:
                if is_an_outage:
                    timeline.outage.end()
                with self._change:
                    self._under_way -= 1
                    self._change.notify_all()

        with self._change:  # counted before it begins, so that no `wait` can miss it
            self._under_way += 1
        threading.Thread(target=work, daemon=True).start()
        return killed

    def wait(self) -> None:
        """Return once no restart is under way."""
        with self._change:
            self._change.wait_for(lambda: not self._under_way)
