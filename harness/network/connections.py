"""A connection that the harness carries. Each passes through here, so that any can be watched, faulted and cut."""

import asyncio
import contextlib
import socket
import struct
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from harness.network.allowed import Allowed
from harness.timeline.entries import Lack, NetworkCall

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CHUNK = 65536
_REPLY_PATIENCE = 1  # after this long, what was sent is taken to need no reply


@dataclass(eq=False)
class Caller:
    """A program on the host, as the network knows it."""

    actor: str  # CLUSTER for one that a rule runs
    namespace: str
    allowed: Allowed
    address: str = ""  # of its pod
    api_port: int = 0  # its way to the API server
    names: dict[str, str] = field(default_factory=dict)  # by address: the name in the cluster that last gave it
    real_names: dict[str, str] = field(default_factory=dict)  # the same, for allowed hosts


class Refusal(Exception):
    """Nothing answers a dial. `lacks` is what the test could add to change that."""

    def __init__(self, why: str, lacks: Lack = "") -> None:
        super().__init__(why)
        self.lacks = lacks


class Unhindered(Exception):
    """The program may make a dial by itself, to a real host."""


class Connection:
    """From a program, which is near, to whatever answers it, which is far."""

    def __init__(
        self, call: NetworkCall, near: Stream, far: Stream, loses_reply: Callable[[], Awaitable[bool]]
    ) -> None:
        """`loses_reply` is asked once, when the first reply to something that the program has sent comes."""
        self.call = call
        self._near, self._far = near, far
        self._loses_reply: Callable[[], Awaitable[bool]] | None = loses_reply
        self._asked_at: float | None = None

    @property
    def awaits_reply(self) -> bool:
        return self._asked_at is not None and time.monotonic() < self._asked_at + _REPLY_PATIENCE

    async def carry(self) -> None:
        """Return when it has ended. When the far side ends, the program gets what was sent, and then the end."""
        requests = asyncio.create_task(self._carry_requests())
        try:
            await self._carry_replies()
        except OSError:
            self.cut()
        finally:
            requests.cancel()
            self._near[1].close()
            self._far[1].close()

    def cut(self) -> None:
        """The program sees a reset."""
        with contextlib.suppress(OSError):
            reset = struct.pack("ii", 1, 0)
            self._near[1].get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
        self._near[1].transport.abort()
        self._far[1].transport.abort()

    async def _carry_requests(self) -> None:
        reader, writer = self._near[0], self._far[1]
        try:
            while chunk := await reader.read(_CHUNK):
                self._asked_at = time.monotonic()
                writer.write(chunk)
                await writer.drain()
            writer.write_eof()
        except OSError:
            self.cut()

    async def _carry_replies(self) -> None:
        reader, writer = self._far[0], self._near[1]
        while chunk := await reader.read(_CHUNK):
            if self._asked_at is not None and self._loses_reply:
                loses_reply, self._loses_reply = self._loses_reply, None
                if await loses_reply():
                    return self.cut()
            self._asked_at = None
            writer.write(chunk)
            await writer.drain()
        return None


async def joined_streams() -> tuple[Stream, socket.socket]:
    """A stream, and the socket at its other end, for what answers within the harness."""
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    return await asyncio.open_connection(sock=ours), theirs
