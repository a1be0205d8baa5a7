"""As much of DNS's wire format (RFC 1035) as a server needs that answers one question at a time."""

import ipaddress
import struct
from dataclasses import dataclass

A, CNAME, AAAA, SRV = 1, 5, 28, 33
FOUND, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3

_HEADER = 12
_INTERNET = 1
_IS_A_FINAL_ANSWER = 0x8580  # a response, authoritative, with recursion desired and available
_LARGEST = 512  # a client that is told of more would come back by TCP


@dataclass(frozen=True)
class Question:
    """A query, which is kept since the answer must repeat it."""

    name: str
    type: int
    query: bytes

    @classmethod
    def parse(cls, packet: bytes) -> "Question | None":
        labels, position = [], _HEADER
        while position < len(packet) and packet[position]:
            end = position + 1 + packet[position]
            labels.append(packet[position + 1 : end].decode("ascii", errors="replace").lower())
            position = end
        if position + 5 > len(packet):
            return None
        return cls(".".join(labels), int.from_bytes(packet[position + 1 : position + 3]), packet[: position + 5])

    def refusal(self, code: int) -> bytes:
        return self._reply(code, [])

    def addresses(self, canonical: str, addresses: list[str]) -> bytes:
        """Those of the kind that was asked for. Programs learn the cluster's domain from the canonical name."""
        records, owner = [], _pointer(_HEADER)
        if canonical != self.name:
            records.append(_record(owner, CNAME, _encoded(canonical)))
            owner = _pointer(len(self.query) + 12)
        for address in map(ipaddress.ip_address, addresses):
            if self.type == (A if address.version == 4 else AAAA):
                records.append(_record(owner, self.type, address.packed))
        return self._reply(FOUND, records)

    def services(self, targets: list[tuple[str, int]]) -> bytes:
        records = []
        for name, port in targets:
            records.append(_record(_pointer(_HEADER), SRV, struct.pack("!HHH", 0, 100, port) + _encoded(name)))
        return self._reply(FOUND, records)

    def _reply(self, code: int, records: list[bytes]) -> bytes:
        while len(self.query) + sum(map(len, records)) > _LARGEST and records:
            records.pop()
        header = self.query[:2] + struct.pack("!HHHHH", _IS_A_FINAL_ANSWER | code, 1, len(records), 0, 0)
        return header + self.query[_HEADER:] + b"".join(records)


def _record(owner: bytes, kind: int, content: bytes) -> bytes:
    """It may not be cached, since a test changes the cluster faster than any cache expires."""
    return owner + struct.pack("!HHIH", kind, _INTERNET, 0, len(content)) + content


def _pointer(offset: int) -> bytes:
    return (0xC000 | offset).to_bytes(2)


def _encoded(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"
