"""A wait judges a fresh read, then every later version, until one is right."""

import itertools

from harness.expectations.judges import Judge
from harness.objects.subject import Follower, Subject

__tracebackhide__ = True


class Watchman:
    """Carries a judge through a subject's states, and remembers the last complaint."""

    def __init__(self, state: Follower, judge: Judge) -> None:
        self.state, self.judge = state, judge
        self.problems: list[str] = []
        self.since = 0.0

    def approves(self) -> bool:
        problems = [f"the filter can't tell: {why}" for why in self.state.doubts[:1]] or self.judge(self.state)
        if problems != self.problems:
            self.problems, self.since = problems, self.state.at
        return not problems

    def complaint(self) -> list[str]:
        return [f"{problem} (since {self.since:+.2f} s)" for problem in self.problems]


def wait(subject: Subject, judge: Judge, otherwise: str, timeout: float) -> None:
    recording = subject._recording
    watchman = Watchman(Follower(subject, waiting=True), judge)
    at_entry = iter([None])

    def is_met() -> bool:
        return any(watchman.approves() for _ in itertools.chain(at_entry, watchman.state.changes()))

    if not recording.timeline.wait(is_met, timeout):
        raise recording.failure(f"{subject} {otherwise} within {timeout:g} s", watchman.complaint())
