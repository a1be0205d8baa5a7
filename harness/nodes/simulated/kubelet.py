"""What the API server finds when it calls a simulated node: `exec`, logs and port forwarding, and no more."""

import asyncio
import contextlib
import functools
import http
import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from harness.api.client import Object
from harness.nodes.commands import INPUT_PATIENCE, LOG_RULE, Answer, Commands
from harness.nodes.protocol import Dial
from harness.nodes.simulated import logs
from harness.nodes.simulated.containers import Container, ContainerLog
from harness.nodes.simulated.framing import BROKEN, Spdy, WebSocket
from harness.nodes.simulated.pod_worker import PodWorker
from harness.nodes.simulated.port_forward import SPDY_PROTOCOL, forward_over_spdy, forward_over_websocket
from harness.nodes.simulated.streams import V4, Channel, SpdyStreams, Streams, WebSocketStreams
from harness.timeline.entries import LogRequest
from harness.timeline.recorder import Recorder

STAND_IN_IMAGE = "kube-harness/stand-in:simulated"
_CLIENT_PATIENCE = 30
_ELSEWHERE = "Use --harness-cluster=kind."
_ASKED_FOR_BY = {"input": Channel.STDIN, "output": Channel.STDOUT, "error": Channel.STDERR, "tty": Channel.RESIZE}


def why_no_log(image: str, log: ContainerLog) -> str:
    """Empty if a rule has given it one, and for the stand-in, whose log is as empty on a real node."""
    if log.pieces or image == STAND_IN_IMAGE:
        return ""
    return f"Simulated nodes don't run {image}, so it has no log. {_ELSEWHERE} Or add {LOG_RULE}"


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
    def is_websocket(self) -> bool:
        return self.headers.get("upgrade", "").lower() == "websocket"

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
    """The server at every simulated node's address."""

    def __init__(
        self,
        tls: ssl.SSLContext,
        recorder: Recorder,
        find: Callable[[str, str], PodWorker | None],
        dial: Callable[[], Dial | None],
    ) -> None:
        """`find` gives the worker of the pod with a namespace and a name, and `dial` the way to pods' ports."""
        self._tls, self._recorder, self._find, self._dial = tls, recorder, find, dial
        self._commands = Commands(recorder)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await writer.start_tls(self._tls)
        call = _KubeletCall.parse(await _read_head(reader))
        try:
            if call.action == "exec":
                await self._exec(call, reader, writer)
            elif call.action == "containerLogs":
                await self._log(call, reader, writer)
            elif call.action == "portForward":
                await self._forward(call, reader, writer)
            else:
                lacking = "process to attach to" if call.action == "attach" else f"/{call.action} to ask for"
                raise _Refusal(f"Simulated nodes run no images, so there is no {lacking}. {_ELSEWHERE}")
        except _Refusal as refusal:
            _reply(writer, refusal.code, str(refusal))

    def _worker(self, call: _KubeletCall) -> PodWorker:
        worker = self._find(*call.target[:2]) if len(call.target) >= 2 else None
        if worker is None:
            raise _Refusal("pod does not exist", 404)
        if not worker.is_reachable:
            raise _Refusal(f"Node/{worker.version.object['spec']['nodeName']} has failed, and does not answer.", 500)
        return worker

    def _container(self, call: _KubeletCall) -> Container:
        name = call.target[-1]
        container = self._worker(call).run.container(name)
        if container is None or (call.action == "exec" and not container.is_running):
            raise _Refusal(f'container not found ("{name}")', 500)
        return container

    async def _log(self, call: _KubeletCall, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        worker, container = self._worker(call), self._container(call)
        pod, timeline = worker.version, self._recorder.timeline
        options = {name: values[0] for name, values in call.query.items()}
        previous = options.get("previous") == "true"
        log = logs.log_of(container, previous=previous)
        if log is None:
            raise _Refusal(logs.why_not_yet(container, pod.name, worker.run.waiting_for, previous=previous))
        why = why_no_log(container.image, log)
        timeline.add(LogRequest(timeline.now(), pod.namespace, pod.name, pod.uid, container.name, is_answered=not why))
        if why:
            raise _Refusal(why)
        _write_head(writer, 200, {"Content-Type": "text/plain", "Transfer-Encoding": "chunked", "Connection": "close"})
        async for piece in logs.read(log, options, lambda: not (reader.at_eof() or writer.is_closing())):
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            await writer.drain()
        writer.write(b"0\r\n\r\n")

    async def _forward(self, call: _KubeletCall, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        worker, dial = self._worker(call), self._dial()
        if dial is None:
            raise _Refusal(f"Simulated nodes run no images, so there is no port to forward to. {_ELSEWHERE}")
        if not worker.run.has_sandbox or worker.run.is_taken_down:
            raise _Refusal("the pod is not running", 500)
        open_port = functools.partial(dial, worker.address)
        if call.is_websocket:
            _upgrade(writer, WebSocket.agree(call.headers, [V4]), f"forward ports over WebSocket in {V4}")
            ports = [int(port) for each in call.query.get("port", []) for port in each.split(",")]
            forwarding = forward_over_websocket(WebSocket(reader, writer), ports, open_port)
        else:
            _upgrade(writer, Spdy.agree(call.headers, SPDY_PROTOCOL), f"forward ports over SPDY in {SPDY_PROTOCOL}")
            forwarding = forward_over_spdy(Spdy(reader, writer), open_port)
        with contextlib.suppress(*BROKEN):
            await forwarding

    async def _exec(self, call: _KubeletCall, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        worker, container = self._worker(call), self._container(call).name
        streams = (WebSocketStreams if call.is_websocket else SpdyStreams)(reader, writer, call.channels)
        _upgrade(
            writer, streams.agree(call.headers), f"answer exec over SPDY or WebSocket, in the protocol {V4} or later"
        )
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
    with contextlib.suppress(*BROKEN):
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


def _upgrade(writer: asyncio.StreamWriter, agreed: dict[str, str] | None, offer: str) -> None:
    if agreed is None:
        raise _Refusal(f"Simulated nodes {offer}.")
    _write_head(writer, 101, {"Connection": "Upgrade", **agreed})


def _write_head(writer: asyncio.StreamWriter, code: int, headers: dict[str, str]) -> None:
    lines = [f"HTTP/1.1 {code} {http.HTTPStatus(code).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    writer.write("\r\n".join([*lines, "", ""]).encode())


def _reply(writer: asyncio.StreamWriter, code: int, text: str) -> None:
    body = text.encode()
    _write_head(writer, code, {"Content-Type": "text/plain", "Content-Length": str(len(body)), "Connection": "close"})
    writer.write(body)
