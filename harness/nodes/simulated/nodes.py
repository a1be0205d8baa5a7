"""Nodes that run nothing, and write what a kubelet would write."""

import asyncio
import ipaddress
import itertools
from collections.abc import Callable

from harness.api.client import Object
from harness.api.discovery import NODES, PODS
from harness.api.pods import read_log
from harness.errors import Unsupported
from harness.host import loop
from harness.host.certificates import Authority
from harness.nodes.protocol import KILL_CODE, Dial, PodRule
from harness.nodes.simulated.containers import ContainerLog
from harness.nodes.simulated.kubelet import STAND_IN_IMAGE, Kubelet, why_no_log
from harness.nodes.simulated.node_agent import KUBELET_PORT, NodeAgent
from harness.nodes.simulated.pod_run import Order, PodRun
from harness.nodes.simulated.pod_worker import CommonParts, PodWorker
from harness.nodes.simulated.sources import Sources
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

# Set aside for benchmarks (RFC 2544), so no real host answers there. Endpoints refuse loopback addresses.
_POD_RANGE = ipaddress.ip_network("198.18.0.0/16")
_NODE_RANGE = ipaddress.ip_network("198.19.0.0/16")
_WRITES_AT_ONCE = 16
_MANY_PODS = 100  # beyond these, a new pod costs the server one status write instead of two


class SimulatedNodes:
    """The nodes of the embedded cluster: an agent for each, and a worker for each pod that is bound to one."""

    runs_images = False
    dial: Dial | None = None
    stand_in_image = STAND_IN_IMAGE

    def __init__(self, recorder: Recorder, count: int, version: str, authority: Authority) -> None:
        self._recorder = recorder
        self._agents: dict[str, NodeAgent] = {}
        for number in range(1, count + 1):
            name = f"worker-{number}"
            self._agents[name] = NodeAgent(recorder.api, name, str(_NODE_RANGE[number]), version)
        addresses = [agent.address for agent in self._agents.values()]
        self.kubelet_addresses = {f"{address}:{KUBELET_PORT}" for address in addresses}
        tls = authority.server_context("kubelet", *addresses)
        self.kubelet = Kubelet(tls, recorder, self._worker_of, lambda: self.dial)
        self._workers: dict[str, PodWorker] = {}
        self._rules: list[PodRule] = []
        self._shared = CommonParts(recorder, self._rules, Sources(recorder.api), asyncio.Semaphore(_WRITES_AT_ONCE))
        self._addresses = (str(_POD_RANGE[1 + n % (_POD_RANGE.num_addresses - 2)]) for n in itertools.count())
        loop.run(self._start())

    def exit(self, pod: Object, container: str, code: int, reason: str = "") -> None:
        def order(run: PodRun, now: float) -> None:
            target = run.container(container)
            if target and target.is_running:
                target.exit(now, code, reason)

        self._order(pod, order)

    def oom_kill(self, pod: Object, container: str) -> None:
        self.exit(pod, container, KILL_CODE, "OOMKilled")

    def set_ready(self, pod: Object, ready: bool) -> None:
        self._order(pod, lambda run, _: setattr(run.rules, "told_ready", ready))

    def logs(self, pod: Object, container: str) -> str:
        worker = self._workers.get(pod["metadata"]["uid"])
        target = worker.run.container(container) if worker else None
        if target and target.id:
            why = why_no_log(target.image, target.log)
        elif any(rule.effect in ("log", "run") for rule in self._rules):
            return ""  # it may have one when it starts
        else:
            specs = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
            why = why_no_log(next(each["image"] for each in specs if each["name"] == container), ContainerLog())
        if why:
            raise Unsupported(why)
        return read_log(self._recorder.api, pod, container) if target else ""

    def require_answering(self, pod: Version) -> None:
        pass

    def rules(self) -> list[PodRule]:
        return list(self._rules)

    def add_rule(self, rule: PodRule) -> None:
        loop.run(self._add_rule(rule))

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
        for version in self._recorder.timeline.live():
            self._see(version)

    def _see(self, version: Version) -> None:
        if version.resource == PODS:
            self._see_pod(version)
        elif version.resource == NODES and version.name in self._agents and not version.deleted:
            self._recorder.tasks.spawn(self._agents[version.name].correct(version.object))
        elif self._shared.sources.see(version):
            for worker in self._workers.values():
                worker.see_source(version)

    def _see_pod(self, version: Version) -> None:
        if worker := self._workers.get(version.uid):
            worker.see(version)
            if version.deleted:
                del self._workers[version.uid]
        elif not version.deleted and (agent := self._agents.get(version.object["spec"].get("nodeName"))):
            worker = PodWorker(self._shared, agent, version, next(self._addresses))
            self._workers[version.uid] = worker
            self._recorder.tasks.spawn(worker.work(is_hurried=len(self._workers) > _MANY_PODS))

    def _worker_of(self, namespace: str, name: str) -> PodWorker | None:
        for worker in self._workers.values():
            if (worker.version.namespace, worker.version.name) == (namespace, name):
                return worker
        return None

    async def _add_rule(self, rule: PodRule) -> None:
        await self._set_rules([*self._rules, rule])
        for worker in list(self._workers.values()):
            await worker.programs.until_up(rule)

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
