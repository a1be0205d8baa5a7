"""A collection is a question, not an answer: each use looks again."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, Self, TypeVar

from harness.api.client import Object
from harness.api.discovery import Resource
from harness.errors import HarnessError
from harness.objects.handle import Handle
from harness.objects.ownership import Ancestry
from harness.objects.subject import Context, Doubt, Follower, Pattern, Selector, Subject, ask
from harness.timeline.entries import Version
from harness.timeline.patterns import mismatches, omitted_zero
from harness.timeline.staleness import staleness

__tracebackhide__ = True

H = TypeVar("H", bound=Handle)


class Collection(Subject, Generic[H]):
    def __init__(
        self,
        context: Context,
        resource: Resource,
        namespace: str,
        member: type[H],
        labels: Mapping[str, str | None] | None = None,
        owner: Handle | None = None,
    ) -> None:
        super().__init__(context, resource, namespace)
        if labels is not None and not (
            isinstance(labels, Mapping) and all(isinstance(value, str | None) for value in labels.values())
        ):
            raise HarnessError(f'labels={labels!r} must be a dict of strings, such as {{"app": "web"}}.')
        if owner is not None and not isinstance(owner, Handle):
            raise HarnessError(f"owner= takes a handle from kube.apply or kube.get, not a {type(owner).__name__}.")
        self._member, self._labels, self._owner = member, dict(labels or {}), owner
        self._filters: tuple[Pattern, ...] = ()
        self._ancestry = Ancestry(self._recording)

    def __repr__(self) -> str:
        labels = ",".join(f"{key}={value}" for key, value in self._labels.items() if value is not None)
        parts = [self._resource.plural, self._owner is not None and f"of {self._owner}", labels and f"with {labels}"]
        return " ".join(str(part) for part in [*parts, self._filters and "(filtered)"] if part)

    def __iter__(self) -> Iterator[H]:
        """Oldest first."""
        return map(self._handle, sorted(self._now(), key=self._age()))

    def __len__(self) -> int:
        return len(self._now())

    def where(self, pattern: Pattern) -> Self:
        """The members that match a pattern. A function gets one member at a time."""
        self._check_pattern(pattern)
        narrowed = copy.copy(self)
        narrowed._filters = (*self._filters, pattern)
        return narrowed

    @property
    def first(self) -> H:
        """The oldest member that isn't terminating. Waits until there is one."""
        follower = Follower(self, waiting=True)
        staying: list[Version] = []

        def has_one() -> bool:
            list(follower.changes())
            members = follower.members.values()
            staying[:] = [each for each in members if "deletionTimestamp" not in each.object["metadata"]]
            return bool(staying)

        if not self._recording.timeline.wait(has_one, patience := self._recording.patience(None)):
            raise self._recording.failure(f"There were no {self} within {patience:g} s", follower.doubts[:1])
        return self._handle(min(staying, key=self._age()))

    def _now(self) -> list[Version]:
        self._recording.require_current()
        self._catch_up()
        selects = self._selector(waiting=True, patient=False)
        answers = {version: selects(version) for version in self._recording.timeline.live(self._resource)}
        doubts = [each for each in answers.values() if isinstance(each, Doubt)]
        if doubts and not any(answers.values()):
            raise self._undecidable(doubts[0])
        return [version for version, is_member in answers.items() if is_member]

    def _undecidable(self, doubt: Doubt) -> HarnessError:
        return HarnessError(
            f"Cannot tell which are the {self}: {doubt.why}. Check the spelling, or filter with a function and .get()."
        )

    def _age(self) -> Callable[[Version], tuple[str, int]]:
        """Timestamps resolve to a second, so the order in which we met the objects breaks ties."""
        met = {version.uid: index for index, version in enumerate(self._recording.timeline.latest(self._resource))}
        return lambda version: (version.object["metadata"]["creationTimestamp"], met[version.uid])

    def _handle(self, version: Version) -> H:
        return self._member(self._context, self._resource, version.namespace, version.name, version.uid)

    def _catch_up(self) -> None:
        self._recording.recorder.catch_up(self._resource, self._namespace)

    def _selector(self, *, waiting: bool, patient: bool = True) -> Selector:
        def selects(version: Version) -> bool | Doubt:
            if version.namespace != self._namespace or not self._is_owned(version):
                return False
            if any(version.labels.get(key) != value for key, value in self._labels.items()):
                return False
            for pattern in self._filters:
                content = version.object
                if waiting and patient and (stale := staleness(content, None if callable(pattern) else pattern)):
                    return Doubt(stale, will_pass=True)
                answer = ask(pattern, content, waiting=waiting) if callable(pattern) else _fits(pattern, content)
                if isinstance(answer, Doubt) and not waiting:
                    raise self._undecidable(answer)
                if not answer:
                    return answer
            return True

        return selects

    def _is_owned(self, version: Version) -> bool:
        if self._owner is None:
            return True
        return bool(version.owners) and self._ancestry.descends(version, self._owner._recorded_uid())


def _fits(pattern: Object, content: Object) -> bool | Doubt:
    if not mismatches(pattern, content):
        return True
    return Doubt(why) if (why := omitted_zero(pattern, content)) else False
