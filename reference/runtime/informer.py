"""Says when something changed: list, then watch from the list's version, and list again on 410."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

from reference.runtime.client import Client
from reference.runtime.errors import ApiError
from reference.runtime.objects import Key, Object, key_of, uid_of
from reference.runtime.queue import backoff
from reference.runtime.resources import MANAGED, Resource

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    old: Object | None
    new: Object | None
    inferred: bool = False  # Found by comparing lists, so there may have been versions in between.

    @property
    def versions(self) -> list[Object]:
        return [obj for obj in (self.old, self.new) if obj is not None]

    def alters(self, view: Callable[[Object], object]) -> bool:
        """Whether the object came, went, or looks different through `view`."""
        if self.old is None or self.new is None or uid_of(self.old) != uid_of(self.new):
            return True
        return view(self.old) != view(self.new)


class Informer:
    def __init__(self, client: Client, resource: Resource) -> None:
        self.cache: dict[Key, Object] = {}
        self.on_change: list[Callable[[Change], None]] = []
        self.on_list: list[Callable[[], None]] = []
        self._client = client
        self._resource = resource
        self._labels = MANAGED if resource.managed_only else {}
        self._version = ""
        self._failures = 0
        self._is_first_list = True

    @property
    def has_listed(self) -> bool:
        return bool(self._version)

    async def run(self) -> None:
        while True:
            retry_after = 0.0
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ApiError as error:
                log.warning("watching %s: %s", self._resource.kind, error)
                retry_after = error.retry_after
                if error.code == 410:
                    self._version = ""
            # A watch that ends with no error counts too, or one that always ends at once would spin.
            self._failures += 1
            await asyncio.sleep(max(backoff(self._failures), retry_after))

    async def _list(self) -> None:
        # As in client-go, the first list may come from a server that lags, and later ones may not.
        may_be_stale, self._is_first_list = self._is_first_list, False
        items, self._version = await self._client.list(self._resource, labels=self._labels, may_be_stale=may_be_stale)
        listed = {key_of(item): item for item in items}
        for key in self.cache | listed:
            if self.cache.get(key) != listed.get(key):
                self._store(key, listed.get(key), inferred=True)
        for handler in self.on_list:
            handler()

    async def _watch(self) -> None:
        events = self._client.watch(self._resource, self._version, self._labels)
        async with contextlib.aclosing(events):
            async for event in events:
                obj = event["object"]
                if event["type"] != "BOOKMARK":
                    self._store(key_of(obj), None if event["type"] == "DELETED" else obj)
                self._version = obj["metadata"]["resourceVersion"]
                self._failures = 0

    def _store(self, key: Key, obj: Object | None, inferred: bool = False) -> None:
        change = Change(self.cache.pop(key, None), obj, inferred)
        if obj is not None:
            self.cache[key] = obj
        for handler in self.on_change:
            handler(change)


class Informers(dict[Resource, Informer]):
    """One informer a kind, made on first use and shared by all reconcilers."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def __missing__(self, resource: Resource) -> Informer:
        return self.setdefault(resource, Informer(self._client, resource))
