"""Real kubelets behind the verbs. We only make things happen; every status is the kubelet's own."""

import asyncio
import functools
from collections.abc import Callable

from harness.api.client import Object
from harness.api.discovery import NODES, PODS
from harness.api.pods import read_log
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.nodes.commands import Commands
from harness.nodes.protocol import Dial, PodRule
from harness.nodes.real.machines import Machines, WayHome
from harness.nodes.real.stand_in_image import IMAGE
from harness.nodes.real.stand_in_pod import EXHAUST_MEMORY, RealContainer, StandInPod
from harness.nodes.real.stand_in_server import StandInServer
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE, Recorder

_FATAL_MEMORY_LIMIT = "16M"
_BEYOND_US = {
    "wait": "A real kubelet can't be told to wait. Give the pod an image that doesn't exist",
    "run": "On real nodes, only a pod's own image can answer at its address. Give it one that does",
}


class RealNodes:
    """The nodes of a kind cluster."""

    runs_images = True
    dial: Dial | None = None
    stand_in_image = IMAGE

    def __init__(self, recorder: Recorder, machines: Machines, way: WayHome) -> None:
        self._recorder, self._machines = recorder, machines
        self._pods: dict[str, StandInPod] = {}
        self._tokens: dict[str, tuple[StandInPod, RealContainer]] = {}
        self._rules: list[PodRule] = []
        self._frozen: set[str] = set()
        loop.call(self._start)
        self._server = StandInServer(recorder.api, way, Commands(recorder), self._find)

    def exit(self, pod: Object, container: str, code: int) -> None:
        known, target = self._stand_in(pod, container)
        loop.call(known.tell, target, str(code))

    def oom_kill(self, pod: Object, container: str) -> None:
        known, target = self._stand_in(pod, container)
        statuses = pod["status"].get("initContainerStatuses", []) + pod["status"]["containerStatuses"]
        identity = next(each["containerID"] for each in statuses if each["name"] == container)
        # A limit in the pod's spec would change its QoS class and what it costs a quota.
        self._machines.limit_memory(pod["spec"]["nodeName"], identity, _FATAL_MEMORY_LIMIT)
        loop.call(known.tell, target, EXHAUST_MEMORY)

    def set_ready(self, pod: Object, ready: bool) -> None:
        known, _ = self._stand_in(pod, None)
        self._await_report(lambda: [known])  # or "not yet probed" would pass for "unready"
        loop.call(setattr, known.rules, "told_ready", ready)
        self._await_report(lambda: [known])

    def logs(self, pod: Object, container: str) -> str:
        return read_log(self._recorder.api, pod, container)

    def require_answering(self, pod: Version) -> None:
        known = StandInPod(pod)
        if not any(each.token for each in known.containers):
            raise Unsupported(_needs_stand_in(known, known.containers[-1]))

    def rules(self) -> list[PodRule]:
        return list(self._rules)

    def add_rule(self, rule: PodRule) -> None:
        if rule.effect in _BEYOND_US:
            raise Unsupported(f"{_BEYOND_US[rule.effect]}, or use --harness-cluster=embedded.")
        self._recorder.catch_up(PODS)
        for pod in loop.call(lambda: list(self._pods.values())):
            if not pod.version.deleted and (foreign := pod.out_of_reach(rule)) and rule.selects(pod.version):
                raise Unsupported(_needs_stand_in(pod, foreign))
        self._set_rules([*self._rules, rule], rule)

    def remove_rule(self, rule: PodRule) -> None:
        self._set_rules([each for each in self._rules if each is not rule], rule)

    def fail(self, node: str) -> None:
        if self._worker(node) not in self._frozen:
            self._frozen.add(node)
            self._machines.freeze(node)

    def recover(self, node: str) -> None:
        if self._worker(node) in self._frozen:
            self._machines.thaw(node)
            self._frozen.remove(node)
        if not self._recorder.api.find(NODES.path(name=node)):
            self._machines.restart_kubelet(node)  # it registers only as it starts

    def reset(self, keeping: Callable[[PodRule], bool] = lambda rule: False) -> None:
        if self._rules:
            loop.run(self._obey_all(list(filter(keeping, self._rules))))
        present = {node.name for node in self._recorder.timeline.live(NODES)}
        for node in self._machines.workers:
            if node in self._frozen or node not in present:
                self.recover(node)

    def close(self) -> None:
        self._server.close()

    def _start(self) -> None:
        self._recorder.listeners.append(self._see)
        for pod in self._recorder.timeline.live(PODS):
            self._see(pod)

    def _see(self, version: Version) -> None:
        if version.resource != PODS:
            return
        if not (pod := self._pods.get(version.uid)):
            pod = self._pods[version.uid] = StandInPod(version)
            self._tokens |= {each.token: (pod, each) for each in pod.containers if each.token}
        if version.deleted or version.revision > pod.version.revision:
            pod.version = version
        if version.deleted:  # after a forced deletion, its containers have yet to be stopped
            asyncio.get_running_loop().call_later(PATIENCE, self._forget, pod)
        elif self._rules:
            self._recorder.tasks.spawn(self._obey(pod))

    def _forget(self, pod: StandInPod) -> None:
        self._pods.pop(pod.version.uid, None)
        for container in pod.containers:
            self._tokens.pop(container.token or "", None)

    async def _find(self, token: str) -> tuple[StandInPod, RealContainer] | None:
        if found := self._tokens.get(token):
            await self._obey(found[0])
        return found

    async def _obey(self, pod: StandInPod) -> None:
        uid = pod.version.uid
        for rule in [rule for rule in self._rules if uid not in rule.taken and not pod.version.deleted]:
            if await asyncio.to_thread(rule.selects, pod.version) and uid not in rule.taken:
                rule.taken.add(uid)
                if foreign := pod.out_of_reach(rule):  # no call of the test's is left to raise from
                    self._recorder.timeline.owe(functools.partial(_needs_stand_in, pod, foreign))
        pod.obey([rule for rule in self._rules if uid in rule.taken])

    async def _obey_all(self, rules: list[PodRule]) -> None:
        self._rules = rules
        for pod in list(self._pods.values()):
            await self._obey(pod)

    def _set_rules(self, rules: list[PodRule], changed: PodRule) -> None:
        loop.run(self._obey_all(rules))
        self._await_report(lambda: self._taken_by(changed))

    def _await_report(self, pods: Callable[[], list[StandInPod]]) -> None:
        def behind() -> list[str]:
            late = [pod.version for pod in pods() if not pod.is_as_ruled()]
            return [pod.title for pod in late if pod.object["spec"]["nodeName"] not in self._frozen]

        if not self._recorder.timeline.wait(lambda: not behind(), PATIENCE, checked=False, poll=0.1):
            raise HarnessError(f"The kubelet did not report on {', '.join(behind())} within {PATIENCE} s.")

    def _taken_by(self, rule: PodRule) -> list[StandInPod]:
        return loop.call(lambda: [pod for uid, pod in self._pods.items() if uid in rule.taken])

    def _stand_in(self, pod: Object, name: str | None) -> tuple[StandInPod, RealContainer]:
        """The named container or, with no name, any lasting one that runs the stand-in."""
        self._recorder.reach(PODS, int(pod["metadata"]["resourceVersion"]))
        known = loop.call(self._pods.__getitem__, pod["metadata"]["uid"])
        meant = [each for each in known.containers if (each.name == name if name else not each.is_init)]
        for container in meant:
            if container.token:
                return known, container
        raise Unsupported(_needs_stand_in(known, meant[0]))

    def _worker(self, node: str) -> str:
        if node not in self._machines.workers:
            raise Unsupported(f"Node/{node} is not a worker. Ask for more with ClusterConfig(nodes=).")
        return node


def _needs_stand_in(pod: StandInPod, container: RealContainer) -> str:
    return (
        f"{pod.version.title} really runs {container.image}, which takes no orders. "
        "Give the container cluster.stand_in_image, or use --harness-cluster=embedded."
    )
