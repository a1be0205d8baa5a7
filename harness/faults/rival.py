"""The sweep's conflict: another controller gets in first, and leaves its marks on the object.

They are an annotation, and a finalizer or a condition of its own, whichever the raced write could take away. Like a
real controller, it takes the finalizer off when the object is deleted, so a test that deletes things still ends.
Some controllers answer the marks themselves, say by copying annotations to a child. So in a control run the rival
leaves the same marks after each write instead of before one.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.api.calls import Call
from harness.api.client import ApiError, Object
from harness.api.noise import CONFLICT_ANNOTATION, RIVAL_CONDITION, RIVAL_FINALIZER
from harness.proxy.rules import Conflict, Forward, Reply
from harness.timeline.entries import Disturbance, Request, Version
from harness.timeline.recorder import Recorder

_ATTEMPTS = 20
_ANNOTATION = {"metadata": {"annotations": {CONFLICT_ANNOTATION: "rival"}}}


@dataclass(frozen=True)
class _Mark:
    """A finalizer or a condition on one object."""

    uid: str
    path: str
    is_condition: bool
    revision: int = 0  # the first that has it


@dataclass(eq=False, kw_only=True)
class Rival(Conflict):
    recorder: Recorder
    races: bool = True
    patch: Object | None = None
    patch_status: Object | None = None
    _marks: dict[str, _Mark] = field(default_factory=dict)  # by path

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        if self.races:
            return await super().intercept(call, forward)
        reply = await forward()
        mark = self._marks.get(call.object_path)
        if 200 <= reply.code < 300 and not (mark and mark.revision):
            try:
                await self._compete(call, "", _ANNOTATION)
                self.fire(call)
            except ApiError:
                pass  # that write was its last
        return reply

    def complaints(self) -> list[str]:
        complaints = []
        for mark in self._marks.values():
            loss = self._loss_of(mark) if mark.revision else None
            if loss and mark.is_condition:
                complaints.append(f"{loss.title} status.conditions: another writer's condition was removed")
            elif loss:
                complaints.append(f"{loss.title} metadata.finalizers: another controller's finalizer was removed")
        return complaints

    async def withdraw(self) -> None:
        if self._hear in self.recorder.listeners:
            self.recorder.listeners.remove(self._hear)
        for mark in list(self._marks.values()):
            await self._let_go(mark)

    def _loss_of(self, mark: _Mark) -> Version | None:
        for version in self.timeline.of(Version):
            if version.uid == mark.uid and version.revision >= mark.revision:
                if version.is_going:
                    return None
                content = version.object
                names = _condition_types(content) if mark.is_condition else content["metadata"].get("finalizers", [])
                if (RIVAL_CONDITION if mark.is_condition else RIVAL_FINALIZER) not in names:
                    author = self.timeline.provenance.author(version)
                    return version if isinstance(author, Request) else None
        return None

    async def _compete(self, call: Call, suffix: str, patch: Object) -> Object:
        # Always the same value, so that what a controller derives from it is the same in the control run.
        stored = await super()._compete(call, suffix, _ANNOTATION)
        if call.subresource not in ("", "status"):
            return stored
        mark = _Mark(stored["metadata"]["uid"], call.object_path, is_condition=call.subresource == "status")
        self._marks[mark.path] = mark
        if self._hear not in self.recorder.listeners:
            self.recorder.listeners.append(self._hear)
        revision = await self._edit(mark, _add_condition if mark.is_condition else _add_finalizer)
        if revision:
            self._marks[mark.path] = dataclasses.replace(mark, revision=revision)
            what = "condition" if mark.is_condition else "finalizer"
            self.timeline.add(Disturbance(self.timeline.now(), f"competing {what} on {call.name}"))
        return stored

    def _hear(self, version: Version) -> None:
        for mark in self._marks.values():
            if version.uid == mark.uid and version.is_going:
                self.recorder.tasks.spawn(self._let_go(mark))

    async def _let_go(self, mark: _Mark) -> None:
        if not mark.is_condition:
            await self._edit(mark, _remove_finalizer)

    async def _edit(self, mark: _Mark, change: Callable[[Object], Object | None]) -> int:
        """Returns the revision that it wrote, or 0: the object may be gone, or its schema or a webhook may object."""
        for _ in range(_ATTEMPTS):
            try:
                content = await self.api.request("GET", mark.path)
                patch = change(content) if content["metadata"]["uid"] == mark.uid else None
                if not patch:
                    break
                patch.setdefault("metadata", {})["resourceVersion"] = content["metadata"]["resourceVersion"]
                stored = await self.api.request("PATCH", mark.path + ("/status" if mark.is_condition else ""), patch)
                return int(stored["metadata"]["resourceVersion"])
            except ApiError as error:
                if error.code != 409:
                    break
        return 0


def _add_finalizer(content: Object) -> Object | None:
    present = content["metadata"].get("finalizers", [])
    return None if RIVAL_FINALIZER in present else {"metadata": {"finalizers": [*present, RIVAL_FINALIZER]}}


def _remove_finalizer(content: Object) -> Object | None:
    present = content["metadata"].get("finalizers", [])
    others = [each for each in present if each != RIVAL_FINALIZER]
    return None if others == present else {"metadata": {"finalizers": others}}


def _add_condition(content: Object) -> Object | None:
    """A copy of one that is there, under another type, has whatever fields the schema requires."""
    types = _condition_types(content)
    if not types or RIVAL_CONDITION in types:
        return None
    present = content["status"]["conditions"]
    return {"status": {"conditions": [*present, present[0] | {"type": RIVAL_CONDITION}]}}


def _condition_types(content: Object) -> list[str]:
    conditions = (content.get("status") or {}).get("conditions")
    if not isinstance(conditions, list):
        return []
    return [each["type"] for each in conditions if isinstance(each, dict) and "type" in each]
