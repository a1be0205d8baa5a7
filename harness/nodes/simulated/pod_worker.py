"""Runs one simulated pod: one task that reports each step of its life, in order, as a kubelet's worker does."""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Callable

from harness.api.client import Api, ApiError, Object
from harness.api.pods import has_ended
from harness.nodes.protocol import PodRule
from harness.nodes.rulebook import Rulebook
from harness.nodes.simulated.pod_run import PodRun
from harness.nodes.simulated.pod_status import KUBELET, pod_status
from harness.timeline.entries import Version

Order = Callable[[PodRun, float], None]


class PodWorker:
    def __init__(
        self,
        api: Api,
        version: Version,
        address: str,
        node_is_up: asyncio.Event,
        rules: list[PodRule],
        writes: asyncio.Semaphore,
    ) -> None:
        self._api, self._address, self._node_is_up = api, address, node_is_up
        self._rules, self._writes = rules, writes
        self._version, self._pod = version, version.object
        self._run = PodRun(self._pod, time.time())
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
        return self._node_is_up.is_set()

    def runs(self, container: str) -> bool:
        return any(each.name == container and each.is_running for each in self._run.containers)

    async def rulebook(self) -> Rulebook:
        """The rules that have taken the pod, as of now."""
        uid = self._version.uid
        for rule in [rule for rule in self._rules if uid not in rule.taken]:
            if await asyncio.to_thread(rule.selects, self._version):
                rule.taken.add(uid)
        taken = [rule for rule in self._rules if uid in rule.taken]
        self._run.rules.adopt(taken, time.time(), has_ended=self._run.stopped)
        return self._run.rules

    def see(self, version: Version) -> None:
        self._gone = self._gone or version.deleted
        if version.revision > int(self._pod["metadata"]["resourceVersion"]):
            self._pod = version.object
        self._version = version
        self.wake()

    def order(self, order: Order) -> None:
        self._orders.append(order)
        self.wake()

    def wake(self) -> None:
        self._idle.clear()
        self._news.set()

    async def settled(self) -> None:
        if self._node_is_up.is_set():
            await self._idle.wait()

    async def work(self, *, is_hurried: bool) -> None:
        """If `is_hurried`, the first report is of the containers' start, as from a kubelet that is behind."""
        try:
            if has_ended(self._pod):
                return await self._only_remove()
            if not is_hurried:
                await self._report()
            while not self._gone:
                await self._node_is_up.wait()
                self._news.clear()
                await self._sync()
                if not self._news.is_set():
                    self._idle.set()
                due = self._run.next_due(self._pod) - time.time()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), None if math.isinf(due) else due)
        finally:
            self._idle.set()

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
            self._orders.popleft()(self._run, time.time())
            self._run.settle()
            await self._report()
        while not self._gone and self._run.advance(self._pod, time.time()):
            await self._report()
        await self._report()
        if self._run.stopped:
            await self._remove_if_asked()

    async def _report(self) -> None:
        while not self._gone:
            await self._node_is_up.wait()
            status = pod_status(self._run, self._pod, self._address, time.time())
            if self._reported == (status, self._pod["status"]):
                return
            # The server takes no managed fields with a status, and they are half of the pod.
            metadata = self._pod["metadata"] | {"managedFields": None}
            stored = await self._write("PUT", "/status", self._pod | {"metadata": metadata, "status": status})
            if stored:
                self._adopt(stored)
                again = pod_status(self._run, stored, self._address, time.time())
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
            async with self._writes:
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
