"""Loopback ports for programs that cannot be handed a socket."""

import socket

LOOPBACK = "127.0.0.1"


def reserve_port() -> int:
    """A free port that a parallel run won't be given.

    Closing a connection from the server's side leaves the port in TIME_WAIT. For a minute the kernel then
    offers it to nobody, while a server that asks for it by number (with SO_REUSEADDR, as all do) gets it.
    """
    with socket.create_server((LOOPBACK, 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])
