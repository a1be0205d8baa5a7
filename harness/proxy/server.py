"""The TLS proxy between a controller and the API server. It records each request and applies the faults.

It passes on the caller's own credentials and has none to lend. Bodies go through unchanged, in any encoding.
"""

import asyncio
import contextlib
import functools
import gzip
import logging
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp import web
from yarl import URL

from harness.api.client import ApiError
from harness.host import loop
from harness.host.certificates import Authority
from harness.proxy.calls import WRITES, Call
from harness.proxy.rules import Fail, Forward, MissEvents, Reply, Rule
from harness.proxy.statuses import status
from harness.proxy.tunnel import tunnel
from harness.proxy.watches import Watch
from harness.proxy.wire import Gist, summarize, uids_in
from harness.timeline.entries import Request
from harness.timeline.recorder import Recorder

_HOP_BY_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "content-length", "expect", "te"}
_STREAMS = ("/log", "/proxy")
_LONGEST_MESSAGE = 2000

# A controller that is killed cuts its connections, which aiohttp would log into the user's test report.
_SILENT = logging.Logger("harness.proxy", logging.CRITICAL)


class Proxy:
    """Its methods run on the loop, but for the constructor, `port` and `close`."""

    def __init__(self, recorder: Recorder, on_create: Callable[[str], Awaitable[None]] | None = None) -> None:
        """`on_create` hears the path of each object that the controller creates, before the controller does."""
        self._on_create = on_create
        self._recorder, self._endpoint = recorder, recorder.api.endpoint
        self.rules: list[Rule] = []
        self.watches: set[Watch] = set()
        self.leases: dict[tuple[str, str], int] = {}  # the revision of the last write to each
        self.arrivals = 0
        self._unrecorded: set[_Exchange] = set()  # writes that the server may have carried out already
        self._is_open = False
        self._is_shut = asyncio.Event()
        self._listeners: dict[str, asyncio.Server] = {}
        loop.call(self._build)

    def port(self, host: str, authority: Authority, *more_names: str) -> int:
        """The port on which it listens at an address, from the first time that this is asked."""

        async def listen() -> asyncio.Server:
            tls = authority.server_context(host, *more_names)
            return await asyncio.get_running_loop().create_server(self._server, host, 0, ssl=tls)

        if host not in self._listeners:
            self._listeners[host] = loop.run(listen())
        return int(self._listeners[host].sockets[0].getsockname()[1])

    def close(self) -> None:
        async def shut_down() -> None:
            self.shut()
            for listener in self._listeners.values():
                listener.close()
            await self._session.close()

        loop.run(shut_down())

    async def drain(self) -> None:
        """Return once the writes now at the server are in the record. Their effects can get there first."""
        for exchange in list(self._unrecorded):
            await exchange.recorded.wait()

    def open(self) -> None:
        self._is_open = True
        self._is_shut.clear()

    def bar(self) -> None:
        """Leave new requests unanswered, so that a controller about to be killed has no last word."""
        self._is_open = False

    def shut(self) -> None:
        self.bar()
        self._is_shut.set()
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        for watch in self.watches:
            watch.cut()

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        if isinstance(rule, Fail):  # an open watch must come back in order to be refused
            for watch in self.watches:
                if rule.matches(watch.call):
                    watch.cut()

    def remove(self, rule: Rule) -> None:
        if rule in self.rules:
            self.rules.remove(rule)
            rule.end()
            for watch in self.watches:
                if isinstance(rule, MissEvents) and rule.on.matches(watch.call):
                    watch.expire()

    def clear(self) -> None:
        for rule in list(self.rules):
            self.remove(rule)
        for watch in self.watches:
            watch.hurry()

    def _build(self) -> None:
        self._server = web.Server(
            self._handle, handler_cancellation=True, access_log=None, logger=_SILENT, auto_decompress=False
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._endpoint.anonymous_tls, limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
        )

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        call = Call.parse(request.method, request.path, request.query)
        if "Authorization" not in request.headers:
            return _response(Reply.refusal(status(401, call)))
        if self._is_open:
            self.arrivals += 1
        else:
            await self._is_shut.wait()
        body = await request.content.read() if request.body_exists and "Upgrade" not in request.headers else b""
        if call.verb == "create" and not call.name:
            call.name = summarize(body).name
        exchange = _Exchange(request, call, body)
        try:
            if call.verb in WRITES:  # its outcome belongs in the record even if the caller dies meanwhile
                reply = await asyncio.shield(self._exchange(exchange))
            else:
                reply = await self._exchange(exchange)
            if reply.lost and request.transport:
                request.transport.abort()
            elif exchange.stream:
                return await self._stream(exchange, exchange.stream, reply)
            elif reply.code == 101:
                await tunnel(request, self._endpoint, lambda code: self._record(call, Reply(code)))
            return _response(reply)
        finally:
            if exchange.stream:
                exchange.stream.close()

    async def _exchange(self, exchange: "_Exchange") -> Reply:
        call = exchange.call
        forward: Forward = functools.partial(self._forward, exchange)
        for rule in reversed(self.rules):
            if rule.matches(call):
                forward = functools.partial(rule.intercept, call, forward)
        try:
            reply = await forward() if self._is_open else Reply(0, lost=True)
            if reply.code != 101 and (reply.code or self._is_open):
                self._record(call, reply, exchange.body, is_dry_run="dryRun" in exchange.request.query)
            return reply
        finally:
            self._unrecorded.discard(exchange)
            exchange.recorded.set()

    async def _forward(self, exchange: "_Exchange") -> Reply:
        request, call = exchange.request, exchange.call
        if not self._is_open or not request.transport or request.transport.is_closing():
            return Reply(0, lost=True)
        if "Upgrade" in request.headers:
            return Reply(101)
        if call.verb in WRITES:
            self._unrecorded.add(exchange)
        dropped = _HOP_BY_HOP | {"accept-encoding"} if call.verb == "watch" else _HOP_BY_HOP
        try:
            upstream = await self._session.request(
                request.method,
                URL(self._endpoint.url + request.raw_path, encoded=True),
                headers=[(name, value) for name, value in request.headers.items() if name.lower() not in dropped],
                data=exchange.body or None,
                allow_redirects=False,
                server_hostname=self._endpoint.server_name,
            )
            headers = [(name, value) for name, value in upstream.headers.items() if name.lower() not in _HOP_BY_HOP]
            if upstream.ok and (call.verb == "watch" or call.resource.endswith(_STREAMS)):
                exchange.stream = upstream
                return Reply(upstream.status, headers)
            async with upstream:
                reply = Reply(upstream.status, headers, await upstream.read())
            if reply.code == 201 and "/" not in call.resource and "dryRun" not in request.query:
                await self._tell_of_creation(call, reply)
            return reply
        except (aiohttp.ClientError, TimeoutError):
            return Reply(0, lost=True)

    async def _tell_of_creation(self, call: Call, reply: Reply) -> None:
        if self._on_create and (name := call.name or _summary(reply).name):
            with contextlib.suppress(ApiError):
                await self._on_create(f"{call.object_path}/{name}" if call.verb == "create" else call.object_path)

    async def _stream(
        self, exchange: "_Exchange", upstream: aiohttp.ClientResponse, reply: Reply
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=reply.code, headers=reply.headers)
        with contextlib.suppress(ConnectionError):
            if exchange.call.verb == "watch":
                watch = Watch(exchange.call, upstream, self.rules)
                self.watches.add(watch)
                try:
                    await response.prepare(exchange.request)
                    await watch.relay(response)
                finally:
                    self.watches.discard(watch)
            else:
                await response.prepare(exchange.request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
        return response

    def _record(self, call: Call, reply: Reply, body: bytes = b"", *, is_dry_run: bool = False) -> None:
        about = Gist()
        if reply.body and (call.verb in WRITES or reply.code >= 400):
            about = _summary(reply)
        # A deletion's reply, and a subresource's such as a token, don't tell of a version that a watch will see.
        is_version = call.verb in ("create", "update", "patch") and not is_dry_run
        is_version = is_version and call.resource.partition("/")[2] in ("", "status")
        if call.resource == "leases" and is_version and 200 <= reply.code < 300:
            self.leases[call.namespace, call.name or about.name] = about.revision
        timeline = self._recorder.timeline
        timeline.add(
            Request(
                at=timeline.now(),
                verb=call.verb,
                resource=call.resource,
                name=call.name or about.name,
                code=reply.code,
                message=about.message[:_LONGEST_MESSAGE] if reply.code >= 400 else "",
                group=call.group,
                namespace=call.namespace,
                revision=about.revision if is_version else 0,
                fault=reply.fault,
                uids=uids_in(body) if reply.code == 403 else (),
            )
        )


class _Exchange:
    def __init__(self, request: web.BaseRequest, call: Call, body: bytes) -> None:
        self.request, self.call, self.body = request, call, body
        self.stream: aiohttp.ClientResponse | None = None
        self.recorded = asyncio.Event()


def _summary(reply: Reply) -> Gist:
    return summarize(gzip.decompress(reply.body) if ("Content-Encoding", "gzip") in reply.headers else reply.body)


def _response(reply: Reply) -> web.Response:
    return web.Response(status=reply.code or 502, headers=reply.headers, body=reply.body)
