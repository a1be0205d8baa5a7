"""Who made or changed an object during one test.

It is read from the writes and their replies, never from a watch, which may lag and doesn't say who wrote. What no
known actor wrote is the cluster's doing.
"""

from harness.api.calls import Address
from harness.timeline.entries import CLUSTER, FAULT, HARNESS, TEST, Answered, Entry, Lifecycle, Request, Version


class Provenance:
    def __init__(self) -> None:
        self._creations: dict[str, Answered] = {}  # by UID
        self._authors: dict[tuple[str, int], Answered] = {}  # by UID and revision
        self._deletions: dict[Address, list[Answered]] = {}
        self._writers: dict[Address, dict[str, int]] = {}  # with the last revision that each wrote
        self._starting: set[str] = set()
        self._made_at_start: set[str] = set()

    def note(self, entry: Entry) -> None:
        if isinstance(entry, Lifecycle) and entry.event == "start":
            self._starting.add(entry.actor)
        elif isinstance(entry, Lifecycle):
            self._starting.discard(entry.actor)
        elif isinstance(entry, Answered) and entry.stores and entry.has_succeeded:
            self._note_write(entry)

    def creator(self, uid: str) -> str:
        creation = self._creations.get(uid)
        return creation.actor if creation else CLUSTER

    def creation_of(self, uid: str) -> Answered | None:
        return self._creations.get(uid)

    def was_deleted_by_controller(self, version: Version) -> bool:
        """Of an object that is going. A namesake before it or after it may have been deleted by another."""
        creation = self._creations.get(version.uid)
        for address in (version.address, version.address._replace(name="")):
            for deletion in self._deletions.get(address, []):
                if not creation or deletion.at > creation.at:
                    return isinstance(deletion, Request)
        return False

    def creations(self, actor: str) -> list[Answered]:
        """The writes by which an actor made objects, oldest first."""
        return [each for each in list(self._creations.values()) if each.actor == actor]

    def is_the_controllers(self, uid: str) -> bool:
        """Whether any of the controller's processes made this object."""
        return isinstance(self._creations.get(uid), Request)

    def was_made_at_start(self, uid: str) -> bool:
        """Whether a process of the controller made it before it was ready, as it does what it needs for itself."""
        return uid in self._made_at_start

    def author(self, version: Version) -> Answered | None:
        """The write that gave this version."""
        return self.author_of(version.uid, version.revision)

    def author_of(self, uid: str, revision: int) -> Answered | None:
        return self._authors.get((uid, revision))

    def was_written_by_controller(self, version: Version) -> bool:
        return bool(self.writers(version) - {TEST, FAULT, HARNESS})

    def deletion(self, version: Version) -> Answered | None:
        """The last request that deleted an object at this address."""
        address = version.address
        deletions = self._deletions.get(address) or self._deletions.get(address._replace(name=""))
        return deletions[-1] if deletions else None

    def writers(self, version: Version) -> set[str]:
        """The actors that wrote to this address, even if that changed nothing."""
        return set(self._writers.get(version.address, ()))

    def has_written_since(self, actor: str, version: Version) -> bool:
        return self._writers.get(version.address, {}).get(actor, 0) > version.revision

    def _note_write(self, write: Answered) -> None:
        self._writers.setdefault(write.address, {})[write.actor] = write.revision
        if write.verb in ("delete", "deletecollection") or write.subresource == "eviction":
            self._deletions.setdefault(write.address, []).append(write)
        elif write.uid:
            # A write that changes nothing returns the revision of the one before it.
            self._authors.setdefault((write.uid, write.revision), write)
            if write.creates:
                self._creations[write.uid] = write
                if write.actor in self._starting:
                    self._made_at_start.add(write.uid)
