"""`expect(controller)`: waits for it to stop writing."""

from collections import Counter

from harness.controllers.controller import Controller
from harness.errors import HarnessError
from harness.timeline.entries import Disturbance, Request
from harness.timeline.recording import seconds

__tracebackhide__ = True


class ControllerExpectation:
    def __init__(self, controller: Controller) -> None:
        self._controller, self._recording = controller, controller._recording
        self._is_used = False
        unused = "expect(controller) was given nothing to check. Call .to_settle()."
        self._recording.timeline.owe(lambda: None if self._is_used else unused)

    def to_settle(self, quiet: float = 1, *, timeout: float | None = None) -> None:
        """Wait until it has written nothing, Leases and Events aside, for `quiet` seconds.

        Quiet is not finished: a controller may be waiting to retry. Prefer a wait for the state that you expect.
        """
        self._is_used = True
        timeline, patience = self._recording.timeline, self._recording.patience(timeout)
        seconds("quiet", quiet, zero=False)
        began = calm_since = timeline.now()

        def is_quiet() -> bool:
            nonlocal calm_since
            if not self._controller._is_running:
                raise HarnessError("The controller is not running, so its silence proves nothing. Start it first.")
            if timeline.now() - calm_since >= quiet:
                stirs: list[Request | Disturbance] = [*self._writes(), *timeline.of(Disturbance)]
                calm_since = max([began, *(stir.at for stir in stirs)])
            return timeline.now() - calm_since >= quiet

        with timeline.step(f"expect the controller to settle for {quiet:g} s", "wait"):
            if not timeline.wait(is_quiet, max(patience, quiet) if timeout is None else patience, poll=0.05):
                writes = [write for write in self._writes() if write.at >= began]
                busiest = Counter(f"{write.verb} {write.resource} {write.name}" for write in writes).most_common(3)
                raise self._recording.failure(
                    f"The controller was not quiet for {quiet:g} s within {patience:g} s",
                    [f"{request}: {count} times" for request, count in busiest],
                )

    def _writes(self) -> list[Request]:
        earlier = {each.uid for each in self._recording.timeline.baseline}
        return self._controller._requests("write *", self._controller._namespaces(earlier))
