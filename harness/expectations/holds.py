"""Expectations over a stretch of time. They read the record, so they see states that last a millisecond."""

import abc
from types import TracebackType

from harness.errors import ExpectationFailed, HarnessError
from harness.expectations.judges import Judge
from harness.expectations.waits import Watchman
from harness.objects.subject import Follower, Subject

__tracebackhide__ = True


class Span(abc.ABC):
    """A `with` block. Made and never entered, it would check nothing, so that fails the test."""

    def __init__(self, subject: Subject, title: str) -> None:
        self._subject, self._recording, self._title = subject, subject._recording, title
        self._is_open = self._was_entered = False
        self._unheard: str | None = None  # the verdict on a block that an exception cut short
        self._recording.timeline.owe(self._unmet)

    def __enter__(self) -> None:
        self._was_entered = True
        with self._recording.timeline.step(f"from here, expect {self._title}", "wait"):
            self._recording.timeline.check()
            self._begin()
        self._is_open = True

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self._close()
        elif isinstance(error, ExpectationFailed):
            self._explain(error)
        elif isinstance(error, Exception):  # the test may catch it, as pytest.raises does, and go on to pass
            try:
                self._finish(patient=False)
            except (ExpectationFailed, HarnessError) as verdict:
                self._unheard = str(verdict).partition("\n\n")[0]
        self._is_open = False

    @abc.abstractmethod
    def _begin(self) -> None: ...

    @abc.abstractmethod
    def _finish(self, *, patient: bool = True) -> None: ...

    def _close(self) -> None:
        if self._is_open:
            self._is_open = False
            with self._recording.timeline.step(f"up to here, expect {self._title}", "wait"):
                self._finish()

    def _explain(self, error: ExpectationFailed) -> None:  # noqa: B027
        """The block failed by itself. Add what we know, since it may be the cause."""

    def _require_whole(self, state: Follower) -> None:
        self._recording.timeline.check()
        if state.gap:
            raise HarnessError(
                f"Cannot tell whether {self._title}: the record has a gap at {state.gap.at:+.2f} s. "
                "The server drops watches when it restarts or a CRD changes; keep those outside the block."
            )

    def _unmet(self) -> str | None:
        self._close()  # a fixture's block lasts as long as the test's body
        return self._unheard if self._was_entered else f'"{self._title}" was never entered. Use it in a `with` block.'


class Hold(Span):
    def __init__(self, subject: Subject, title: str, judge: Judge, broken: str) -> None:
        super().__init__(subject, title)
        self._judge, self._broken = judge, broken

    def _keep(self, seconds: float) -> None:
        """Hold for a time, and fail as soon as it breaks."""
        self._was_entered = True
        with self._recording.timeline.step(f"expect {self._title}", "wait"):
            self._begin()
            self._recording.timeline.wait(lambda: bool(self._review()), seconds)
            self._finish()

    def _begin(self) -> None:
        self._state = Follower(self._subject, waiting=False)
        self._judge_state(self._recording.timeline.now())

    def _finish(self, *, patient: bool = True) -> None:
        self._state.catch_up()
        self._review()
        self._require_whole(self._state)

    def _explain(self, error: ExpectationFailed) -> None:
        try:
            self._review()
        except (ExpectationFailed, HarnessError) as breach:
            error.add_note("\nBefore that, " + str(breach).partition("\n\n")[0])

    def _review(self) -> bool:
        for _ in self._state.changes():
            self._judge_state(self._state.at)
        return False

    def _judge_state(self, at: float) -> None:
        if problems := self._judge(self._state):
            self._recording.timeline.check()
            raise self._recording.failure(f"{self._subject} {self._broken} at {at:+.2f} s", problems, at)


class Passage(Span):
    def __init__(self, subject: Subject, judges: list[Judge], timeout: float) -> None:
        super().__init__(subject, f"{subject} passes through {len(judges)} states")
        self._judges, self._timeout = judges, timeout

    def _begin(self) -> None:
        self._state = Follower(self._subject, waiting=True)

    def _finish(self, *, patient: bool = True) -> None:
        timeout = self._timeout if patient else 0
        ahead = [Watchman(self._state, judge) for judge in self._judges]

        def has_arrived() -> bool:
            for _ in self._state.changes():
                if ahead and ahead[0].approves():
                    del ahead[0]
            self._require_whole(self._state)
            return not ahead

        self._state.catch_up()
        if not self._recording.timeline.wait(has_arrived, timeout):
            number = len(self._judges) - len(ahead) + 1
            raise self._recording.failure(
                f"{self._subject} did not reach state {number} of {len(self._judges)} within {timeout:g} s",
                ahead[0].complaint() or ["no new version was written"],
            )
