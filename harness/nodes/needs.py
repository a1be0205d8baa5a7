"""What a pod requires of other objects before a kubelet will start it. This is pure logic.

A volume holds back the whole pod, before it has an address. A variable holds back only its own container, each time
that it starts. A kubelet ignores a volume that no container uses, and a pull Secret that is missing.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.api.client import Object
from harness.api.noise import is_furniture
from harness.api.pods import has_ended

SECRET, CONFIG_MAP, CLAIM = "Secret", "ConfigMap", "PersistentVolumeClaim"


@dataclass(frozen=True)
class Need:
    """An object in the pod's namespace, or one key of it, that a volume or a container's environment requires."""

    kind: str
    name: str
    key: str = ""
    volume: str = ""
    container: str = ""  # of a variable

    def __str__(self) -> str:
        title = f"{self.kind}/{self.name}"
        return f"the key {self.key} of {title}" if self.key else title

    def is_met_by(self, source: Object | None) -> bool:
        if source is None:
            return False
        if self.kind == CLAIM:
            return bool(source.get("status", {}).get("phase") == "Bound")
        if not self.key or self.key in source.get("data", {}):
            return True
        return bool(self.volume) and self.key in source.get("binaryData", {})  # a variable can't be binary


def needs_of(pod: Object) -> list[Need]:
    """In the order that a kubelet meets them. The need for an object comes before those for its keys."""
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    used = set()
    for container in containers:
        for mount in container.get("volumeMounts", []) + container.get("volumeDevices", []):
            used.add(mount["name"])
    needs = []
    for volume in pod["spec"].get("volumes", []):
        if volume["name"] in used:
            needs += _of_volume(volume, pod)
    for container in containers:
        needs += _of_environment(container)
    # The control plane puts its authority in each namespace, and a pod that comes a moment sooner has no fault.
    return [need for need in needs if not (need.kind == CONFIG_MAP and is_furniture("", "configmaps", need.name))]


def held_back_by(pod: Object, objects: Iterable[Object]) -> list[Need]:
    """What a pod is waiting for that is not among the objects. It names a missing object, and not its keys too."""
    if has_ended(pod):
        return []
    sources = {}
    for each in objects:
        if each["metadata"].get("namespace") == pod["metadata"]["namespace"]:
            sources[each["kind"], each["metadata"]["name"]] = each
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    started = {each["name"] for each in statuses if "waiting" not in each["state"]}
    is_mounted = any(each.get("containerID") for each in statuses)
    lacking = []
    for need in needs_of(pod):
        source = sources.get((need.kind, need.name))
        is_past = is_mounted if need.volume else need.container in started
        if not is_past and not need.is_met_by(source) and (source or not need.key):
            lacking.append(need)
    return lacking


def _of_volume(volume: Object, pod: Object) -> list[Need]:
    name = volume["name"]
    if "persistentVolumeClaim" in volume:
        return [Need(CLAIM, volume["persistentVolumeClaim"]["claimName"], volume=name)]
    if "ephemeral" in volume:
        return [Need(CLAIM, f"{pod['metadata']['name']}-{name}", volume=name)]
    if "nodePublishSecretRef" in volume.get("csi", {}):
        return [Need(SECRET, volume["csi"]["nodePublishSecretRef"]["name"], volume=name)]
    parts = [volume]
    if "projected" in volume:
        parts = volume["projected"].get("sources") or []
    needs = []
    for part in parts:
        for field, kind in ("secret", SECRET), ("configMap", CONFIG_MAP):
            reference = part.get(field)
            if reference and not reference.get("optional"):
                source = reference.get("secretName") or reference["name"]
                needs.append(Need(kind, source, volume=name))
                for item in reference.get("items", []):
                    needs.append(Need(kind, source, item["key"], volume=name))
    return needs


def _of_environment(container: Object) -> list[Need]:
    references = []
    for each in container.get("envFrom", []):
        references += [(SECRET, each.get("secretRef")), (CONFIG_MAP, each.get("configMapRef"))]
    for each in container.get("env", []):
        origin = each.get("valueFrom", {})
        references += [(SECRET, origin.get("secretKeyRef")), (CONFIG_MAP, origin.get("configMapKeyRef"))]
    needs = []
    for kind, reference in references:
        if reference and not reference.get("optional"):
            needs.append(Need(kind, reference["name"], container=container["name"]))
            if "key" in reference:
                needs.append(Need(kind, reference["name"], reference["key"], container=container["name"]))
    return needs
