"""`expect(x)`: many small matchers over one wait and one hold."""

from typing import Any, overload

from harness.controllers.controller import Controller
from harness.errors import HarnessError
from harness.expectations import judges
from harness.expectations.holds import Hold, Passage
from harness.expectations.settling import ControllerExpectation
from harness.expectations.waits import wait
from harness.host.redaction import conceal
from harness.objects.collection import Collection
from harness.objects.handle import Handle
from harness.objects.subject import Pattern, Subject, name_of
from harness.timeline.entries import Version
from harness.timeline.patterns import show
from harness.timeline.recording import seconds as duration

__tracebackhide__ = True


@overload
def expect(subject: Controller) -> ControllerExpectation: ...
@overload
def expect(subject: Handle | Collection[Any]) -> "Expectation": ...
def expect(subject: Controller | Subject) -> "ControllerExpectation | Expectation":
    """Wait for, or hold to, something about a handle, a collection or the controller."""
    if isinstance(subject, Controller):
        return ControllerExpectation(subject)
    if isinstance(subject, Subject):
        return Expectation(subject)
    raise HarnessError(
        f"expect takes a handle, a collection or the controller, not a {type(subject).__name__}. "
        "For a plain value, use assert."
    )


class Expectation:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._recording = subject, subject._recording
        self._is_used = False
        unused = f"expect({subject}) was given nothing to check. Call a matcher, such as .to_match(...)."
        self._recording.timeline.owe(lambda: None if self._is_used else unused)

    def to_match(self, pattern: Pattern, *, timeout: float | None = None) -> None:
        """Wait until the object matches; for a collection, until there are members and all do."""
        title = f"to match {self._describe(pattern)}"
        self._wait(title, judges.matching(pattern, waiting=True), "did not match", timeout)

    def to_have_condition(
        self, type: str, status: str = "True", reason: str | None = None, *, timeout: float | None = None
    ) -> None:
        wanted = {"type": type, "status": str(status)} | ({"reason": reason} if reason else {})
        self._describe({"status": {"conditions": [wanted]}})
        title = f"{type}={status}" + (f" ({reason})" if reason else "")
        self._wait(f"to have {title}", judges.having_condition(wanted), f"did not have {title}", timeout)

    def to_have_count(self, count: int, *, timeout: float | None = None) -> None:
        """Terminating members count."""
        self._is_used = True
        if not isinstance(self._subject, Collection):
            raise HarnessError(f"{self._subject} is one object. to_have_count is for kube.list and kube.pods.")
        if not isinstance(count, int) or isinstance(count, bool) or count < 0:
            raise HarnessError(f"to_have_count takes a whole number, 0 or more, not {count!r}.")
        self._wait(f"to number {count}", judges.counting(count), f"did not number {count}", timeout)

    def to_be_gone(self, *, timeout: float | None = None) -> None:
        """Wait until nothing is left. What never existed has not gone, and fails."""
        self._wait("to be gone", judges.gone, "did not go", timeout)
        if not self._was_ever_seen():
            raise self._recording.failure(f"{self._subject} never existed, so nothing has gone")

    def passes_through(self, *patterns: Pattern, timeout: float | None = None) -> Passage:
        """A block whose end waits until versions written since its start have matched each pattern in turn."""
        self._is_used = True
        if not patterns:
            raise HarnessError("passes_through needs at least one pattern.")
        for pattern in patterns:
            self._describe(pattern)
        in_turn = [judges.matching(pattern, waiting=True) for pattern in patterns]
        return Passage(self._subject, in_turn, self._recording.patience(timeout))

    def to_stay(self, pattern: Pattern, seconds: float) -> None:
        """It must match now, and in every version for this long."""
        title = f"{self._subject} stays {self._describe(pattern)}"
        title += f" for {duration('seconds', seconds, zero=False):g} s"
        Hold(self._subject, title, judges.matching(pattern, waiting=False), "did not match")._keep(seconds)

    def always(self, pattern: Pattern) -> Hold:
        """A block in which it must match, at the start and in every version."""
        title = f"{self._subject} always matches {self._describe(pattern)}"
        return Hold(self._subject, title, judges.matching(pattern, waiting=False), "did not match")

    def never(self, pattern: Pattern) -> Hold:
        """A block in which it must not match, at the start or in any version."""
        title = f"{self._subject} never matches {self._describe(pattern)}"
        return Hold(self._subject, title, judges.not_matching(pattern), "did what it never should")

    def _describe(self, pattern: Pattern) -> str:
        """Check a pattern, and name it for a step."""
        self._is_used = True
        self._subject._check_pattern(pattern)
        if callable(pattern):
            return name_of(pattern)
        return show(conceal(self._subject._resource.name, pattern), 100)

    def _wait(self, title: str, judge: judges.Judge, otherwise: str, timeout: float | None) -> None:
        self._is_used = True
        with self._recording.timeline.step(f"expect {self._subject} {title}", "wait"):
            wait(self._subject, judge, otherwise, self._recording.patience(timeout))

    def _was_ever_seen(self) -> bool:
        timeline, subject = self._recording.timeline, self._subject
        if isinstance(subject, Handle) and subject._uid:
            return True
        selects = subject._selector(waiting=True)
        versions = [*timeline.baseline, *timeline.of(Version)]
        return any(each.resource == subject._resource and selects(each) for each in versions)
