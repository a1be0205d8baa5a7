"""The TLS proxy in front of the API server. It records each request, and applies the faults to the controller's.

It passes on the controller's own credentials, and lends it none. Bodies go through unchanged, in any encoding.
The programs that a test runs come in by a gate of their own, as an administrator, so that their writes are known.
"""

import asyncio
import contextlib
import dataclasses
import functools
import gzip
import secrets
import ssl
import traceback
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp import web
from yarl import URL

from harness.api import noise
from harness.api.calls import WRITES, Call
from harness.api.client import ApiError, Object, Sent
from harness.api.discovery import LEASES
from harness.host import loop
from harness.proxy.gate import LONGEST_LINE, Gate
from harness.proxy.rules import DelayWatch, Forward, MissEvents, Reply, Rule
from harness.proxy.statuses import status
from harness.proxy.tunnel import tunnel
from harness.proxy.watches import Watch
from harness.proxy.wire import Gist, states_in, summarize, uids_in
from harness.timeline.entries import CLUSTER, TEST, Request, Write
from harness.timeline.recorder import Recorder

_HOP_BY_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "content-length", "expect", "te"}
_HANDSHAKE = {"upgrade", *(f"sec-websocket-{name}" for name in ("key", "version", "protocol", "extensions"))}
_STREAMS = ("log", "proxy")
_LONGEST_MESSAGE = 2000


class Proxy:
    """Its methods run on the loop, but for the constructor, `gate`, `is_writing` and `close`."""

    def __init__(self, recorder: Recorder, on_create: Callable[[str], Awaitable[None]] | None = None) -> None:
        """`on_create` hears the path of each object that the controller creates, before the controller does."""
        self._on_create = on_create
        self._recorder = recorder
        self._endpoint = recorder.api.endpoint
        self.rules: list[Rule] = []
        # It opens the test's gate. Where the administrator has a certificate instead, the server ignores it.
        self.test_token = (self._endpoint.authorization() or secrets.token_urlsafe(32)).rpartition(" ")[2]
        self._gates: dict[str, Gate] = {}
        self._under_way: set[_Exchange] = set()  # the controller's writes, also those that a fault holds
        self._unrecorded: set[_Exchange] = set()  # writes that the server may have carried out already
        self._forwarding: list[_Exchange] = []
        self._anonymous = loop.call(_session, self._endpoint.anonymous_tls)
        self._administrator = loop.call(_session, self._endpoint.admin_tls)

    def gate(self, actor: str) -> Gate:
        """A process's gate begins barred. That of TEST is always open, and no fault acts on it."""

        def build() -> None:
            gate = self._gates[actor] = Gate(actor, self._handle)
            gate.is_open = actor == TEST
            gate.rules += [rule for rule in self.rules if rule.acts_on(actor)]

        if actor not in self._gates:
            loop.call(build)
        return self._gates[actor]

    def close(self) -> None:
        async def shut_down() -> None:
            for gate in self._gates.values():
                gate.close()
            await self._anonymous.close()
            await self._administrator.close()

        loop.run(shut_down())

    def is_writing(self) -> bool:
        """Whether the controller waits for the answer to a write. A slow or held write is not silence."""
        return bool(self._under_way)

    def forwarder(self) -> str:
        """Who last asked the API server for a way to a pod or a Service, and still has it. A node can't tell."""
        actor = self._forwarding[-1].gate.actor if self._forwarding else TEST
        return CLUSTER if actor == TEST else actor

    async def drain(self) -> None:
        """Return once the writes now at the server are in the record. Their effects can get there first."""
        for exchange in list(self._unrecorded):
            await exchange.recorded.wait()

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        for gate in self._gates.values():
            if rule.acts_on(gate.actor):
                gate.rules.append(rule)
                for watch in gate.watches:
                    watch.meet(rule)

    def remove(self, rule: Rule) -> None:
        if rule not in self.rules:
            return
        self.rules.remove(rule)
        rule.end()
        for gate in self._gates.values():
            if rule in gate.rules:
                gate.rules.remove(rule)
                if isinstance(rule, MissEvents):
                    gate.lose_history(rule)
                elif isinstance(rule, DelayWatch) and rule.is_cut_short:
                    for watch in gate.watches:
                        watch.hurry()

    def watches(self) -> list[Watch]:
        """The controller's, that are open."""
        return [watch for gate in self._gates.values() if gate.actor != TEST for watch in gate.watches]

    def clear(self) -> None:
        for rule in list(self.rules):
            self.remove(rule)
        for gate in self._gates.values():
            gate.calm()

    async def _handle(self, gate: Gate, request: web.BaseRequest) -> web.StreamResponse:
        call = Call.parse(request.method, request.path, request.query)
        call.actor = gate.actor
        token = request.headers.get("Authorization", "").rpartition(" ")[2]
        if not token or (gate.actor == TEST and not secrets.compare_digest(token.encode(), self.test_token.encode())):
            return _response(Reply.refusal(status(401, call)))
        await gate.admit()
        body = await request.content.read() if request.body_exists and "Upgrade" not in request.headers else b""
        if call.verb == "create" and not call.name:
            call.name = summarize(body).name
        elif call.subresource == "status":
            call.states = states_in(body)
        call.is_lock = noise.is_lock(call.group, call.plural, body)
        exchange = _Exchange(gate, request, call, body, self._recorder.timeline.now())
        if call.subresource in ("portforward", "proxy"):
            self._forwarding.append(exchange)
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
                await self._tunnel(exchange)
            return _response(reply)
        finally:
            if exchange in self._forwarding:
                self._forwarding.remove(exchange)
            if exchange.stream:
                exchange.stream.close()

    async def _exchange(self, exchange: "_Exchange") -> Reply:
        gate, call = exchange.gate, exchange.call
        self._recorder.timeline.scope.extend(call, is_the_controllers=gate.actor != TEST)
        if call.is_write and gate.actor != TEST:
            self._under_way.add(exchange)
        try:
            await self._foresee_creation(exchange)
            forward: Forward = functools.partial(self._forward, exchange)
            if gate.actor == TEST and call.verb in WRITES:
                forward = functools.partial(self._recorder.timeline.outage.bridge, forward, lambda reply: reply.code)
            exchange.rules = list(gate.rules)
            for rule in reversed(exchange.rules):
                if rule.matches(call):
                    forward = functools.partial(rule.intercept, call, forward)
            reply = await forward() if gate.is_open else Reply(0, lost=True)
            if reply.code != 101 and (reply.code or gate.is_open):
                self._record(exchange, reply)
            return reply
        except Exception:
            self._break_down(call)
            return Reply(0, lost=True)
        finally:
            self._under_way.discard(exchange)
            self._unrecorded.discard(exchange)
            exchange.recorded.set()

    async def _foresee_creation(self, exchange: "_Exchange") -> None:
        """A fault aimed at `create` must know whether an apply will create before the server can say so."""
        call = exchange.call
        if call.verb != "patch" or call.subresource or "apply-patch" not in exchange.request.content_type:
            return
        as_creation = dataclasses.replace(call, creates=True)
        if any(rule.matches(as_creation) and not rule.matches(call) for rule in exchange.gate.rules):
            try:
                await self._recorder.api.exchange("GET", call.object_path)
            except ApiError as error:
                call.creates = error.code == 404

    async def _forward(self, exchange: "_Exchange") -> Reply:
        request, call = exchange.request, exchange.call
        if not exchange.gate.is_open or not request.transport or request.transport.is_closing():
            return Reply(0, lost=True)
        # A watch over WebSocket is a plain one towards the server, so that faults reach its events.
        if "Upgrade" in request.headers and call.verb != "watch":
            return Reply(101)
        if call.verb in WRITES:
            self._unrecorded.add(exchange)
        dropped = _HOP_BY_HOP | _HANDSHAKE | {"accept-encoding"} if call.verb == "watch" else _HOP_BY_HOP
        session = self._administrator if exchange.gate.actor == TEST else self._anonymous
        try:
            upstream = await session.request(
                request.method,
                self._url_for(exchange),
                headers=[(name, value) for name, value in request.headers.items() if name.lower() not in dropped],
                data=exchange.body or None,
                allow_redirects=False,
                server_hostname=self._endpoint.server_name,
            )
            headers = [(name, value) for name, value in upstream.headers.items() if name.lower() not in _HOP_BY_HOP]
            if upstream.ok and (call.verb == "watch" or call.subresource in _STREAMS):
                exchange.stream = upstream
                return Reply(upstream.status, headers)
            async with upstream:
                reply = Reply(upstream.status, headers, await upstream.read())
            if reply.code == 201 and call.stores and not call.subresource:
                call.creates = True
                await self._tell_of_creation(call, reply)
            return reply
        except (aiohttp.ClientError, TimeoutError):
            return Reply(0, lost=True)

    def _url_for(self, exchange: "_Exchange") -> URL:
        url = URL(self._endpoint.url + exchange.request.raw_path, encoded=True)
        for rule in exchange.gate.rules:
            if rule.matches(exchange.call) and (parameters := rule.rewrite(exchange.call)):
                url = url.update_query(parameters)
        return url

    async def _tell_of_creation(self, call: Call, reply: Reply) -> None:
        if self._on_create:
            path = call.object_path
            if call.verb == "create":
                path += f"/{call.name or _gist(reply).name}"
            with contextlib.suppress(ApiError):
                await self._on_create(path)

    async def _tunnel(self, exchange: "_Exchange") -> None:
        endpoint = self._endpoint
        if exchange.gate.actor == TEST:
            endpoint = dataclasses.replace(endpoint, anonymous_tls=endpoint.admin_tls)
        await tunnel(exchange.request, endpoint, lambda code: self._record(exchange, Reply(code)))

    async def _stream(
        self, exchange: "_Exchange", upstream: aiohttp.ClientResponse, reply: Reply
    ) -> web.StreamResponse:
        response = web.StreamResponse(status=reply.code, headers=reply.headers)
        if exchange.call.verb == "watch":
            watch = Watch(exchange.call, exchange.request, upstream, exchange.gate.rules)
            exchange.gate.add_watch(watch)
            for rule in exchange.gate.rules:
                if rule not in exchange.rules:
                    watch.meet(rule)
            try:
                return await watch.serve(response)
            except Exception:
                self._break_down(exchange.call)
                raise
            finally:
                exchange.gate.watches.discard(watch)
        with contextlib.suppress(ConnectionError):
            await response.prepare(exchange.request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
        return response

    def _break_down(self, call: Call) -> None:
        """Or the controller would take our exception for a server's error, and the test for the controller's fault."""
        self._recorder.break_down(f"The harness's proxy failed on {call}: {traceback.format_exc()}")

    def _record(self, exchange: "_Exchange", reply: Reply) -> None:
        gate, call, timeline = exchange.gate, exchange.call, self._recorder.timeline
        about = _gist(reply) if reply.body and (call.verb in WRITES or reply.code >= 400) else Gist()
        fields: Object = dataclasses.asdict(call)
        fields |= {"at": timeline.now(), "code": reply.code}
        if call.verb != "deletecollection":
            fields["name"] = call.name or about.name
        if reply.code == 422:  # from a server that has no streaming lists; the list itself comes next
            fields["is_streamed_list"] = False
        if reply.code >= 400:
            fields["message"] = about.message[:_LONGEST_MESSAGE]
        # A deletion's reply, and that of a subresource such as a binding, don't tell of a version that a watch sees.
        elif call.stores and call.verb in ("create", "update", "patch") and call.subresource in ("", "status"):
            fields |= {"uid": about.uid, "revision": about.revision}
            if about.revision and (call.is_lock or (call.group, call.resource) == (LEASES.group, LEASES.plural)):
                path = f"{call.object_path}/{fields['name']}" if call.verb == "create" else call.object_path
                gate.locks[path] = about.revision
        if gate.actor != TEST:
            uids = uids_in(exchange.body) if reply.code == 403 else ()
            timeline.add(
                Request(**fields, sent_at=exchange.sent_at, fault=reply.fault, is_injected=reply.is_injected, uids=uids)
            )
        elif call.stores and 200 <= reply.code < 300:
            timeline.add(Write(**fields, sent=exchange.as_sent()))


class _Exchange:
    """One request, from its arrival until its answer is recorded."""

    def __init__(self, gate: Gate, request: web.BaseRequest, call: Call, body: bytes, sent_at: float) -> None:
        self.sent_at = sent_at
        self.gate = gate
        self.request = request
        self.call = call
        self.body = body
        self.rules: list[Rule] = []  # those that were in force when it was sent on
        self.stream: aiohttp.ClientResponse | None = None
        self.recorded = asyncio.Event()

    def as_sent(self) -> Sent:
        media = self.request.content_type if self.body else "application/json"
        return Sent(self.request.method, self.request.path, dict(self.request.query), media, self.body)


def _session(tls: ssl.SSLContext) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls, limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        max_field_size=LONGEST_LINE,
        skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
    )


def _gist(reply: Reply) -> Gist:
    return summarize(gzip.decompress(reply.body) if ("Content-Encoding", "gzip") in reply.headers else reply.body)


def _response(reply: Reply) -> web.Response:
    return web.Response(status=reply.code or 502, headers=reply.headers, body=reply.body)
