"""The embedded API server's only way to pods, Services and nodes: a socket file of ours.

Their addresses are made up, and on the real network they could be anybody's. So the server dials none of them. It
sends `CONNECT address:port` here, and the call is led to a process on loopback or to the simulated kubelet, or is
refused in words that the server passes on to its client. A webhook's `url:` does not come this way.
"""

import asyncio
import contextlib
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.api.client import Api, ApiError
from harness.clusters.embedded.flags import EGRESS_SOCKET
from harness.clusters.protocol import Router
from harness.host import loop
from harness.host.ledger import Ledger
from harness.host.ports import LOOPBACK
from harness.host.relay import pump
from harness.nodes.simulated.nodes import SimulatedNodes

_LONGEST_SOCKET_PATH = 100
_ELSEWHERE = "Use --harness-cluster=kind, or give the pods a rule such as will_serve"


class _NoWay(Exception):
    """Why a call leads nowhere."""


class Egress:
    def __init__(self, api: Api, ledger: Ledger) -> None:
        self.routers: list[Router] = []  # asked in turn for each new connection
        self.nodes: SimulatedNodes | None = None
        self._api, self._ledger = api, ledger
        self._tasks: loop.Tasks | None = None
        self._server: asyncio.Server | None = None
        self._to_services: set[asyncio.StreamWriter] = set()

    def open(self, on_breakdown: Callable[[str], None]) -> None:
        """The API server dials the socket afresh for each connection, so a later run can take a kept one over."""
        tasks = loop.Tasks(lambda error: on_breakdown(f"A call of the API server's broke the harness: {error!r}"))

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            tasks.spawn(self._serve(reader, writer))

        self._tasks = tasks
        listener = _bind(self._ledger.folder / EGRESS_SOCKET)
        self._server = loop.run(asyncio.start_unix_server(accept, sock=listener))

    def hang_up(self) -> None:
        """Cut the connections to Services. The API server reuses them, and would not notice a changed route."""

        def cut() -> None:
            for writer in self._to_services:
                writer.transport.abort()

        loop.call(cut)

    def close(self) -> None:
        if self._server and self._tasks:
            loop.call(self._server.close)
            loop.run(self._tasks.cancel())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            address = head.decode().split()[1]
            try:
                if self.nodes and address in self.nodes.kubelet_addresses:
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    await self.nodes.kubelet.serve(reader, writer)
                else:
                    await self._join_service(address, reader, writer)
            except (_NoWay, ApiError) as why:
                # Of a refusal, the API server quotes only the status line.
                writer.write(f"HTTP/1.1 503 {why}\r\nContent-Length: 0\r\n\r\n".encode())

    async def _join_service(self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await self._connect(address)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self._to_services.add(writer)
        try:
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
        finally:
            self._to_services.discard(writer)

    async def _connect(self, address: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            port = await self._route(address)
        except _NoWay:
            if self.nodes and self.nodes.dial:  # a rule may give a pod something that listens
                host, _, asked = address.rpartition(":")
                with contextlib.suppress(OSError):
                    return await self.nodes.dial(host, int(asked))
            raise
        try:
            return await asyncio.open_connection(LOOPBACK, port)
        except OSError:
            raise _NoWay(f"dial tcp {LOOPBACK}:{port}: connection refused") from None

    async def _route(self, address: str) -> int:
        host, _, port = address.rpartition(":")
        if host == LOOPBACK:  # a Node of the test's own, with a kubelet of its own
            return int(port)
        services = await self._api.request("GET", "/api/v1/services")
        for service in services["items"]:
            if service["spec"].get("clusterIP") != host:
                continue
            for router in self.routers:
                target = router(service, int(port))
                if target:
                    return target
            title = f"{service['metadata']['namespace']}/{service['metadata']['name']}"
            raise _NoWay(f"no endpoints serve the Service {title}, since simulated nodes run no images. {_ELSEWHERE}")
        raise _NoWay(f"nothing listens at {address}, since simulated nodes run no images. {_ELSEWHERE}")


def _bind(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        listener.bind(str(path))
        return listener
    # A socket's path has a limit, which a long TMPDIR passes. A link is a shorter way to the same folder.
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        link = Path(short, "link")
        link.symlink_to(path.parent)
        listener.bind(str(link / path.name))
    return listener
