"""The two wire protocols of `exec`, as far as a kubelet that only answers needs them: SPDY/3.1 and WebSocket.

client-go speaks SPDY, and the API server translates the newest WebSocket protocol into it. Older WebSocket clients
are passed through. aiohttp can't hand over a connection for SPDY, so both are framed here.
"""

import abc
import asyncio
import base64
import enum
import hashlib
import struct
import zlib
from collections.abc import Mapping

V4, V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"
_CHUNK = 32 * 1024


class Channel(enum.IntEnum):
    """WebSocket clients know a channel by its number, and SPDY clients by its name."""

    STDIN = 0
    STDOUT = 1
    STDERR = 2
    ERROR = 3
    RESIZE = 4


class Streams(abc.ABC):
    """The channels of one command, on one upgraded connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, channels: set[Channel]) -> None:
        self._reader, self._writer, self._channels = reader, writer, channels
        self.are_open = asyncio.Event()
        self.has_more_input: asyncio.Queue[bool] = asyncio.Queue()  # True for each piece of stdin, False at its end

    def send(self, channel: Channel, data: bytes) -> None:
        if channel in self._channels:
            for start in range(0, len(data), _CHUNK):
                self._send(channel, data[start : start + _CHUNK])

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


_CLOSE, _PING, _PONG, _BINARY, _CONTINUATION = 0x8, 0x9, 0xA, 0x2, 0x0
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_END_OF_INPUT = bytes([255, Channel.STDIN])


class WebSocketStreams(Streams):
    """RFC 6455. The first byte of each message is its channel."""

    def agree(self, headers: Mapping[str, str]) -> dict[str, str] | None:
        offered = headers.get("sec-websocket-protocol", "").replace(",", " ").split()
        spoken = [protocol for protocol in offered if protocol in (V4, V5)]
        if not spoken:
            return None
        proof = hashlib.sha1((headers.get("sec-websocket-key", "") + _WEBSOCKET_GUID).encode()).digest()
        return {
            "Upgrade": "websocket",
            "Sec-WebSocket-Accept": base64.b64encode(proof).decode(),
            "Sec-WebSocket-Protocol": spoken[0],
        }

    async def listen(self) -> None:
        # A kubelet opens with an empty message, which some clients wait for.
        self._send(min(self._channels - {Channel.STDIN}), b"")
        self.are_open.set()
        while True:
            opcode, payload = await self._read_frame()
            if opcode == _CLOSE:
                return
            if opcode == _PING:
                self._write_frame(_PONG, payload)
            elif opcode == _CONTINUATION or payload[:1] == bytes([Channel.STDIN]):
                self.has_more_input.put_nowait(True)
            elif payload == _END_OF_INPUT:
                self.has_more_input.put_nowait(False)

    def end(self) -> None:
        self._write_frame(_CLOSE, struct.pack("!H", 1000))

    def _send(self, channel: Channel, data: bytes) -> None:
        self._write_frame(_BINARY, bytes([channel]) + data)

    def _write_frame(self, opcode: int, payload: bytes) -> None:
        size = bytes([len(payload)]) if len(payload) < 126 else struct.pack("!BH", 126, len(payload))
        self._writer.write(bytes([0x80 | opcode]) + size + payload)

    async def _read_frame(self) -> tuple[int, bytes]:
        """The payload is cut to 125 bytes: a ping has no more, and of input only the channel matters."""
        first, second = await self._reader.readexactly(2)
        size = second & 0x7F
        if size >= 126:
            size = int.from_bytes(await self._reader.readexactly(2 if size == 126 else 8))
        mask = await self._reader.readexactly(4) if second & 0x80 else bytes(4)
        masked = await self._reader.readexactly(size)
        return first & 0x0F, bytes(byte ^ mask[index % 4] for index, byte in enumerate(masked[:125]))


_CONTROL = 0x8003_0000  # the control bit and the version; the frame's type is added to it
_SYN_STREAM, _SYN_REPLY, _RESET, _SPDY_PING, _GO_AWAY = (_CONTROL + kind for kind in (1, 2, 3, 6, 7))
_FIN = 1
# SPDY/3 compresses headers with a dictionary that its specification fixes, byte for byte.
_WORDS = (
    "options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,allow,"
    "authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,"
    "content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,"
    "if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,"
    "proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
    "user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,"
    "keep-alive,origin"
)
_DICTIONARY = b"".join(len(word).to_bytes(4) + word.encode() for word in _WORDS.split(",")) + (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    b"203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized"
    b"403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable"
    b"Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT"
    b"chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,"
    b"text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0."
)


class SpdyStreams(Streams):
    """The client opens one stream for each channel, and names it in a header."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, channels: set[Channel]) -> None:
        super().__init__(reader, writer, channels)
        self._ids: dict[Channel, int] = {}
        self._inflater = zlib.decompressobj(zdict=_DICTIONARY)
        self._deflater = zlib.compressobj(zdict=_DICTIONARY)

    def agree(self, headers: Mapping[str, str]) -> dict[str, str] | None:
        if V4 not in headers.get("x-stream-protocol-version", ""):
            return None
        return {"Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": V4}

    async def listen(self) -> None:
        while True:
            head = await self._reader.readexactly(8)
            kind_or_id, flags = struct.unpack("!IB", head[:5])
            payload = await self._reader.readexactly(int.from_bytes(head[5:]))
            if kind_or_id == _GO_AWAY:
                return
            if kind_or_id == _SYN_STREAM:
                self._accept(payload)
            elif kind_or_id == _SPDY_PING:
                self._write_frame(_SPDY_PING, payload)
            elif kind_or_id == self._ids.get(Channel.STDIN):
                self.has_more_input.put_nowait(not flags & _FIN)

    def end(self) -> None:
        for stream in self._ids.values():
            self._write_frame(stream, b"", _FIN)

    def _send(self, channel: Channel, data: bytes) -> None:
        self._write_frame(self._ids[channel], data)

    def _accept(self, syn_stream: bytes) -> None:
        stream = syn_stream[:4]
        headers = _read_headers(self._inflater.decompress(syn_stream[10:]))
        for channel in self._channels:
            if channel.name.lower() == headers.get("streamtype"):
                self._ids[channel] = int.from_bytes(stream)
        no_headers = self._deflater.compress(bytes(4)) + self._deflater.flush(zlib.Z_SYNC_FLUSH)
        self._write_frame(_SYN_REPLY, stream + no_headers)
        if self._ids.keys() == self._channels:
            self.are_open.set()

    def _write_frame(self, kind_or_id: int, payload: bytes, flags: int = 0) -> None:
        self._writer.write(struct.pack("!IB", kind_or_id, flags) + len(payload).to_bytes(3) + payload)


def _read_headers(block: bytes) -> dict[str, str]:
    """A count, then names and values in turn, each after its length."""
    words = []
    position = 4
    while position < len(block):
        start = position + 4
        position = start + int.from_bytes(block[position:start])
        words.append(block[start:position].decode(errors="replace"))
    return dict(zip(words[::2], words[1::2], strict=False))
