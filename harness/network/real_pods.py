"""Leads a dial to a pod that really runs, by port forwarding. Its address means nothing on this machine."""

import asyncio
import contextlib

import aiohttp

from harness.api.client import Api, ApiError
from harness.host.loop import Tasks
from harness.network.connections import Refusal, Stream, joined_streams
from harness.timeline.entries import Version

_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\0", b"\1"
_REFUSAL_PATIENCE = 0.2  # a kubelet tells if nothing listens, but not if something does


async def forward(api: Api, tasks: Tasks, pod: Version, port: int) -> Stream:
    try:
        link = await api.websocket(f"{pod.path}/portforward", _PROTOCOL, ports=str(port))
    except ApiError as error:
        raise Refusal(f"port forwarding failed: {error}") from None
    first = b""
    for _ in (_DATA, _ERROR):  # each channel begins with its port
        await link.receive()
    with contextlib.suppress(TimeoutError):
        first = await asyncio.wait_for(_receive(link), _REFUSAL_PATIENCE)
        if not first:
            await link.close()
            raise Refusal("nothing listens on that port")
    stream, other_end = await joined_streams()
    tasks.spawn(_carry(link, await asyncio.open_connection(sock=other_end), first))
    return stream


async def _carry(link: aiohttp.ClientWebSocketResponse, stream: Stream, first: bytes) -> None:
    reader, writer = stream

    async def send() -> None:
        with contextlib.suppress(OSError, aiohttp.ClientError):
            while chunk := await reader.read(32768):
                await link.send_bytes(_DATA + chunk)
        await link.close()

    sending = asyncio.create_task(send())
    try:
        with contextlib.suppress(OSError):
            writer.write(first)
            while chunk := await _receive(link):
                writer.write(chunk)
                await writer.drain()
    finally:
        sending.cancel()
        writer.close()
        await link.close()


async def _receive(link: aiohttp.ClientWebSocketResponse) -> bytes:
    """Empty at the end, or at an error."""
    while True:
        message = await link.receive()
        if message.type != aiohttp.WSMsgType.BINARY or (message.data[:1] == _ERROR and message.data[1:]):
            return b""
        if message.data[1:]:
            return bytes(message.data[1:])
