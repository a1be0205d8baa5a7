"""Upgraded connections (exec, attach, port-forward). They are not HTTP, so bytes are copied both ways."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from yarl import URL

from harness.api.endpoint import Endpoint


class _Pipe(asyncio.Protocol):
    """Writes what it receives to the other end, no faster than that end takes it."""

    def __init__(self, other: asyncio.Transport, closed: asyncio.Event) -> None:
        self._other, self._closed = other, closed

    def data_received(self, data: bytes) -> None:
        self._other.write(data)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


class _Answer(_Pipe):
    """The server's side, whose first line tells whether it agreed."""

    on_code: Callable[[int], None] | None = None

    def data_received(self, data: bytes) -> None:
        if self.on_code:
            self.on_code(int(data.split(maxsplit=2)[1]))
            self.on_code = None
        super().data_received(data)


async def tunnel(request: web.BaseRequest, endpoint: Endpoint, on_code: Callable[[int], None]) -> None:
    client, url, closed = request.transport, URL(endpoint.url), asyncio.Event()
    assert client and url.host and url.port
    answer = _Answer(client, closed)
    answer.on_code = on_code
    server, _ = await asyncio.get_running_loop().create_connection(
        lambda: answer,
        url.host,
        url.port,
        ssl=endpoint.anonymous_tls,
        server_hostname=endpoint.server_name or url.host,
    )
    headers = [(name, value) for name, value in request.headers.items() if name.lower() != "host"]
    lines = [
        f"{request.method} {url.raw_path.rstrip('/')}{request.raw_path} HTTP/1.1",
        f"Host: {url.raw_authority}",
    ]
    lines += [f"{name}: {value}" for name, value in headers]
    lines += ["Connection: close"]  # if the upgrade is refused, no later request may slip past the proxy
    http = client.get_protocol()
    client.set_protocol(_Pipe(server, closed))
    try:
        server.write("\r\n".join([*lines, "", ""]).encode())
        await closed.wait()
    finally:
        server.close()
        client.set_protocol(http)
        if client.is_closing():
            asyncio.get_running_loop().call_soon(http.connection_lost, None)
        client.close()
