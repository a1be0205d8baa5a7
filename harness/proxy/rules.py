"""What each fault does to a request. Rules live on the loop, and wrap the forwarding like middleware."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from harness.api.calls import Address, Call
from harness.api.client import Api, ApiError, Object
from harness.api.noise import CONFLICT_ANNOTATION
from harness.errors import HarnessError, Unsupported
from harness.proxy.on import On
from harness.proxy.statuses import status
from harness.proxy.wire import Gist
from harness.timeline.entries import TEST, Disturbance, Write
from harness.timeline.timeline import Timeline

_competing_writes = itertools.count(1)


@dataclass
class Reply:
    code: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""
    lost: bool = False  # the caller's connection is cut instead
    fault: str = ""
    is_injected: bool = False  # a fault made it up

    @classmethod
    def refusal(cls, content: Object) -> "Reply":
        retry = [("Retry-After", "1")] if content["code"] == 429 else []
        return cls(content["code"], [("Content-Type", "application/json"), *retry], json.dumps(content).encode())


Forward = Callable[[], Awaitable[Reply]]


@dataclass(eq=False, kw_only=True)
class Rule:
    title: str
    on: On
    timeline: Timeline
    namespace: str | None = None  # by default, all of the test's scope
    actors: Collection[str] | None = None  # by default, each of the controller's processes
    name: str | None = None
    state: str = ""  # only writes of a status that say this
    nth: int = 1
    times: int | None = 1
    is_the_tests: bool = False  # and not a sweep's, or the harness's own
    fired: int = 0
    error: HarnessError | None = None  # why it could not do its work
    _seen: int = 0

    def acts_on(self, actor: str) -> bool:
        return actor != TEST and (self.actors is None or actor in self.actors)

    def covers(self, namespace: str, name: str) -> bool:
        """Whether it acts on the events of this object."""
        is_there = namespace in self.timeline.scope if self.namespace is None else namespace in ("", self.namespace)
        return is_there and self.name in (None, name)

    def matches(self, call: Call) -> bool:
        if not self.on.matches(call) or self.name not in (None, call.name):
            return False
        if self.state and self.state not in call.states:
            return False
        if self.namespace is None:
            return self.timeline.scope.admits(call.namespace)
        return call.namespace in ("", self.namespace)

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        return await forward()

    def rewrite(self, call: Call) -> dict[str, str]:
        """Parameters to put in the query of a request that it matches."""
        return {}

    def takes(self, call: Call, event: str, about: Gist) -> bool:
        """Whether a watch fault acts on this event, of an object that it covers."""
        return True

    def end(self) -> None:
        """Called when the rule is taken out of the proxy."""

    def fire(self, what: object) -> None:
        self.fired += 1
        self.timeline.add(Disturbance(self.timeline.now(), f"{self.title}: {what}"))

    def _take_turn(self) -> bool:
        """Count one matching request, and say whether it is one to act on."""
        self._seen += 1
        return self._seen >= self.nth and (self.times is None or self._seen < self.nth + self.times)


@dataclass(eq=False, kw_only=True)
class Fail(Rule):
    code: int
    message: str | None
    user_of: Callable[[str], str]  # given an actor
    _failed_streams: dict[Address, bool] = field(default_factory=dict)  # and whether that was our doing

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        # When a streaming list fails, client-go tries a plain one at once. The two are one attempt, with one fate.
        stream_was_refused = self._failed_streams.pop(call.address, None) if call.lists else None
        if call.verb == "list" and stream_was_refused is not None:
            refuses = stream_was_refused
        else:
            refuses = self._take_turn()
            if refuses:
                self.fire(call)
        reply = self._refusal(call) if refuses else await forward()
        if call.is_streamed_list and reply.code >= 400:
            self._failed_streams[call.address] = refuses
        return reply

    def _refusal(self, call: Call) -> Reply:
        reply = Reply.refusal(status(self.code, call, self.user_of(call.actor), self.message))
        reply.fault = self.title
        reply.is_injected = True
        return reply


@dataclass(eq=False, kw_only=True)
class LoseReply(Rule):
    async def intercept(self, call: Call, forward: Forward) -> Reply:
        reply = await forward()
        if 200 <= reply.code < 300 and self._take_turn():
            reply.lost, reply.fault = True, self.title
            await self._after_success(call)
            self.fire(call)
        return reply

    async def _after_success(self, call: Call) -> None:
        pass


@dataclass(eq=False, kw_only=True)
class CrashAfter(LoseReply):
    crash: Callable[[str], Awaitable[None]]  # given the actor that made the write

    async def _after_success(self, call: Call) -> None:
        await self.crash(call.actor)


@dataclass(eq=False, kw_only=True)
class HoldRequest(Rule):
    _released: asyncio.Event = field(default_factory=asyncio.Event)

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        if not self._take_turn():
            reply = await forward()
            if call.is_streamed_list and reply.code >= 400 and "list" in self.on.verbs:
                self._seen -= 1  # the plain list that follows is the same attempt
            return reply
        self.fire(call)
        await self._released.wait()
        reply = await forward()
        reply.fault = self.title
        return reply

    def end(self) -> None:
        self._released.set()


@dataclass(eq=False, kw_only=True)
class Conflict(Rule):
    api: Api
    patch: Object | None
    patch_status: Object | None
    rejected: int = 0

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        if not self._take_turn():
            return await forward()
        annotation = {"metadata": {"annotations": {CONFLICT_ANNOTATION: str(next(_competing_writes))}}}
        asked = {"": self.patch, "/status": self.patch_status and {"status": self.patch_status}}
        patches = {suffix: patch for suffix, patch in asked.items() if patch}
        try:
            before = await self.api.request("GET", call.object_path)
            for suffix, patch in patches.items():
                after = await self._compete(call, suffix, patch)
            # The same patch again changes nothing, and so would race with nothing.
            if not patches or after["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]:
                await self._compete(call, "", annotation)
        except ApiError as error:
            self._seen -= 1  # an object that isn't there can't be raced for
            if error.code != 404:
                self.error = HarnessError(f"its competing write was refused: {error}")
                self.timeline.wake()
            return await forward()
        except Unsupported as error:
            self.error = error
            self.timeline.wake()
            return await forward()
        reply = await forward()
        reply.fault = self.title
        self.rejected += reply.code == 409
        self.fire(call)
        return reply

    async def _compete(self, call: Call, suffix: str, patch: Object) -> Object:
        stored = await self.api.request("PATCH", call.object_path + suffix, patch, fieldValidation="Strict")
        text = f"competing write to {stored['kind']}/{call.name}"
        self.timeline.add(Disturbance(self.timeline.now(), text, stored["metadata"]["uid"], patch))
        return stored


@dataclass(eq=False, kw_only=True)
class DelayWatch(Rule):
    seconds: float
    is_cut_short: bool = False  # when the rule ends, what it still delays is delivered at once


@dataclass(eq=False, kw_only=True)
class MissEvents(Rule):
    _last_missed: dict[tuple[str, str], int] = field(default_factory=dict)

    def miss(self, group: str, plural: str, revision: int) -> None:
        self._last_missed[group, plural] = max(revision, self._last_missed.get((group, plural), 0))

    def last_missed(self) -> dict[tuple[str, str], int]:
        """The last revision that is lost, by group and plural. It may be of a time when no watch was open."""
        for version in self.timeline.latest():
            self._miss_if_covered(version.address, version.revision)
        for write in self.timeline.of(Write):  # the record's own watch may not have seen it yet
            self._miss_if_covered(write.address, write.revision)
        return self._last_missed

    def _miss_if_covered(self, address: Address, revision: int) -> None:
        watch = Call("watch", address.plural, address.group)
        if self.on.matches(watch) and self.covers(address.namespace, address.name):
            self.miss(address.group, address.plural, revision)
