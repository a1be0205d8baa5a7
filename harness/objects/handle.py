"""A handle on one object. It binds to one UID, so a namesake made later is never mistaken for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from harness.api.client import MERGE, ApiError, Object, Refused, bare_status
from harness.api.discovery import EVENTS, Resource
from harness.api.times import has_times, moved_back
from harness.arguments import require, require_json, whole_number
from harness.arguments import seconds as duration
from harness.errors import Gone, HarnessError, Unsupported
from harness.objects.subject import Context, Query, Selector, Subject
from harness.timeline.entries import HARNESS, Gap, Version

__tracebackhide__ = True

DAY = 24 * 3600
_AGEING_ATTEMPTS = 20
_PROPAGATIONS = ("Background", "Foreground", "Orphan")
_OPERATIONS = {"add": "value", "remove": "path", "replace": "value", "move": "from", "copy": "from", "test": "value"}
_JSON_PATCH = "application/json-patch+json"


@dataclass(frozen=True)
class ObjectVersion:
    """One version in an object's history."""

    at: float
    object: Object


class NameQuery(Query):
    """The object that has a name. `uid` is empty until one has been found, and then never changes."""

    is_single = True

    def __init__(self, context: Context, resource: Resource, namespace: str, name: str, uid: str = "") -> None:
        super().__init__(context, resource, namespace)
        self.name = name
        self.uid = uid
        self.path = resource.path(self.namespace, name)
        self._missing_at = 0.0

    def __str__(self) -> str:
        return f"{self.resource.kind}/{self.name}"

    @property
    def is_bound(self) -> bool:
        return bool(self.uid)

    def find(self) -> Object | None:
        """Ask the server."""
        content = self.recording.api.find(self.path)
        if content is None:
            return None
        self.uid = self.uid or content["metadata"]["uid"]
        return content if content["metadata"]["uid"] == self.uid else None

    def look(self) -> None:
        """Bind to the object if it is there. If not, note when, so that no earlier namesake is taken for it."""
        if self.find() is None:
            self.catch_up()
            self._missing_at = self.recording.timeline.now()

    def bind_from_record(self) -> None:
        """Unlike `find`, it also finds an object that came and went unseen."""
        for version in self.recording.timeline.latest(self.resource):
            if version.at >= self._missing_at and self._selects(version):
                return

    def catch_up(self) -> None:
        self.recording.recorder.catch_up(self.resource, self.namespace, self.name)

    def selector(self, *, waiting: bool) -> Selector:
        """A hold that begins before there is an object can only be about the name, whoever bears it."""
        return self._selects if waiting or self.uid else self._selects_any_namesake

    def absence(self) -> str:
        return "it was deleted" if self.uid else "it does not exist"

    def may_lose(self, gap: Gap) -> bool:
        latest = self.recording.timeline.latest(self.resource)
        namesakes = {each.uid for each in latest if self._has_the_name(each)}
        return not self.uid or any(uid in gap.changed for uid in {self.uid, *namesakes})

    def was_ever_seen(self) -> bool:
        timeline = self.recording.timeline
        return bool(self.uid) or any(self._has_the_name(each) for each in timeline.latest(self.resource))

    def _selects(self, version: Version) -> bool:
        if not self.uid and self._has_the_name(version):
            self.uid = version.uid
        return version.uid == self.uid

    def _selects_any_namesake(self, version: Version) -> bool:
        return self._selects(version) or self._has_the_name(version)

    def _has_the_name(self, version: Version) -> bool:
        return version.name == self.name and version.namespace == self.namespace


class Handle(Subject):
    """What `kube.apply` and `kube.get` give."""

    _query: NameQuery

    def __init__(self, context: Context, resource: Resource, namespace: str, name: str, uid: str = "") -> None:
        """With no UID, it binds at once if the object is there."""
        super().__init__(NameQuery(context, resource, namespace, name, uid))
        self._path = self._query.path
        if not uid:
            self._query.look()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and self._path == other._path and self._query.uid == other._query.uid

    def __bool__(self) -> bool:
        """`assert kube.get(...)` must not pass for an object that isn't there, nor `assert not` for a typo."""
        return bool(self.uid) and self._query.find() is not None

    def __hash__(self) -> int:
        return hash(self._path)

    @property
    def name(self) -> str:
        return self._query.name

    @property
    def uid(self) -> str:
        if not self._query.uid:
            self.read()
        return self._query.uid

    def read(self) -> Object:
        """The object as the server has it now. Raises Gone if there is none."""
        content = self._query.find()
        if content is not None:
            return content
        raise Gone(f"{self} was deleted." if self._query.uid else f"{self} does not exist. Wait for it with expect.")

    def patch(self, patch: Object | list[Object]) -> None:
        """A dict is a merge patch: None removes a field, and a list is replaced whole. A list is a JSON patch."""
        _require_patch(patch)
        if "status" in _fields_changed_by(patch) and "status" in self._resource.subresources:
            raise HarnessError(f"The server would ignore the status in a patch of {self}. Use patch_status.")
        with self._recording.timeline.step(f"patch {self}"):
            self._patch("", patch)

    def patch_status(self, patch: Object | list[Object]) -> None:
        """A merge patch of the status, given bare or under a "status" key, or a JSON patch of paths under /status."""
        _require_patch(patch)
        if isinstance(patch, dict):
            patch = {"status": bare_status(patch)}
        if _fields_changed_by(patch) - {"status"}:
            raise HarnessError("patch_status changes only paths that begin with /status. For the rest, use patch.")
        has_subresource = "status" in self._resource.subresources
        with self._recording.timeline.step(f"patch the status of {self}"):
            self._patch("/status" if has_subresource else "", patch)

    def age(self, seconds: float = DAY) -> None:
        """Move each time in the status back, which leaves the object as it would be after so long with no event."""
        duration("seconds", seconds, zero=False)
        suffix = "/status" if "status" in self._resource.subresources else ""
        with self._recording.timeline.step(f"age {self} by {seconds:g} s"):
            for attempts_left in reversed(range(_AGEING_ATTEMPTS)):
                content = self.read()
                if not has_times(content.get("status")):
                    raise HarnessError(f"The status of {self} has no time in it, so there is nothing to age.")
                guard = {"resourceVersion": content["metadata"]["resourceVersion"]}
                try:
                    self._patch(suffix, {"metadata": guard, "status": moved_back(content["status"], seconds)})
                    break
                except ApiError as error:
                    if error.code != 409 or not attempts_left:
                        raise

    def delete(
        self,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        grace: int | None = None,
    ) -> None:
        """Ask for deletion. It does not wait: use `expect(...).to_be_gone()`."""
        if str(propagation).title() not in _PROPAGATIONS:
            raise HarnessError(f"propagation={propagation!r} must be one of {', '.join(_PROPAGATIONS)}.")
        if grace is not None:
            whole_number("grace", grace)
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

    def history(self) -> list[ObjectVersion]:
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
        history = []
        for entry in [*timeline.baseline, *timeline.entries]:
            if isinstance(entry, Gap) and entry.resource == self._resource and uid in entry.changed:
                raise HarnessError(f"The history of {self} has a gap: the server dropped the watch on its kind.")
            if isinstance(entry, Version) and entry.resource == self._resource and entry.uid == uid:
                history.append(ObjectVersion(entry.at, entry.object))
        return history

    def _was_swept(self) -> bool:
        """The check `clean` deletes the test's objects before its fixtures can."""
        version = self._recording.timeline.find(self.uid, self._resource)
        if not version:
            return False
        deletion = self._recording.provenance.deletion(version)
        return bool(deletion and deletion.actor == HARNESS)

    def _patch(self, suffix: str, patch: Object | list[Object]) -> None:
        guarded: object  # against a namesake
        if isinstance(patch, dict):
            guarded = patch | {"metadata": patch.get("metadata", {}) | {"uid": self.uid}}
        else:
            guarded = [{"op": "test", "path": "/metadata/uid", "value": self.uid}, *patch]
        media = MERGE if isinstance(patch, dict) else _JSON_PATCH
        try:
            stored = self._recording.api.call("PATCH", self._path + suffix, guarded, media, fieldValidation="Strict")
        except ApiError as error:
            content = self.read()
            if isinstance(patch, dict) and error.code and not isinstance(error, Refused):
                self._query.require_fields(patch)  # the server names a misspelt field, but not the right one
            for operation in patch if isinstance(patch, list) else []:  # the server won't say that a path is misspelt
                self._query.require_fields(_as_far_as_it_leads(operation["path"].split("/")[1:], content))
            raise error.retold(f"The server refused the patch of {self}: {error}") from None
        revision = int(stored["metadata"]["resourceVersion"])
        self._recording.recorder.reach(self._resource, revision, self._namespace, self.name)

    def _await(self, shows: Callable[[Object], bool], otherwise: str, since: Object | None = None) -> None:
        """Wait for a version, from `since` on, that shows a verb's effect."""
        timeline, floor = self._recording.timeline, int(since["metadata"]["resourceVersion"]) if since else 0
        self._catch_up()
        position = 0 if since else len(timeline.entries)

        def is_shown() -> bool:
            nonlocal position
            entries = timeline.entries[position:]
            position += len(entries)
            versions = []
            for entry in entries:
                if isinstance(entry, Version) and entry.uid == self._query.uid and entry.revision >= floor:
                    versions.append(entry)
            latest = timeline.find(self._query.uid, self._resource)
            if latest:
                versions.append(latest)
            if any(shows(version.object) for version in versions):
                return True
            if not versions or versions[-1].deleted:
                raise Gone(f"{self} was deleted, and {otherwise}.")
            return False

        self._recording.require(is_shown, f"{self} {otherwise}")


def _require_patch(patch: Any) -> None:
    require("The patch", patch, dict[str, Any] | list[dict[str, Any]], example='{"spec": {"replicas": 2}}')
    require_json("The patch", patch)
    if isinstance(patch, dict):
        require("The patch's metadata", patch.get("metadata", {}), dict)
        return
    for operation in patch:
        if str(operation.get("op")) not in _OPERATIONS or not str(operation.get("path")).startswith("/"):
            raise HarnessError(
                f'Each item of a JSON patch needs an "op", one of {", ".join(_OPERATIONS)}, and a "path" from the top. '
                'For example: [{"op": "remove", "path": "/metadata/finalizers/0"}]'
            )
        needed = _OPERATIONS[operation["op"]]
        if needed not in operation:  # the server would take a missing value for null
            raise HarnessError(f'The JSON patch\'s "{operation["op"]}" at {operation["path"]} needs a "{needed}".')


def _fields_changed_by(patch: Object | list[Object]) -> set[str]:
    """The fields at the top of the object."""
    if isinstance(patch, dict):
        return set(patch)
    return {each["path"].split("/")[1] for each in patch if each["op"] != "test"}


def _as_far_as_it_leads(steps: list[str], value: object) -> Any:
    """A JSON patch's path as a pattern, up to the first step that the object doesn't have."""
    if steps and isinstance(value, dict):
        key = steps[0].replace("~1", "/").replace("~0", "~")
        return {key: _as_far_as_it_leads(steps[1:], value.get(key))}
    if steps and isinstance(value, list) and steps[0].isdecimal() and int(steps[0]) < len(value):
        return [_as_far_as_it_leads(steps[1:], value[int(steps[0])])]
    return None
