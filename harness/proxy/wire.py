"""Just enough of JSON and of Kubernetes' protobuf to see what passes, so that the proxy need not convert it.

Every built-in kind has its metadata in field 1, which is all that we read.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.api.client import Object

_MAGIC = b"k8s\x00"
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
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        return _summarize_protobuf(body) if body.startswith(_MAGIC) else _summarize_json(json.loads(body))
    return Gist(message=body[:500].decode(errors="replace").strip())


def uids_in(body: bytes) -> tuple[str, ...]:
    """They are spelt alike in JSON, protobuf and every kind of patch."""
    return tuple(dict.fromkeys(uid.decode() for uid in _UID.findall(body)))[:16]


class WatchFormat:
    """Cuts a watch's bytes into events."""

    def __init__(self, content_type: str) -> None:
        self._is_protobuf = "protobuf" in content_type
        self._rest = b""

    def split(self, chunk: bytes) -> Iterator[bytes]:
        data, start = self._rest + chunk, 0
        while end := self._end_of_event(data, start):
            yield data[start:end]
            start = end
        self._rest = data[start:]

    def read(self, event: bytes) -> tuple[str, Gist]:
        """An event's type, and its object."""
        if self._is_protobuf:
            fields = _fields(event[4:])
            return fields[1].decode(), summarize(_fields(fields[2])[1])
        parsed = json.loads(event)
        return parsed["type"], _summarize_json(parsed["object"])

    def error(self, status: Object) -> bytes:
        if not self._is_protobuf:
            return json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"
        texts = (_field(n, status[key].encode()) for n, key in enumerate(["status", "message", "reason"], 2))
        body = _field(1, b"") + b"".join(texts) + _varint(6 << 3) + _varint(status["code"])
        envelope = _MAGIC + _field(1, _field(1, b"v1") + _field(2, b"Status")) + _field(2, body)
        event = _field(1, b"ERROR") + _field(2, _field(1, envelope))
        return len(event).to_bytes(4) + event

    def _end_of_event(self, data: bytes, start: int) -> int:
        if not self._is_protobuf:
            return data.find(b"\n", start) + 1
        end = start + 4 + int.from_bytes(data[start : start + 4])
        return end if end <= len(data) else 0


def _summarize_json(content: Object) -> Gist:
    if content.get("kind") == "Status":
        return Gist(message=content.get("message", ""))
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
