import contextlib
import socket

from harness.host.ports import LOOPBACK
from harness.host.relay import Relay


def test_hanging_up_cuts_the_open_connections_and_no_later_one():
    with socket.create_server((LOOPBACK, 0)) as server, contextlib.ExitStack() as stack:
        relay = stack.enter_context(contextlib.closing(Relay(LOOPBACK, lambda: [server.getsockname()[1]])))

        def connect():
            near = stack.enter_context(socket.create_connection((LOOPBACK, relay.port), timeout=10))
            far = stack.enter_context(server.accept()[0])
            far.settimeout(10)
            near.sendall(b"?")
            assert far.recv(1) == b"?"
            return near, far

        near, far = connect()
        relay.hang_up()

        assert (near.recv(1), far.recv(1)) == (b"", b"")
        connect()
