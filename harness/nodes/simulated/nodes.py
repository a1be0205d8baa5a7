"""Nodes that run nothing, and write what a kubelet would write."""

import asyncio
import ipaddress
import itertools
import ssl
from collections.abc import Callable

from harness.api.client import Object
from harness.api.discovery import NODES, PODS
from harness.errors import Unsupported
from harness.host import loop
from harness.nodes.commands import Commands
from harness.nodes.protocol import OOM_CODE, PodRule
from harness.nodes.simulated.kubelet import STAND_IN_IMAGE, Kubelet, why_no_log
from harness.nodes.simulated.node_agent import NodeAgent
from harness.nodes.simulated.pod_run import PodRun
from harness.nodes.simulated.pod_worker import Order, PodWorker
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

# Set aside for benchmarks (RFC 2544), so no real host answers there. Endpoints refuse loopback addresses.
_POD_RANGE = ipaddress.ip_network("198.18.0.0/15")
_WRITES_AT_ONCE = 16
_MANY_PODS = 100  # beyond these, a new pod costs the server one status write instead of two


class SimulatedNodes:
    runs_images = False
    stand_in_image = STAND_IN_IMAGE

    def __init__(self, recorder: Recorder, count: int, version: str, tls: ssl.SSLContext) -> None:
        self._recorder = recorder
        self.kubelet = Kubelet(tls, Commands(recorder), self._worker_of)
        names = (f"worker-{number}" for number in range(1, count + 1))
        self._agents = {name: NodeAgent(recorder.api, name, version) for name in names}
        self._workers: dict[str, PodWorker] = {}
        self._rules: list[PodRule] = []
        self._writes = asyncio.Semaphore(_WRITES_AT_ONCE)
        self._addresses = (str(_POD_RANGE[1 + n % (_POD_RANGE.num_addresses - 2)]) for n in itertools.count())
        loop.run(self._start())

    def exit(self, pod: Object, container: str, code: int, reason: str = "") -> None:
        def order(run: PodRun, now: float) -> None:
            for each in run.containers:
                if each.name == container and each.is_running:
                    each.exit(now, code, reason)

        self._order(pod, order)

    def oom_kill(self, pod: Object, container: str) -> None:
        self.exit(pod, container, OOM_CODE, "OOMKilled")

    def set_ready(self, pod: Object, ready: bool) -> None:
        self._order(pod, lambda run, _: setattr(run.rules, "told_ready", ready))

    def logs(self, pod: Object, container: str) -> str:
        why = why_no_log(pod, container)
        if why:
            raise Unsupported(why)
        return ""

    def require_answering(self, pod: Version) -> None:
        pass

    def rules(self) -> list[PodRule]:
        return list(self._rules)

    def add_rule(self, rule: PodRule) -> None:
        loop.run(self._set_rules([*self._rules, rule]))

    def remove_rule(self, rule: PodRule) -> None:
        loop.run(self._set_rules([each for each in self._rules if each is not rule]))

    def fail(self, node: str) -> None:
        loop.call(self._agent(node).is_up.clear)

    def recover(self, node: str) -> None:
        loop.run(self._agent(node).come_up())

    def reset(self, keeping: Callable[[PodRule], bool] = lambda rule: False) -> None:
        if self._rules:
            loop.run(self._set_rules(list(filter(keeping, self._rules))))
        present = {node.name for node in self._recorder.timeline.live(NODES)}
        for name, agent in self._agents.items():
            if name not in present or not agent.is_up.is_set():
                self.recover(name)

    def close(self) -> None:
        """The tasks are the recorder's, and end with it."""

    async def _start(self) -> None:
        await asyncio.gather(*(agent.come_up() for agent in self._agents.values()))
        for agent in self._agents.values():
            self._recorder.tasks.spawn(agent.beat())
        self._recorder.listeners.append(self._see)
        for pod in self._recorder.timeline.live(PODS):
            self._see(pod)

    def _see(self, version: Version) -> None:
        if version.resource == PODS:
            self._see_pod(version)
        elif version.resource == NODES and version.name in self._agents and not version.deleted:
            self._recorder.tasks.spawn(self._agents[version.name].correct(version.object))

    def _see_pod(self, version: Version) -> None:
        if worker := self._workers.get(version.uid):
            worker.see(version)
            if version.deleted:
                del self._workers[version.uid]
        elif not version.deleted and (agent := self._agents.get(version.object["spec"].get("nodeName"))):
            address = next(self._addresses)
            worker = PodWorker(self._recorder.api, version, address, agent.is_up, self._rules, self._writes)
            self._workers[version.uid] = worker
            self._recorder.tasks.spawn(worker.work(is_hurried=len(self._workers) > _MANY_PODS))

    def _worker_of(self, namespace: str, name: str) -> PodWorker | None:
        for worker in self._workers.values():
            if (worker.version.namespace, worker.version.name) == (namespace, name):
                return worker
        return None

    async def _set_rules(self, rules: list[PodRule]) -> None:
        self._rules[:] = rules  # the workers share this list
        workers = list(self._workers.values())
        for worker in workers:
            worker.wake()
        for worker in workers:
            await worker.settled()

    def _order(self, pod: Object, order: Order) -> None:
        self._agent(pod["spec"]["nodeName"])

        def deliver() -> None:
            if worker := self._workers.get(pod["metadata"]["uid"]):
                worker.order(order)

        loop.call(deliver)

    def _agent(self, node: str) -> NodeAgent:
        if node not in self._agents:
            raise Unsupported(f"Node/{node} is not one of the harness's. Ask for more with ClusterConfig(nodes=).")
        return self._agents[node]
