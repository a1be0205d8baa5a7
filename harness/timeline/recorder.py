"""Watches every kind, once for each cluster, and writes each version of each object to the current timeline.

Polling misses a wrong state that heals by itself; a watch does not.
"""

import asyncio
import contextlib
import json
import traceback
from collections.abc import Callable

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import CRDS, SECRETS, Discovery, Resource, UnknownKind
from harness.errors import HarnessError, Unsupported
from harness.host import loop, redaction
from harness.timeline.entries import Gap, Version
from harness.timeline.timeline import StepReporter, Timeline

__tracebackhide__ = True

PATIENCE = 60  # for the cluster's own machinery; a test's timeouts are its own
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
_WATCH = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": "604800"}
_SAME_AS_CORE_EVENTS = "events.events.k8s.io"


class Recorder:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.discovery = Discovery(api)
        self.timeline = Timeline()
        self.listeners: list[Callable[[Version], None]] = []  # called on the loop
        self.tasks = loop.Tasks(self._crashed)
        self._watched: dict[Resource, asyncio.Task[None]] = {}
        self._reached: dict[Resource, int] = {}
        self._trouble: dict[Resource, str] = {}

    def close(self) -> None:
        loop.run(self.tasks.cancel())

    def begin(self, report_step: StepReporter = contextlib.nullcontext) -> Timeline:
        """Start a new timeline, from the objects as they are now."""

        def swap() -> Timeline:
            previous, self.timeline = self.timeline, Timeline(self.timeline.live(), report_step)
            self.timeline.breakdown = previous.breakdown
            return self.timeline

        return loop.call(swap)

    def break_down(self, why: str) -> None:
        self.timeline.breakdown = self.timeline.breakdown or why
        self.timeline.wake()

    def discover(self) -> None:
        """Learn the server's kinds afresh, and watch the new ones."""
        loop.run(self._discover())

    def relist(self, name: str | None = None) -> None:
        """Start over on one kind or on all, whose watches the server is about to drop.

        The gap then falls here, and not in the middle of some later hold.
        """

        def restart() -> None:
            for resource, task in self._watched.items():
                if name in (None, resource.name):
                    task.cancel()
                    self._reached.pop(resource, None)
                    self._watched[resource] = self.tasks.spawn(self._follow(resource, is_first=False))

        loop.call(restart)

    def resource(self, kind: str, api_version: str = "") -> Resource:
        def look_up() -> Resource:
            return self.discovery.of(api_version, kind) if api_version else self.discovery.named(kind)

        try:
            return look_up()
        except UnknownKind:
            self.discover()
            return look_up()

    def catch_up(self, resource: Resource, namespace: str = "", name: str = "") -> None:
        """Read from the server, and return once the timeline is at least as new as what was read."""
        if name and (found := self.api.find(resource.path(namespace, name))):
            return self.reach(resource, _revision(found))
        selector = {"fieldSelector": f"metadata.name={name}"} if name else {}
        listing = self.api.call("GET", resource.path(namespace), media=_METADATA_ONLY, **selector)
        listed = {item["metadata"]["uid"]: _revision(item) for item in listing["items"] or []}
        # The controller's writes count too: what it made and deleted again is in no list.
        newest = max([self.timeline.last_written(resource), *listed.values()])
        self.reach(resource, newest)

        def is_deleted_by_now(version: Version) -> bool:
            in_scope = namespace in ("", version.namespace) and name in ("", version.name)
            return in_scope and version.uid not in listed and version.revision <= _revision(listing)

        return self._await(resource, lambda: not any(map(is_deleted_by_now, self.timeline.live(resource))))

    def reach(self, resource: Resource, revision: int) -> None:
        """Return once the timeline has this revision of a kind."""
        self._await(resource, lambda: self._reached.get(resource, 0) >= revision)

    def _await(self, resource: Resource, ready: Callable[[], bool]) -> None:
        if resource not in self._watched:
            if resource.verbs and "watch" not in resource.verbs:
                raise Unsupported(f"{resource.kind} cannot be watched on any cluster. Use cluster.kubectl.")
            loop.call(self._watch, resource)
        timeline = self.timeline

        def caught_up() -> bool:
            if timeline.breakdown:
                raise HarnessError(timeline.breakdown)
            return resource in self._reached and ready()

        if not timeline.wait(caught_up, PATIENCE, checked=False):
            cause = self._trouble.get(resource, "the server sent nothing")
            raise HarnessError(f"The record of {resource.name} is {PATIENCE} s behind the server: {cause}")

    async def _discover(self) -> None:
        await self.discovery.refresh()
        for resource in self.discovery.preferred():
            if "watch" in resource.verbs and resource.name != _SAME_AS_CORE_EVENTS:
                self._watch(resource)

    async def _discover_kind(self, crd: str) -> None:
        """A CRD is established a little before it is in discovery, and no event tells of the latter."""
        for _ in range(100):
            if any(resource.name == crd for resource in self._watched):
                return
            await asyncio.sleep(0.1)
            with contextlib.suppress(ApiError):
                await self._discover()

    def _watch(self, resource: Resource) -> None:
        if resource not in self._watched:
            self._watched[resource] = self.tasks.spawn(self._follow(resource, is_first=True))

    async def _follow(self, resource: Resource, *, is_first: bool) -> None:
        must_list, failures = True, 0
        while True:
            try:
                if must_list:
                    await self._list(resource, gap=not is_first)
                    must_list, is_first, failures = False, False, 0
                async for line in self.api.lines(
                    resource.path(), resourceVersion=str(self._reached[resource]), **_WATCH
                ):
                    self._apply(resource, json.loads(line))
                    failures = 0
            except ApiError as error:
                self._trouble[resource] = str(error)
                if error.code == 404:
                    return self._forget(resource)
                must_list = must_list or error.code == 410
            failures += 1
            await asyncio.sleep(min(0.02 * failures, 0.5))

    async def _list(self, resource: Resource, *, gap: bool) -> None:
        # A list from the server's cache is one that it can surely start a watch from, but it may be older
        # than what we have.
        query = {} if resource in self._reached else {"resourceVersion": "0"}
        listing = await self.api.request("GET", resource.path(), **query)
        self._replace(resource, listing["items"] or [], gap=gap)
        self._reached[resource] = _revision(listing)
        self.timeline.wake()

    def _forget(self, resource: Resource) -> None:
        self._replace(resource, [], gap=True)
        del self._watched[resource]
        self._reached.pop(resource, None)

    def _replace(self, resource: Resource, items: list[Object], *, gap: bool) -> None:
        known = {version.uid: version for version in self.timeline.live(resource)}
        listed = {item["metadata"]["uid"]: item for item in items}
        vanished = known.keys() - listed.keys()
        changed = [uid for uid in listed if uid not in known or known[uid].revision != _revision(listed[uid])]
        if gap:
            self.timeline.add(Gap(self.timeline.now(), resource, frozenset([*vanished, *changed])))
        for uid in vanished:
            self._record(resource, known[uid].object, deleted=True)
        for uid in changed:
            self._record(resource, listed[uid], deleted=False)

    def _apply(self, resource: Resource, event: Object) -> None:
        content = event["object"]
        if event["type"] == "ERROR":
            raise ApiError(content.get("code", 0), content.get("message", ""))
        if event["type"] != "BOOKMARK":
            self._record(resource, content, deleted=event["type"] == "DELETED")
        self._reached[resource] = _revision(content)
        self.timeline.wake()

    def _record(self, resource: Resource, content: Object, *, deleted: bool) -> None:
        if resource == SECRETS:
            redaction.learn_secret(content)
        version = Version.of(self.timeline.now(), resource, content, deleted=deleted)
        self.timeline.add(version)
        for listener in self.listeners:
            listener(version)
        if resource == CRDS and not deleted:
            self.tasks.spawn(self._discover_kind(version.name))

    def _crashed(self, error: BaseException) -> None:
        details = str(error) if isinstance(error, HarnessError) else "".join(traceback.format_exception(error))
        self.break_down(f"A background task of the harness failed: {details}")


def _revision(content: Object) -> int:
    return int(content["metadata"].get("resourceVersion") or 0)
