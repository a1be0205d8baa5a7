"""A node's verbs."""

from harness.api.client import Object
from harness.api.discovery import PODS
from harness.errors import Gone
from harness.objects.handle import Handle
from harness.objects.pod import Pod, condition

__tracebackhide__ = True


class Node(Handle):
    def drain(self) -> None:
        """Cordon the node and evict its pods, as `kubectl drain` does. Returns when they are gone."""
        with self._recording.timeline.step(f"drain {self}", steers=True):
            self._patch("", {"spec": {"unschedulable": True}})
            evicted: set[str] = set()
            self._recording.recorder.catch_up(PODS)
            self._recording.require(lambda: self._evict_the_rest(evicted), f"{self} was not drained")

    def fail(self) -> None:
        """Silence the node. Returns once the control plane has noticed."""
        with self._recording.timeline.step(f"fail {self}", steers=True):
            self._context.cluster.nodes.fail(self.name)
            self._await(lambda node: condition(node, "Ready") != "True", "did not turn NotReady")

    def recover(self) -> None:
        """Undo `fail` and `drain`. Returns once pods can be scheduled here again."""
        with self._recording.timeline.step(f"recover {self}", steers=True):
            self._context.cluster.nodes.recover(self.name)
            self._patch("", {"spec": {"unschedulable": None}})
            self._await(is_in_service, "did not recover")

    def _evict_the_rest(self, evicted: set[str]) -> bool:
        staying = [each for each in self._recording.timeline.live(PODS) if self._must_leave(each.object)]
        for each in staying:
            pod = Pod(self._context, PODS, each.namespace, each.name, each.uid)
            try:
                if each.uid not in evicted and pod._try_eviction(patient=True):
                    evicted.add(each.uid)
            except Gone:
                continue
        return not staying

    def _must_leave(self, pod: Object) -> bool:
        owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
        return pod["spec"].get("nodeName") == self.name and not owners & {"DaemonSet", "Node"}


def is_in_service(node: Object) -> bool:
    taints = (taint["key"] for taint in node["spec"].get("taints", []))
    return condition(node, "Ready") == "True" and not any(key.startswith("node.kubernetes.io/") for key in taints)
