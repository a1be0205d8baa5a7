"""Passes TCP connections on to loopback ports, as a Service passes them on to its pods."""

import asyncio
import contextlib
from collections.abc import Callable

from harness.host import loop
from harness.host.ports import LOOPBACK


class Relay:
    def __init__(self, host: str, targets: Callable[[], list[int]]) -> None:
        """Each connection goes to the first of the targets that accepts it. `targets` is called on the loop."""
        self._targets = targets
        self._joined: set[asyncio.StreamWriter] = set()
        self._server = loop.run(asyncio.start_server(self._join, host, 0))
        self.port: int = self._server.sockets[0].getsockname()[1]

    def hang_up(self) -> None:
        """Cut the connections that are open. New ones are still passed on."""

        def cut() -> None:
            for writer in self._joined:
                writer.transport.abort()

        loop.call(cut)

    def close(self) -> None:
        loop.call(self._server.close)

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            for target in self._targets():
                try:
                    far_reader, far_writer = await asyncio.open_connection(LOOPBACK, target)
                except OSError:
                    continue
                self._joined.add(far_writer)
                try:
                    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
                finally:
                    self._joined.discard(far_writer)
                return


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
            await writer.drain()
