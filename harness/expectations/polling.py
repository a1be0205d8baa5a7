"""`expect(function)`: a wait on something outside the API server. Nothing there can be watched, so it is polled."""

from collections.abc import Callable
from typing import Any, ClassVar

from harness.errors import HarnessError, Unsupported
from harness.host.waiting import wait_until
from harness.objects.subject import Doubt, ask, name_of, require_callable_with
from harness.timeline.patterns import mismatches, show
from harness.timeline.recording import Recording

__tracebackhide__ = True

_INTERVAL = 0.1
_MISTAKES = (NameError, TypeError, AttributeError, ImportError, Unsupported)  # no wait would cure these


class FunctionExpectation:
    """What `expect` gives for a function."""

    current_recording: ClassVar[Recording | None] = None  # set for each test, since a function doesn't know its test

    def __init__(self, function: Callable[[], object]) -> None:
        require_callable_with(function)
        if self.current_recording is None:
            raise HarnessError("expect(function) works in a test that uses `kube`, `cluster` or `controller`.")
        self._function = function
        self._name = name_of(function)
        self._recording = self.current_recording
        self._is_used = False
        unused = f"expect({self._name}) was given nothing to check. Call .to_match(...)."
        self._recording.timeline.owe(lambda: None if self._is_used else unused)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith(("to_", "always", "never", "passes_through")):
            raise AttributeError(name)
        self._is_used = True
        raise HarnessError(f"expect(function) takes only to_match, since polling can miss a state. It has no {name}.")

    def to_match(self, pattern: object, *, timeout: float | None = None) -> None:
        """Call the function until its result matches. An exception, such as a refused connection, means "not yet"."""
        self._is_used = True
        if callable(pattern):
            require_callable_with(pattern, "the result")
        else:
            _require_no_function(pattern)
        timeline = self._recording.timeline
        patience = self._recording.patience(timeout)
        problems: list[str] = []

        def matches() -> bool:
            problems[:] = self._problems(pattern)
            timeline.check()
            return not problems

        wanted = name_of(pattern) if callable(pattern) else show(pattern, 100)
        with self._recording.waiting(f"expect {self._name} to match {wanted}"):
            if not wait_until(matches, patience, poll=_INTERVAL):
                headline = f"The result of {self._name} did not match within {patience:g} s"
                raise self._recording.failure(headline, problems)

    def _problems(self, pattern: object) -> list[str]:
        try:
            result = self._function()
        except _MISTAKES:
            raise
        except Exception as error:
            return [f"it raised {type(error).__name__}: {error}"]
        if result is None and isinstance(pattern, dict | list):  # a missing field may match {}, but not a whole result
            return ["it returned None"]
        if not callable(pattern):
            return [str(each) for each in mismatches(pattern, result, ("result",))]
        answer = ask(pattern, result, waiting=True)
        if isinstance(answer, Doubt):
            return [answer.why]
        return [] if answer else [f"{name_of(pattern)} returned False for {show(result)}"]


def _require_no_function(pattern: object) -> None:
    if callable(pattern):
        raise HarnessError("A function inside a dict or a list can never match. Make the whole pattern a function.")
    if isinstance(pattern, dict | list | tuple):
        for part in pattern.values() if isinstance(pattern, dict) else pattern:
            _require_no_function(part)
