"""The loop that all five APIs share.

Watches only say when to look. A reconcile reads what it needs from the server, records its decision in
status, and then acts on what it recorded. So a late event costs time but never causes a wrong write, and a
reconcile that is cut short anywhere is finished by the next. There is no periodic resync to paper over a
dropped retry.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from typing import ClassVar

from reference.runtime.client import Client
from reference.runtime.errors import ApiError, Conflict
from reference.runtime.informer import Change, Informers
from reference.runtime.objects import (
    Key,
    Object,
    is_deleting,
    is_owned_by,
    key_of,
    labels_of,
    name_of,
    uid_of,
)
from reference.runtime.queue import WorkQueue
from reference.runtime.resources import MANAGED, Resource

log = logging.getLogger(__name__)

WORKERS = 4

View = Callable[[Object], object]


class Reconciler:
    resource: ClassVar[Resource]

    def __init__(self, client: Client, informers: Informers) -> None:
        self.client = client
        self.informers = informers
        self.queue: WorkQueue[Key] = WorkQueue()
        self.watch(self.resource, self.inputs, lambda obj: [key_of(obj)])
        self.subscribe()

    def inputs(self, obj: Object) -> object:
        """The part of an object whose change calls for a reconcile. Other metadata and status never do."""
        return obj["metadata"].get("generation"), is_deleting(obj)

    def subscribe(self) -> None:
        """Watches whatever else the reconcile reads."""

    async def reconcile(self, obj: Object) -> None:
        raise NotImplementedError

    async def finalize(self, obj: Object) -> None:
        """Runs in place of `reconcile` once the object is being deleted."""

    # When to look

    def watch(self, resource: Resource, view: View, affected: Callable[[Object], Iterable[Key]]) -> None:
        def on_change(change: Change) -> None:
            if change.alters(view):
                self._enqueue(key for version in change.versions for key in affected(version))

        self.informers[resource].on_change.append(on_change)
        # An object can come and go inside a gap, and no comparison of lists will show it.
        self.informers[resource].on_list.append(lambda: self._enqueue(self.known_keys()))

    def watch_children(self, resource: Resource, view: View) -> None:
        def owner(child: Object) -> list[Key]:
            name = labels_of(child).get(self.resource.label)
            return [Key(key_of(child).namespace, name)] if name else []

        self.watch(resource, view, owner)

    def known_keys(self) -> list[Key]:
        return list(self.informers[self.resource].cache)

    def _enqueue(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self.queue.add(key)

    # The loop

    async def run(self) -> None:
        await asyncio.gather(*(self._work() for _ in range(WORKERS)))

    async def _work(self) -> None:
        while True:
            key = await self.queue.take()
            try:
                if obj := await self.client.get(self.resource, key):
                    await (self.finalize(obj) if is_deleting(obj) else self.reconcile(obj))
                elif key in self.informers[self.resource].cache:
                    raise ApiError(404, "not found, though its deletion has not been seen")
            except ApiError as error:
                level = logging.INFO if error.code in (404, 409) else logging.WARNING
                log.log(level, "%s %s will be retried: %s", self.resource.kind, key, error)
                self.queue.failed(key, at_least=error.retry_after)
            except Exception:  # One odd object must not stop the others from being served.
                log.exception("%s %s will be retried", self.resource.kind, key)
                self.queue.failed(key)
            else:
                self.queue.done(key)

    # What reconciles are made of

    async def write_status(self, obj: Object, status: Object) -> None:
        status = {**status, "observedGeneration": obj["metadata"]["generation"]}
        if status != obj.get("status"):
            await self.client.update_status(self.resource, obj, status)

    def child_labels(self, owner: Object) -> dict[str, str]:
        return {**MANAGED, self.resource.label: name_of(owner)}

    def owner_reference(self, owner: Object) -> Object:
        return {
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "name": name_of(owner),
            "uid": uid_of(owner),
            "controller": True,
        }

    async def children(self, resource: Resource, owner: Object) -> list[Object]:
        items, _ = await self.client.list(resource, key_of(owner).namespace, self.child_labels(owner))
        return [item for item in items if is_owned_by(item, owner)]

    def as_child(self, owner: Object, obj: Object) -> Object:
        metadata = {
            **obj["metadata"],
            "namespace": key_of(owner).namespace,
            "labels": {**labels_of(obj), **self.child_labels(owner)},
            "ownerReferences": [self.owner_reference(owner)],
        }
        return {**obj, "metadata": metadata}

    async def create_child(self, resource: Resource, owner: Object, obj: Object) -> Object:
        """The name must follow from the owner alone: then a second attempt can't make a second child."""
        # The child may be missing only because its owner was deleted since it was read.
        fresh = await self.client.get(self.resource, key_of(owner))
        if fresh is None or is_deleting(fresh) or uid_of(fresh) != uid_of(owner):
            raise Conflict(409, f"{self.resource.kind} {name_of(owner)} was deleted meanwhile")
        return await self.client.create(resource, self.as_child(owner, obj))
