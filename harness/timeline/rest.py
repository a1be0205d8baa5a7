"""The one detector of rest, for `to_settle`, the checks and the sweep.

Rest has come when nothing has stirred for a while: no act of the test or a fault, no write of the controller, no
change of an object. A read or a dial counts the first time, as a sign of work, but polling does not. The window is
short and runs from the last stir, so a test that ended on a wait has often served it already. It grows when a write
has been repeating, since the next beat may be still to come, and most when one keeps failing, since back-off grows
too.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.api.calls import Address
from harness.api.discovery import NAMESPACES, NODES
from harness.timeline.entries import (
    CLUSTER,
    HARNESS,
    Disturbance,
    Entry,
    Lifecycle,
    NetworkCall,
    Request,
    Step,
    Version,
    Write,
)
from harness.timeline.timeline import Timeline

__tracebackhide__ = True

WINDOW = 0.3
_BEATS_MISSED = 3
_LONGEST_WINDOW = 5
# So many beats look like a loop, which a busy machine may stall for a moment.
_SUSPECT_BEATS = 8
_SUSPECT_WINDOW = 1.5


@dataclass
class _Retries:
    """The tries of one write that has failed every time."""

    tries: list[Request] = field(default_factory=list)
    longest_gap: float = 0

    def add(self, write: Request, last_input: float) -> None:
        if self.tries:
            gap = write.at - self.tries[-1].at
            # A try after an input may be the answer to it, and not a retry. Back-off at most doubles.
            self.longest_gap = max(
                self.longest_gap, gap if last_input < self.tries[-1].at else min(gap, 2 * self.longest_gap)
            )
        self.tries.append(write)

    def is_due(self, now: float) -> bool:
        """Several chains of retries may interleave, so the last gap says little. The longest is taken."""
        window = max(WINDOW + _BEATS_MISSED * self.longest_gap, _SUSPECT_WINDOW)
        return len(self.tries) > 1 and now < self.tries[-1].at + window


class Rest:
    def __init__(
        self, timeline: Timeline, is_writing: Callable[[], bool], window: float = WINDOW, *, only_writes: bool = False
    ) -> None:
        """`is_writing` tells whether a write is on its way. With `only_writes`, just the controller and faults stir."""
        self.last_stir = 0.0
        self._timeline = timeline
        self._is_writing = is_writing
        self._window = window
        self._only_writes = only_writes
        self._position = 0
        self._reads: set[Address | str] = set()
        self._beats: dict[tuple[str, ...], deque[Request]] = defaultdict(lambda: deque(maxlen=_SUSPECT_BEATS))
        self._failures: dict[tuple[str, ...], _Retries] = defaultdict(_Retries)
        self._last_input = 0.0

    def from_now(self) -> "Rest":
        """Count no earlier calm, for a caller that has just set something going."""
        self.last_stir = max(self.last_stir, self._timeline.now())
        return self

    def prompt(self) -> None:
        """The controller is given cause to write again, so its next writes are no beats."""
        self.read()
        self._beats.clear()
        self.from_now()

    def wait(self, patience: float) -> bool:
        """Whether rest came in time."""
        return self._timeline.wait(self.has_come, patience, poll=0.03)

    def has_come(self) -> bool:
        now = self._timeline.now()
        is_writing = self._is_writing()  # asked first, since a write leaves the proxy only once it is recorded
        self.read()
        if is_writing or now < self.last_stir + self._window:
            return False
        return not self.retries() and all(now >= _next_beat_missed(each) for each in self._beats.values())

    def retries(self) -> list[list[Request]]:
        """The tries of each write that has failed every time, and is due to come again."""
        now = self._timeline.now()
        return [each.tries for each in self._failures.values() if each.is_due(now)]

    def read(self) -> float:
        """Take in what is new on the timeline, and give the time of the last stir."""
        entries = self._timeline.entries[self._position :]
        self._position += len(entries)
        for entry in entries:
            if self._stirs(entry):
                until = entry.until if isinstance(entry, Step) else None
                self.last_stir = max(self.last_stir, until or entry.at)
        return self.last_stir

    def _stirs(self, entry: Entry) -> bool:
        scope = self._timeline.scope
        if isinstance(entry, Request) and entry.is_write and entry.namespace in scope:
            if not self._only_writes:
                self._count(entry)
            return True
        if isinstance(entry, Disturbance | Lifecycle):
            return True
        if self._only_writes:
            return False
        if (isinstance(entry, Write) and entry.actor != HARNESS) or (isinstance(entry, Step) and entry.role == "act"):
            self._last_input = entry.at
            for beats in self._beats.values():
                if not _is_heartbeat(beats, entry.at):
                    beats.clear()
            self._reads.clear()
            return True
        if isinstance(entry, Request):
            return entry.namespace in scope and self._is_first_read(entry)
        if isinstance(entry, NetworkCall) and entry.actor != CLUSTER:
            is_first = entry.target not in self._reads
            self._reads.add(entry.target)
            return is_first or entry.is_write
        if isinstance(entry, Version):
            # Nodes have a heartbeat, and a namespace takes its time to go.
            return entry.namespace in scope and not entry.is_chatter and entry.resource not in (NAMESPACES, NODES)
        return False

    def _is_first_read(self, request: Request) -> bool:
        if not (request.verb == "get" or request.lists) or request.is_chatter or request.address in self._reads:
            return False
        self._reads.add(request.address)
        return True

    def _count(self, write: Request) -> None:
        self._beats[write.series].append(write)
        if write.has_failed:
            self._failures[write.series].add(write, self._last_input)
        elif write.has_succeeded:
            self._failures.pop(write.series, None)


def _next_beat_missed(beats: deque[Request]) -> float:
    """The time by which a write that came three times with no input between would have come again."""
    if len(beats) < 3:
        return 0
    gap = min(beats[-1].at - beats[-2].at, beats[-2].at - beats[-3].at)
    least = _SUSPECT_WINDOW if len(beats) == _SUSPECT_BEATS else 0
    return beats[-1].at + min(max(WINDOW + _BEATS_MISSED * gap, least), _LONGEST_WINDOW)


def _is_heartbeat(beats: deque[Request], now: float) -> bool:
    """A slow loop that has shown itself. Forgotten at an input, it would pass in the pause between two beats."""
    is_slow = len(beats) == _SUSPECT_BEATS and all(b.at - a.at > WINDOW for a, b in itertools.pairwise(beats))
    return is_slow and now < _next_beat_missed(beats)
