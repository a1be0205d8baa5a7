"""Answers HTTP for a `will_serve` rule, on one connection at a time. The client's first byte tells if it speaks TLS."""

import asyncio
import base64
import contextlib
import logging
import socket
import ssl
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from aiohttp import web

from harness.api.client import ApiError, Object
from harness.api.discovery import SECRETS
from harness.arguments import require
from harness.errors import HarnessError
from harness.network import placeholders
from harness.network.routes import HttpReply, HttpRequest, Routes, check_routes, reply_to
from harness.timeline.entries import NetworkCall, Version

if TYPE_CHECKING:
    from harness.network.network import Network

_TLS_HANDSHAKE = b"\x16"
_HANDLERS = ThreadPoolExecutor(64)  # a test's functions may block, and must not use up the loop's few threads
_SILENT = logging.Logger("harness.network", logging.CRITICAL)  # a killed controller cuts its connections


@dataclass(frozen=True, eq=False, kw_only=True)
class ServeRule:
    """What one `will_serve` promises."""

    title: str
    port: int
    routes: Routes
    namespace: str  # the test's
    tls: str | None = None
    handle_of: Callable[[Version], object] | None = None  # gives a test's function its `request.pod`

    def __post_init__(self) -> None:
        if type(self.port) is not int or not 0 < self.port < 65536:
            raise HarnessError(f"will_serve takes a port from 1 to 65535 first, not {self.port!r}.")
        check_routes(self.routes)
        require("will_serve(tls=)", self.tls, str | None, 'tls="db-server", the name of a Secret')


class Serving:
    """One connection to a pod or an outside host. Of several rules for its port, the newest with a route answers."""

    def __init__(self, network: "Network", dial: NetworkCall, pod: Version | None, rules: list[ServeRule]) -> None:
        self._network, self._dial, self._pod, self._rules = network, dial, pod, rules

    async def serve(self, own: socket.socket) -> None:
        server = web.Server(self._handle, access_log=None, logger=_SILENT, auto_decompress=True)
        try:
            first = await _first_byte(own)
            if not first:
                return own.close()
            tls = await self._tls() if first == _TLS_HANDSHAKE else None
            await asyncio.get_running_loop().connect_accepted_socket(server, own, ssl=tls)
        except HarnessError as error:
            own.close()
            self._network.record(replace(self._dial, why=str(error), lacks="certificate"))
        except OSError as error:
            own.close()
            if isinstance(error, ssl.SSLError):
                why = f"its certificate was not accepted ({error.reason})"
                self._network.record(replace(self._dial, why=why, lacks="certificate"))
        return None

    async def _tls(self) -> ssl.SSLContext:
        rule = next((each for each in self._rules if each.tls), None)
        if not rule or not rule.tls:
            return self._network.certificate_for(self._dial.host)
        name = placeholders.fill(rule.tls, self._pod.object) if self._pod else rule.tls
        try:
            path = SECRETS.path(self._dial.namespace or rule.namespace, name)
            return _context_from(await self._network.recorder.api.request("GET", path))
        except (ApiError, KeyError, ssl.SSLError):
            raise HarnessError(f"there is no Secret {name} with a tls.crt and a tls.key to serve") from None

    async def _handle(self, incoming: web.BaseRequest) -> web.StreamResponse:
        network = self._network
        call = replace(self._dial, kind="http", method=incoming.method, path=incoming.path)
        with network.in_flight(call.actor):
            if incoming.headers.get("Expect", "").lower() == "100-continue":
                await incoming.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                incoming.writer.output_size = 0
            body = await incoming.content.read()
            if fault := network.failing(call):
                network.record(replace(call, code=fault.code, fault=fault.title))
                return web.Response(status=fault.code, text=fault.message or "kube-harness failed this on purpose")
            request = HttpRequest(call.method, call.host, call.path, dict(incoming.query), incoming.headers, body)
            call, reply = await asyncio.get_running_loop().run_in_executor(_HANDLERS, self._answer, call, request)
            if reply.code < 400 and await network.loses_reply(call):
                if incoming.transport:
                    incoming.transport.abort()
            else:
                network.record(call)
        return web.Response(status=reply.code, body=reply.body, headers={"Content-Type": reply.media})

    def _answer(self, call: NetworkCall, request: HttpRequest) -> tuple[NetworkCall, HttpReply]:
        """On a thread, since a test's function may use the cluster."""
        for rule in self._rules:
            pod = rule.handle_of(self._pod) if rule.handle_of and self._pod else None
            try:
                reply = reply_to(replace(request, pod=pod), rule.routes)
            except BaseException as error:  # pytest's own failures are no Exceptions
                why = f'the function of "{rule.title}" failed: {error!r}'
                self._network.recorder.timeline.owe(lambda why=why: f"On {call.target}, {why}")  # type: ignore[misc]
                return replace(call, code=500, why=why, lacks="function"), HttpReply(500, why.encode(), "text/plain")
            if reply:
                return replace(call, code=reply.code, was_answered=True), reply
        complaint = HttpReply(404, b"kube-harness: no route answers this request\n", "text/plain")
        return replace(call, code=404, why="no route answers it", lacks="route"), complaint


async def _first_byte(own: socket.socket) -> bytes:
    """It stays to be read."""
    has_come = asyncio.Event()
    asyncio.get_running_loop().add_reader(own, has_come.set)
    try:
        await has_come.wait()
    finally:
        asyncio.get_running_loop().remove_reader(own)
    with contextlib.suppress(OSError):
        return own.recv(1, socket.MSG_PEEK)
    return b""


def _context_from(secret: Object) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:  # the only way in which Python takes a key
        file.write(b"\n".join(base64.b64decode(secret["data"][key]) for key in ("tls.crt", "tls.key")))
        file.flush()
        context.load_cert_chain(file.name)
    return context
