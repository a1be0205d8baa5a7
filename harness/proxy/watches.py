"""One open watch. Its events pass through a queue, so that faults can reach it at any time."""

import asyncio
import contextlib
import time

import aiohttp
from aiohttp import web

from harness.api.calls import Call
from harness.proxy.rules import DelayWatch, MissEvents, Rule
from harness.proxy.statuses import status
from harness.proxy.wire import WatchFormat

_BACKLOG = 2000  # events; past it we stop reading, and the server waits


class Watch:
    def __init__(self, call: Call, upstream: aiohttp.ClientResponse, rules: list[Rule]) -> None:
        self.call = call
        self._upstream, self._rules = upstream, rules
        self._format = WatchFormat(upstream.content_type)
        self._queue: asyncio.Queue[tuple[float, bytes] | None] = asyncio.Queue(_BACKLOG)
        self._hurry = asyncio.Event()
        self._is_withholding = False
        self._last_words = b""

    async def relay(self, response: web.StreamResponse) -> None:
        reader = asyncio.create_task(self._read())
        try:
            while item := await self._queue.get():
                due, event = item
                if (delay := due - time.monotonic()) > 0:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._hurry.wait(), delay)
                await response.write(event)
            await response.write(self._last_words)
        finally:
            reader.cancel()

    def cut(self) -> None:
        """End the watch. The client resumes it, and misses nothing."""
        self._upstream.close()

    def expire(self) -> None:
        """End the watch with 410, so that the client must list again and never gets what was withheld."""
        self._last_words = self._format.error(status(410, self.call))
        self.cut()

    def hurry(self) -> None:
        """Deliver what is still delayed."""
        self._hurry.set()
        self._hurry = asyncio.Event()
        for _ in range(self._queue.qsize()):
            item = self._queue.get_nowait()
            self._queue.put_nowait(item and (0, item[1]))

    async def _read(self) -> None:
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            async for chunk in self._upstream.content.iter_any():
                for event in self._format.split(chunk):
                    delay = self._disturb(event)
                    if not self._is_withholding:
                        await self._queue.put((time.monotonic() + delay, event))
        await self._queue.put(None)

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
                    self._is_withholding = True
        return delay
