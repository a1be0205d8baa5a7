"""Watches every kind, once for each cluster, and writes each version of each object to the current timeline.

Polling misses a wrong state that heals by itself; a watch does not.
"""

import asyncio
import contextlib
import json
import traceback
from collections.abc import Callable, Iterable

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import CRDS, EVENTS, NAMESPACES, SECRETS, Discovery, Resource, UnknownKind
from harness.errors import Breakdown, HarnessError, Unsupported
from harness.host import loop, redaction
from harness.timeline.entries import Gap, Version
from harness.timeline.scope import Scope
from harness.timeline.selection import Selection
from harness.timeline.timeline import StepReporter, Timeline

__tracebackhide__ = True

PATIENCE = 60  # for the cluster's own machinery; a test's timeouts are its own
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
_WATCH = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": "604800"}
_USUAL_LAG = 0.1
_SAME_AS_CORE_EVENTS = "events.events.k8s.io"


class Recorder:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.discovery = Discovery(api)
        self.timeline = Timeline()
        self.listeners: list[Callable[[Version], None]] = []  # called on the loop
        self.tasks = loop.Tasks(self._crashed)
        self.met_late: set[str] = set()  # UIDs of objects that were there before their watch began in this test
        self._watched: dict[Selection, asyncio.Task[None]] = {}
        self._preferred: set[Resource] = set()  # one API version of each kind
        self._reached: dict[Selection, int] = {}
        self._trouble: dict[Resource, str] = {}
        self._level = 0  # every revision up to this one is recorded
        self._beyond_level: set[int] = set()
        self._aggregated_groups: set[str] = set()  # served behind an APIService, with revisions of their own
        self._earlier_namespaces: set[str] = set()

    def close(self) -> None:
        loop.run(self.tasks.cancel())

    def begin(self, report_step: StepReporter = contextlib.nullcontext) -> Timeline:
        """Start a new timeline, from the objects as they are now."""

        def swap() -> Timeline:
            previous, self.timeline = self.timeline, Timeline(self._carry_over(), report_step)
            self.timeline.prefer(self.watchable())
            self.timeline.breakdown = previous.breakdown
            self.timeline.scope = self._new_scope(previous)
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
            for selection, task in self._watched.items():
                if name in (None, selection.resource.name):
                    task.cancel()
                    self._reached.pop(selection, None)
                    self._watched[selection] = self.tasks.spawn(self._follow(selection, is_first=False))

        loop.call(restart)

    def resource(self, kind: str, api_version: str = "") -> Resource:
        def look_up() -> Resource:
            return self.discovery.of(api_version, kind) if api_version else self.discovery.named(kind)

        try:
            return look_up()
        except UnknownKind:
            self.discover()
            return look_up()

    def watchable(self) -> list[Resource]:
        kinds = self.discovery.preferred()
        return [each for each in kinds if "watch" in each.verbs and each.name != _SAME_AS_CORE_EVENTS]

    def prepare(self, resource: Resource, namespace: str, name: str) -> None:
        """Called before an object is applied, for a recorder that doesn't watch everything."""

    def catch_up(self, resource: Resource, namespace: str = "", name: str = "") -> None:
        """Read from the server, and return once the timeline is at least as new as what was read."""
        wanted = Selection(resource, namespace if resource.namespaced else "", name)
        watched = self._watch_for(wanted)
        if name and (found := self.api.find(resource.path(namespace, name))):
            return self.reach(resource, _revision(found), namespace, name)
        listing = self.api.call("GET", wanted.path, media=_METADATA_ONLY, **wanted.selector)
        listed = {item["metadata"]["uid"]: _revision(item) for item in listing["items"] or []}
        # The controller's writes count too: what it made and deleted again is in no list.
        self.reach(resource, max([self._last_written(watched), *listed.values()]), namespace, name)

        def is_deleted_by_now(version: Version) -> bool:
            return wanted.holds(version) and version.uid not in listed and version.revision <= _revision(listing)

        return self._await(wanted, lambda: not any(map(is_deleted_by_now, self.timeline.live(resource))))

    def catch_up_on_everything(self) -> None:
        """Return once the timeline has every write that the server has taken so far.

        etcd numbers all writes in one series, so a record with no number missing is whole, and that costs one
        request to find out. Only if one stays missing, for a key that no watch shows, is each kind read.
        """
        # Events have no cache, so this is etcd's own revision.
        revision = _revision(self.api.call("GET", EVENTS.path("kube-public"), limit="1"))
        if self._level and self.timeline.wait(lambda: self._level >= revision, _USUAL_LAG, checked=False):
            return
        self.discover()
        for resource in self.watchable():
            with contextlib.suppress(ApiError):  # the kind has gone, or whoever serves or converts it
                self.catch_up(resource)
        loop.call(self._raise_level, revision)

    def is_watching(self, kind: str) -> bool:
        return any(selection.resource.name == kind for selection in list(self._watched))

    def catch_up_on(self, objects: Iterable[Selection]) -> None:
        for selection in {each._replace(name="") for each in objects}:
            self.catch_up(*selection)

    def reach_writes(self, resource: Resource) -> None:
        """Return once the timeline has what the controller has written to a kind."""
        if revision := self.timeline.last_written(resource):
            self.reach(resource, revision)

    def reach(self, resource: Resource, revision: int, namespace: str = "", name: str = "") -> None:
        """Return once the timeline has this revision of a kind. The rest says which object has it."""
        wanted = Selection(resource, namespace, name)
        self._await(wanted, lambda: self._reached.get(self._watch_for(wanted), 0) >= revision)

    def _watch_for(self, wanted: Selection) -> Selection:
        """The watch that covers something."""
        return Selection(wanted.resource)

    def _new_scope(self, previous: Timeline) -> Scope:
        for namespace in previous.latest(NAMESPACES):
            if namespace.is_going:
                self._earlier_namespaces.add(namespace.name)
        return Scope(earlier=self._earlier_namespaces)

    def _raise_level(self, revision: int) -> None:
        self._level = max(self._level, revision)
        self._beyond_level = {each for each in self._beyond_level if each > self._level}
        self._count(self._level)

    def _count(self, revision: int) -> None:
        if revision > self._level:
            self._beyond_level.add(revision)
        while self._level + 1 in self._beyond_level:
            self._level += 1
            self._beyond_level.remove(self._level)

    def _carry_over(self) -> list[Version]:
        """A second API version of a kind is watched only for the test that read it, or others would see double."""
        kinds = {each.name for each in self._preferred} | {_SAME_AS_CORE_EVENTS}
        for selection in list(self._watched):
            if selection.resource.name in kinds and selection.resource not in self._preferred:
                self._drop(selection)
        return [version for each in self._watched for version in self.timeline.live(each.resource)]

    def _drop(self, selection: Selection) -> None:
        self._watched.pop(selection).cancel()
        self._reached.pop(selection, None)

    def _last_written(self, selection: Selection) -> int:
        return self.timeline.last_written(selection.resource)

    def _await(self, wanted: Selection, ready: Callable[[], bool]) -> None:
        resource, timeline = wanted.resource, self.timeline
        if self._watch_for(wanted) not in self._watched:
            if resource.verbs and "watch" not in resource.verbs:
                raise Unsupported(f"{resource.kind} cannot be watched on any cluster. Use cluster.kubectl.")
            loop.call(self._watch, self._watch_for(wanted))

        def caught_up() -> bool:
            timeline.check_cluster()
            return self._watch_for(wanted) in self._reached and ready()

        if not timeline.wait(caught_up, PATIENCE, checked=False):
            cause = self._trouble.get(resource, "the server sent nothing")
            raise Breakdown(f"The record of {resource.name} is {PATIENCE} s behind the server: {cause}")

    async def _discover(self) -> None:
        await self._refresh_kinds()
        for resource in self.watchable():
            self._watch(Selection(resource))

    async def _refresh_kinds(self) -> None:
        await self.discovery.refresh()
        self._preferred = set(self.watchable())
        self.timeline.prefer(self.watchable())

    async def _discover_kind(self, crd: str) -> None:
        """A CRD is established a little before it is in discovery, and no event tells of the latter."""
        for _ in range(100):
            if self.is_watching(crd):
                return
            await asyncio.sleep(0.1)
            with contextlib.suppress(ApiError):
                await self._discover()

    def _watch(self, selection: Selection) -> None:
        if selection not in self._watched:
            self._watched[selection] = self.tasks.spawn(self._follow(selection, is_first=True))

    async def _follow(self, selection: Selection, *, is_first: bool) -> None:
        must_list, failures = True, 0
        while True:
            try:
                if must_list:
                    await self._list(selection, gap=not is_first)
                    must_list, is_first, failures = False, False, 0
                since = str(self._reached[selection])
                async for line in self.api.lines(selection.path, resourceVersion=since, **selection.selector, **_WATCH):
                    self._apply(selection, json.loads(line))
                    failures = 0
            except ApiError as error:
                self._trouble[selection.resource] = str(error)
                if error.code == 404:
                    return self._forget(selection)
                must_list = must_list or error.code == 410
            failures += 1
            await asyncio.sleep(min(0.02 * failures, 0.5))

    async def _list(self, selection: Selection, *, gap: bool) -> None:
        # A list from the server's cache is one that it can surely start a watch from, but it may be older
        # than what we have.
        query = {} if selection in self._reached else {"resourceVersion": "0"}
        listing = await self.api.request("GET", selection.path, **query, **selection.selector)
        self._replace(selection, listing["items"] or [], gap=gap)
        self._reached[selection] = _revision(listing)
        self.timeline.wake()

    def _forget(self, selection: Selection) -> None:
        self._replace(selection, [], gap=True)
        del self._watched[selection]
        self._reached.pop(selection, None)

    def _replace(self, selection: Selection, items: list[Object], *, gap: bool) -> None:
        resource = selection.resource
        known = {version.uid: version for version in self.timeline.live(resource) if selection.holds(version)}
        listed = {item["metadata"]["uid"]: item for item in items}
        vanished = known.keys() - listed.keys()
        changed = [uid for uid in listed if uid not in known or known[uid].revision != _revision(listed[uid])]
        if gap:
            self.timeline.add(Gap(self.timeline.now(), resource, frozenset([*vanished, *changed])))
        for uid in vanished:
            self._record(resource, known[uid].object, deleted=True)
        for uid in changed:
            self._record(resource, listed[uid], deleted=False)

    def _apply(self, selection: Selection, event: Object) -> None:
        content = event["object"]
        if event["type"] == "ERROR":
            raise ApiError(content.get("code", 0), content.get("message", ""))
        if event["type"] != "BOOKMARK":
            self._record(selection.resource, content, deleted=event["type"] == "DELETED")
            if selection.resource in self._preferred and selection.resource.group not in self._aggregated_groups:
                self._count(_revision(content))
        self._reached[selection] = _revision(content)
        self.timeline.wake()

    def _record(self, resource: Resource, content: Object, *, deleted: bool) -> None:
        if resource == SECRETS:
            redaction.learn_secret(content)
        version = Version.of(self.timeline.now(), resource, content, deleted=deleted)
        if resource == NAMESPACES and not version.is_going and not self.timeline.find(version.uid, resource):
            self._meet_namespace(version.name)
        self.timeline.add(version)
        for listener in self.listeners:
            listener(version)
        if resource.name == "apiservices.apiregistration.k8s.io" and content["spec"].get("service"):
            self._aggregated_groups.add(content["spec"]["group"])
        if resource == CRDS and not deleted:
            self.tasks.spawn(self._discover_kind(version.name))

    def _meet_namespace(self, name: str) -> None:
        """On a cluster of ours a new namespace is the test's, whichever client made it."""
        self._earlier_namespaces.discard(name)
        self.timeline.scope.add(name)

    def _crashed(self, error: BaseException) -> None:
        details = str(error) if isinstance(error, HarnessError) else "".join(traceback.format_exception(error))
        self.break_down(f"A background task of the harness failed: {details}")


def _revision(content: Object) -> int:
    return int(content["metadata"].get("resourceVersion") or 0)
