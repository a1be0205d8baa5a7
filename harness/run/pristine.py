"""The cluster as each test must find it, and how it differs from that now.

It is a copy of every object from before the first test, and follows only what the harness itself does to install
and start a release. So it doesn't matter who made a change, or by which client.
"""

import json
from dataclasses import dataclass, field

from harness.api.calls import Address
from harness.api.client import MANAGER, Object
from harness.api.discovery import CRDS, EVENTS, NAMESPACES, NODES, PODS
from harness.api.noise import is_furniture
from harness.clusters.existing.inventory import unforceable
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import client_configs
from harness.timeline.entries import CLUSTER, HARNESS, TEST, Version

USUAL_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
# Field managers. A few built-in controllers go by names of their own.
_CONTROL_PLANE = {
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kubeadm",
    "cluster-add-ons",
    "service-cidr-controller",
    "kubernetes-service-cidr-controller",
    "clusterrole-aggregation-controller",
    "api-priority-and-fairness-config-producer-v1",
    "api-priority-and-fairness-config-consumer-v1",
}


@dataclass
class Drift:
    """Objects as they are now, and for those that changed or went, as they were."""

    added: list[Version] = field(default_factory=list)
    changed: list[tuple[Version, Version]] = field(default_factory=list)
    missing: list[Version] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.missing)

    def __str__(self) -> str:
        versions = [*self.added, *(now for now, _ in self.changed), *self.missing]
        return ", ".join(each.title for each in versions[:10])


class Pristine:
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster
        self._objects: dict[Address, Version] = {}
        self._controllers_own: set[Address] = set()  # what the installed release made for itself
        cluster.catch_up()
        for version in cluster.recorder.timeline.live():
            if version.resource != NAMESPACES or not version.is_going:
                self._objects[version.address] = version
        self._claimed = cluster.claimed()

    def is_the_controllers(self, version: Version) -> bool:
        return version.address in self._controllers_own

    def has_namespace(self, name: str) -> bool:
        return Address(NAMESPACES.group, NAMESPACES.plural, "", name) in self._objects

    def uids(self) -> set[str]:
        return self._claimed | {each.uid for each in self._objects.values()}

    def get(self, address: Address) -> Version | None:
        return self._objects.get(address)

    def adopt(self, version: Version, *, is_the_controllers: bool = False) -> None:
        """From now on, this is how tests should find it."""
        if version.deleted:
            known = self._objects.get(version.address)
            if known and known.uid == version.uid:
                del self._objects[version.address]
            return
        self._objects[version.address] = version
        if is_the_controllers:
            self._controllers_own.add(version.address)

    def adopt_claims(self, uids: set[str]) -> None:
        """On a cluster that isn't watched whole, some objects are known only by their UIDs."""
        self._claimed |= uids

    def forget(self, version: Version) -> None:
        self._objects.pop(version.address, None)

    def release_controllers_own(self) -> list[Version]:
        """What a release made for itself goes with that release, but for CRDs and namespaces."""
        own = []
        for address in self._controllers_own & self._objects.keys():
            if self._objects[address].resource not in (CRDS, NAMESPACES):
                own.append(self._objects.pop(address))
        self._controllers_own.clear()
        return own

    def drift(self) -> Drift:
        """The caller has caught up with the cluster."""
        timeline = self._cluster.recorder.timeline
        drift = Drift()
        uids = self.uids()
        for version in self._cluster.leftovers(uids):
            is_node_again = version.resource == NODES and version.address in self._objects
            if not is_node_again and not self._is_the_clusters(version, uids):
                drift.added.append(version)
            elif is_furniture(version.resource.group, version.resource.plural, version.name):
                # The controller manager makes these a moment after it starts, and a test may have changed them since.
                record = [*timeline.baseline, *timeline.of(Version)]
                self.adopt(next((each for each in record if each.uid == version.uid), version))
        live = {version.uid: version.revision for version in timeline.live()}
        for was in list(self._objects.values()):
            if live.get(was.uid) == was.revision:
                continue
            if was.resource in (NODES, EVENTS) or not self._cluster.may_change(was):
                continue
            now = timeline.find(was.uid, was.resource)
            if not now or now.deleted:  # an upgrade may bring an API version, or take one away
                now = timeline.find(was.uid)
            if was.uid not in live and (now or self._cluster.is_disposable):
                if not self._looks_after_itself(was):
                    drift.missing.append(was)
            elif now and not now.deleted and _has_changed(was, now) and not self._is_upkeep(was, now):
                drift.changed.append((now, was))
        return drift

    def _looks_after_itself(self, was: Version) -> bool:
        """Whether something that has gone is made again if it is needed, by the control plane or by its owner."""
        deletion = self._cluster.recorder.timeline.provenance.deletion(was)
        was_taken_from_controller = self.is_the_controllers(was) and deletion and deletion.actor != HARNESS
        return was.is_noise or (bool(was.owners) and not was_taken_from_controller)

    def _is_the_clusters(self, version: Version, lasting: set[str]) -> bool:
        """Whether something new is the cluster's own upkeep, which may come at any time."""
        timeline = self._cluster.recorder.timeline
        if version.namespace and not self.has_namespace(version.namespace):
            return False
        if version.resource == EVENTS:  # they never stop coming, so they are swept once and not waited for
            return True
        if timeline.provenance.creator(version.uid) != CLUSTER:
            return False
        if version.namespace == "kube-node-lease" or self._is_a_residents(version):
            return True
        if version.resource.name == "persistentvolumes":
            claim = timeline.find(version.object["spec"].get("claimRef", {}).get("uid", ""))
            return bool(claim and not claim.deleted and self._lasts(claim, lasting))
        if not is_the_control_planes(version):
            return False
        if version.is_noise:
            return True
        if version.owners:
            owners = (timeline.find(owner.uid) for owner in version.owners)
            return any(owner and not owner.deleted and self._lasts(owner, lasting) for owner in owners)
        if version.resource.name == "persistentvolumeclaims":  # a StatefulSet's claim has no owner
            return any(_mounts(pod, version) and self._lasts(pod, lasting) for pod in timeline.live(PODS))
        # What the controller manager made and nothing owns was orphaned.
        return not version.namespace or "kube-controller-manager" not in _managers(version.object)

    def _is_upkeep(self, was: Version, now: Version) -> bool:
        """Whether a change is the cluster's own: the control plane has added to it, and nobody else has."""
        provenance = self._cluster.recorder.timeline.provenance
        if was.is_noise:  # it changes all the time, so only a stranger's hand counts, and a lock has many holders
            # The server keeps no managers for an object that began with none, as a `default` ServiceAccount does.
            may_be_a_strangers = has_other_managers(was, now) or not _managers(now.object)
            return not ((may_be_a_strangers and not was.is_chatter) or provenance.has_written_since(TEST, was))
        if provenance.writers(now) - {HARNESS} or now.is_going:
            return False
        (own_then, others_then), (own_now, others_now) = _ownership(was), _ownership(now)
        return (others_now == others_then and len(own_now) > len(own_then)) or self._is_a_residents(now)

    def _lasts(self, version: Version, lasting: set[str]) -> bool:
        return version.uid in lasting or self._is_the_clusters(version, lasting)

    def _is_a_residents(self, version: Version) -> bool:
        """Where pods really run, a prerequisite's own programs keep things in its namespace."""
        timeline = self._cluster.recorder.timeline
        if not self._cluster.nodes.runs_images or version.namespace in ("", *USUAL_NAMESPACES):
            return False
        is_by_kubectl = any(manager.startswith("kubectl") for manager in _managers(version.object))
        if is_by_kubectl or timeline.provenance.writers(version) - {HARNESS}:
            return False
        return any(pod.namespace == version.namespace for pod in timeline.live(PODS))


def is_the_control_planes(version: Version) -> bool:
    """Whether nobody else has a hand in it, as far as its managed fields tell."""
    managers = _managers(version.object, of_status=False)
    return managers <= _CONTROL_PLANE and (bool(managers) or version.is_noise)


def has_other_managers(was: Version, now: Version) -> bool:
    """Whether a client that we don't know of has come to own a part of it."""
    return bool(_managers(now.object) - _managers(was.object) - _CONTROL_PLANE - {MANAGER})


def substance(version: Version) -> Object:
    """An object without what the cluster changes by itself."""
    content = version.object
    meta = content["metadata"]
    content["metadata"] = {
        "labels": meta.get("labels"),
        "annotations": meta.get("annotations"),
        "finalizers": [name for name in meta.get("finalizers", []) if name not in unforceable(content)],
        "owners": meta.get("ownerReferences"),
        "is_going": "deletionTimestamp" in meta,
    }
    if "status" in version.resource.subresources:
        content.pop("status", None)
    if "aggregationRule" in content:
        content.pop("rules", None)
    for config in client_configs(content):  # a prerequisite may inject it at any time
        config.pop("caBundle", None)
    if version.resource == PODS:
        content["spec"].pop("nodeName", None)
    return content


def has_foreign_status(was: Version, now: Version) -> bool:
    """Whether its status was changed by somebody other than Kubernetes."""
    content = now.object
    is_foreign = _managers(content, of_status=True) - _CONTROL_PLANE
    return now.resource != PODS and bool(is_foreign) and content.get("status") != was.object.get("status")


def stored_versions(crd: Version) -> list[str]:
    return list(crd.object["status"].get("storedVersions") or [])


def _has_changed(was: Version, now: Version) -> bool:
    if now.resource == CRDS and stored_versions(was) != stored_versions(now):
        return True
    return substance(was) != substance(now) or has_foreign_status(was, now)


def _mounts(pod: Version, claim: Version) -> bool:
    names = {each.get("persistentVolumeClaim", {}).get("claimName") for each in pod.object["spec"].get("volumes", [])}
    return pod.namespace == claim.namespace and claim.name in names


def _ownership(version: Version) -> tuple[str, str]:
    """The fields that the control plane manages, and those that others do."""
    own, others = [], []
    for entry in version.object["metadata"].get("managedFields", []):
        if entry.get("manager") not in _CONTROL_PLANE:
            others.append(entry)
        elif entry.get("subresource") != "status":
            own.append(entry)
    return json.dumps(own), json.dumps(others)


def _managers(content: Object, *, of_status: bool | None = None) -> set[str]:
    managers = set()
    for entry in content["metadata"].get("managedFields", []):
        if of_status in (None, entry.get("subresource") == "status"):
            managers.add(entry.get("manager", ""))
    return managers
