"""One cluster's network, as the programs on the host see it: it leads each dial, records it, and lets faults act."""

import asyncio
import contextlib
import copy
import functools
import ipaddress
import shutil
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.api.discovery import PODS
from harness.host import loop
from harness.host.certificates import Authority
from harness.host.ledger import Ledger
from harness.network.allowed import Allowed
from harness.network.connections import Caller, Connection, Refusal, Stream, Unhindered
from harness.network.directory import SERVICES, Directory, address_of, addresses_of_service, is_cluster_name
from harness.network.faults import CallFault, CutOff, NetworkFault
from harness.network.routing import Destination, Router
from harness.network.sites import Sites
from harness.nodes.protocol import Nodes
from harness.timeline.entries import CLUSTER, Disturbance, NetworkCall, ProgramExit, Version
from harness.timeline.recorder import Recorder

# Reserved (RFC 1112), so no real host has one. None is ever dialled for real.
_OUTSIDE_ADDRESSES = ipaddress.ip_network("240.0.0.0/16")


class Network:
    """The methods down to `close` are for other threads than the loop's, and the rest are for the loop."""

    def __init__(
        self, recorder: Recorder, nodes: Nodes, ledger: Ledger, authority: Authority, root: Path, *, is_shared: bool
    ) -> None:
        """`root` is the project's folder. A cluster that `is_shared` has other people's pods."""
        self.recorder, self.nodes, self.ledger, self.authority, self.root = recorder, nodes, ledger, authority, root
        self.is_shared = is_shared
        self.allowed = Allowed()  # the installed release's, which holds for the rules' programs too
        self.tasks = recorder.tasks
        self.directory = Directory(recorder)
        self.sites = Sites()
        self.outside_tasks: list[asyncio.Task[None]] = []  # each keeps one rule of a `kube.outside` in force
        self.past_addresses: set[str] = set()  # of deleted pods and Services
        self.outside_names: dict[str, str] = {}  # by the address that stands for each
        self.certificate_for: Callable[[str], ssl.SSLContext] = functools.cache(authority.server_context)
        self.forwarder: Callable[[], str] = lambda: CLUSTER  # the actor for whom the API server dials just now
        self._router = Router(self)
        self._faults: list[NetworkFault] = []
        self._connections: set[Connection] = set()
        self._in_flight = 0
        self._scratch = ledger.folder / "programs"
        recorder.listeners.append(self._see)
        nodes.dial = self._dial_for_the_api_server

    @property
    def folder(self) -> Path:
        """For the files of this test's programs."""
        self._scratch.mkdir(exist_ok=True)
        return self._scratch

    def add(self, fault: NetworkFault) -> None:
        loop.call(self._faults.append, fault)
        if isinstance(fault, CutOff):
            timeline = self.recorder.timeline
            uids = {pod.uid for pod in timeline.live(PODS) if fault.pods(pod)}
            for call in loop.call(self.hang_up, lambda call: call.uid in uids and fault.acts_on(call.actor)):
                fault.fire(timeline, call)

    def remove(self, fault: NetworkFault) -> None:
        if fault in self._faults:
            loop.call(self._faults.remove, fault)
            if isinstance(fault, CutOff):
                timeline = self.recorder.timeline
                timeline.add(Disturbance(timeline.now(), f"{fault.title}: the way is open again"))

    def clear_faults(self) -> None:
        loop.call(self._faults.clear)

    def is_calling(self) -> bool:
        """Whether a program waits for a name, a dial or a reply, or is starting. A slow call is not silence."""
        waiting = [each for each in list(self._connections) if each.awaits_reply and each.call.actor != CLUSTER]
        return bool(self._in_flight or waiting)

    def states(self) -> dict[str, dict[Any, Any]]:
        """What the test's outside hosts keep, by host."""
        sites = list(self.sites.hosts.values())
        return {site.name: copy.deepcopy(site.state) for site in sites if site.state is not None}

    def are_states_as_given(self) -> bool:
        return all(site.state == site.state_as_given for site in list(self.sites.hosts.values()))

    def reset(self) -> None:
        """Between two tests. The nodes have ended what ran in their pods."""

        async def end() -> None:
            self._faults.clear()
            for task in self.outside_tasks:
                task.cancel()
            await asyncio.gather(*self.outside_tasks, return_exceptions=True)
            self.outside_tasks.clear()
            self.sites.hosts.clear()

        loop.run(end())
        shutil.rmtree(self._scratch, ignore_errors=True)

    def close(self) -> None:
        self.reset()
        self.nodes.dial = None
        loop.call(self.hang_up, lambda call: True)

    async def dial(
        self, caller: Caller, address: str, port: int, accept: Callable[[], Awaitable[socket.socket]]
    ) -> None:
        """Carry one connection to its end. `accept` lets the dial succeed. It raises Refusal or Unhindered instead."""
        with self.in_flight(caller.actor):
            destination = await self._router.find(caller, address, port)
            call = destination.call
            if fault := await self._cutting_off(destination) or self.failing(call):
                self.record(replace(call, fault=fault.title))
                raise Refusal(fault.title)
            if destination.is_real and not self._may_lose_reply(call):
                self.record(replace(call, was_answered=True))
                raise Unhindered
            try:
                far = await self._router.open(destination)
            except Refusal as refusal:
                self.record(replace(call, why=str(refusal), lacks=refusal.lacks))
                raise
            call = replace(call, was_answered=True)
            self.record(call)
            try:
                near = await asyncio.open_connection(sock=await accept())
            except OSError:
                far[1].close()
                raise
        connection = Connection(call, near, far, functools.partial(self.loses_reply, call))
        self._connections.add(connection)
        try:
            await connection.carry()
        finally:
            self._connections.discard(connection)

    def admits_datagram(self, caller: Caller, address: str, port: int) -> bool:
        if address in caller.names or address in self.outside_names:
            return False  # a resolver tries each address of a name so, to put them in order
        host = caller.real_names.get(address, address)
        if caller.allowed.admits(host, address, port) and not self.is_in_cluster(address):
            return True
        if address not in caller.real_names:
            self.record(
                NetworkCall(0, caller.actor, "dial", host, port, why="UDP goes only to allowed hosts", lacks="allow")
            )
        return False

    def is_in_cluster(self, address: str) -> bool:
        """By the timeline, which knows the past too."""
        timeline = self.recorder.timeline
        objects = [*timeline.live(PODS), *timeline.live(SERVICES)]
        return address in self.past_addresses or any(address in _addresses_of(each) for each in objects)

    def refuse_name(self, caller: Caller, name: str) -> None:
        _, dot, last = name.rpartition(".")
        if is_cluster_name(name) or (dot and last and last in self.recorder.timeline.scope):
            self.record(NetworkCall(0, caller.actor, "name", name, 0, why="no Service or ready pod has this name"))
        else:
            self.record(NetworkCall(0, caller.actor, "name", name, 0, why="the network is closed", lacks="host"))

    def address_for(self, name: str) -> str:
        """The address that stands for an outside host. It lasts, since a controller may remember it."""
        for address, known in self.outside_names.items():
            if known == name:
                return address
        address = str(_OUTSIDE_ADDRESSES[1 + len(self.outside_names) % (_OUTSIDE_ADDRESSES.num_addresses - 1)])
        self.outside_names[address] = name
        return address

    def record(self, call: NetworkCall) -> None:
        """Of a rule's program, only the attempts to leave the cluster. Its peers would fill the timeline."""
        if call.actor != CLUSTER or call.lacks in ("host", "allow"):
            timeline = self.recorder.timeline
            timeline.add(replace(call, at=timeline.now()))

    def note_exit(self, text: str) -> None:
        timeline = self.recorder.timeline
        timeline.add(ProgramExit(timeline.now(), text))

    @contextlib.contextmanager
    def in_flight(self, actor: str = "") -> Iterator[None]:
        """The programs' talk among themselves never ends, and so doesn't count."""
        self._in_flight += actor != CLUSTER
        try:
            yield
        finally:
            self._in_flight -= actor != CLUSTER

    def hang_up(self, is_meant: Callable[[NetworkCall], bool]) -> list[NetworkCall]:
        """Cut the connections that came of some dials, and give those."""
        meant = [each for each in self._connections if is_meant(each.call)]
        for connection in meant:
            connection.cut()
        return [each.call for each in meant]

    def failing(self, call: NetworkCall) -> CallFault | None:
        """The fault that makes this call fail. Asking counts the call."""
        for fault in self._faults:
            if isinstance(fault, CallFault) and fault.effect == "fail" and fault.takes(call):
                fault.fire(self.recorder.timeline, call)
                return fault
        return None

    async def loses_reply(self, call: NetworkCall) -> bool:
        """Whether a fault keeps the reply to a call that has succeeded from the controller. It then records it."""
        for fault in list(self._faults):
            if isinstance(fault, CallFault) and fault.effect != "fail" and fault.takes(call):
                with self.in_flight():
                    if call.kind == "http":  # a dial was recorded when it was made
                        self.record(replace(call, fault=fault.title))
                    if fault.crash and fault.effect == "crash_after":
                        await fault.crash(call.actor)
                    fault.fire(self.recorder.timeline, call)
                return True
        return False

    def _may_lose_reply(self, call: NetworkCall) -> bool:
        faults = [each for each in self._faults if isinstance(each, CallFault) and each.effect != "fail"]
        return any(each.is_for(call) for each in faults)

    async def _cutting_off(self, destination: Destination) -> CutOff | None:
        for fault in list(self._faults):
            if not (isinstance(fault, CutOff) and destination.pod and fault.acts_on(destination.call.actor)):
                continue
            if await asyncio.to_thread(fault.pods, destination.pod):
                fault.fire(self.recorder.timeline, destination.call)
                return fault
        return None

    async def _dial_for_the_api_server(self, address: str, port: int) -> Stream:
        """For port forwarding, and the proxy to a pod or a Service."""
        ours, theirs = socket.socketpair()
        has_succeeded: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def accept() -> socket.socket:
            if not has_succeeded.done():
                has_succeeded.set_result(None)
            return theirs

        async def carry() -> None:
            try:
                await self.dial(Caller(self.forwarder(), "default", Allowed()), address, port, accept)
            except (Refusal, OSError) as refusal:
                ours.close()
                theirs.close()
                if not has_succeeded.done():
                    has_succeeded.set_exception(ConnectionRefusedError(str(refusal)))

        self.tasks.spawn(carry())
        await has_succeeded
        return await asyncio.open_connection(sock=ours)

    def _see(self, version: Version) -> None:
        if version.deleted and version.resource in (PODS, SERVICES):
            self.past_addresses.update(_addresses_of(version))
            self.hang_up(lambda call: call.uid == version.uid)


def _addresses_of(version: Version) -> list[str]:
    content = version.object
    return [address_of(content)] if version.resource == PODS else addresses_of_service(content)
