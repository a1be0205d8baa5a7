"""What the API server finds when it calls a simulated node: `exec` is answered, and the rest is refused in words."""

import asyncio
import contextlib
import http
import json
import ssl
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from harness.api.client import Object
from harness.nodes.commands import INPUT_PATIENCE, Answer, Commands
from harness.nodes.simulated.pod_worker import PodWorker
from harness.nodes.simulated.streams import V4, Channel, SpdyStreams, Streams, WebSocketStreams

STAND_IN_IMAGE = "kube-harness/stand-in:simulated"
_CLIENT_PATIENCE = 30
_ELSEWHERE = "Use --harness-cluster=kind."
_ASKED_FOR_BY = {"input": Channel.STDIN, "output": Channel.STDOUT, "error": Channel.STDERR, "tty": Channel.RESIZE}
_LACKING = {"portForward": "port to forward to", "attach": "process to attach to"}


def why_no_log(pod: Object, container: str) -> str:
    """Empty for the stand-in, whose log is as empty on a real node."""
    for spec in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
        if spec["name"] == container and spec["image"] != STAND_IN_IMAGE:
            return f"Simulated nodes don't run {spec['image']}, so it has no log. {_ELSEWHERE}"
    return ""


@dataclass(frozen=True)
class _KubeletCall:
    """One request of the API server's, such as /exec/NAMESPACE/POD/CONTAINER?command=ls."""

    action: str
    target: list[str]
    query: dict[str, list[str]]
    headers: dict[str, str]

    @classmethod
    def parse(cls, head: bytes) -> "_KubeletCall":
        first, *lines = head.decode(errors="replace").strip().split("\r\n")
        url = urlsplit(first.split()[1])
        headers: dict[str, str] = {}
        for line in lines:
            name, _, value = line.partition(":")
            earlier = headers.get(name.lower())
            headers[name.lower()] = f"{earlier}, {value.strip()}" if earlier else value.strip()
        action, *target = unquote(url.path).strip("/").split("/")
        return cls(action, target, parse_qs(url.query, keep_blank_values=True), headers)

    @property
    def channels(self) -> set[Channel]:
        channels = {Channel.ERROR}
        for parameter, channel in _ASKED_FOR_BY.items():
            if self.query.get(parameter) == ["1"]:
                channels.add(channel)
        return channels - {Channel.STDERR} if Channel.RESIZE in channels else channels


class _Refusal(Exception):
    """The API server passes the text on to its client."""

    def __init__(self, text: str, code: int = 400) -> None:
        super().__init__(text)
        self.code = code


class Kubelet:
    def __init__(self, tls: ssl.SSLContext, commands: Commands, find: Callable[[str, str], PodWorker | None]) -> None:
        """`find` gives the worker of the pod with a namespace and a name."""
        self._tls, self._commands, self._find = tls, commands, find

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await writer.start_tls(self._tls)
        call = _KubeletCall.parse(await _read_head(reader))
        try:
            if call.action == "exec":
                await self._exec(call, reader, writer)
            elif call.action == "containerLogs":
                self._require_log(call)
                _reply(writer, 200, "")
            else:
                lacking = _LACKING.get(call.action, f"/{call.action} to ask for")
                raise _Refusal(f"Simulated nodes run no images, so there is no {lacking}. {_ELSEWHERE}")
        except _Refusal as refusal:
            _reply(writer, refusal.code, str(refusal))

    def _worker(self, call: _KubeletCall) -> PodWorker:
        worker = self._find(*call.target[:2]) if len(call.target) == 3 else None
        if worker is None:
            raise _Refusal("pod does not exist", 404)
        if not worker.is_reachable:
            raise _Refusal(f"Node/{worker.version.object['spec']['nodeName']} has failed, and does not answer.", 500)
        return worker

    def _require_log(self, call: _KubeletCall) -> None:
        why = why_no_log(self._worker(call).version.object, call.target[2])
        if why:
            raise _Refusal(why)

    async def _exec(self, call: _KubeletCall, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        worker = self._worker(call)
        container = call.target[2]
        if not worker.runs(container):
            raise _Refusal(f'container not found ("{container}")', 500)
        is_websocket = call.headers.get("upgrade", "").lower() == "websocket"
        streams = (WebSocketStreams if is_websocket else SpdyStreams)(reader, writer, call.channels)
        agreed = streams.agree(call.headers)
        if agreed is None:
            raise _Refusal(f"Simulated nodes answer exec over SPDY or WebSocket, in the protocol {V4} or later.")
        _write_head(writer, 101, {"Connection": "Upgrade", **agreed})
        listening = asyncio.create_task(_listen(streams))
        try:
            await asyncio.wait_for(streams.are_open.wait(), _CLIENT_PATIENCE)
            rules = await worker.rulebook()
            answer = self._commands.answer(worker.version, container, call.query.get("command", []), rules)
            await _deliver(answer, streams, call.channels)
            await asyncio.wait_for(listening, _CLIENT_PATIENCE)  # closing first could lose what it has yet to read
        finally:
            listening.cancel()


async def _listen(streams: Streams) -> None:
    with contextlib.suppress(OSError, asyncio.IncompleteReadError, zlib.error):
        await streams.listen()
    streams.has_more_input.put_nowait(False)


async def _deliver(answer: Answer, streams: Streams, channels: set[Channel]) -> None:
    if Channel.RESIZE in channels:  # a terminal has one output, and its own line endings
        streams.send(Channel.STDOUT, (answer.stdout + answer.stderr).replace(b"\n", b"\r\n"))
    else:
        streams.send(Channel.STDOUT, answer.stdout)
        streams.send(Channel.STDERR, answer.stderr)
    with contextlib.suppress(TimeoutError):
        while Channel.STDIN in channels and await asyncio.wait_for(streams.has_more_input.get(), INPUT_PATIENCE):
            pass
    streams.send(Channel.ERROR, json.dumps(_status(answer.code)).encode())
    streams.end()


def _status(code: int) -> Object:
    if not code:
        return {"metadata": {}, "status": "Success"}
    return {
        "metadata": {},
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code: exit code {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }


async def _read_head(reader: asyncio.StreamReader) -> bytes:
    """A command is in the URL, and a long script makes that longer than the reader's limit."""
    head = b""
    while True:
        try:
            return head + await reader.readuntil(b"\r\n\r\n")
        except asyncio.LimitOverrunError as overrun:
            head += await reader.readexactly(overrun.consumed)


def _write_head(writer: asyncio.StreamWriter, code: int, headers: dict[str, str]) -> None:
    lines = [f"HTTP/1.1 {code} {http.HTTPStatus(code).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    writer.write("\r\n".join([*lines, "", ""]).encode())


def _reply(writer: asyncio.StreamWriter, code: int, text: str) -> None:
    body = text.encode()
    _write_head(writer, code, {"Content-Type": "text/plain", "Content-Length": str(len(body)), "Connection": "close"})
    writer.write(body)
