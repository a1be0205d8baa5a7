"""`expect(controller)`: waits for it to stop writing."""

from collections import Counter

from harness.arguments import seconds
from harness.controllers.controller import Activity
from harness.errors import HarnessError
from harness.timeline.entries import Request
from harness.timeline.rest import Rest

__tracebackhide__ = True


class ControllerExpectation:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._recording = activity.recording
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
        began = timeline.now()
        rest = Rest(timeline, self._activity.is_writing, quiet, only_writes=True).from_now()

        def is_quiet() -> bool:
            if not self._activity.is_running():
                raise HarnessError("The controller is not running, so its silence proves nothing. Start it first.")
            return rest.has_come()

        with self._recording.waiting(f"expect the controller to settle for {quiet:g} s"):
            if timeline.wait(is_quiet, max(patience, quiet) if timeout is None else patience, poll=0.05):
                return
            counts: Counter[str] = Counter()
            for request in timeline.of(Request):
                if request.at >= began and request.is_write and request.namespace in timeline.scope:
                    counts[f"{request.verb} {request.resource} {request.name}"] += 1
            details = [f"{request}: {count} times" for request, count in counts.most_common(3)]
            if self._activity.is_writing():
                details.append("it is still waiting for the answer to a write")
            raise self._recording.failure(
                f"The controller was not quiet for {quiet:g} s within {patience:g} s", details
            )
