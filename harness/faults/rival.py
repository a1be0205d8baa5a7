"""The sweep's conflict: another controller gets in first, and leaves its marks on the object.

They are an annotation, and a finalizer or a condition of its own, whichever the raced write could take away. Like a
real controller, it takes the finalizer off when the object is deleted, so a test that deletes things still ends.
The check `kept` tells whether the controller wipes them out.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.api.calls import Call
from harness.api.client import ApiError, Object
from harness.api.noise import CONFLICT_ANNOTATION, RIVAL_CONDITION, RIVAL_FINALIZER
from harness.proxy.rules import Conflict, Forward, Reply
from harness.timeline.entries import Disturbance, Version
from harness.timeline.recorder import Recorder

_ATTEMPTS = 20
_ANNOTATION = {"metadata": {"annotations": {CONFLICT_ANNOTATION: "rival"}}}
_FINALIZER = {"metadata": {"finalizers": [RIVAL_FINALIZER]}}
_CONDITION = {"status": {"conditions": [{"type": RIVAL_CONDITION}]}}


@dataclass(frozen=True)
class _Mark:
    """A finalizer or a condition on one object."""

    uid: str
    path: str
    is_condition: bool


@dataclass(eq=False, kw_only=True)
class Rival(Conflict):
    """Races one write. In a control run it only notes that write, and leaves its marks when it is told to."""

    recorder: Recorder
    races: bool = True
    patch: Object | None = None
    patch_status: Object | None = None
    _marks: dict[str, _Mark] = field(default_factory=dict)  # by path
    _unmarked: Call | None = None

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        if self.races:
            return await super().intercept(call, forward)
        if self._take_turn():
            self._unmarked = call
        return await forward()

    async def leave_marks(self) -> None:
        """On the object of the write that it would have raced, once that has come."""
        call, self._unmarked = self._unmarked, None
        if call:
            with contextlib.suppress(ApiError):  # that write was its last
                await self._compete(call, "", _ANNOTATION)

    async def withdraw(self) -> None:
        if self._hear in self.recorder.listeners:
            self.recorder.listeners.remove(self._hear)
        for mark in list(self._marks.values()):
            await self._let_go(mark)

    async def _compete(self, call: Call, suffix: str, patch: Object) -> Object:
        # Always the same value, so that what a controller derives from it is the same in the control run.
        stored = await super()._compete(call, suffix, _ANNOTATION)
        if call.subresource not in ("", "status"):
            return stored
        mark = _Mark(stored["metadata"]["uid"], call.object_path, is_condition=call.subresource == "status")
        self._marks[mark.path] = mark
        if self._hear not in self.recorder.listeners:
            self.recorder.listeners.append(self._hear)
        if await self._edit(mark, _add_condition if mark.is_condition else _add_finalizer):
            what, added = ("condition", _CONDITION) if mark.is_condition else ("finalizer", _FINALIZER)
            self.timeline.add(Disturbance(self.timeline.now(), f"competing {what} on {call.name}", mark.uid, added))
        return stored

    def _hear(self, version: Version) -> None:
        for mark in self._marks.values():
            if version.uid == mark.uid and version.is_going:
                self.recorder.tasks.spawn(self._let_go(mark))

    async def _let_go(self, mark: _Mark) -> None:
        if not mark.is_condition:
            await self._edit(mark, _remove_finalizer)

    async def _edit(self, mark: _Mark, change: Callable[[Object], Object | None]) -> bool:
        """Returns whether it wrote: the object may be gone, or its schema or a webhook may object."""
        for _ in range(_ATTEMPTS):
            try:
                content = await self.api.request("GET", mark.path)
                patch = change(content) if content["metadata"]["uid"] == mark.uid else None
                if not patch:
                    break
                patch.setdefault("metadata", {})["resourceVersion"] = content["metadata"]["resourceVersion"]
                await self.api.request("PATCH", mark.path + ("/status" if mark.is_condition else ""), patch)
                return True
            except ApiError as error:
                if error.code != 409:
                    break
        return False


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
