"""The sweep's conflict: another controller gets in first, with an annotation and a finalizer of its own.

Like a real one, it takes the finalizer off when the object is deleted, so a test that deletes things still ends.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.api.calls import Call
from harness.api.client import ApiError, Object
from harness.proxy.rules import Conflict
from harness.timeline.entries import Disturbance, Version
from harness.timeline.recorder import Recorder

RIVAL_FINALIZER = "kube-harness.example/rival"
_ATTEMPTS = 20


@dataclass(eq=False, kw_only=True)
class Rival(Conflict):
    recorder: Recorder
    patch: Object | None = None
    patch_status: Object | None = None
    _uid: str = ""
    _path: str = ""
    _claimed_in: int = 0  # the revision that got the finalizer

    def complaints(self) -> list[str]:
        for version in self.timeline.of(Version) if self._claimed_in else ():
            if version.uid == self._uid and version.revision >= self._claimed_in:
                meta = version.object["metadata"]
                if "deletionTimestamp" in meta:
                    break
                if RIVAL_FINALIZER not in meta.get("finalizers", []):
                    return [f"{version.title} metadata.finalizers: another controller's finalizer was removed"]
        return []

    async def withdraw(self) -> None:
        if self._hear in self.recorder.listeners:
            self.recorder.listeners.remove(self._hear)
        await self._let_go()

    async def _compete(self, call: Call, suffix: str, patch: Object) -> Object:
        stored = await super()._compete(call, suffix, patch)
        if "/" not in call.resource:  # a write to a subresource can't touch the finalizers
            self._uid, self._path = stored["metadata"]["uid"], call.object_path
            self.recorder.listeners.append(self._hear)
            self._claimed_in = await self._edit(lambda others: [*others, RIVAL_FINALIZER])
            if self._claimed_in:
                self.timeline.add(Disturbance(self.timeline.now(), f"competing finalizer on {call.name}"))
        return stored

    def _hear(self, version: Version) -> None:
        if version.uid == self._uid and "deletionTimestamp" in version.object["metadata"]:
            self.recorder.tasks.spawn(self._let_go())

    async def _let_go(self) -> None:
        if self._uid:
            await self._edit(lambda others: others)

    async def _edit(self, change: Callable[[list[str]], list[str]]) -> int:
        """Returns the revision that it wrote, or 0: the object may be gone, going or guarded by a webhook."""
        for _ in range(_ATTEMPTS):
            try:
                meta = (await self.api.request("GET", self._path))["metadata"]
                present = meta.get("finalizers", [])
                wanted = change([each for each in present if each != RIVAL_FINALIZER])
                if meta["uid"] != self._uid or wanted == present:
                    break
                patch = {"metadata": {"resourceVersion": meta["resourceVersion"], "finalizers": wanted}}
                return int((await self.api.request("PATCH", self._path, patch))["metadata"]["resourceVersion"])
            except ApiError as error:
                if error.code != 409:
                    break
        return 0
