"""A wait judges a fresh read, then every later version, until one is right."""

from harness.expectations.judges import Judge
from harness.objects.subject import Follower, Query
from harness.timeline.focus import Focus

__tracebackhide__ = True


class Goal:
    """A state that is waited for. It remembers what was last wrong, and since when."""

    def __init__(self, state: Follower, judge: Judge) -> None:
        self._state = state
        self._judge = judge
        self._problems: list[str] = []
        self._since = 0.0

    def is_reached(self) -> bool:
        doubts = self._state.doubts
        problems = [f"the filter can't tell: {doubts[0]}"] if doubts else self._judge(self._state)
        if problems != self._problems:
            self._problems = problems
            self._since = self._state.at
        return not problems

    def complaint(self) -> list[str]:
        return [f"{problem} (since {self._since:+.2f} s)" for problem in self._problems]


def wait(query: Query, judge: Judge, otherwise: str, timeout: float, pattern: object) -> None:
    recording = query.recording
    state = Follower(query, waiting=True)
    goal = Goal(state, judge)

    def is_reached_by_a_change() -> bool:
        return any(goal.is_reached() for _ in state.changes())

    recording.timeline.check()
    if not goal.is_reached() and not recording.timeline.wait(is_reached_by_a_change, timeout):
        focus = Focus(state.ever_members, pattern)
        raise recording.failure(f"{query} {otherwise} within {timeout:g} s", goal.complaint(), focus=focus)
    state.require_possible()
