"""Restarts a crashed controller as a kubelet would, for a sweep. In a plain test, a crash is the test's to handle."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from harness.errors import HarnessError
from harness.timeline.entries import Disturbance
from harness.timeline.timeline import Timeline


class Reviver:
    def __init__(self, kill: Callable[[], None], start: Callable[[], None]) -> None:
        self._kill, self._start = kill, start
        self.is_wanted = False  # what a test stopped on purpose stays down
        self.forgives_exit: Callable[[], bool] = lambda: False
        self._threads: list[threading.Thread] = []

    def revive(self, timeline: Timeline, why: str) -> Future[None]:
        """Kill what is left of it, which the future tells of, and start it again in the background."""
        killed: Future[None] = Future()
        killed.set_running_or_notify_cancel()

        def work() -> None:
            try:
                try:
                    self._kill()
                finally:
                    killed.set_result(None)
                if self.is_wanted:
                    self._start()
                    timeline.add(Disturbance(timeline.now(), f"restarted the controller, which {why}"))
            except HarnessError as error:
                timeline.death = timeline.death or f"The controller could not be restarted: {error}"
                timeline.wake()

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._threads.append(thread)
        return killed

    def wait(self) -> None:
        """Return once no restart is under way."""
        while self._threads:
            self._threads.pop().join()
