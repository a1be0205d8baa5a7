"""Loopback ports for programs that cannot be handed a socket."""

import contextlib
import socket

import psutil

from harness.host.killing import family_of

LOOPBACK = "127.0.0.1"
_FIRST_EPHEMERAL = 32768  # from here up, the kernel chose it


def reserve_port() -> int:
    """A free port that a parallel run won't be given.

    Closing a connection from the server's side leaves the port in TIME_WAIT. For a minute the kernel then
    offers it to nobody, while a server that asks for it by number (with SO_REUSEADDR, as all do) gets it.
    """
    with socket.create_server((LOOPBACK, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


def own_choice_of(pid: int) -> set[int]:
    """The ports on which a process or its children listen, and which they must have asked for by number."""
    ports = set()
    for process in family_of(pid):
        with contextlib.suppress(psutil.Error):
            for link in process.net_connections("tcp"):
                if link.status == psutil.CONN_LISTEN and link.laddr.port < _FIRST_EPHEMERAL:
                    ports.add(link.laddr.port)
    return ports
