"""Passes TCP connections on to a loopback port, for callers in containers, to whom our loopback is closed."""

import asyncio
import contextlib

from harness.host import loop
from harness.host.ports import LOOPBACK


class Relay:
    def __init__(self, host: str, target: int) -> None:
        self._target = target
        self._server = loop.run(asyncio.start_server(self._join, host, 0))
        self.port: int = self._server.sockets[0].getsockname()[1]

    def close(self) -> None:
        loop.call(self._server.close)

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._target)
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
