"""The two wire protocols of `exec` and port forwarding, as far as a kubelet needs them: SPDY/3.1 and WebSocket.

client-go speaks SPDY, and the API server translates the newest WebSocket protocols into it. Older WebSocket clients
are passed through. aiohttp can't hand over a connection for SPDY, so both are framed here.
"""

import asyncio
import base64
import hashlib
import struct
import zlib
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass

CHUNK = 32 * 1024  # the most that one frame may be given
BROKEN = (OSError, asyncio.IncompleteReadError, zlib.error)  # what reading raises when the client has gone

_CLOSE, _PING, _PONG, _BINARY, _CONTINUATION = 0x8, 0x9, 0xA, 0x2, 0x0
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class WebSocket:
    """The server's end of an RFC 6455 connection, on which the first byte of each message is its channel."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @staticmethod
    def agree(headers: Mapping[str, str], protocols: Collection[str]) -> dict[str, str] | None:
        """The headers that accept the upgrade, or None if the client offers none of the protocols."""
        offered = headers.get("sec-websocket-protocol", "").replace(",", " ").split()
        spoken = [protocol for protocol in offered if protocol in protocols]
        if not spoken:
            return None
        proof = hashlib.sha1((headers.get("sec-websocket-key", "") + _WEBSOCKET_GUID).encode()).digest()
        return {
            "Upgrade": "websocket",
            "Sec-WebSocket-Accept": base64.b64encode(proof).decode(),
            "Sec-WebSocket-Protocol": spoken[0],
        }

    async def pieces(self) -> AsyncIterator[tuple[int, bytes]]:
        """Each piece of data with its channel, until the client closes."""
        channel = 0
        while True:
            opcode, payload = await self._read_frame()
            if opcode == _CLOSE:
                return
            if opcode == _PING:
                self._write_frame(_PONG, payload)
            elif opcode == _CONTINUATION:
                yield channel, payload
            elif opcode != _PONG and payload:
                channel = payload[0]
                yield channel, payload[1:]

    def send(self, channel: int, data: bytes) -> None:
        self._write_frame(_BINARY, bytes([channel]) + data)

    def close(self) -> None:
        self._write_frame(_CLOSE, struct.pack("!H", 1000))

    def _write_frame(self, opcode: int, payload: bytes) -> None:
        size = bytes([len(payload)]) if len(payload) < 126 else struct.pack("!BH", 126, len(payload))
        self._writer.write(bytes([0x80 | opcode]) + size + payload)

    async def _read_frame(self) -> tuple[int, bytes]:
        first, second = await self._reader.readexactly(2)
        size = second & 0x7F
        if size >= 126:
            size = int.from_bytes(await self._reader.readexactly(2 if size == 126 else 8))
        mask = await self._reader.readexactly(4) if second & 0x80 else bytes(4)
        masked = await self._reader.readexactly(size)
        masks = (mask * (size // 4 + 1))[:size]
        return first & 0x0F, (int.from_bytes(masked) ^ int.from_bytes(masks)).to_bytes(size)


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


@dataclass(frozen=True)
class SpdyFrame:
    """News of one stream: that the client has opened it, with these headers, or has sent on it."""

    stream: int
    headers: dict[str, str] | None = None
    data: bytes = b""
    is_last: bool = False


class Spdy:
    """The server's end of a SPDY/3.1 connection. It accepts each stream that the client opens."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._inflater = zlib.decompressobj(zdict=_DICTIONARY)
        self._deflater = zlib.compressobj(zdict=_DICTIONARY)

    @staticmethod
    def agree(headers: Mapping[str, str], protocol: str) -> dict[str, str] | None:
        """The headers that accept the upgrade, or None if the client doesn't offer the protocol."""
        if protocol not in headers.get("x-stream-protocol-version", ""):
            return None
        return {"Upgrade": "SPDY/3.1", "X-Stream-Protocol-Version": protocol}

    async def frames(self) -> AsyncIterator[SpdyFrame]:
        """They end when the client goes away."""
        while True:
            head = await self._reader.readexactly(8)
            kind_or_id, flags = struct.unpack("!IB", head[:5])
            payload = await self._reader.readexactly(int.from_bytes(head[5:]))
            if kind_or_id == _GO_AWAY:
                return
            if kind_or_id == _SYN_STREAM:
                yield self._accept(payload)
            elif kind_or_id == _SPDY_PING:
                self._write_frame(_SPDY_PING, payload)
            elif kind_or_id == _RESET:
                yield SpdyFrame(int.from_bytes(payload[:4]), is_last=True)
            elif kind_or_id < _CONTROL:
                yield SpdyFrame(kind_or_id, data=payload, is_last=bool(flags & _FIN))

    def send(self, stream: int, data: bytes) -> None:
        self._write_frame(stream, data)

    def finish(self, stream: int) -> None:
        self._write_frame(stream, b"", _FIN)

    def _accept(self, syn_stream: bytes) -> SpdyFrame:
        stream = syn_stream[:4]
        headers = _read_headers(self._inflater.decompress(syn_stream[10:]))
        no_headers = self._deflater.compress(bytes(4)) + self._deflater.flush(zlib.Z_SYNC_FLUSH)
        self._write_frame(_SYN_REPLY, stream + no_headers)
        return SpdyFrame(int.from_bytes(stream), headers)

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
