"""One test's view of a cluster: its timeline, its namespace, and how its failures read."""

import contextlib
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.api.client import Api
from harness.errors import ExpectationFailed, HarnessError
from harness.host.redaction import redact
from harness.timeline.entries import TEST
from harness.timeline.excerpt import excerpt, learn_names
from harness.timeline.focus import Focus
from harness.timeline.pace import Pace
from harness.timeline.provenance import Provenance
from harness.timeline.recorder import Recorder
from harness.timeline.scope import Scope
from harness.timeline.timeline import Timeline
from harness.timeline.writes import client_of

__tracebackhide__ = True


@dataclass(eq=False, repr=False)
class Recording:
    """What a test's handles, expectations and faults share."""

    recorder: Recorder
    timeline: Timeline
    namespace: str
    timeout: float
    artifacts: Path  # where a failed test's files will be
    likely_causes: Callable[["Recording"], list[str]]  # handed in, since it draws on the layers above
    pace: Pace = field(default_factory=Pace)

    @cached_property
    def api(self) -> Api:
        """The test's own client, whose writes are the test's inputs."""
        return client_of(TEST, self.recorder)

    @property
    def scope(self) -> Scope:
        return self.timeline.scope

    @property
    def provenance(self) -> Provenance:
        return self.timeline.provenance

    def require_current(self) -> None:
        if self.timeline is not self.recorder.timeline:
            raise HarnessError("This belongs to a test that has ended. Get it again from this test's fixtures.")

    def patience(self, timeout: float | None) -> float:
        return self.pace.allowance(self.timeout if timeout is None else seconds("timeout", timeout))

    @contextlib.contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        """A step in which the test waits. Once it has passed, the test is at a checkpoint."""
        with self.timeline.step(text, "wait"):
            yield
        self.pace.checkpoint()

    def require(self, ready: Callable[[], bool], otherwise: str) -> None:
        """Wait for a verb's effect. If it doesn't come, as in "Pod/a did not stop", no expectation has failed."""
        patience = self.patience(None)
        if not self.timeline.wait(ready, patience):
            raise HarnessError(str(self.failure(f"{otherwise} within {patience:g} s")))

    def failure(
        self, headline: str, details: Iterable[str] = (), at: float = math.inf, focus: Focus | None = None
    ) -> ExpectationFailed:
        """`at` is the moment that the excerpt should be about; by default, now."""
        learn_names(self.timeline)
        summary = redact("\n".join([headline, *(f"  {line}" for line in details)]))
        parts = [summary, excerpt(self.timeline, self.namespace, at, focus), self.hints(told=summary)]
        failure = ExpectationFailed("\n\n".join(part for part in parts if part))
        failure.at = min(at, self.timeline.now())
        failure.focus = focus
        return failure

    def hints(self, told: str) -> str:
        """The likely causes under a heading, less those that `told` gives already."""
        untold = []
        for hint in self.likely_causes(self):
            first, *cure = hint.split("\n")
            if not all(line.strip() in told for line in cure or [first]):
                untold.append(hint)
        return "likely cause:\n" + textwrap.indent("\n".join(untold), "  ") if untold else ""


def seconds(name: str, value: float, *, zero: bool = True) -> float:
    """A checked duration."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or not (value or zero):
        raise HarnessError(f"{name}={value!r} must be a number of seconds, {'0 or more' if zero else 'above 0'}.")
    return value
