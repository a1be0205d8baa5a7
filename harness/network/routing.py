"""Works out where a dial leads, and opens the way there."""

import asyncio
import contextlib
import itertools
import socket
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.api.client import Object
from harness.api.discovery import PODS
from harness.host.ports import LOOPBACK
from harness.host.relay import pump
from harness.network import real_pods
from harness.network.connections import Caller, Refusal, Stream, joined_streams
from harness.network.directory import address_of
from harness.network.names import real_addresses
from harness.network.serving import Serving
from harness.network.sites import Site
from harness.timeline.entries import CLUSTER, NetworkCall, Version

if TYPE_CHECKING:
    from harness.network.network import Network

_API_SERVICE = ("default", "kubernetes")
_HTTP, _HTTPS = 80, 443
_RULE_PATIENCE = 1  # a pod is reported running a moment before its rules take effect
_REAL_HOST_PATIENCE = 10


@dataclass(frozen=True)
class Destination:
    """Where one dial leads: to a pod, an outside host's site, a port on loopback, a real host, or nowhere."""

    call: NetworkCall
    pod: Version | None = None
    site: Site | None = None
    loopback_port: int = 0
    real_address: str = ""
    refusal: Refusal | None = None

    @property
    def is_real(self) -> bool:
        return bool(self.real_address)


class Router:
    def __init__(self, network: "Network") -> None:
        self._network = network
        self._turns = itertools.count()

    async def find(self, caller: Caller, address: str, port: int) -> Destination:
        found = await self._find(caller, address, port)
        network = self._network
        if not (found.pod and network.is_shared and found.pod.namespace not in network.recorder.timeline.scope):
            return found
        # Our port forwarding must not open other people's pods to the controller.
        if await _is_allowed(caller, found.call, address):
            return Destination(found.call, real_address=address)
        return Destination(found.call, refusal=Refusal("the pod is not this test's", "allow"))

    async def _find(self, caller: Caller, address: str, port: int) -> Destination:
        network, directory = self._network, self._network.directory
        beyond = network.outside_names.get(address) or caller.real_names.get(address)
        call = NetworkCall(0, caller.actor, "dial", beyond or caller.names.get(address, address), port, far_port=port)
        if site := network.sites.outside(beyond or address):
            return Destination(replace(call, outside=site.name), site=site)
        if not beyond:
            if pods := await directory.pods_at(address):
                pods.sort(key=lambda pod: not self._listens(pod, port))
                return _to_pod(call, pods[0])
            if service := await directory.service_at(address):
                return await self._through(service, call, caller)
            if address in network.past_addresses or address in caller.names or network.is_in_cluster(address):
                return Destination(call, refusal=Refusal("no running pod and no Service has this address"))
        if address not in network.outside_names and await _is_allowed(caller, call, address):
            return Destination(call, real_address=address)
        return Destination(call, refusal=Refusal("the network is closed", "host"))

    async def open(self, destination: Destination) -> Stream:
        call, pod = destination.call, destination.pod
        if destination.refusal:
            raise destination.refusal
        if destination.is_real:
            return await _connect(destination.real_address, call.port)
        if destination.site:
            return await self._open_outside(destination.site, call)
        if not pod:
            return await _connect(LOOPBACK, destination.loopback_port)
        if not self._network.nodes.runs_images:
            return await self._open_simulated(pod, call)
        return await real_pods.forward(self._network.recorder.api, self._network.tasks, pod, call.far_port)

    async def _through(self, service: Object, call: NetworkCall, caller: Caller) -> Destination:
        directory, meta = self._network.directory, service["metadata"]
        call = replace(call, service=meta["name"], namespace=meta["namespace"])
        if (meta["namespace"], meta["name"]) == _API_SERVICE:
            on_host: list[int] | None = [caller.api_port] if caller.api_port else []
        else:
            on_host = directory.host_services(meta["namespace"], meta["name"], call.port)
        if on_host:
            return Destination(call, loopback_port=on_host[0])
        endpoints = await directory.endpoints(service, call.port)
        if not endpoints:
            why = "the Service has no such port" if endpoints is None else "the Service has no ready pod"
            return Destination(call, refusal=Refusal(why))
        pod, far_port = endpoints[next(self._turns) % len(endpoints)]
        return _to_pod(replace(call, far_port=far_port), pod)

    async def _open_simulated(self, pod: Version, call: NetworkCall) -> Stream:
        states = [each["state"] for each in pod.object["status"].get("containerStatuses", [])]
        is_running = any("running" in state for state in states)
        has_a_rule = any(rule.effect == "run" and pod.uid in rule.taken for rule in self._network.nodes.rules())
        deadline = time.monotonic() + (_RULE_PATIENCE if is_running and has_a_rule else 0)
        while True:
            site = self._network.sites.pods.get(pod.uid) or Site(pod.uid)
            if not site.is_reachable():
                raise Refusal("the pod's node has failed")
            if stream := await self._open_site(site, call, pod):
                return stream
            # Peers that start together must not wait for each other.
            is_starting = call.actor != CLUSTER and any(program.is_starting for program in site.programs)
            if not is_starting and (not site.is_empty or time.monotonic() >= deadline):
                break
            await asyncio.sleep(0.02)
        if not is_running or (has_a_rule and site.is_empty):
            raise Refusal("the pod is not running")
        raise Refusal(_why_not_there(site), "rule")

    async def _open_outside(self, site: Site, call: NetworkCall) -> Stream:
        site.dials += 1
        if stream := await self._open_site(site, call, None):
            return stream
        bound = site.programs[0].ports.asked_for() if site.programs else []
        if not bound or call.port not in (_HTTP, _HTTPS):
            raise Refusal(_why_not_there(site), "rule")
        # A cloud's emulator speaks plain HTTP on a port of its own choice.
        far = await _connect(LOOPBACK, site.real_port(bound[0], LOOPBACK) or 0)
        if call.port == _HTTP:
            return far
        stream, other_end = await joined_streams()
        self._network.tasks.spawn(self._decrypt(other_end, call.host, far))
        return stream

    async def _open_site(self, site: Site, call: NetworkCall, pod: Version | None) -> Stream | None:
        if rules := site.rules_for(call.far_port):
            stream, other_end = await joined_streams()
            self._network.tasks.spawn(Serving(self._network, call, pod, rules).serve(other_end))
            return stream
        real = site.real_port(call.far_port, address_of(pod.object) if pod else "")
        return await _connect(LOOPBACK, real) if real else None

    async def _decrypt(self, own: socket.socket, host: str, far: Stream) -> None:
        reader = asyncio.StreamReader()
        running, tls = asyncio.get_running_loop(), self._network.certificate_for(host)
        with contextlib.closing(far[1]), contextlib.suppress(OSError):
            transport, protocol = await running.connect_accepted_socket(
                lambda: asyncio.StreamReaderProtocol(reader), own, ssl=tls
            )
            writer = asyncio.StreamWriter(transport, protocol, reader, running)
            await asyncio.gather(pump(reader, far[1]), pump(far[0], writer))

    def _listens(self, pod: Object, port: int) -> bool:
        site = self._network.sites.pods.get(pod["metadata"]["uid"])
        return bool(site and (site.rules_for(port) or site.real_port(port, "")))


def _to_pod(call: NetworkCall, content: Object) -> Destination:
    pod = Version.of(0, PODS, content)
    return Destination(replace(call, pod=pod.name, namespace=pod.namespace, uid=pod.uid), pod=pod)


async def _is_allowed(caller: Caller, call: NetworkCall, address: str) -> bool:
    """A name in /etc/hosts gives its address with no question to us, so the allowed names are looked up too."""
    if caller.allowed.admits(call.host, address, call.port):
        return True
    for name in caller.allowed.plain_names():
        with contextlib.suppress(OSError):
            if caller.allowed.admits(name, address, call.port) and address in await real_addresses(name):
                return True
    return False


async def _connect(address: str, port: int) -> Stream:
    try:
        return await asyncio.wait_for(asyncio.open_connection(address, port), _REAL_HOST_PATIENCE)
    except OSError:
        raise Refusal("nothing listens on that port") from None


def _why_not_there(site: Site) -> str:
    ports = [rule.port for rule in site.rules]
    for program in site.programs:
        ports += program.ports.asked_for()
    listed = ", ".join(map(str, sorted(set(ports))))
    return f"nothing listens on that port, only on {listed}" if ports else "no rule answers there"
