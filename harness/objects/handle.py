"""A handle on one object. It binds to one UID, so a namesake made later is never mistaken for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from harness.api.client import ApiError, Object, bare_status
from harness.api.discovery import EVENTS, Resource
from harness.errors import Gone, HarnessError, Unsupported
from harness.objects.subject import Context, Selector, Subject
from harness.timeline.entries import HARNESS, Gap, Version

__tracebackhide__ = True

_PROPAGATIONS = ("Background", "Foreground", "Orphan")


@dataclass(frozen=True)
class Snapshot:
    at: float
    object: Object


class Handle(Subject):
    def __init__(self, context: Context, resource: Resource, namespace: str, name: str, uid: str = "") -> None:
        super().__init__(context, resource, namespace)
        self._name, self._uid = name, uid
        self._path = resource.path(self._namespace, name)
        self._missing_at = 0.0

    def __repr__(self) -> str:
        return f"{self._resource.kind}/{self._name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and (self._path, self._uid) == (other._path, other._uid)

    def __bool__(self) -> bool:
        """`assert kube.get(...)` must not pass for an object that isn't there, nor `assert not` for a typo."""
        return bool(self.uid) and self._find() is not None

    def __hash__(self) -> int:
        return hash(self._path)

    @property
    def name(self) -> str:
        return self._name

    @property
    def uid(self) -> str:
        if not self._uid:
            self.read()
        return self._uid

    def read(self) -> Object:
        """The object as the server has it now. Raises Gone if there is none."""
        content = self._find()
        if content is None:
            raise Gone(f"{self} was deleted." if self._uid else f"{self} does not exist. Wait for it with expect.")
        return content

    def patch(self, patch: Object) -> None:
        """A merge patch: None removes a field, and a list is replaced whole."""
        if "status" in patch and "status" in self._resource.subresources:
            raise HarnessError(f"The server would ignore the status in a patch of {self}. Use patch_status.")
        with self._recording.timeline.step(f"patch {self}"):
            self._patch("", patch)

    def patch_status(self, patch: Object) -> None:
        """A merge patch of the status, given either bare or under a "status" key."""
        has_subresource = "status" in self._resource.subresources
        with self._recording.timeline.step(f"patch the status of {self}"):
            self._patch("/status" if has_subresource else "", {"status": bare_status(patch)})

    def delete(
        self,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        grace: int | None = None,
    ) -> None:
        """Ask for deletion. It does not wait: use `expect(...).to_be_gone()`."""
        if str(propagation).title() not in _PROPAGATIONS:
            raise HarnessError(f"propagation={propagation!r} must be one of {', '.join(_PROPAGATIONS)}.")
        with self._recording.timeline.step(f"delete {self}"):
            options = {"propagationPolicy": propagation.title(), "gracePeriodSeconds": grace}
            if not self._recording.api.delete(self._path, self.uid, **options) and not self._was_swept():
                raise Gone(f"{self} was deleted already.")

    def events(self) -> list[Object]:
        """The Events about this object so far, oldest first."""
        listing = self._recording.api.call(
            "GET", EVENTS.path(self._namespace), fieldSelector=f"involvedObject.uid={self.uid}"
        )
        events: list[Object] = listing["items"]
        return sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"]))

    def history(self) -> list[Snapshot]:
        """Every version during this test, oldest first, each with `.at` and `.object`."""
        timeline, uid = self._recording.timeline, self.uid
        self._recording.require_current()
        self._catch_up()
        timeline.check()
        if uid in self._recording.recorder.met_late:
            raise Unsupported(
                f"On an existing cluster {self} was not watched from the start, so its history would be partial. "
                "Use --harness-cluster=embedded or kind."
            )
        entries = [each for each in [*timeline.baseline, *timeline.entries] if isinstance(each, Version | Gap)]
        ours = [each for each in entries if each.resource == self._resource]
        if any(isinstance(each, Gap) and uid in each.changed for each in ours):
            raise HarnessError(f"The history of {self} has a gap: the server dropped the watch on its kind.")
        return [Snapshot(each.at, each.object) for each in ours if isinstance(each, Version) and each.uid == uid]

    def _was_swept(self) -> bool:
        """The check `clean` deletes the test's objects before its fixtures can."""
        version = self._recording.timeline.find(self.uid, self._resource)
        if not version:
            return False
        deletion = self._recording.provenance.deletion(version)
        return bool(deletion and deletion.actor == HARNESS)

    def _look(self) -> None:
        """Bind to the object if it is there. If not, note when, so that no earlier namesake is taken for it."""
        if self._find() is None:
            self._catch_up()
            self._missing_at = self._recording.timeline.now()

    def _recorded_uid(self) -> str:
        """Unlike `uid`, it finds an object that came and went unseen. It is empty for one yet to be made."""
        if not self._uid:
            self._catch_up()
            selects = self._selector(waiting=False)
            since = (each for each in self._recording.timeline.latest(self._resource) if each.at >= self._missing_at)
            return next((each.uid for each in since if selects(each)), "")
        return self._uid

    def _find(self) -> Object | None:
        content = self._recording.api.find(self._path)
        if content is None:
            return None
        self._uid = self._uid or content["metadata"]["uid"]
        return content if content["metadata"]["uid"] == self._uid else None

    def _patch(self, suffix: str, patch: Object) -> None:
        guarded = patch | {"metadata": patch.get("metadata", {}) | {"uid": self.uid}}
        try:
            stored = self._recording.api.call("PATCH", self._path + suffix, guarded, fieldValidation="Strict")
        except ApiError as error:
            self.read()
            raise ApiError(error.code, f"The server refused the patch of {self}: {error}") from None
        revision = int(stored["metadata"]["resourceVersion"])
        self._recording.recorder.reach(self._resource, revision, self._namespace, self._name)

    def _await(self, shows: Callable[[Object], bool], otherwise: str, since: Object | None = None) -> None:
        """Wait for a version, from `since` on, that shows a verb's effect."""
        timeline, floor = self._recording.timeline, int(since["metadata"]["resourceVersion"]) if since else 0
        self._catch_up()
        position = 0 if since else len(timeline.entries)

        def is_shown() -> bool:
            nonlocal position
            entries = timeline.entries[position:]
            position += len(entries)
            fresh = [e for e in entries if isinstance(e, Version) and e.uid == self._uid and e.revision >= floor]
            versions = [*fresh, *filter(None, [timeline.find(self._uid, self._resource)])]
            if any(shows(version.object) for version in versions):
                return True
            if not versions or versions[-1].deleted:
                raise Gone(f"{self} was deleted, and {otherwise}.")
            return False

        self._recording.require(is_shown, f"{self} {otherwise}")

    def _catch_up(self) -> None:
        self._recording.recorder.catch_up(self._resource, self._namespace, self._name)

    def _selector(self, *, waiting: bool) -> Selector:
        uid = self._uid

        def selects(version: Version) -> bool:
            nonlocal uid
            if not uid and (version.namespace, version.name) == (self._namespace, self._name):
                uid = version.uid
                self._uid = self._uid or uid
            return version.uid == uid

        return selects

    def _may_lose(self, gap: Gap) -> bool:
        return not self._uid or self._uid in gap.changed
