"""A collection is a question, not an answer: each use looks again."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, Self, TypeVar

from harness.api import names
from harness.api.client import Object
from harness.api.discovery import Resource
from harness.arguments import require
from harness.errors import HarnessError
from harness.objects.handle import Handle, NameQuery
from harness.objects.ownership import Ancestry
from harness.objects.subject import Context, Doubt, Follower, Pattern, Query, Selector, Subject, ask, query_of
from harness.timeline.entries import Version
from harness.timeline.patterns import mismatches, near_miss
from harness.timeline.staleness import staleness

__tracebackhide__ = True

H = TypeVar("H", bound=Handle)

ALL_NAMESPACES = "*"


class ListQuery(Query):
    """The objects that have some labels, descend from an owner and match some patterns."""

    is_single = False

    def __init__(
        self,
        context: Context,
        resource: Resource,
        namespace: str | None,
        labels: Mapping[str, str | None] | None = None,
        owner: Handle | None = None,
    ) -> None:
        """With no namespace, it looks where the owner is, or else in the test's."""
        self._labels = _checked_labels(labels)
        self._owner = _checked_owner(owner)
        self._filters: tuple[Pattern, ...] = ()
        self._ancestry = Ancestry(context.recording)
        self._namespace_was_given = bool(namespace)
        namespace = namespace or (self._owner.namespace if self._owner else "") or context.recording.namespace
        super().__init__(context, resource, "" if namespace == ALL_NAMESPACES else namespace)

    def __str__(self) -> str:
        words = [self.resource.plural]
        if self._owner:
            words.append(f"of {self._owner}")
        labels = [f"{key}={value}" for key, value in self._labels.items() if value is not None]
        if labels:
            words.append(f"with {','.join(labels)}")
        if self._filters:
            words.append("(filtered)")
        return " ".join(words)

    def narrowed(self, pattern: Pattern) -> Self:
        narrowed = copy.copy(self)
        narrowed._filters = (*self._filters, self.understand(pattern))
        return narrowed

    def catch_up(self) -> None:
        if self._owner and not self._owner.uid:
            self._owner.catch_up()
            self._owner.bind_from_record()
        self.recording.recorder.catch_up(self.resource, self.namespace)

    def selector(self, *, waiting: bool, patient: bool = True) -> Selector:
        """A patient selector has doubts about an object whose status is stale."""

        def selects(version: Version) -> bool | Doubt:
            if not (self._is_here(version) and self._has_labels(version) and self._is_owned(version)):
                return False
            for pattern in self._filters:
                content = version.object
                stale = staleness(content, None if callable(pattern) else pattern) if waiting and patient else ""
                if stale:
                    return Doubt(stale, will_pass=True)
                answer = ask(pattern, content, waiting=waiting) if callable(pattern) else _fits(pattern, content)
                if isinstance(answer, Doubt) and not waiting:
                    raise self._undecidable(answer)
                if not answer:
                    return answer
            return True

        return selects

    def members_now(self) -> list[Version]:
        self.recording.require_current()
        self.catch_up()
        selects = self.selector(waiting=True, patient=False)
        members, doubts = [], []
        for version in self.recording.timeline.live(self.resource):
            answer = selects(version)
            if isinstance(answer, Doubt):
                doubts.append(answer)
            elif answer:
                members.append(version)
        if not members:
            if doubts:
                raise self._undecidable(doubts[0])
            self.require_possible()
        return members

    def absence(self) -> str:
        return "there are none"

    def survivors(self) -> list[Version]:
        """Objects pass in and out of a filter all their lives, so one deletion will do. But no orphan has gone."""
        uids = {each.uid for each in self._past_members()}
        alive = [each for each in self.recording.timeline.live(self.resource) if each.uid in uids]
        if len(alive) == len(uids):
            return alive
        return [each for each in alive if not self._is_owned(each)]

    def require_possible(self) -> None:
        super().require_possible()
        problem = self._owner_problem(self._owner) if self._owner else ""
        if problem:
            raise HarnessError(f"Cannot look for the {self}: {problem}")

    def _owner_problem(self, owner: NameQuery) -> str:
        if not owner.uid:
            return f"{owner} has not existed since kube.get gave its handle. Check its name and namespace."
        is_across_scopes = not self.resource.namespaced or self.namespace not in ("", owner.namespace)
        is_forbidden = bool(owner.namespace) and is_across_scopes
        may_be_elsewhere = not owner.namespace and not self._namespace_was_given
        if not (is_forbidden or may_be_elsewhere):
            return ""
        owned = [each for each in self.recording.timeline.latest(self.resource) if self._is_owned(each)]
        if any(self._is_here(each) for each in owned):
            return ""
        if is_forbidden:
            return f"{owner} is in the namespace {owner.namespace!r}, and may own only objects in that namespace."
        if owned:
            there = owned[0].namespace
            return f"they are in the namespace {there!r}. Use kube.list({self.resource.kind!r}, namespace={there!r})."
        return ""

    def _is_here(self, version: Version) -> bool:
        if self.namespace:
            return version.namespace == self.namespace
        return self.recording.scope.admits(version.namespace)  # an earlier test's namespace takes some seconds to empty

    def _has_labels(self, version: Version) -> bool:
        return all(version.labels.get(key) == value for key, value in self._labels.items())

    def _is_owned(self, version: Version) -> bool:
        if self._owner is None:
            return True
        if version.owners and not self._owner.uid:
            self._ancestry.descends(version, "")  # walks up to the top, and so brings each ancestor into the record
            self._owner.bind_from_record()
        return bool(version.owners) and self._ancestry.descends(version, self._owner.uid)

    def _undecidable(self, doubt: Doubt) -> HarnessError:
        return HarnessError(
            f"Cannot tell which are the {self}: {doubt.why}. Check the spelling, or filter with a function and .get()."
        )


class Collection(Subject, Generic[H]):
    """What `kube.list` gives."""

    _query: ListQuery

    def __init__(self, query: ListQuery, member: type[H]) -> None:
        super().__init__(query)
        self._member = member

    def __iter__(self) -> Iterator[H]:
        """Oldest first."""
        return map(self._handle, sorted(self._query.members_now(), key=self._age()))

    def __len__(self) -> int:
        return len(self._query.members_now())

    def __contains__(self, handle: object) -> bool:
        if not isinstance(handle, Handle):  # a name equals no handle, so `not in` would always pass
            raise HarnessError(
                f"The {self} are handles, so a {type(handle).__name__} is never among them. "
                "To look for a name, use [each.name for each in collection]."
            )
        return handle in list(self)

    def where(self, pattern: Pattern) -> Self:
        """The members that match a pattern. A function gets one member at a time."""
        return type(self)(self._query.narrowed(pattern), self._member)

    @property
    def first(self) -> H:
        """The oldest member that isn't terminating. Waits until there is one."""
        follower = Follower(self._query, waiting=True)

        def staying() -> list[Version]:
            return [each for each in follower.members.values() if "deletionTimestamp" not in each.object["metadata"]]

        def has_one() -> bool:
            list(follower.changes())
            return bool(staying())

        patience = self._recording.patience(None)
        if not self._recording.timeline.wait(has_one, patience):
            raise self._recording.failure(f"There were no {self} within {patience:g} s", follower.doubts[:1])
        return self._handle(min(staying(), key=self._age()))

    def _age(self) -> Callable[[Version], tuple[str, int]]:
        """Timestamps resolve to a second, so the order in which we met the objects breaks ties."""
        met = {version.uid: index for index, version in enumerate(self._recording.timeline.latest(self._resource))}
        return lambda version: (version.object["metadata"]["creationTimestamp"], met[version.uid])

    def _handle(self, version: Version) -> H:
        return self._member(self._context, self._resource, version.namespace, version.name, version.uid)


def _checked_labels(labels: Mapping[str, str | None] | None) -> dict[str, str | None]:
    require("labels", labels, dict[str, str | None] | None, example='labels={"app": "web"}')
    for key, value in (labels or {}).items():
        problem = names.label_problem(key, value)
        if problem:
            raise HarnessError(f"No object can have these labels: {problem}.")
    return dict(labels or {})


def _checked_owner(owner: Handle | None) -> NameQuery | None:
    if owner is None:
        return None
    query = query_of(owner) if isinstance(owner, Subject) else None
    if not isinstance(query, NameQuery):
        raise HarnessError(f"owner= takes a handle from kube.apply or kube.get, not a {type(owner).__name__}.")
    return query


def _fits(pattern: Object, content: Object) -> bool | Doubt:
    if not mismatches(pattern, content):
        return True
    why = near_miss(pattern, content)
    return Doubt(why) if why else False
