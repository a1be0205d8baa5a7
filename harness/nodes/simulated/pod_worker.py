"""Runs one simulated pod: one task that reports each step of its life, in order, as a kubelet's worker does."""

import asyncio
import contextlib
import math
import time
from collections import deque
from dataclasses import dataclass

from harness.api.client import ApiError, Object
from harness.api.discovery import EVENTS
from harness.api.pods import has_ended
from harness.nodes.needs import needs_of
from harness.nodes.protocol import PodRule
from harness.nodes.rulebook import Rulebook
from harness.nodes.simulated.containers import timestamp
from harness.nodes.simulated.node_agent import NodeAgent
from harness.nodes.simulated.pod_run import Order, PodRun
from harness.nodes.simulated.pod_status import KUBELET, pod_status
from harness.nodes.simulated.programs import PodPrograms
from harness.nodes.simulated.sources import Sources
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder


@dataclass(frozen=True)
class CommonParts:
    """What all the workers of a cluster have in common."""

    recorder: Recorder
    rules: list[PodRule]
    sources: Sources
    writes: asyncio.Semaphore


class PodWorker:
    """A pod's link to the API server, its rules and its programs. Its methods run on the loop."""

    def __init__(self, shared: CommonParts, node: NodeAgent, version: Version, address: str) -> None:
        self._api, self._rules, self._shared = shared.recorder.api, shared.rules, shared
        self._version, self._pod = version, version.object
        self._node = node
        self.address = node.address if self._pod["spec"].get("hostNetwork") else address
        self._needs = needs_of(self._pod)
        self.run = PodRun(self._pod, time.time())
        self.programs = PodPrograms(self.run, shared.recorder.tasks, self.order, node.is_up.is_set)
        self._orders: deque[Order] = deque()
        self._news = asyncio.Event()
        self._idle = asyncio.Event()
        self._gone = False
        self._reported: tuple[Object, Object] | None = None  # what we sent, and what the server made of it

    @property
    def version(self) -> Version:
        return self._version

    @property
    def is_reachable(self) -> bool:
        return self._node.is_up.is_set()

    async def rulebook(self) -> Rulebook:
        """The rules that have taken the pod, as of now."""
        uid = self._version.uid
        for rule in [rule for rule in self._rules if uid not in rule.taken]:
            if await asyncio.to_thread(rule.selects, self._version):
                rule.taken.add(uid)
        taken = [rule for rule in self._rules if uid in rule.taken]
        self.run.rules.adopt(taken, time.time(), has_ended=self.run.stopped)
        return self.run.rules

    def see(self, version: Version) -> None:
        self._gone = self._gone or version.deleted
        if version.revision > int(self._pod["metadata"]["resourceVersion"]):
            self._pod = version.object
        self._version = version
        self.wake()

    def see_source(self, version: Version) -> None:
        if version.namespace == self._version.namespace and any(need.name == version.name for need in self._needs):
            self.wake()

    def order(self, order: Order) -> None:
        self._orders.append(order)
        self.wake()

    def wake(self) -> None:
        self._idle.clear()
        self._news.set()

    async def settled(self) -> None:
        if self._node.is_up.is_set():
            await self._idle.wait()

    async def work(self, *, is_hurried: bool) -> None:
        """If `is_hurried`, the first report is of the containers' start, as from a kubelet that is behind."""
        try:
            if has_ended(self._pod):
                return await self._only_remove()
            if not is_hurried:
                await self._report()
            while not self._gone:
                await self._node.is_up.wait()
                self._news.clear()
                await self._sync()
                if not self._news.is_set():
                    self._idle.set()
                due = self.run.next_due(self._pod) - time.time()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), None if math.isinf(due) else due)
        finally:
            self._idle.set()
            for container in self.run.containers:
                container.log.is_over = True
            await self.programs.stop_all()

    async def _only_remove(self) -> None:
        """A pod that had ended before we met it is never run again."""
        while not self._gone:
            self._news.clear()
            await self._remove_if_asked()
            self._idle.set()
            await self._news.wait()

    async def _sync(self) -> None:
        await self.rulebook()
        while self._orders:
            self._orders.popleft()(self.run, time.time())
            self.run.settle()
            await self._report()
        while not self._gone and await self._advance():
            await self._report()
        await self._report()
        if self.run.stopped:
            await self._remove_if_asked()
        elif not self._gone:
            self.programs.start_due(self._pod)

    async def _advance(self) -> bool:
        run = self.run
        if self._needs and not run.stopped:
            run.lacking = await self._shared.sources.lacking(self._version.namespace, self._needs, run.lacking)
        return run.advance(self._pod, time.time())

    async def _warn(self) -> None:
        while self.run.warnings:
            hold, container = self.run.warnings.pop(0)
            pod, now = self._version, timestamp(time.time())
            about = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
            if container:
                field = "initContainers" if container.is_init else "containers"
                about["fieldPath"] = f"spec.{field}{{{container.name}}}"
            event = {
                "metadata": {"name": f"{pod.name}.{time.time_ns():x}"},
                "involvedObject": about,
                "type": "Warning",
                "reason": hold.event_reason,
                "message": hold.event_message,
                "source": {"component": KUBELET, "host": self._node.name},
                "reportingComponent": KUBELET,
                "reportingInstance": self._node.name,
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            with contextlib.suppress(ApiError):  # its namespace may be going
                await self._api.request("POST", EVENTS.path(pod.namespace), event, fieldManager=KUBELET)

    async def _report(self) -> None:
        await self.programs.stop_ended()
        await self._warn()
        while not self._gone:
            await self._node.is_up.wait()
            status = pod_status(self.run, self._pod, self.address, self._node.address, time.time())
            if self._reported == (status, self._pod["status"]):
                return
            # The server takes no managed fields with a status, and they are half of the pod.
            metadata = self._pod["metadata"] | {"managedFields": None}
            stored = await self._write("PUT", "/status", self._pod | {"metadata": metadata, "status": status})
            if stored:
                self._adopt(stored)
                again = pod_status(self.run, stored, self.address, self._node.address, time.time())
                self._reported = again, stored["status"]
                return

    async def _remove_if_asked(self) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._version.uid}}
        while not self._gone and self._pod["metadata"].get("deletionGracePeriodSeconds"):
            if await self._write("DELETE", "", options):
                return

    async def _write(self, method: str, suffix: str, body: Object) -> Object | None:
        """One attempt. After a conflict or an outage the pod has been read afresh, for the next."""
        try:
            async with self._shared.writes:
                return await self._api.request(method, self._version.path + suffix, body, fieldManager=KUBELET)
        except ApiError as error:
            if error.code not in (404, 409):
                await asyncio.sleep(0.2)  # the server is restarting, or a webhook refused
        try:
            self._adopt(await self._api.request("GET", self._version.path))
        except ApiError as error:
            self._gone = self._gone or error.code == 404
        return None

    def _adopt(self, pod: Object) -> None:
        if pod["metadata"]["uid"] != self._version.uid:
            self._gone = True
        elif int(pod["metadata"]["resourceVersion"]) > int(self._pod["metadata"]["resourceVersion"]):
            self._pod = pod
