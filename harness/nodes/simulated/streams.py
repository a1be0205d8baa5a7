"""The input and outputs of one `exec`, over either wire protocol."""

import abc
import asyncio
import enum
from collections.abc import Mapping

from harness.nodes.simulated.framing import CHUNK, Spdy, WebSocket

V4, V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"
_CLOSING = 255  # in V5, a message on this channel names another that has ended


class Channel(enum.IntEnum):
    """WebSocket clients know a channel by its number, and SPDY clients by its name."""

    STDIN = 0
    STDOUT = 1
    STDERR = 2
    ERROR = 3
    RESIZE = 4


class Streams(abc.ABC):
    """The channels of one command, on one upgraded connection."""

    def __init__(self, channels: set[Channel]) -> None:
        self._channels = channels
        self.are_open = asyncio.Event()
        self.has_more_input: asyncio.Queue[bool] = asyncio.Queue()  # True for each piece of stdin, False at its end

    def send(self, channel: Channel, data: bytes) -> None:
        if channel in self._channels:
            for start in range(0, len(data), CHUNK):
                self._send(channel, data[start : start + CHUNK])

    @abc.abstractmethod
    def agree(self, headers: Mapping[str, str]) -> dict[str, str] | None:
        """The headers that accept the upgrade, or None if the client offers no protocol that we speak."""

    @abc.abstractmethod
    async def listen(self) -> None:
        """Read until the client has finished."""

    @abc.abstractmethod
    def end(self) -> None: ...

    @abc.abstractmethod
    def _send(self, channel: Channel, data: bytes) -> None: ...


class WebSocketStreams(Streams):
    """Each message names its channel."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, channels: set[Channel]) -> None:
        super().__init__(channels)
        self._socket = WebSocket(reader, writer)

    def agree(self, headers: Mapping[str, str]) -> dict[str, str] | None:
        return WebSocket.agree(headers, (V4, V5))

    async def listen(self) -> None:
        # A kubelet opens with an empty message, which some clients wait for.
        self._send(min(self._channels - {Channel.STDIN}), b"")
        self.are_open.set()
        async for channel, data in self._socket.pieces():
            if channel == Channel.STDIN:
                self.has_more_input.put_nowait(True)
            elif channel == _CLOSING and data == bytes([Channel.STDIN]):
                self.has_more_input.put_nowait(False)

    def end(self) -> None:
        self._socket.close()

    def _send(self, channel: Channel, data: bytes) -> None:
        self._socket.send(channel, data)


class SpdyStreams(Streams):
    """The client opens one stream for each channel, and names it in a header."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, channels: set[Channel]) -> None:
        super().__init__(channels)
        self._spdy = Spdy(reader, writer)
        self._ids: dict[Channel, int] = {}

    def agree(self, headers: Mapping[str, str]) -> dict[str, str] | None:
        return Spdy.agree(headers, V4)

    async def listen(self) -> None:
        async for frame in self._spdy.frames():
            if frame.headers is not None:
                for channel in self._channels:
                    if channel.name.lower() == frame.headers.get("streamtype"):
                        self._ids[channel] = frame.stream
                if self._ids.keys() == self._channels:
                    self.are_open.set()
            elif frame.stream == self._ids.get(Channel.STDIN):
                self.has_more_input.put_nowait(not frame.is_last)

    def end(self) -> None:
        for stream in self._ids.values():
            self._spdy.finish(stream)

    def _send(self, channel: Channel, data: bytes) -> None:
        self._spdy.send(self._ids[channel], data)
