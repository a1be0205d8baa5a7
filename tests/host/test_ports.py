"""Telling the ports that a program insists on from those that it was given."""

import contextlib
import os
import socket

from harness.host.ports import LOOPBACK, own_choice_of


def test_only_a_port_that_was_asked_for_by_number_is_a_processs_own_choice():
    with contextlib.ExitStack() as servers:
        given = servers.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
        for asked in range(20000, 21000):
            with contextlib.suppress(OSError):
                servers.enter_context(socket.create_server((LOOPBACK, asked)))
                break

        assert own_choice_of(os.getpid()) & {given, asked} == {asked}
    assert asked not in own_choice_of(os.getpid())
