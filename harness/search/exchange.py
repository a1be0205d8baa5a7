"""What a search and its workers say to each other, and the folders through which they say it.

A message is a file that appears whole, so a worker that is killed leaves no half of one. The folders are private
to the user and both sides run the same code, so messages are pickled.
"""

import os
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.faults.outline import Outline
from harness.search.choosing import Chosen, Wanted
from harness.search.results import Health, Result

POLL = 0.02


@dataclass(frozen=True)
class Job:
    """Run this test with each of these faults, all at once. With none, make its clean runs."""

    test: str
    faults: tuple[str, ...] = ()
    set_aside: frozenset[str] = frozenset()  # keys that are reported already, and would be in every case
    confirmed: frozenset[str] = frozenset()  # keys that other cases have shown for sure
    idle_checks: frozenset[str] = frozenset()  # known to fail with no fault
    polls: bool = False  # the controller is known to catch up only on a timer
    wanted: Wanted | None = None  # choose these samples instead


@dataclass(frozen=True)
class Eased:
    """The answer to `EaseTheLoad`: go on."""

    was_crowded: bool  # whether the job so far shared a busy machine with other jobs


@dataclass(frozen=True)
class Dismissed:
    """There is no more to do."""


@dataclass(frozen=True)
class Collected:
    """A worker's first word: what pytest made of the arguments."""

    tests: list[str]
    left_out: dict[str, list[str]]  # by the reason
    at_once: int | None  # what -n asks for, if it gives a number
    is_cluster_light: bool  # whether the search may start more such clusters unasked
    root: Path


@dataclass(frozen=True)
class WarmedUp:
    """Its cluster is up, and the controller runs."""

    build: str  # a digest of the programs, like the next
    manifests: str


@dataclass(frozen=True)
class EaseTheLoad:
    """Something went wrong, and the worker waits for a quieter machine before it tries that again."""

    only_if_crowded: bool = False
    unconfirmed: Result | None = None  # what stands if the search ends before the job does


@dataclass(frozen=True)
class Done:
    """The end of a job. A test that failed with no fault has a result and no outlines, and a skipped one neither."""

    results: list[Result] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    health: list[Health] = field(default_factory=list)
    failed_checks: frozenset[str] = frozenset()
    again: list[tuple[str, ...]] = field(default_factory=list)  # of several faults, those to try in smaller groups
    has_no_effect: bool = False  # the edits changed nothing
    chosen: Chosen | None = None
    remark: str = ""


Message = Job | Eased | Dismissed | Collected | WarmedUp | EaseTheLoad | Done


class Mailbox:
    """Messages in one direction, in the order in which they were posted."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._count = 0

    def post(self, message: Message) -> None:
        self._count += 1
        draft = self._folder / f"draft-{os.getpid()}"
        draft.write_bytes(pickle.dumps(message))
        draft.replace(self._folder / str(self._count))

    def take(self) -> Message | None:
        path = self._folder / str(self._count + 1)
        if not path.exists():
            return None
        self._count += 1
        message: Message = pickle.loads(path.read_bytes())
        path.unlink()
        return message

    def wait(self) -> Message:
        while True:
            message = self.take()
            if message:
                return message
            time.sleep(POLL)


class Exchange:
    """The two mailboxes of one worker."""

    def __init__(self, folder: Path) -> None:
        self.to_worker = Mailbox(folder / "to-worker")
        self.to_search = Mailbox(folder / "to-search")
