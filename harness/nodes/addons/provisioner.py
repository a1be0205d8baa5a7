"""Makes, grows and deletes the volumes of the classes that name our provisioner.

Binding is left to Kubernetes' own controller, which also says when a claim is due: at once, or when its first pod
has a node. A volume is a folder on the nodes, so any size, access mode and volume mode will do.
"""

import asyncio
from fractions import Fraction
from typing import Protocol

from harness.api.client import ApiError, Object
from harness.api.discovery import PODS, Resource
from harness.api.values import parse_quantity
from harness.nodes.addons import default_class
from harness.nodes.addons.add_on import AddOn
from harness.nodes.addons.default_class import CLASSES, PROVISIONER
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced=True)
VOLUMES = Resource("", "v1", "persistentvolumes", "PersistentVolume", namespaced=False)

_FOLDER = "/var/kube-harness-volumes"
_ASKED_OF = "volume.kubernetes.io/storage-provisioner"
_MADE_BY = "pv.kubernetes.io/provisioned-by"
_OURS = "kube-harness.invalid/provisioned"
_NUDGE = "kube-harness.invalid/volume-is-reserved"


class Disks(Protocol):
    """The folders behind the volumes, on nodes that have any."""

    def make_folder(self, path: str) -> None: ...

    def remove_folder(self, path: str) -> None: ...

    def can_write(self, pod: Object) -> bool:
        """Whether the pod runs a program that could leave data in a volume."""


class Provisioner(AddOn):
    def __init__(self, recorder: Recorder, disks: Disks | None) -> None:
        super().__init__(recorder, CLAIMS, VOLUMES, *([PODS] if disks else []))
        self._disks = disks

    async def _reconcile(self, version: Version) -> None:
        content = version.object
        if version.resource == VOLUMES:
            await self._see_volume(version, content)
        elif version.deleted or "deletionTimestamp" in content["metadata"]:
            return
        elif version.resource == PODS:
            await self._pin_volumes(content)
        elif content["status"].get("phase") == "Bound":
            await self._grow(version, content)
        elif content["status"].get("phase") == "Pending":
            await self._supply(version, content)

    async def _see_volume(self, version: Version, volume: Object) -> None:
        is_ours = _OURS in version.labels
        is_doomed = is_ours and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        if version.deleted:
            if is_doomed and self._disks:
                await asyncio.to_thread(self._disks.remove_folder, f"{_FOLDER}/{version.name}")
        elif is_doomed and volume["status"].get("phase") == "Released":
            unchanged = {"uid": version.uid, "resourceVersion": str(version.revision)}
            await self._recorder.api.request("DELETE", version.path, {"preconditions": unchanged})
        elif not is_ours:  # a claim may be waiting for this very volume
            for claim in self._recorder.timeline.live(CLAIMS):
                if claim.object["spec"].get("volumeName") == version.name:
                    self._see(claim)

    async def _supply(self, version: Version, claim: Object) -> None:
        spec = claim["spec"]
        is_due = claim["metadata"].get("annotations", {}).get(_ASKED_OF) == PROVISIONER
        is_standard = spec.get("storageClassName") == default_class.NAME
        if is_standard and (is_due or spec.get("volumeName")) and await self._reserve_classless(version, claim):
            return
        # A claim that names a volume, or selects one by its labels, is asking for one that exists.
        if is_due and not spec.get("volumeName") and not spec.get("selector"):
            if self._has_its_source(claim):
                await self._provision(claim)
            else:
                self._retry_later(version)

    def _has_its_source(self, claim: Object) -> bool:
        """A clone, or a restore from a snapshot, gets no data here. But as anywhere, its source must be ready."""
        source = claim["spec"].get("dataSourceRef")
        if not source:
            return True
        place = source.get("namespace") or claim["metadata"]["namespace"], source["name"]
        for kind in self._recorder.discovery.served:
            if (kind.group, kind.kind) == (source.get("apiGroup") or "", source["kind"]):
                for version in self._recorder.timeline.live(kind):
                    if (version.namespace, version.name) == place:
                        return not version.is_going and _can_fill(version.object, claim)
        return False

    async def _reserve_classless(self, version: Version, claim: Object) -> bool:
        """Reserve a volume of the test's own, which the claim would have got if it had not been given our class."""
        selector = ",".join([f"!{_OURS}", *_terms(claim["spec"].get("selector") or {})])
        listed = await self._recorder.api.request("GET", VOLUMES.path(), labelSelector=selector)
        volumes = [each for each in listed["items"] if _suits(each, claim)]
        if not volumes:
            return False
        volume = min(volumes, key=lambda each: ("claimRef" not in each["spec"], _capacity(each["spec"])))
        if "claimRef" not in volume["spec"]:
            unchanged = {"resourceVersion": volume["metadata"]["resourceVersion"]}
            patch = {"metadata": unchanged, "spec": {"claimRef": _reference(claim)}}
            await self._write("PATCH", VOLUMES.path(name=volume["metadata"]["name"]), patch)
        elif volume["status"].get("phase") == "Bound" and _NUDGE not in claim["metadata"].get("annotations", {}):
            # Kubernetes looks again at a claim that names its volume only when it changes, or after 15 s.
            await self._patch(version, {"metadata": {"annotations": {_NUDGE: "true"}}})
        return True

    async def _provision(self, claim: Object) -> None:
        spec = claim["spec"]
        name = f"pvc-{claim['metadata']['uid']}"
        storage_class = await self._recorder.api.request("GET", CLASSES.path(name=spec["storageClassName"]))
        volume = {
            "metadata": {"name": name, "labels": {_OURS: "true"}, "annotations": {_MADE_BY: PROVISIONER}},
            "spec": {
                "claimRef": _reference(claim),
                "capacity": {"storage": spec["resources"]["requests"]["storage"]},
                "accessModes": spec["accessModes"],
                "volumeMode": spec["volumeMode"],
                "storageClassName": spec["storageClassName"],
                "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
                "hostPath": {"path": f"{_FOLDER}/{name}", "type": "DirectoryOrCreate"},
            },
        }
        if self._disks:
            await asyncio.to_thread(self._disks.make_folder, f"{_FOLDER}/{name}")
        try:
            await self._write("POST", VOLUMES.path(), volume)
        except ApiError as error:
            if error.code != 409:
                raise

    async def _grow(self, version: Version, claim: Object) -> None:
        wanted = claim["spec"]["resources"]["requests"]["storage"]
        if parse_quantity(wanted) <= _capacity(claim["status"]):
            return
        path = VOLUMES.path(name=claim["spec"]["volumeName"])
        volume = await self._recorder.api.request("GET", path)
        if _OURS in volume["metadata"].get("labels", {}):
            await self._write("PATCH", path, {"spec": {"capacity": {"storage": wanted}}})
            await self._patch(version, {"status": {"capacity": {"storage": wanted}}}, "status")

    async def _pin_volumes(self, pod: Object) -> None:
        """Each node has a folder of its own, so data is found again only if later pods go to the same node."""
        node = pod["spec"].get("nodeName")
        if not (node and self._disks and self._disks.can_write(pod)):
            return
        sources = [each.get("persistentVolumeClaim", {}) for each in pod["spec"].get("volumes", [])]
        claims = {(pod["metadata"]["namespace"], source.get("claimName")) for source in sources}
        on_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
        for volume in self._recorder.timeline.live(VOLUMES):
            spec = volume.object["spec"]
            holder = spec.get("claimRef", {})
            is_mounted = (holder.get("namespace"), holder.get("name")) in claims
            if is_mounted and _OURS in volume.labels and "nodeAffinity" not in spec:
                await self._patch(volume, {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}}}})


def _capacity(part: Object) -> Fraction:
    return parse_quantity(part.get("capacity", {}).get("storage", "0"))


def _can_fill(source: Object, claim: Object) -> bool:
    """A source of any other kind is a volume populator's, which makes the volume itself."""
    asked, status = claim["spec"], source.get("status") or {}
    room = parse_quantity(asked["resources"]["requests"]["storage"])
    if source["kind"] == CLAIMS.kind:
        fits = parse_quantity(source["spec"]["resources"]["requests"]["storage"]) <= room
        return status.get("phase") == "Bound" and fits and source["spec"]["volumeMode"] == asked["volumeMode"]
    if source["kind"] == "VolumeSnapshot":
        return status.get("readyToUse") is True and parse_quantity(str(status.get("restoreSize") or 0)) <= room
    return False


def _suits(volume: Object, claim: Object) -> bool:
    offered, asked = volume["spec"], claim["spec"]
    if offered.get("storageClassName") or "deletionTimestamp" in volume["metadata"]:
        return False
    if asked.get("volumeName", volume["metadata"]["name"]) != volume["metadata"]["name"]:
        return False
    ours = _reference(claim)
    holder = offered.get("claimRef", {})
    return (
        all(holder.get(key, ours[key]) == ours[key] for key in ("namespace", "name", "uid"))
        and offered["volumeMode"] == asked["volumeMode"]
        and set(offered["accessModes"]) >= set(asked["accessModes"])
        and _capacity(offered) >= parse_quantity(asked["resources"]["requests"]["storage"])
    )


def _reference(claim: Object) -> Object:
    identity = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return {"apiVersion": "v1", "kind": CLAIMS.kind, **identity}


def _terms(selector: Object) -> list[str]:
    """A label selector as a query writes it."""
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for expression in selector.get("matchExpressions", []):
        key, values = expression["key"], ",".join(expression.get("values", []))
        forms = {"In": f"{key} in ({values})", "NotIn": f"{key} notin ({values})", "Exists": key}
        terms.append(forms.get(expression["operator"], f"!{key}"))
    return terms
