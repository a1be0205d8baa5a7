"""A time limit that a slow machine, or a long rollout, doesn't turn into an alarm."""

from collections import Counter
from collections.abc import Callable

from harness.api.discovery import NODES
from harness.timeline.entries import Lifecycle, Version
from harness.timeline.timeline import Timeline

_VERSIONS_OF_A_LOOP = 10
_MOST_TIMES_AS_LONG = 4


class Deadline:
    """It counts from the last progress. That is a process that is up, or an object that changes, but not for ever."""

    def __init__(self, timeline: Timeline, seconds: float) -> None:
        self._timeline, self._seconds = timeline, seconds
        self._began = self._last_progress = timeline.now()
        self._position = len(timeline.entries)
        self._versions: Counter[str] = Counter()

    def left(self) -> float:
        entries = self._timeline.entries[self._position :]
        self._position += len(entries)
        for each in entries:
            if isinstance(each, Lifecycle) and each.event == "ready":
                self._last_progress = max(self._last_progress, each.at)
            elif isinstance(each, Version) and each.namespace in self._timeline.scope and not each.is_chatter:
                self._versions[each.title] += 1
                if self._versions[each.title] < _VERSIONS_OF_A_LOOP and each.resource != NODES:
                    self._last_progress = max(self._last_progress, each.at)
        end = min(self._last_progress + self._seconds, self._began + _MOST_TIMES_AS_LONG * self._seconds)
        return max(0, end - self._timeline.now())

    def wait(self, condition: Callable[[], bool], poll: float = 0.05) -> bool:
        """Whether it came true in time."""
        while not self._timeline.wait(condition, self.left(), poll=poll):
            if not self.left():
                return False
        return True
