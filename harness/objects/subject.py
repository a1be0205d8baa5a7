"""What handles and collections share: both pick objects out of the timeline, and neither holds a copy."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.api.client import Object
from harness.api.discovery import CRDS, Resource
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.timeline.entries import Gap, Version
from harness.timeline.recording import Recording

__tracebackhide__ = True

Pattern = Object | Callable[[Any], bool]


@dataclass(frozen=True)
class Doubt:
    """Why a pattern can't tell of an object. That makes it no member, and no proof that there are none."""

    why: str
    will_pass: bool = False  # a later version settles it, so a wait waits for that even if there are members

    def __bool__(self) -> bool:
        return False


Selector = Callable[[Version], bool | Doubt]


@dataclass(frozen=True, repr=False)
class Context:
    """One test's means to act."""

    cluster: RunningCluster
    recording: Recording


class Subject(abc.ABC):
    def __init__(self, context: Context, resource: Resource, namespace: str) -> None:
        self._context, self._recording, self._resource = context, context.recording, resource
        self._namespace = namespace if resource.namespaced else ""

    @abc.abstractmethod
    def _catch_up(self) -> None:
        """Bring the timeline level with the server, as far as this subject goes."""

    @abc.abstractmethod
    def _selector(self, *, waiting: bool) -> Selector: ...

    def _may_lose(self, gap: Gap) -> bool:
        return True

    def _check_pattern(self, pattern: Pattern) -> None:
        if callable(pattern):
            return
        if not isinstance(pattern, dict) or not pattern:
            raise HarnessError(f"{pattern!r} is no pattern. Give a part of the object as a dict, or a function.")
        crds = (crd for crd in self._recording.timeline.live(CRDS) if crd.name == self._resource.name)
        self._context.cluster.schemas.check(self._resource, next((crd.object for crd in crds), None), pattern)


class Follower:
    """A subject's states from a fresh read onward, one for each recorded change."""

    def __init__(self, subject: Subject, *, waiting: bool) -> None:
        self.subject = subject
        self.members: dict[str, Version] = {}
        self._doubts: dict[str, Doubt] = {}
        self.gap: Gap | None = None
        self.at = 0.0
        self._timeline = subject._recording.timeline
        self.catch_up()
        self._selects = subject._selector(waiting=waiting)
        versions, self._position = self._timeline.snapshot(subject._resource)
        for version in versions:
            self._take(version)

    @property
    def doubts(self) -> list[str]:
        """Those that stand in the way of a verdict."""
        return [each.why for each in self._doubts.values() if self._matters(each)]

    def catch_up(self) -> None:
        self.subject._recording.require_current()
        self.subject._catch_up()

    def changes(self) -> Iterator[None]:
        """Move through what is new in the timeline, and stop after each change of the subject."""
        entries, resource = self._timeline.entries, self.subject._resource
        for entry in entries[self._position :]:
            self._position += 1
            if isinstance(entry, Version) and entry.resource == resource:
                if self._take(entry):
                    yield
            elif isinstance(entry, Gap) and entry.resource == resource:
                self.gap = self.gap or (entry if self.subject._may_lose(entry) else None)

    def _take(self, version: Version) -> bool:
        selected = False if version.deleted else self._selects(version)
        was_in = version.uid in self.members or self._matters(self._doubts.get(version.uid))
        self._doubts.pop(version.uid, None)
        if selected:
            self.members[version.uid] = version
        else:
            self.members.pop(version.uid, None)
            if isinstance(selected, Doubt):
                self._doubts[version.uid] = selected
        is_change = was_in or selected is True or self._matters(selected)
        if is_change:
            self.at = max(self.at, version.at)
        return is_change

    def _matters(self, doubt: object) -> bool:
        return isinstance(doubt, Doubt) and (doubt.will_pass or not self.members)


def ask(function: Callable[[Any], bool], value: object, *, waiting: bool) -> bool | Doubt:
    """Call a pattern function. In a wait, a missing key means "not yet"; in a hold it would hide a typo."""
    try:
        answer = function(value)
    except (KeyError, StopIteration) as missing:
        why = f"asked for {missing}, which is not there" if isinstance(missing, KeyError) else "found nothing next"
        if waiting:
            return Doubt(f"{name_of(function)} {why}")
        raise HarnessError(
            f"A pattern, {name_of(function)}, {why}. "
            "A hold needs an answer for every version: check the spelling, or use .get()."
        ) from missing
    if not isinstance(answer, bool):
        raise HarnessError(f"A pattern, {name_of(function)}, must return a bool, not a {type(answer).__name__}.")
    return answer


def name_of(function: Callable[[Any], bool]) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    code = getattr(function, "__code__", None)
    return f"the lambda on line {code.co_firstlineno}" if code and name == "<lambda>" else name
