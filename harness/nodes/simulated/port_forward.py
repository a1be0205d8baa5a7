"""Port forwarding to a simulated pod. Each connection has two streams: one for its data, and one for why it failed."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable

from harness.nodes.simulated.framing import BROKEN, CHUNK, Spdy, WebSocket

SPDY_PROTOCOL = "portforward.k8s.io"

OpenPort = Callable[[int], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]
_Inbox = asyncio.Queue[bytes | None]  # what the client has sent on one connection, and None at its end


async def forward_over_spdy(spdy: Spdy, open_port: OpenPort) -> None:
    """The client opens a pair of streams for each connection, the one for errors first."""
    error_streams: dict[str, int] = {}
    inboxes: dict[int, _Inbox] = {}
    connections = []

    async def connect(port: int, stream: int, error_stream: int) -> None:
        failure = await _relay(open_port, port, inboxes[stream], functools.partial(spdy.send, stream))
        del inboxes[stream]
        if failure:
            spdy.send(error_stream, failure)
        spdy.finish(stream)
        spdy.finish(error_stream)

    try:
        async for frame in spdy.frames():
            headers = frame.headers or {}
            request = headers.get("requestid", "")
            if headers.get("streamtype") == "error":
                error_streams[request] = frame.stream
            elif headers.get("port", "").isdecimal() and request in error_streams:
                inboxes[frame.stream] = _Inbox()
                connection = connect(int(headers["port"]), frame.stream, error_streams.pop(request))
                connections.append(asyncio.create_task(connection))
            elif frame.stream in inboxes:
                inboxes[frame.stream].put_nowait(frame.data)
                if frame.is_last:
                    inboxes[frame.stream].put_nowait(None)
    finally:
        for task in connections:
            task.cancel()


async def forward_over_websocket(socket: WebSocket, ports: list[int], open_port: OpenPort) -> None:
    """The request names the ports, and each gets one connection, on two channels that begin with its number."""
    inboxes = {2 * index: _Inbox() for index in range(len(ports))}

    async def connect(channel: int, port: int) -> None:
        for each in (channel, channel + 1):
            socket.send(each, port.to_bytes(2, "little"))
        failure = await _relay(open_port, port, inboxes[channel], functools.partial(socket.send, channel))
        if failure:
            socket.send(channel + 1, failure)

    async def connect_all() -> None:
        await asyncio.gather(*map(connect, inboxes, ports))
        socket.close()

    connections = asyncio.create_task(connect_all())
    try:
        async for channel, data in socket.pieces():
            if channel in inboxes:
                inboxes[channel].put_nowait(data)
    finally:
        connections.cancel()


async def _relay(open_port: OpenPort, port: int, inbox: _Inbox, send: Callable[[bytes], None]) -> bytes:
    """Pass data both ways until the pod's end closes. Returns why there was no connection, if there was none."""
    try:
        reader, writer = await open_port(port)
    except OSError as error:
        return f"error forwarding port {port}: {error}".encode()

    async def pass_on_input() -> None:
        with contextlib.suppress(OSError):
            while (data := await inbox.get()) is not None:
                writer.write(data)
                await writer.drain()
            writer.write_eof()

    passing = asyncio.create_task(pass_on_input())
    try:
        with contextlib.suppress(*BROKEN):
            while data := await reader.read(CHUNK):
                send(data)
    finally:
        passing.cancel()
        writer.close()
    return b""
