"""Leaves a cluster as the next test expects to find it."""

from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES, NODES, PODS
from harness.clusters.applying import Applied
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.objects.node import is_in_service
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

FINALIZER_PATIENCE = 5

# The control plane keeps these for Services and nodes, and removes them itself.
_SELF_MANAGED = {"ipaddresses", "csinodes", "certificatesigningrequests"}


def delete_objects(
    cluster: RunningCluster, namespace: str, applied: list[Applied], spared: set[str], patience: float
) -> bool:
    """Delete what a test left. Returns whether it all went by itself.

    The test's own objects go first, since their finalizers may need the rest. Nobody waits for a namespace,
    which takes five seconds, but what could hold it up or wake a controller later is removed.
    """
    timeline = cluster.recorder.timeline
    own = [each for each in {each.uid: each for each in applied}.values() if each.uid in cluster.created - spared]
    went = remove(cluster, [each for each in reversed(own) if each.resource not in (NAMESPACES, CRDS)], patience)

    namespaces = [each for each in cluster.leftovers(spared) if each.resource == NAMESPACES]
    for each in namespaces:
        cluster.api.delete(each.path, each.uid)
        cluster.created.discard(each.uid)
    doomed = {namespace, *(each.name for each in namespaces)}
    for name in doomed & {pod.namespace for pod in timeline.live(PODS)}:
        cluster.api.call("DELETE", PODS.path(name), {"gracePeriodSeconds": 0})
        cluster.recorder.catch_up(PODS, name)

    custom = {crd.name for crd in timeline.live(CRDS)}

    def is_in_the_way(version: Version) -> bool:
        if version.namespace:
            lingers = version.resource.name in custom or version.resource == PODS
            return version.namespace in doomed and (lingers or "finalizers" in version.object["metadata"])
        return version.resource not in (NAMESPACES, CRDS) and version.resource.plural not in _SELF_MANAGED

    went &= remove(cluster, [each for each in cluster.leftovers(spared) if is_in_the_way(each)], patience)
    return remove(cluster, [each for each in own if each.resource == CRDS], patience) and went


def restore_nodes(cluster: RunningCluster, pristine: dict[str, Object]) -> None:
    timeline = cluster.recorder.timeline

    def nodes() -> list[Version]:
        return [node for node in timeline.live(NODES) if node.name in pristine]

    def are_back() -> bool:
        return len(nodes()) == len(pristine) and all(is_in_service(node.object) for node in nodes())

    for node in nodes():
        if patch := _undoing(node.object, pristine[node.name]):
            cluster.recorder.reach(
                NODES, int(cluster.api.call("PATCH", node.path, patch)["metadata"]["resourceVersion"])
            )
    if not timeline.wait(are_back, PATIENCE, checked=False):
        raise HarnessError(f"The nodes were not back in service {PATIENCE} s after the test.")


def _undoing(node: Object, pristine: Object) -> Object:
    """The merge patch that takes a node back."""
    meta = {}
    for field in ("labels", "annotations"):
        now, then = node["metadata"].get(field, {}), pristine["metadata"].get(field, {})
        # Keys of the control plane's own may have come after we first looked.
        added = {key: None for key in now.keys() - then.keys() if not _is_built_in(key)}
        if changes := added | {key: value for key, value in then.items() if now.get(key) != value}:
            meta[field] = changes
    wanted = {field: pristine["spec"].get(field) for field in ("unschedulable", "taints")}
    spec = {field: value for field, value in wanted.items() if node["spec"].get(field) != value}
    return {"metadata": meta, "spec": spec} if meta or spec else {}


def _is_built_in(key: str) -> bool:
    return key.startswith(("beta.kubernetes.io/", "node.alpha.kubernetes.io/", "volumes.kubernetes.io/"))
