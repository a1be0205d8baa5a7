"""The name server of one program. It knows the cluster's names, the test's outside hosts and what is allowed.

The program reads this machine's resolv.conf, and so tries the machine's search domains and not a pod's. A pod's are
applied here instead. No other name is passed on to a real server, so none leaks.
"""

import asyncio
import contextlib
import functools
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from harness.host.ports import LOOPBACK
from harness.network import dns
from harness.network.connections import Caller
from harness.network.directory import is_cluster_name

if TYPE_CHECKING:
    from harness.network.network import Network

_RESOLV_CONF = Path("/etc/resolv.conf")
_REAL_SERVER_PATIENCE = 5
_LONGEST_CHAIN = 4  # of ExternalName Services


class Resolver:
    """Its methods run on the loop. Most controllers never ask for a name, so it listens only once one does."""

    def __init__(self, network: "Network", caller: Caller) -> None:
        self._network, self._caller = network, caller
        self._socket: socket.socket | None = None

    @property
    def port(self) -> int:
        if not self._socket:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self._socket.bind((LOOPBACK, 0))
            self._socket.setblocking(False)
            asyncio.get_running_loop().add_reader(self._socket, self._receive, self._socket)
        return int(self._socket.getsockname()[1])

    def close(self) -> None:
        if self._socket:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
            self._socket = None

    def _receive(self, own: socket.socket) -> None:
        async def answer(question: dns.Question, packet: bytes, client: object) -> None:
            with self._network.in_flight(self._caller.actor):
                reply = await self._answer(question, packet)
            with contextlib.suppress(OSError):
                own.sendto(reply, client)  # type: ignore[call-overload]

        with contextlib.suppress(OSError):
            packet, client = own.recvfrom(4096)
            if question := dns.Question.parse(packet):
                self._network.tasks.spawn(answer(question, packet, client))

    async def _answer(self, question: dns.Question, packet: bytes) -> bytes:
        network, caller, name = self._network, self._caller, question.name
        if name.endswith(".arpa") and not caller.allowed.is_everything:
            return question.refusal(dns.NO_SUCH_NAME)
        if name in ("localhost", socket.gethostname().lower()) or name.endswith(".localhost"):
            return question.addresses(name, [LOOPBACK])
        if question.type == dns.SRV and (targets := await network.directory.targets_of(name, caller.namespace)):
            return question.services(targets)

        for _ in range(_LONGEST_CHAIN):
            found = await network.directory.look_up(name, caller.namespace)
            if not found:
                break
            name = found.canonical
            if found.addresses:
                caller.names.update(dict.fromkeys(found.addresses, question.name))
                return question.addresses(name, found.addresses)

        is_in_cluster = is_cluster_name(name)
        if network.sites.outside(name) and not is_in_cluster:
            return question.addresses(question.name, [network.address_for(name)])
        if caller.allowed.has_name(name) and not is_in_cluster:
            return await self._ask_for_real(name, question, packet)
        if question.type != dns.AAAA and (meant := _as_the_program_wrote_it(name)):  # an A question goes with it
            network.refuse_name(caller, meant)
        return question.refusal(dns.NO_SUCH_NAME)

    async def _ask_for_real(self, name: str, question: dns.Question, packet: bytes) -> bytes:
        try:
            if question.type not in (dns.A, dns.AAAA):
                return await asyncio.to_thread(_pass_on, packet)
            addresses = await real_addresses(name)
        except OSError as error:
            return question.refusal(dns.NO_SUCH_NAME if error.errno == socket.EAI_NONAME else dns.SERVER_FAILURE)
        self._caller.real_names.update(dict.fromkeys(addresses, name))
        return question.addresses(question.name, addresses)


async def real_addresses(name: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a name") from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def _pass_on(packet: bytes) -> bytes:
    server = (_settings("nameserver") or [LOOPBACK])[0]
    with socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.settimeout(_REAL_SERVER_PATIENCE)
        link.connect((server, 53))
        link.send(packet)
        return link.recv(4096)


def _as_the_program_wrote_it(name: str) -> str:
    """Empty if the name is only a try with one of the machine's search domains, since the bare one comes too."""
    domains = tuple(f".{domain.lower().strip('.')}" for domain in _settings("search") + _settings("domain"))
    for domain in domains:
        if name.endswith(domain):
            bare = name.removesuffix(domain)
            return bare if bare.endswith(domains) else ""  # then it is a name within such a domain
    return name


@functools.cache
def _settings(keyword: str) -> list[str]:
    values = []
    for line in _RESOLV_CONF.read_text(errors="replace").splitlines() if _RESOLV_CONF.exists() else []:
        if line.split()[:1] == [keyword]:
            values += line.split()[1:]
    return values
