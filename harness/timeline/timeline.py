"""Everything that happened in one test, in the order that we learnt of it. Many threads write; none rewrites."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from harness.api.discovery import Resource
from harness.errors import Breakdown, ControllerDied, HarnessError
from harness.host.waiting import wait_until
from harness.timeline.entries import CONTROLLER, TEST, Answered, Entry, LogLine, Request, Role, Step, Version, Write
from harness.timeline.outage import Outage
from harness.timeline.provenance import Provenance
from harness.timeline.scope import Scope

__tracebackhide__ = True

E = TypeVar("E", bound=Entry)
StepReporter = Callable[[str], contextlib.AbstractContextManager[object]]

MEGABYTE = 1024 * 1024
RECORD_LIMIT = 256 * MEGABYTE
LOG_LIMIT = 32 * MEGABYTE
_ENTRY_OVERHEAD = 200


class Timeline:
    def __init__(self, baseline: Iterable[Version] = (), report_step: StepReporter = contextlib.nullcontext) -> None:
        self.baseline = [dataclasses.replace(each, at=0) if each.at else each for each in baseline]
        self.entries: list[Entry] = []
        self.scope = Scope()
        self.provenance = Provenance()
        self.outage = Outage()
        self.overflowed = False
        self.log_overflowed = False
        self.death: str | None = None  # why the controller is gone, when nobody asked it to go
        self.death_was_told = False
        self.breakdown: str | None = None  # why the cluster or the harness can't be trusted any more
        self.actor = TEST  # whose the steps are that name nobody else
        self._report_step = report_step
        self._began = time.monotonic()
        self._news = threading.Condition()
        self._news_count = 0
        self._record_size = self._log_size = 0
        self._duties: list[Callable[[], str | None]] = []
        self._written: dict[tuple[str, str], int] = {}
        self._latest: dict[Resource, dict[str, Version]] = {}
        for version in self.baseline:
            self._latest.setdefault(version.resource, {})[version.uid] = version

    def now(self) -> float:
        return time.monotonic() - self._began

    def add(self, entry: Entry) -> None:
        with self._news:
            self._record_size += _size(entry)
            self.overflowed = self._record_size > RECORD_LIMIT
            if not self.overflowed:
                self.entries.append(entry)
            if not (self.overflowed and isinstance(entry, Request)):  # or a loop would fill the memory this way
                self.provenance.note(entry)
            if isinstance(entry, Version):
                latest = self._latest.setdefault(entry.resource, {})
                latest[entry.uid] = entry
                if entry.deleted and self.overflowed:
                    del latest[entry.uid]
            elif isinstance(entry, Request) and entry.revision:
                kind = entry.group, entry.plural
                self._written[kind] = max(entry.revision, self._written.get(kind, 0))
            self.wake()

    def log(self, line: str, actor: str = CONTROLLER) -> None:
        self._log_size += len(line) + _ENTRY_OVERHEAD
        self.log_overflowed = self._log_size > LOG_LIMIT
        if not self.log_overflowed:
            with self._news:
                self.entries.append(LogLine(self.now(), line, actor))

    @contextlib.contextmanager
    def step(self, text: str, role: Role = "act", actor: str = "", *, steers: bool = False) -> Iterator[None]:
        step = Step(self.now(), text, role, actor=actor or self.actor, steers=steers)
        self.add(step)
        try:
            with self._report_step(text):
                yield
        except BaseException:
            step.failed = True
            raise
        finally:
            step.until = self.now()

    def of(self, kind: type[E], start: int = 0) -> list[E]:
        return [entry for entry in self.entries[start:] if isinstance(entry, kind)]

    def prefer(self, resources: Iterable[Resource]) -> None:
        """An object that is watched in several API versions is given in these, unless another is asked for."""
        with self._news:
            self._latest = {each: self._latest.get(each, {}) for each in resources} | self._latest

    def latest(self, resource: Resource | None = None) -> list[Version]:
        """The last version of each object, those deleted during the test included."""
        with self._news:
            if resource:
                return list(self._latest.get(resource, {}).values())
            found: dict[str, Version] = {}
            for kind in self._latest.values():
                for uid, version in kind.items():
                    found.setdefault(uid, version)
            return list(found.values())

    def live(self, resource: Resource | None = None) -> list[Version]:
        return [version for version in self.latest(resource) if not version.deleted]

    def find(self, uid: str, resource: Resource | None = None) -> Version | None:
        with self._news:
            kinds = [self._latest.get(resource, {})] if resource else self._latest.values()
            return next((kind[uid] for kind in kinds if uid in kind), None)

    def snapshot(self, resource: Resource) -> tuple[list[Version], int]:
        """The objects of a kind, and the position in `entries` that goes with them."""
        with self._news:
            return self.live(resource), len(self.entries)

    def last_written(self, resource: Resource) -> int:
        """The newest revision of a kind that the controller is known to have written."""
        return self._written.get((resource.group, resource.plural), 0)

    def wake(self) -> None:
        with self._news:
            self._news_count += 1
            self._news.notify_all()

    def wait(self, ready: Callable[[], bool], timeout: float, *, checked: bool = True, poll: float = 1) -> bool:
        """Try `ready` whenever there is news. If `checked`, stop at once when no verdict can be trusted."""
        seen = 0

        def attempt() -> bool:
            nonlocal seen
            seen = self._news_count
            if checked:
                self.check()
            return ready()

        def pause(seconds: float) -> None:
            with self._news:
                self._news.wait_for(lambda: self._news_count != seen, seconds)

        return wait_until(attempt, timeout, pause, poll)

    def check_cluster(self) -> None:
        if self.breakdown:
            raise Breakdown(self.breakdown)

    def check(self) -> None:
        self.check_cluster()
        if self.death:
            self.death_was_told = True
            raise ControllerDied(self.death)
        if self.overflowed:
            raise HarnessError(
                f"The timeline passed its limit of {RECORD_LIMIT // MEGABYTE} MB, so this test cannot be judged. "
                "Look for a controller that loops, or split the test."
            )

    def owe(self, unmet: Callable[[], str | None]) -> None:
        """Register something that must have happened by the test's end. `unmet` says what hasn't."""
        self._duties.append(unmet)

    def excuse_duties(self) -> None:
        """For a test that a fault has rightly cut short, or broken."""
        self._duties.clear()

    def unmet_duties(self) -> list[str]:
        return [problem for unmet in self._duties if (problem := unmet())]


def _size(entry: Entry) -> int:
    if isinstance(entry, Version):
        return len(entry.packed) + 4 * _ENTRY_OVERHEAD
    if isinstance(entry, Write) and entry.sent:
        return len(entry.sent.body) + 4 * _ENTRY_OVERHEAD
    return len(entry.message) + 3 * _ENTRY_OVERHEAD if isinstance(entry, Answered) else _ENTRY_OVERHEAD
