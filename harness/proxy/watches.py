"""One open watch. Its events pass through a queue, so that faults can reach it at any time."""

import asyncio
import contextlib
import dataclasses
import json
import time
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp import web

from harness.api.calls import Call, is_set
from harness.api.client import Object
from harness.proxy.rules import DelayWatch, Fail, MissEvents, Rule
from harness.proxy.statuses import status
from harness.proxy.wire import watch_format

_BACKLOG = 2000  # events; past it we stop reading, and the server waits
_END_OF_LIST = b"k8s.io/initial-events-end"  # an annotation on a bookmark, spelt alike in every encoding


def _is_websocket(request: web.BaseRequest) -> bool:
    return web.WebSocketResponse().can_prepare(request).ok


class Watch:
    def __init__(
        self, call: Call, request: web.BaseRequest, upstream: aiohttp.ClientResponse, rules: list[Rule]
    ) -> None:
        self.call = dataclasses.replace(call, is_streamed_list=False)  # a fault on lists has had its chance
        version = request.query.get("resourceVersion", "")
        self.resumes_at = int(version) if version.isdecimal() and not call.is_streamed_list else 0
        self._request = request
        self._accepts = request.headers.get("Accept", "")
        self._upstream = upstream
        self._rules = rules
        self._format = watch_format(upstream.content_type)
        self._queue: asyncio.Queue[tuple[float, bytes] | None] = asyncio.Queue(_BACKLOG)
        self._hurry = asyncio.Event()
        # Without bookmarks nothing marks the end of the list, so its objects count as events, as in a plain watch.
        self._is_listing = call.is_streamed_list and is_set(request.query, "allowWatchBookmarks")
        self._is_withholding = False
        self._last_words = b""
        self._failure: Exception | None = None

    async def serve(self, response: web.StreamResponse) -> web.StreamResponse:
        """Pass the events on until either side ends. A client that asked for a WebSocket gets one instead."""
        if _is_websocket(self._request):
            return await self._serve_websocket()
        with contextlib.suppress(ConnectionError):
            await response.prepare(self._request)
            await self._relay(response.write)
        return response

    def cut(self) -> None:
        """End the watch. The client resumes it, and misses nothing."""
        self._upstream.close()

    def meet(self, rule: Rule) -> None:
        """Hear of a rule that came too late for the request. The client must come back to be refused."""
        if isinstance(rule, Fail) and rule.matches(self.call):
            self.cut()

    def expire(self) -> None:
        """End the watch with 410, so that the client must list again and never gets what was withheld."""
        self._last_words = self._format.error(status(410, self.call))
        self._is_withholding = True
        self.cut()

    def hurry(self) -> None:
        """Deliver what is still delayed."""
        self._hurry.set()
        self._hurry = asyncio.Event()
        for _ in range(self._queue.qsize()):
            item = self._queue.get_nowait()
            self._queue.put_nowait(item and (0, item[1]))

    def wake(self, content: Object) -> None:
        """Have the client reconcile an object that has not changed. This waits behind any event that is delayed.

        Clients tend to heed only a new generation. So it gets the object with one, and at once as it is.
        """
        is_whole_json = self._upstream.content_type == "application/json" and "PartialObject" not in self._accepts
        is_its_version = self._request.path.startswith(f"/apis/{content['apiVersion']}/")
        if is_whole_json and is_its_version and not self._is_withholding and self._queue.empty():
            meta = content["metadata"]
            newer = content | {"metadata": meta | {"generation": meta.get("generation", 0) + 1}}
            for each in newer, content:
                self._queue.put_nowait((0, json.dumps({"type": "MODIFIED", "object": each}).encode() + b"\n"))

    async def _serve_websocket(self) -> web.StreamResponse:
        offered = self._request.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
        socket = web.WebSocketResponse(protocols=offered, compress=False)

        async def send(event: bytes) -> None:
            message = self._format.as_message(event)
            await (socket.send_str(message) if isinstance(message, str) else socket.send_bytes(message))

        async def listen() -> None:
            async for _ in socket:  # reading is what answers the client's pings, and its goodbye
                pass
            self.cut()

        with contextlib.suppress(ConnectionError):
            await socket.prepare(self._request)
            listener = asyncio.create_task(listen())
            try:
                await self._relay(send)
                await socket.close()
            finally:
                listener.cancel()
        return socket

    async def _relay(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        reader = asyncio.create_task(self._read())
        try:
            while item := await self._queue.get():
                due, event = item
                delay = due - time.monotonic()
                if delay > 0:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._hurry.wait(), delay)
                await send(event)
            if self._failure:
                raise self._failure
            if self._last_words:
                await send(self._last_words)
        finally:
            reader.cancel()

    async def _read(self) -> None:
        try:
            async for chunk in self._upstream.content.iter_any():
                for event in self._format.split(chunk):
                    delay = 0.0 if self._is_part_of_list(event) else self._disturb(event)
                    if not self._is_withholding:
                        await self._queue.put((time.monotonic() + delay, event))
        except (aiohttp.ClientError, ConnectionError):
            pass
        except Exception as error:  # our own, which the relay raises once it has sent what came before
            self._failure = error
        await self._queue.put(None)

    def _is_part_of_list(self, event: bytes) -> bool:
        """A streaming list sends each object as an event, and then a bookmark. None of that is news."""
        if not self._is_listing:
            return False
        if _END_OF_LIST in event and self._format.read(event)[0] == "BOOKMARK":
            self._is_listing = False
        return True

    def _disturb(self, event: bytes) -> float:
        """Apply the watch faults to an event, and return its delay.

        After one withheld event all are withheld. A later one would let the client resume beyond the loss.
        """
        rules = [r for r in self._rules if isinstance(r, DelayWatch | MissEvents) and r.on.matches(self.call)]
        if not rules:
            return 0
        kind, about = self._format.read(event)
        delay = 0.0
        for rule in rules:
            is_covered = kind in ("ADDED", "MODIFIED", "DELETED") and rule.covers(about.namespace, about.name)
            if is_covered and rule.takes(self.call, kind, about):
                rule.fire(f"{kind} {about.name}")
                if isinstance(rule, DelayWatch):
                    delay += rule.seconds
                else:
                    rule.miss(self.call.group, self.call.plural, about.revision)
                    self._is_withholding = True
        return delay
