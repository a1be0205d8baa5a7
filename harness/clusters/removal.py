"""Deletes objects for good: their finalizers get a chance, and are then taken off."""

import contextlib
import json
import time
from collections.abc import Sequence

from harness.api.client import MANAGER, ApiError, Object
from harness.api.discovery import CRDS, NAMESPACES, PODS
from harness.clusters.applying import Applied
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import ADMISSION
from harness.errors import Breakdown
from harness.nodes.addons.default_class import CLASSES
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE
from harness.timeline.selection import Selection

__tracebackhide__ = True

_OWN_FINALIZER_PATIENCE = 0.3


def remove(cluster: RunningCluster, objects: Sequence[Applied | Version], patience: float) -> bool:
    """Returns whether they all went unforced, but for finalizers that the test itself put there."""
    recorder, began = cluster.recorder, time.monotonic()
    for each in objects:
        _delete(cluster, each)
    for resource in {each.resource for each in objects}:
        with contextlib.suppress(ApiError):  # the kind itself may have gone
            recorder.catch_up_on(
                Selection(resource, one.namespace, one.name) for one in objects if one.resource == resource
            )

    def remaining() -> list[Version]:
        found = (recorder.timeline.find(each.uid, each.resource) for each in objects)
        return [
            version for version in found if version and not version.deleted and not cluster.is_kubernetes_turn(version)
        ]

    def is_up_to_us() -> bool:
        left = remaining()
        has_had_its_chance = time.monotonic() - began > _OWN_FINALIZER_PATIENCE
        return not left or (has_had_its_chance and all(_is_held_by_us(each.object) for each in left))

    went_unforced = recorder.timeline.wait(is_up_to_us, patience, checked=False, poll=0.05)

    def is_forced_out() -> bool:
        nonlocal went_unforced
        recorder.timeline.check_cluster()
        # A namespace's or a CRD's own finalizer is what removes its contents.
        for each in (each for each in remaining() if each.resource not in (NAMESPACES, CRDS)):
            if "webhook" in _strip(cluster, each) + _delete(cluster, each):
                went_unforced = False
                _lift_webhooks(cluster)
        return not remaining()

    if not recorder.timeline.wait(is_forced_out, PATIENCE, checked=False, poll=0.1):
        raise Breakdown(f"Could not delete {', '.join(each.title for each in remaining())} within {PATIENCE} s.")
    cluster.created.difference_update(each.uid for each in objects)
    if any(each.resource == CLASSES for each in objects):
        cluster.backend.add_ons.restore()
    return went_unforced


def forget_stored_versions(cluster: RunningCluster, path: str, but: Sequence[str] = ()) -> None:
    """A CRD remembers each version that it ever stored, and the server then refuses an upgrade that drops one."""
    crd = cluster.api.find(path)
    if not crd:
        return
    wanted = list(but) or [version["name"] for version in crd["spec"]["versions"] if version["storage"]]
    if crd["status"].get("storedVersions") != wanted:
        cluster.api.call("PATCH", f"{path}/status", {"status": {"storedVersions": wanted}})


def _delete(cluster: RunningCluster, target: Applied | Version) -> str:
    """Returns the server's refusal, if any. What stays is reported later."""
    grace = 0 if target.resource == PODS else None
    try:
        cluster.api.delete(target.path, target.uid, propagationPolicy="Background", gracePeriodSeconds=grace)
    except ApiError as error:
        return str(error)
    return ""


def _strip(cluster: RunningCluster, target: Version) -> str:
    try:
        staying = cluster.unforceable(target)
        cluster.api.call("PATCH", target.path, {"metadata": {"uid": target.uid, "finalizers": staying}})
    except ApiError as error:
        return str(error)
    return ""


def _lift_webhooks(cluster: RunningCluster) -> None:
    """The release's are put back when its controller next starts."""
    for configuration in (each for kind in ADMISSION for each in cluster.recorder.timeline.live(kind)):
        if configuration.uid in cluster.created:
            _delete(cluster, configuration)
            cluster.created.discard(configuration.uid)


def our_finalizers(content: Object) -> list[str]:
    """Those that the test added: through the harness, a fault or kubectl."""
    meta = content["metadata"]
    ours = [each for each in meta.get("managedFields", []) if each.get("manager", "").startswith((MANAGER, "kubectl"))]
    keys = {key for each in ours for key in each.get("fieldsV1", {}).get("f:metadata", {}).get("f:finalizers", {})}
    return [name for name in meta.get("finalizers", []) if f"v:{json.dumps(name)}" in keys]


def _is_held_by_us(content: Object) -> bool:
    return bool(our_finalizers(content) == content["metadata"].get("finalizers"))
