"""Puts the nodes back after a test. Each is mended in place, since its kubelet goes on using it."""

from harness.api.client import Object
from harness.api.discovery import NODES
from harness.clusters.running import RunningCluster
from harness.errors import Breakdown
from harness.objects.node import is_in_service
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

# Keys of the control plane's own may have come after we first looked.
_BUILT_IN = ("beta.kubernetes.io/", "node.alpha.kubernetes.io/", "volumes.kubernetes.io/")
_LASTING_STATUS = ("capacity", "allocatable", "nodeInfo")


def changed_nodes(cluster: RunningCluster, pristine: dict[str, Object]) -> list[Version]:
    changed = []
    for node in cluster.recorder.timeline.live(NODES):
        was = pristine.get(node.name)
        if was and (_undoing(node.object, was) or _undoing_status(node.object["status"], was["status"])):
            changed.append(node)
    return changed


def restore_nodes(cluster: RunningCluster, pristine: dict[str, Object]) -> None:
    timeline = cluster.recorder.timeline

    def nodes() -> list[Version]:
        return [node for node in timeline.live(NODES) if node.name in pristine]

    def patch(node: Version, suffix: str, changes: Object) -> None:
        if changes:
            cluster.api.call("PATCH", node.path + suffix, changes)
            cluster.recorder.catch_up(NODES)

    def are_back() -> bool:
        timeline.check_cluster()
        for node in nodes():
            patch(node, "", _undoing(node.object, pristine[node.name]))
            if node.is_going:  # its finalizers have just come off
                cluster.nodes.reset()
                return False
            patch(node, "/status", _undoing_status(node.object["status"], pristine[node.name]["status"]))
        return len(nodes()) == len(pristine) and all(is_in_service(node.object) for node in nodes())

    if not timeline.wait(are_back, PATIENCE, checked=False):
        raise Breakdown(f"The nodes were not back in service {PATIENCE} s after the test.")


def _undoing(node: Object, pristine: Object) -> Object:
    """The merge patch that takes a node back."""
    meta: Object = {}
    for field in ("labels", "annotations"):
        changes = _reverse(node["metadata"].get(field, {}), pristine["metadata"].get(field, {}))
        changes = {key: value for key, value in changes.items() if value is not None or not key.startswith(_BUILT_IN)}
        if changes:
            meta[field] = changes
    for field in ("finalizers", "ownerReferences"):
        if node["metadata"].get(field) != pristine["metadata"].get(field):
            meta[field] = pristine["metadata"].get(field)
    spec: Object = {}
    for field in ("unschedulable", "taints"):
        if node["spec"].get(field) != pristine["spec"].get(field):
            spec[field] = pristine["spec"].get(field)
    return {"metadata": meta, "spec": spec} if meta or spec else {}


def _undoing_status(status: Object, pristine: Object) -> Object:
    changes: Object = {}
    for field in _LASTING_STATUS:
        if reverse := _reverse(status.get(field, {}), pristine.get(field, {})):
            changes[field] = reverse
    if status.get("addresses") != pristine.get("addresses"):
        changes["addresses"] = pristine.get("addresses")
    if _states(status) != _states(pristine):
        changes["conditions"] = pristine["conditions"]
    return {"status": changes} if changes else {}


def _states(status: Object) -> dict[str, str]:
    return {condition["type"]: condition["status"] for condition in status.get("conditions", [])}


def _reverse(now: Object, then: Object) -> Object:
    added: Object = dict.fromkeys(now.keys() - then.keys())
    return added | {key: value for key, value in then.items() if now.get(key) != value}
