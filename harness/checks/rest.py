"""Waits until nothing happens any more: no act of the test, no write of the controller, no change of an object.
A read counts the first time, as a sign that the controller is at work, but polling does not.

The window is short and is counted from the last of these, so a test that ended on a wait has often served it
already. It grows only when a request has been repeating, since the next beat may be still to come.
A write that keeps failing is retried ever more slowly, and the window grows with it.
"""

from collections import defaultdict, deque

from harness.checks.evidence import Evidence, is_change, is_failed_write, is_write, target_of
from harness.host import loop
from harness.timeline.entries import Disturbance, Request, Step, Version

__tracebackhide__ = True

_WINDOW = 0.3
_BEATS_MISSED, _LONGEST_WINDOW = 3, 5
_SUSPECT_BEATS, _SUSPECT_WINDOW = 8, 1.5  # so many look like a loop, which a busy machine may stall for a moment


class Rest:
    def __init__(self, evidence: Evidence, window: float = _WINDOW) -> None:
        self._evidence, self._timeline, self._window = evidence, evidence.timeline, window
        self._position = 0
        self._last_stir = 0.0
        self._beats: dict[tuple[str, ...], deque[Request]] = defaultdict(lambda: deque(maxlen=_SUSPECT_BEATS))
        self._reads: set[tuple[str, ...]] = set()

    def wait(self, patience: float) -> bool:
        """Whether things came to rest in time."""
        is_at_rest = self._timeline.wait(self.has_come, patience, poll=0.02)
        self._evidence.catch_up()
        return is_at_rest

    def retries(self) -> list[list[Request]]:
        """The last tries of each failing write that is due to come again."""
        now = self._timeline.now()
        return [list(each) for each in self._beats.values() if _is_failing(each) and now < _next_beat_missed(each)]

    def has_come(self) -> bool:
        if not self._has_been_still():
            return False
        loop.run(self._evidence.supervisor.proxy.drain())  # a slow write is not silence
        return self._has_been_still()

    def _has_been_still(self) -> bool:
        now = self._timeline.now()
        self._read()
        return now >= max([self._last_stir + self._window, *map(_next_beat_missed, self._beats.values())])

    def _read(self) -> None:
        entries = self._timeline.entries[self._position :]
        self._position += len(entries)
        scope = self._evidence.scope() if entries else set()
        for entry in entries:
            if isinstance(entry, Step) and entry.role == "act":
                self._last_stir = max(self._last_stir, entry.until or entry.at)
                self._beats.clear()
                self._reads.clear()
            elif isinstance(entry, Request) and is_write(entry) and entry.namespace in scope:
                self._last_stir = max(self._last_stir, entry.at)
                name = "" if entry.verb == "create" else entry.name  # a loop may make a new name each time
                self._beats[entry.verb, entry.resource, entry.namespace, name].append(entry)
            elif isinstance(entry, Request) and entry.verb in ("get", "list") and entry.namespace in scope:
                if target_of(entry) not in self._reads:
                    self._reads.add(target_of(entry))
                    self._last_stir = max(self._last_stir, entry.at)
            elif isinstance(entry, Disturbance) or (
                isinstance(entry, Version) and is_change(entry) and entry.namespace in scope
            ):
                self._last_stir = max(self._last_stir, entry.at)


def _next_beat_missed(beats: deque[Request]) -> float:
    """The time by which a request that came three times with no input between would have come again."""
    if len(beats) < 3:
        return 0
    last, gaps = beats[-1].at, (beats[-1].at - beats[-2].at, beats[-2].at - beats[-3].at)
    least = _SUSPECT_WINDOW if len(beats) == _SUSPECT_BEATS else 0
    if _is_failing(beats):
        return last + max(_WINDOW + _BEATS_MISSED * max(gaps), least)
    return last + min(max(_WINDOW + _BEATS_MISSED * min(gaps), least), _LONGEST_WINDOW)


def _is_failing(beats: deque[Request]) -> bool:
    return all(map(is_failed_write, list(beats)[-3:]))
