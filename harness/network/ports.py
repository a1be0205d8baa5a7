"""Gives a program all port numbers to itself, as in a pod. Each that it binds is really a free one on loopback."""

import socket
from collections.abc import Callable, Collection

from harness.host.ports import LOOPBACK

_WILDCARDS = ("0.0.0.0", "::")


class PrivatePorts:
    """The ports of one program. They stay the same across its restarts, unless somebody takes one meanwhile."""

    def __init__(self, kept: Collection[int] = (), on_bind: Callable[[], None] = lambda: None) -> None:
        """`kept` are free ports that were found for it, and that it gets as they are."""
        self.kept = kept
        self._on_bind = on_bind
        self._real: dict[tuple[bool, str, int], int] = {}  # by whether it is TCP, and the address and port asked for
        self._bound: list[tuple[bool, str, int]] = []  # since its last start

    def release(self) -> None:
        """The program has ended, so its ports may be anybody's."""
        self._bound = []

    def bind(self, own: socket.socket, address: str, port: int) -> None:
        is_tcp = own.type == socket.SOCK_STREAM
        key = is_tcp, address, port
        host = loopback_for(own)
        if is_tcp:  # for the connections of its last run that linger
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            own.bind((host, self._real.get(key, 0)))
        except OSError:
            if key in self._bound:  # it has bound the port twice, and must hear so
                raise
            own.bind((host, 0))
        real = own.getsockname()[1]
        key = is_tcp, address, port or real
        self._real[key] = real
        self._bound = [*self._bound, key]
        self._on_bind()

    def find(self, port: int, address: str = LOOPBACK, *, is_tcp: bool = True) -> int | None:
        """Where it really listens for a port. One that it bound at this address goes before the others."""
        keys = [key for key in self._bound if (key[0], key[2]) == (is_tcp, port)]
        keys.sort(key=lambda key: (key[1] != address, key[1] not in _WILDCARDS))
        return self._real[keys[0]] if keys else None

    def asked_for(self) -> list[int]:
        """The TCP ports that it has bound, by its own numbers, the oldest first."""
        return list(dict.fromkeys(port for is_tcp, _, port in self._bound if is_tcp))


def loopback_for(own: socket.socket) -> str:
    """127.0.0.1, as this socket must write it. Many containers have no ::1."""
    if own.family == socket.AF_INET:
        return LOOPBACK
    if own.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY):
        own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    return f"::ffff:{LOOPBACK}"
