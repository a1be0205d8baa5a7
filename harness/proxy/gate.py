"""One actor's way into the proxy: ports of its own, so that its requests are told from the others' and can be cut."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web

from harness.host import loop
from harness.host.certificates import Authority
from harness.proxy.rules import MissEvents, Rule
from harness.proxy.watches import Watch

# A controller that is killed cuts its connections, which aiohttp would log into the user's test report.
_SILENT = logging.Logger("harness.proxy", logging.CRITICAL)
LONGEST_LINE = 2**20 + 4096  # of a URL or a header, as in Go's server; aiohttp's own limit is 8,190 bytes


class Gate:
    """Its methods run on the loop, but for `port`."""

    def __init__(self, actor: str, handle: Callable[["Gate", web.BaseRequest], Awaitable[web.StreamResponse]]) -> None:
        self.actor = actor
        self.rules: list[Rule] = []
        self.watches: set[Watch] = set()
        self.locks: dict[str, int] = {}  # the revision of its last write to each leader lock, by path
        self._history_starts: dict[tuple[str, str], int] = {}  # no watch of a resource may resume before this
        self.arrivals = 0
        self.is_open = False
        self._is_shut = asyncio.Event()
        self._listeners: dict[str, asyncio.Server] = {}
        self._server = web.Server(
            functools.partial(handle, self),
            handler_cancellation=True,
            access_log=None,
            logger=_SILENT,
            auto_decompress=False,
            max_line_size=LONGEST_LINE,
            max_field_size=LONGEST_LINE,
        )

    def port(self, host: str, authority: Authority, *more_names: str) -> int:
        """The port on which it listens at an address, from the first time that this is asked."""

        async def listen() -> asyncio.Server:
            tls = authority.server_context(host, *more_names)
            return await asyncio.get_running_loop().create_server(self._server, host, 0, ssl=tls)

        if host not in self._listeners:
            self._listeners[host] = loop.run(listen())
        return int(self._listeners[host].sockets[0].getsockname()[1])

    async def admit(self) -> None:
        if self.is_open:
            self.arrivals += 1
        else:
            await self._is_shut.wait()

    def add_watch(self, watch: Watch) -> None:
        self.watches.add(watch)
        if 0 < watch.resumes_at < self._history_starts.get((watch.call.group, watch.call.plural), 0):
            watch.expire()

    def lose_history(self, rule: MissEvents) -> None:
        """As if etcd had compacted. Open watches expire, and so does any that resumes later from before the loss."""
        for resource, revision in rule.last_missed().items():
            self._history_starts[resource] = max(revision, self._history_starts.get(resource, 0))
        for watch in self.watches:
            if rule.on.matches(watch.call):
                watch.expire()

    def calm(self) -> None:
        """End what a test's faults have left behind."""
        self._history_starts.clear()
        for watch in self.watches:
            watch.hurry()

    def open(self) -> None:
        self.is_open = True
        self._is_shut.clear()

    def bar(self) -> None:
        """Leave new requests unanswered, so that a controller about to be killed has no last word."""
        self.is_open = False

    def shut(self) -> None:
        self.bar()
        self._is_shut.set()
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        for watch in self.watches:
            watch.cut()

    def close(self) -> None:
        self.shut()
        for listener in self._listeners.values():
            listener.close()
