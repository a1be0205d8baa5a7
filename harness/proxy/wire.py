"""Just enough of JSON, CBOR and Kubernetes' protobuf to see what passes, so that the proxy need not convert it.

In protobuf, every built-in kind has its metadata in field 1, which is all that we read.
"""

import abc
import contextlib
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from harness.api.client import Object
from harness.api.states import state_in
from harness.proxy import cbor

_MAGIC = b"k8s\x00"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_STATE = re.compile(r"[\w./-]+=[\w.-]+")  # one that is a word, and not a sentence
_UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Gist:
    """Of an object, or of a Status, which has only a message."""

    name: str = ""
    namespace: str = ""
    revision: int = 0
    message: str = ""
    uid: str = ""


def summarize(body: bytes) -> Gist:
    with contextlib.suppress(*_MALFORMED):
        if body.startswith(_MAGIC):
            return _summarize_protobuf(body)
        return _summarize_object(_decoded(body))
    return Gist(message=body[:500].decode(errors="replace").strip())


def states_in(body: bytes) -> tuple[str, ...]:
    """Of a status that is written whole or as a merge patch. Protobuf, and a JSON patch, give none."""
    with contextlib.suppress(*_MALFORMED):
        state = state_in(_decoded(body))
        texts = [f"{name.removeprefix('condition ')}={value}" for name, value in state.items()]
        return tuple(sys.intern(text) for text in texts if _STATE.fullmatch(text))
    return ()


def uids_in(body: bytes) -> tuple[str, ...]:
    """They are spelt alike in JSON, protobuf and every kind of patch."""
    return tuple(dict.fromkeys(uid.decode() for uid in _UID.findall(body)))[:16]


class WatchFormat(abc.ABC):
    """Cuts a watch's bytes into events."""

    def __init__(self) -> None:
        self._rest = b""

    def split(self, chunk: bytes) -> Iterator[bytes]:
        data, start = self._rest + chunk, 0
        while end := self._end_of_event(data, start):
            yield data[start:end]
            start = end
        self._rest = data[start:]

    def as_message(self, event: bytes) -> str | bytes:
        """An event as the server would send it over a WebSocket."""
        return event

    @abc.abstractmethod
    def read(self, event: bytes) -> tuple[str, Gist]:
        """An event's type, and its object."""

    @abc.abstractmethod
    def error(self, status: Object) -> bytes:
        """The event that ends a watch with a Status."""

    @abc.abstractmethod
    def _end_of_event(self, data: bytes, start: int) -> int:
        """0 if it isn't all there yet."""


class _JsonLines(WatchFormat):
    def as_message(self, event: bytes) -> str:
        return event.decode()

    def read(self, event: bytes) -> tuple[str, Gist]:
        parsed = json.loads(event)
        return parsed["type"], _summarize_object(parsed["object"])

    def error(self, status: Object) -> bytes:
        return json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"

    def _end_of_event(self, data: bytes, start: int) -> int:
        return data.find(b"\n", start) + 1


class _ProtobufFrames(WatchFormat):
    """Each event follows its length, in four bytes."""

    def as_message(self, event: bytes) -> bytes:
        return event[4:]

    def read(self, event: bytes) -> tuple[str, Gist]:
        fields = _fields(event[4:])
        return fields[1].decode(), summarize(_fields(fields[2])[1])

    def error(self, status: Object) -> bytes:
        texts = (_field(n, status[key].encode()) for n, key in enumerate(["status", "message", "reason"], 2))
        body = _field(1, b"") + b"".join(texts) + _varint(6 << 3) + _varint(status["code"])
        envelope = _MAGIC + _field(1, _field(1, b"v1") + _field(2, b"Status")) + _field(2, body)
        event = _field(1, b"ERROR") + _field(2, _field(1, envelope))
        return len(event).to_bytes(4) + event

    def _end_of_event(self, data: bytes, start: int) -> int:
        end = start + 4 + int.from_bytes(data[start : start + 4])
        return end if end <= len(data) else 0


class _CborSequence(WatchFormat):
    """Events follow each other with nothing between, so only reading one tells where it ends."""

    def read(self, event: bytes) -> tuple[str, Gist]:
        parsed, _ = cbor.read(event)
        return parsed["type"], _summarize_object(parsed["object"])

    def error(self, status: Object) -> bytes:
        # client-go takes the object for CBOR only if it begins as a document of its own does.
        return cbor.MAGIC + cbor.write({"type": "ERROR", "object": cbor.MAGIC + cbor.write(status)})

    def _end_of_event(self, data: bytes, start: int) -> int:
        try:
            return cbor.read(data, start)[1]
        except IndexError:
            return 0


def watch_format(content_type: str) -> WatchFormat:
    if "protobuf" in content_type:
        return _ProtobufFrames()
    return _CborSequence() if "cbor" in content_type else _JsonLines()


def _decoded(body: bytes) -> Object:
    content: Object = cbor.read(body)[0] if body.startswith(cbor.MAGIC) else json.loads(body)
    return content


def _summarize_object(content: Object) -> Gist:
    if content.get("kind") == "Status":
        return Gist(message=content.get("message", ""))
    if content.get("apiVersion", "").startswith("meta.k8s.io/") and content.get("rows"):  # a Table, as for kubectl
        content = content["rows"][0].get("object") or content
    meta = content.get("metadata") or {}
    return _summary(
        meta.get("name", ""), meta.get("namespace", ""), meta.get("resourceVersion", ""), meta.get("uid", "")
    )


def _summarize_protobuf(body: bytes) -> Gist:
    envelope = _fields(body[len(_MAGIC) :])
    kind, content = _fields(envelope[1])[2], _fields(envelope[2])
    if kind == b"Status":
        return Gist(message=content.get(3, b"").decode())
    if kind.endswith((b"List", b"Options")):
        return Gist()
    meta = _fields(content[1])
    return _summary(*(meta.get(number, b"").decode() for number in (1, 3, 6, 5)))


def _summary(name: str, namespace: str, revision: str, uid: str) -> Gist:
    return Gist(name, namespace, int(revision) if name and revision.isdigit() else 0, uid=uid)


def _fields(message: bytes) -> dict[int, bytes]:
    """A message's strings and nested messages, by field number."""
    fields, at = {}, 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        if tag & 7 == 0:
            _, at = _read_varint(message, at)
        elif tag & 7 == 2:
            length, at = _read_varint(message, at)
            fields[tag >> 3], at = message[at : at + length], at + length
        else:
            at += 8 if tag & 7 == 1 else 4
    return fields


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content
