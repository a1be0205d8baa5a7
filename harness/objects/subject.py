"""What handles and collections share: both pick objects out of the timeline, and neither holds a copy.

A Subject is what a test holds, and all its public members are the test's to use. Behind it is a Query, which says
which objects are meant. The rest of the harness works with the Query, and gets it from `query_of`.
"""

import abc
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from harness.api.client import ApiError, Object
from harness.api.discovery import CRDS, NAMESPACES, Resource, suggest
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.timeline.entries import Gap, Version
from harness.timeline.patterns import mismatches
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


class Query(abc.ABC):
    """Which objects of one kind are meant. An empty namespace is cluster scope, or all namespaces."""

    is_single: ClassVar[bool]

    def __init__(self, context: Context, resource: Resource, namespace: str) -> None:
        self.context = context
        self.recording = context.recording
        self.resource = resource
        self.namespace = namespace if resource.namespaced else ""

    @property
    def is_bound(self) -> bool:
        """Whether it means one particular object, so that once that is deleted nothing can ever be a member."""
        return False

    @abc.abstractmethod
    def catch_up(self) -> None:
        """Bring the timeline level with the server, as far as these objects go."""

    @abc.abstractmethod
    def selector(self, *, waiting: bool) -> Selector: ...

    @abc.abstractmethod
    def absence(self) -> str:
        """How to say that there is no such object now."""

    def may_lose(self, gap: Gap) -> bool:
        """Whether a gap in the record of this kind can hide a version of one of these objects."""
        return True

    def was_ever_seen(self) -> bool:
        return any(self._past_members())

    def survivors(self) -> list[Version]:
        """Those that left without being deleted, and so make it wrong to say that the members have gone."""
        return []

    def _past_members(self) -> Iterator[Version]:
        """Each version that was a member at some time in this test."""
        timeline, selects = self.recording.timeline, self.selector(waiting=True)
        versions = [*timeline.baseline, *timeline.of(Version)]
        return (each for each in versions if each.resource == self.resource and selects(each))

    def require_possible(self) -> None:
        """Call it when no object was found. It raises if none could have been, so that finding none proves nothing."""
        if self.namespace in ("", self.recording.namespace) or self._may_have_existed(self.namespace):
            return
        known = [each.name for each in self.recording.timeline.latest(NAMESPACES)]
        hint = suggest(self.namespace, known) or " Check its name, or create it first."
        raise HarnessError(f"Cannot look for {self}: the namespace {self.namespace!r} never existed.{hint}")

    def understand(self, pattern: Pattern) -> Pattern:
        """The pattern as it is meant. One that could never match raises."""
        if callable(pattern):
            require_callable_with(pattern, "the object")
            return pattern
        if not isinstance(pattern, dict) or not pattern:
            raise HarnessError(f"{pattern!r} is no pattern. Give a part of the object as a dict, or a function.")
        understood, objections = self.context.cluster.schemas.understand(self.resource, self._crd(), pattern)
        namespace = (pattern.get("metadata") or {}).get("namespace")
        if namespace and namespace != self.namespace and (self.namespace or not self.resource.namespaced):
            objections.append(f"Nothing that {self} stands for is in the namespace {namespace!r}")
        if objections and not self._is_stored(understood):
            raise HarnessError(f"{objections[0]}.")
        return understood

    def require_fields(self, pattern: Object) -> None:
        """It raises for a field that the kind doesn't have."""
        self.context.cluster.schemas.understand(self.resource, self._crd(), pattern)

    def _is_stored(self, pattern: Object) -> bool:
        """An object that was stored under an older schema may hold what today's schema refuses."""
        self.catch_up()
        recorded = self.recording.timeline.latest(self.resource)
        return any(self._is_here(each) and not mismatches(pattern, each.object) for each in recorded)

    def _is_here(self, version: Version) -> bool:
        return self.namespace in ("", version.namespace)

    def _crd(self) -> Object | None:
        for crd in self.recording.timeline.live(CRDS):
            if crd.name == self.resource.name:
                return crd.object
        return None

    def _may_have_existed(self, namespace: str) -> bool:
        if any(each.name == namespace for each in self.recording.timeline.latest(NAMESPACES)):
            return True
        try:
            return self.recording.api.find(NAMESPACES.path(name=namespace)) is not None
        except ApiError as error:
            if error.code == 403:  # on somebody else's cluster
                return True
            raise


class Subject:
    """A handle or a collection."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._context = query.context
        self._recording = query.recording
        self._resource = query.resource
        self._namespace = query.namespace

    def __repr__(self) -> str:
        return str(self._query)

    def _catch_up(self) -> None:
        self._query.catch_up()


def query_of(subject: Subject) -> Query:
    return subject._query


class Follower:
    """A query's states from a fresh read onward, one for each recorded change."""

    def __init__(self, query: Query, *, waiting: bool) -> None:
        self.query = query
        self.members: dict[str, Version] = {}
        self.gap: Gap | None = None
        self.at = 0.0
        self.ever_members: set[str] = set()  # by UID
        self._doubts: dict[str, Doubt] = {}
        self._timeline = query.recording.timeline
        self.catch_up()
        self._selects = query.selector(waiting=waiting)
        versions, self._position = self._timeline.snapshot(query.resource)
        for version in versions:
            self._take(version)

    @property
    def doubts(self) -> list[str]:
        """Those that stand in the way of a verdict."""
        return [each.why for each in self._doubts.values() if self._matters(each)]

    def catch_up(self) -> None:
        self.query.recording.require_current()
        self.query.catch_up()

    def changes(self) -> Iterator[None]:
        """Move through what is new in the timeline, and stop after each change of the members."""
        for entry in self._timeline.entries[self._position :]:
            self._position += 1
            if not isinstance(entry, Version | Gap) or entry.resource != self.query.resource:
                continue
            if isinstance(entry, Version):
                if self._take(entry):
                    yield
            elif not self.gap and self.query.may_lose(entry):
                self.gap = entry

    def require_possible(self) -> None:
        """Call it before a verdict of "passed"."""
        if not self.ever_members:
            self.query.require_possible()

    def _take(self, version: Version) -> bool:
        selected = False if version.deleted else self._selects(version)
        was_in = version.uid in self.members or self._matters(self._doubts.get(version.uid))
        self._doubts.pop(version.uid, None)
        if selected:
            self.members[version.uid] = version
            self.ever_members.add(version.uid)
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


def require_callable_with(function: Callable[..., object], *arguments: str) -> None:
    """`arguments` say what the function will be given. It may never be called, and then nothing else would tell."""
    if inspect.iscoroutinefunction(function):
        raise HarnessError(f"{name_of(function)} is async, and nothing would await it. Give a plain function.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError:
        wanted = f"one argument, {arguments[0]}" if arguments else "no argument"
        raise HarnessError(f"Cannot call {name_of(function)}: it must take {wanted}.") from None
    except ValueError:
        pass  # some built-in functions have no signature


def name_of(function: Callable[..., object]) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    code = getattr(function, "__code__", None)
    return f"the lambda on line {code.co_firstlineno}" if code and name == "<lambda>" else name
