"""Decides on each socket call of one program: let it through, lead it elsewhere, or refuse it.

Whatever can't be read or understood is refused. A TCP dial beyond loopback is connected to a port of ours that exists
for that one dial, so the program has an ordinary socket and needs no more help with it.
"""

import asyncio
import errno
import functools
import ipaddress
import socket
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from harness.errors import Unsupported
from harness.host import loop
from harness.host.ports import LOOPBACK
from harness.network import seccomp
from harness.network.connections import Caller, Refusal, Unhindered
from harness.network.names import Resolver
from harness.network.ports import PrivatePorts, loopback_for
from harness.network.seccomp import SystemCall

if TYPE_CHECKING:
    from harness.network.network import Network

T = TypeVar("T")

_DNS = 53
_AF_NETLINK, _AF_ALG = 16, 38
_ON_THIS_MACHINE = (socket.AF_UNIX, _AF_NETLINK, _AF_ALG)
# The C library would have these daemons look names up for it. Without them it asks by DNS.
_NAME_DAEMONS = (b"/nscd/socket", b"/io.systemd.Resolve", b"/avahi-daemon/socket")
_SHORTEST_ADDRESSES: dict[int, int] = {socket.AF_INET: 8, socket.AF_INET6: 24}
_LONGEST_ADDRESS, _MESSAGE_SIZE, _MOST_MESSAGES = 128, 64, 1024
_MACOS_PROFILE = (
    '(version 1) (allow default) (deny network-outbound (remote ip "*:*"))'
    ' (allow network-outbound (remote ip "localhost:*"))'
    ' (deny network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))'
)


@dataclass(frozen=True)
class _Address:
    """A struct sockaddr in the program's memory."""

    pointer: int
    raw: bytes

    @property
    def family(self) -> int:
        return int.from_bytes(self.raw[:2], sys.byteorder)

    @property
    def is_internet(self) -> bool:
        return self.family in _SHORTEST_ADDRESSES and len(self.raw) >= _SHORTEST_ADDRESSES[self.family]

    @property
    def port(self) -> int:
        return int.from_bytes(self.raw[2:4])

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        if self.family == socket.AF_INET:
            return ipaddress.IPv4Address(self.raw[4:8])
        ip = ipaddress.IPv6Address(self.raw[8:24])
        return ip.ipv4_mapped or ip

    @property
    def is_loopback(self) -> bool:
        return self.ip.is_loopback or self.ip.is_unspecified

    def at_loopback(self, port: int) -> bytes:
        host = socket.inet_aton(LOOPBACK)
        if self.family == socket.AF_INET6:
            host = bytes(4) + ipaddress.IPv6Address(f"::ffff:{LOOPBACK}").packed
        return self.raw[:2] + port.to_bytes(2) + host


class Sockets:
    """The network as one program sees it, from one start to the next."""

    def __init__(
        self, network: "Network", caller: Caller, ports: PrivatePorts, neighbours: Callable[[], Sequence[PrivatePorts]]
    ) -> None:
        """It finds the ports of its `neighbours` on loopback, as the containers of a pod do."""
        self._network, self._caller, self._ports, self._neighbours = network, caller, ports, neighbours
        self.is_filtered = not seccomp.obstacle()
        self.launcher: list[str] = []  # what to put before its command
        if not self.is_filtered and not caller.allowed.is_everything:
            if sys.platform != "darwin" or caller.allowed:
                raise Unsupported(
                    f"The harness cannot keep a host process to the hosts that it may reach: {seccomp.obstacle()}. "
                    'Run the tests on another system, or give it the whole network with allow="*".'
                )
            self.launcher = ["/usr/bin/sandbox-exec", "-p", _MACOS_PROFILE]
        self._resolver = Resolver(network, caller)

    def spawn(self, start: Callable[[], T]) -> T:
        """Call `start`, which starts the program."""
        self._ports.release()
        return seccomp.start_filtered(start, self._handle) if self.is_filtered else start()

    def close(self) -> None:
        loop.call(self._resolver.close)

    def _handle(self, call: SystemCall) -> None:
        try:
            addresses = _addresses_in(call)
            if call.name == "bind":
                self._bind(call, addresses)
            elif call.name == "connect" and addresses:
                self._connect(call, addresses[0])
            else:
                self._send(call, addresses)
        except OSError as error:
            call.finish(error.errno or errno.EACCES)
        except (OverflowError, struct.error):  # a wild pointer
            call.finish(errno.EFAULT)
        except Exception as error:
            call.finish(errno.EACCES)
            self._network.recorder.break_down(f"The harness failed on a host process's {call.name}(): {error!r}")

    def _bind(self, call: SystemCall, addresses: list[_Address]) -> None:
        if not addresses or not addresses[0].is_internet or not call.protocol().startswith(("TCP", "MPTCP", "UDP")):
            return call.proceed()
        ip, port = str(addresses[0].ip), addresses[0].port
        if port in self._ports.kept or (not port and ip != self._caller.address):
            return call.proceed()
        with call.socket() as own:
            self._ports.bind(own, ip, port)
        return call.finish()

    def _connect(self, call: SystemCall, address: _Address) -> None:
        if address.family == socket.AF_UNSPEC:  # which disconnects
            return call.proceed()
        if not address.is_internet or not call.protocol().startswith(("TCP", "MPTCP")):
            return self._send(call, [address])
        if not address.is_loopback:
            self._network.tasks.spawn(self._dial(call, str(address.ip), address.port))
            return None
        real = self._own_port(address, is_tcp=True)
        return call.finish(_connect_to_loopback(call, real)) if real else call.proceed()

    def _send(self, call: SystemCall, addresses: list[_Address]) -> None:
        """For datagrams. A resolver checks that its answer is from where it sent, so it is the address that changes."""
        for address in addresses:
            if not address.is_internet:
                is_name_daemon = address.raw[2:].partition(b"\0")[0].endswith(_NAME_DAEMONS)
                if address.family not in _ON_THIS_MACHINE or is_name_daemon:
                    return call.finish(errno.ECONNREFUSED)
            elif address.port == _DNS and call.protocol().startswith("UDP"):
                call.write(address.pointer, address.at_loopback(self._resolver.port))
            elif address.is_loopback:
                if real := self._own_port(address, is_tcp=False):
                    call.write(address.pointer, address.at_loopback(real))
            elif not self._network.admits_datagram(self._caller, str(address.ip), address.port):
                return call.finish(errno.ENETUNREACH)
        return call.proceed()

    def _own_port(self, address: _Address, *, is_tcp: bool) -> int | None:
        for ports in [self._ports, *self._neighbours()]:
            if real := ports.find(address.port, str(address.ip), is_tcp=is_tcp):
                return real
        return None

    async def _dial(self, call: SystemCall, ip: str, port: int) -> None:
        try:
            await self._network.dial(self._caller, ip, port, functools.partial(_accept, call))
        except Unhindered:
            call.proceed()
        except Refusal:
            call.finish(errno.ECONNREFUSED)
        except OSError as error:
            call.finish(error.errno or errno.ECONNREFUSED)


async def _accept(call: SystemCall) -> socket.socket:
    """Let a dial succeed, and give the other end of the program's socket."""
    with socket.create_server((LOOPBACK, 0)) as server:
        server.setblocking(False)
        if error := _connect_to_loopback(call, server.getsockname()[1]):
            raise OSError(error, "")
        accepted, _ = await asyncio.wait_for(asyncio.get_running_loop().sock_accept(server), 5)
    call.finish()
    return accepted


def _connect_to_loopback(call: SystemCall, port: int) -> int:
    """The errno. On loopback the outcome is known at once, so the program is never told to wait for it."""
    with call.socket() as own:
        error = own.connect_ex((loopback_for(own), port))
        if error == errno.EINPROGRESS:
            return own.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        return error


def _addresses_in(call: SystemCall) -> list[_Address]:
    if call.name in ("connect", "bind"):
        places = [(call.arguments[1], call.arguments[2])]
    elif call.name == "sendto":
        places = [(call.arguments[4], call.arguments[5])]
    else:  # each message begins with the pointer to its address, and its size
        count = min(call.arguments[2], _MOST_MESSAGES) if call.name == "sendmmsg" else 1
        messages = call.read(call.arguments[1], count * _MESSAGE_SIZE)
        places = [struct.unpack_from("=QI", messages, index * _MESSAGE_SIZE) for index in range(count)]
    addresses = []
    for pointer, size in places:
        if pointer and size:
            addresses.append(_Address(pointer, call.read(pointer, min(size, _LONGEST_ADDRESS))))
    return addresses
