"""Expectations over a stretch of time. They read the record, so they see states that last a millisecond.

A block may be left by an exception that the test catches, by a cancelled task or by a closed generator. None of these
can carry a verdict, so the verdict is kept, and fails the test when its body has ended.
"""

import abc
import asyncio
import threading
import unittest
from types import TracebackType

import pytest

from harness.errors import ExpectationFailed, HarnessError
from harness.expectations.judges import Judge
from harness.expectations.waits import Goal
from harness.objects.subject import Follower, Query
from harness.timeline.focus import Focus

__tracebackhide__ = True

_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


class Span(abc.ABC):
    """A `with` block. Made and never entered, it would check nothing, so that fails the test."""

    def __init__(self, query: Query, title: str) -> None:
        self._query = query
        self._recording = query.recording
        self._title = title
        self._was_entered = False
        self._opened_by: threading.Thread | None = None  # None while the block isn't open
        self._unheard: str | None = None  # a verdict that may not have reached pytest
        self._recording.timeline.owe(self._unmet)

    def __enter__(self) -> None:
        if self._opened_by:
            raise HarnessError(f'"{self._title}" is open already. Call expect again for a second block.')
        self._was_entered = True
        with self._recording.waiting(f"from here, expect {self._title}"):
            self._recording.timeline.check()
            self._begin()
        self._opened_by = threading.current_thread()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self._opened_by:
            return
        if isinstance(error, GeneratorExit) and self._opened_by is not threading.current_thread():
            return  # Python's collector runs on any thread, even the recorder's, so this lasts to the test's end
        self._opened_by = None
        if error is None:
            self._close()
        elif isinstance(error, _SKIPS):
            self._before_a_skip()
        elif not isinstance(error, KeyboardInterrupt | pytest.exit.Exception):
            try:
                self._finish(patient=False)
            except Exception as verdict:
                self._keep_for_the_end(verdict)
                self._explain(error, verdict)

    @abc.abstractmethod
    def _begin(self) -> None: ...

    @abc.abstractmethod
    def _finish(self, *, patient: bool = True) -> None:
        """Raise unless the block has gone as expected. If not `patient`, wait for nothing."""

    def _before_a_skip(self) -> None:  # noqa: B027
        """A test that is skipped has no end at which to hear a verdict."""

    def _explain(self, error: BaseException, verdict: Exception) -> None:  # noqa: B027
        """The block failed by itself. Add what we know, if it may be the cause."""

    def _close(self) -> None:
        with self._recording.waiting(f"up to here, expect {self._title}"):
            self._finish()

    def _heard(self, verdict: ExpectationFailed) -> ExpectationFailed:
        """For a verdict that is about to be raised. In the background, that may end only a thread or a task."""
        if _is_in_the_background():
            self._keep_for_the_end(verdict)
        return verdict

    def _keep_for_the_end(self, verdict: Exception) -> None:
        self._unheard = self._unheard or _headline(verdict)

    def _require_whole(self, state: Follower) -> None:
        self._recording.timeline.check()
        if state.gap:
            raise HarnessError(
                f"Cannot tell whether {self._title}: the record has a gap at {state.gap.at:+.2f} s. "
                "The server drops watches when it restarts or a CRD changes; keep those outside the block."
            )

    def _unmet(self) -> str | None:
        if not self._was_entered:
            return f'"{self._title}" was never entered. Use it in a `with` block.'
        if self._opened_by:  # a fixture's block lasts as long as the test's body
            self._opened_by = None
            self._close()
        return self._unheard


class Invariant(Span):
    """What the manual calls a hold: every state, from the first to the last, must satisfy a judge."""

    def __init__(self, query: Query, title: str, judge: Judge, broken: str, pattern: object) -> None:
        super().__init__(query, title)
        self._judge = judge
        self._broken = broken
        self._pattern = pattern

    def hold_for(self, seconds: float) -> None:
        """In place of a block: hold for a time, and fail as soon as it breaks."""
        self._was_entered = True
        with self._recording.waiting(f"expect {self._title}"):
            self._begin()
            self._recording.timeline.wait(self._review, seconds)
            self._finish()

    def _begin(self) -> None:
        self._state = Follower(self._query, waiting=False)
        self._judge_state(self._recording.timeline.now())
        if self._query.is_bound and not self._state.members:
            raise HarnessError(
                f"{self._query} was deleted before the block, so nothing could break the hold on it. "
                "For a new object of that name, get a new handle from kube.get."
            )

    def _finish(self, *, patient: bool = True) -> None:
        self._state.catch_up()
        self._review()
        self._require_whole(self._state)
        self._state.require_possible()

    def _before_a_skip(self) -> None:
        self._state.catch_up()
        self._review()

    def _explain(self, error: BaseException, verdict: Exception) -> None:
        if isinstance(verdict, ExpectationFailed):
            error.add_note(f"\nBefore that, {_headline(verdict)}")

    def _review(self) -> bool:
        """Judge what is new. It returns False, so that a wait on it lasts its whole time."""
        for _ in self._state.changes():
            self._judge_state(self._state.at)
        return False

    def _judge_state(self, at: float) -> None:
        problems = self._judge(self._state)
        if problems:
            self._recording.timeline.check()
            headline = f"{self._query} {self._broken} at {at:+.2f} s"
            focus = Focus(self._state.ever_members, self._pattern)
            raise self._heard(self._recording.failure(headline, problems, at, focus))


class Passage(Span):
    """States that must come one after another, each in a version of its own."""

    def __init__(self, query: Query, judges: list[Judge], timeout: float, patterns: object) -> None:
        super().__init__(query, f"{query} passes through {len(judges)} states")
        self._judges = judges
        self._patterns = patterns
        self._timeout = timeout

    def _begin(self) -> None:
        self._state = Follower(self._query, waiting=True)

    def _finish(self, *, patient: bool = True) -> None:
        timeout = self._timeout if patient else 0
        ahead = [Goal(self._state, judge) for judge in self._judges]

        def has_arrived() -> bool:
            for _ in self._state.changes():
                if ahead and ahead[0].is_reached():
                    del ahead[0]
            self._require_whole(self._state)
            return not ahead

        self._state.catch_up()
        if not self._recording.timeline.wait(has_arrived, timeout):
            number = len(self._judges) - len(ahead) + 1
            headline = f"{self._query} did not reach state {number} of {len(self._judges)} within {timeout:g} s"
            details = ahead[0].complaint() or ["no new version was written"]
            focus = Focus(self._state.ever_members, self._patterns)
            raise self._heard(self._recording.failure(headline, details, focus=focus))


def _is_in_the_background() -> bool:
    if threading.current_thread() is not threading.main_thread():
        return True
    try:
        return len(asyncio.all_tasks()) > 1
    except RuntimeError:  # no loop is running
        return False


def _headline(verdict: Exception) -> str:
    """A failure without its excerpt of the timeline."""
    is_ours = isinstance(verdict, ExpectationFailed | HarnessError)
    return str(verdict).partition("\n\n")[0] if is_ours else f"A pattern raised {verdict!r}"
