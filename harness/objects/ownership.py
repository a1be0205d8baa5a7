"""Who descends from whom, through any depth of owner references and through owners since deleted."""

import contextlib

from harness.api.discovery import UnknownKind
from harness.timeline.entries import Owner, Version
from harness.timeline.recording import Recording

__tracebackhide__ = True


class Ancestry:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._looked_for: set[str] = set()

    def descends(self, version: Version, ancestor: str) -> bool:
        pending, visited = list(version.owners), set()
        while pending:
            if any(owner.uid == ancestor for owner in pending):
                return True
            owner = pending.pop()
            if owner.uid not in visited:
                visited.add(owner.uid)
                pending += self._owners_of(owner, version.namespace)
        return False

    def _owners_of(self, owner: Owner, namespace: str) -> tuple[Owner, ...]:
        timeline, recorder = self._recording.timeline, self._recording.recorder
        if not timeline.find(owner.uid) and owner.uid not in self._looked_for:
            # Each kind has its own watch, so a child can be recorded before its parent.
            with contextlib.suppress(UnknownKind):
                resource = recorder.resource(owner.kind, owner.api_version)
                recorder.catch_up(resource, namespace if resource.namespaced else "")
            self._looked_for.add(owner.uid)
        found = timeline.find(owner.uid)
        return found.owners if found else ()
