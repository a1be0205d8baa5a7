"""`expect(x)`: many small matchers over one wait and one hold."""

from collections.abc import Callable
from typing import Any, overload

from harness import arguments
from harness.controllers.controller import Controller, activity_of
from harness.errors import HarnessError
from harness.expectations import judges
from harness.expectations.holds import Invariant, Passage
from harness.expectations.polling import FunctionExpectation
from harness.expectations.settling import ControllerExpectation
from harness.expectations.waits import wait
from harness.host.redaction import conceal
from harness.objects.collection import Collection
from harness.objects.handle import Handle
from harness.objects.subject import Pattern, Query, Subject, name_of, query_of
from harness.timeline.patterns import show

__tracebackhide__ = True


@overload
def expect(subject: Controller) -> ControllerExpectation: ...
@overload
def expect(subject: Handle | Collection[Any]) -> "Expectation": ...
@overload
def expect(subject: Callable[[], object]) -> FunctionExpectation: ...
def expect(subject: object) -> "ControllerExpectation | Expectation | FunctionExpectation":
    """Wait for, or hold to, something about a handle, a collection, the controller or a function's result."""
    if isinstance(subject, Controller):
        return ControllerExpectation(activity_of(subject))
    if isinstance(subject, Subject):
        return Expectation(query_of(subject))
    if callable(subject):
        return FunctionExpectation(subject)
    raise HarnessError(
        f"expect takes a handle, a collection, the controller or a function, not a {type(subject).__name__}. "
        "For a plain value, use assert."
    )


class Expectation:
    """What `expect` gives for a handle or a collection. Left without a matcher, it fails the test."""

    def __init__(self, query: Query) -> None:
        query.recording.require_current()
        self._query = query
        self._recording = query.recording
        self._is_used = False
        unused = f"expect({query}) was given nothing to check. Call a matcher, such as .to_match(...)."
        self._recording.timeline.owe(lambda: None if self._is_used else unused)

    def to_match(self, pattern: Pattern, *, timeout: float | None = None) -> None:
        """Wait until the object matches; for a collection, until there are members and all do."""
        pattern = self._understand(pattern)
        judge = judges.matching(pattern, waiting=True)
        self._wait(f"to match {self._show(pattern)}", judge, "did not match", timeout, pattern)

    def to_have_condition(
        self, type: str, status: str = "True", reason: str | None = None, *, timeout: float | None = None
    ) -> None:
        self._is_used = True
        arguments.require("type", type, str, example='to_have_condition("Ready")')
        arguments.require("status", status, str | bool)
        arguments.require("reason", reason, str | None)
        wanted = {"type": type, "status": str(status)}
        title = f"{type}={status}"
        if reason:
            wanted["reason"] = reason
            title += f" ({reason})"
        pattern = self._understand({"status": {"conditions": [wanted]}})
        self._wait(f"to have {title}", judges.having_condition(wanted), f"did not have {title}", timeout, pattern)

    def to_have_count(self, count: int, *, timeout: float | None = None) -> None:
        """Terminating members count."""
        self._is_used = True
        if self._query.is_single:
            raise HarnessError(f"{self._query} is one object. to_have_count is for kube.list and kube.pods.")
        arguments.whole_number("count", count)
        self._wait(f"to number {count}", judges.counting(count), f"did not number {count}", timeout)

    def to_be_gone(self, *, timeout: float | None = None) -> None:
        """Wait until nothing is left. What never existed has not gone, and nor has what only stopped matching."""
        self._is_used = True
        timeline, patience = self._recording.timeline, self._recording.patience(timeout)
        deadline = timeline.now() + patience
        self._wait("to be gone", judges.gone, "did not go", timeout)
        if not self._query.was_ever_seen():
            raise self._recording.failure(f"{self._query} never existed, so nothing has gone")
        if not self._query.survivors():
            return
        with self._recording.waiting(f"expect those that left the {self._query} to be deleted"):
            if timeline.wait(lambda: not self._query.survivors(), max(deadline - timeline.now(), 0)):
                return
            details = [f"{each.title} is no longer among them, but still exists" for each in self._query.survivors()]
            details = [*details[:3], "if that is as meant, use to_have_count(0)"]
            raise self._recording.failure(f"{self._query} did not go within {patience:g} s", details)

    def passes_through(self, *patterns: Pattern, timeout: float | None = None) -> Passage:
        """A block whose end waits until versions written since its start have matched each pattern in turn."""
        self._is_used = True
        if not patterns:
            raise HarnessError("passes_through needs at least one pattern.")
        in_turn = [judges.matching(self._understand(pattern), waiting=True) for pattern in patterns]
        return Passage(self._query, in_turn, self._recording.patience(timeout), patterns)

    def to_stay(self, pattern: Pattern, seconds: float) -> None:
        """It must match now, and in every version for this long."""
        pattern = self._understand(pattern)
        arguments.seconds("seconds", seconds, zero=False)
        title = f"{self._query} stays {self._show(pattern)} for {seconds:g} s"
        judge = judges.matching(pattern, waiting=False)
        Invariant(self._query, title, judge, "did not match", pattern).hold_for(seconds)

    def always(self, pattern: Pattern) -> Invariant:
        """A block in which it must match, at the start and in every version."""
        pattern = self._understand(pattern)
        title = f"{self._query} always matches {self._show(pattern)}"
        return Invariant(self._query, title, judges.matching(pattern, waiting=False), "did not match", pattern)

    def never(self, pattern: Pattern) -> Invariant:
        """A block in which it must not match, at the start or in any version."""
        pattern = self._understand(pattern)
        title = f"{self._query} never matches {self._show(pattern)}"
        return Invariant(self._query, title, judges.not_matching(pattern), "did what it never should", pattern)

    def _understand(self, pattern: Pattern) -> Pattern:
        self._is_used = True
        return self._query.understand(pattern)

    def _show(self, pattern: Pattern) -> str:
        return name_of(pattern) if callable(pattern) else show(conceal(self._query.resource.name, pattern), 100)

    def _wait(
        self, title: str, judge: judges.Judge, otherwise: str, timeout: float | None, pattern: Pattern | None = None
    ) -> None:
        self._is_used = True
        with self._recording.waiting(f"expect {self._query} {title}"):
            wait(self._query, judge, otherwise, self._recording.patience(timeout), pattern)
