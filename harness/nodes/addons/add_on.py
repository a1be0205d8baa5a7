"""The frame of an add-on: a small controller inside the harness, fed by the recorder's watches."""

import abc
import asyncio

from harness.api.client import ApiError, Object
from harness.api.discovery import Resource
from harness.host import loop
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

ADD_ON_MANAGER = "cluster-add-ons"
_RETRY_SECONDS = 0.2


class AddOn(abc.ABC):
    def __init__(self, recorder: Recorder, *kinds: Resource) -> None:
        self._recorder, self._kinds = recorder, kinds
        self._due: dict[str, Version] = {}  # by UID, so only an object's newest version waits
        self._news = asyncio.Event()

    def start(self) -> None:
        loop.call(self._start)

    @abc.abstractmethod
    async def _reconcile(self, version: Version) -> None:
        """Called for one object at a time. After an ApiError it is called again."""

    async def _write(self, method: str, path: str, body: Object) -> Object:
        return await self._recorder.api.request(method, path, body, fieldManager=ADD_ON_MANAGER)

    async def _patch(self, version: Version, patch: Object, subresource: str = "") -> None:
        """Refused if the object has changed since, in which case its next version is on the way."""
        metadata = patch.get("metadata", {}) | {"resourceVersion": str(version.revision)}
        path = version.resource.path(version.namespace, version.name, subresource)
        await self._write("PATCH", path, patch | {"metadata": metadata})

    def _start(self) -> None:
        self._recorder.listeners.append(self._see)
        for kind in self._kinds:
            for version in self._recorder.timeline.live(kind):
                self._see(version)
        self._recorder.tasks.spawn(self._work())

    def _see(self, version: Version) -> None:
        if version.resource in self._kinds:
            self._due[version.uid] = version
            self._news.set()

    async def _work(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            while self._due:
                version = self._due.pop(next(iter(self._due)))
                try:
                    await self._reconcile(version)
                except ApiError as error:
                    if error.code != 404:  # a conflict, a restart of the server, or a webhook's refusal
                        self._retry_later(version)

    def _retry_later(self, version: Version) -> None:
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._retry, version)

    def _retry(self, version: Version) -> None:
        newest = self._recorder.timeline.find(version.uid, version.resource)
        if newest or version.deleted:
            self._see(newest or version)
