"""The objects of one run by their parts in it: the test's own, the controller's children, and their pods."""

import contextlib
import copy
import json

from harness.api.calls import Address
from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES, PODS
from harness.api.states import state_in
from harness.faults.edit import NOT_EDITED
from harness.oracle.snapshot import role_of
from harness.timeline.entries import TEST, Version, Write
from harness.timeline.recording import Recording


class RunObjects:
    """Answers from the timeline, as it is when asked."""

    def __init__(self, recording: Recording) -> None:
        self._namespace = recording.namespace
        self._timeline = recording.timeline
        self._older = {each.uid for each in self._timeline.live() if each.namespace != recording.namespace}

    def is_older(self, uid: str) -> bool:
        """Whether an object was there before the test's own work."""
        return uid in self._older

    def role(self, version: Version) -> str:
        name = role_of(version.name.replace(self._namespace, "*"))
        return f"{version.resource.kind}/{name}"

    def own(self, *, also_gone: bool = False) -> list[Version]:
        """What the test made, oldest first."""
        own = []
        for creation in self._timeline.provenance.creations(TEST):
            version = self._timeline.find(creation.uid)
            if version and (also_gone or not version.is_going) and version.resource not in (NAMESPACES, CRDS):
                own.append(version)
        return own

    def subjects(self, *, also_gone: bool = False) -> list[Version]:
        """Those of the test's objects that the controller works on. If none shows that, any custom one may be."""
        served: set[str] = set()
        for child in self.children(also_gone=True):
            served.update(each.uid for each in self.ancestors(child))
        own = self.own(also_gone=also_gone)
        was_written = self._timeline.provenance.was_written_by_controller
        subjects = [each for each in own if each.uid in served or was_written(each)]
        custom = {crd.name for crd in self._timeline.live(CRDS)}
        return subjects or [each for each in own if each.resource.name in custom]

    def children(self, *, also_gone: bool = False) -> list[Version]:
        """What the controller made in this test."""
        children = []
        for version in self._timeline.latest():
            if not self._timeline.provenance.is_the_controllers(version.uid) or version.uid in self._older:
                continue
            if (also_gone or not version.is_going) and not version.is_chatter and version.resource != CRDS:
                children.append(version)
        return children

    def ready_pods(self) -> list[Version]:
        """Those that descend from a child, oldest first."""
        pods = []
        for pod in self._timeline.live(PODS):
            if pod.uid in self._older or pod.is_going or state_in(pod.object).get("condition Ready") != "True":
                continue
            if any(self._timeline.provenance.is_the_controllers(each.uid) for each in [pod, *self.ancestors(pod)]):
                pods.append(pod)
        return pods

    def ancestors(self, version: Version) -> list[Version]:
        """Nearest first."""
        found: dict[str, Version] = {}
        pending = list(version.owners)
        while pending:
            owner = self._timeline.find(pending.pop(0).uid)
            if owner and owner.uid not in found:
                found[owner.uid] = owner
                pending += owner.owners
        return list(found.values())

    def manifests(self, position: int | None = None) -> dict[Address, Object]:
        """The test's objects as it had asked for them by then, without what the controller has written into them."""
        previous: dict[tuple[str, int], tuple[Version | None, Version]] = {}
        last: dict[tuple[object, str], Version] = {}
        own = {each.uid for each in self.own(also_gone=True)}
        for version in self._timeline.of(Version):
            if version.uid in own:
                previous.setdefault(
                    (version.uid, version.revision), (last.get((version.resource, version.uid)), version)
                )
                last[version.resource, version.uid] = version
        manifests: dict[Address, Object] = {}
        for write in self._timeline.entries[:position]:
            if not isinstance(write, Write) or write.actor != TEST:
                continue
            before, after = previous.get((write.uid, write.revision), (None, None))
            if write.verb == "delete":
                manifests.pop(write.address, None)
            elif after and write.creates:
                manifests[write.address] = _as_created(write, after)
            elif before and after and write.address in manifests and write.subresource != "status":
                change = merge_patch(as_manifest(before.object), as_manifest(after.object))
                if self._timeline.provenance.author(after) is write:
                    manifests[write.address] = patched(manifests[write.address], change)
        return manifests


def editable(content: Object) -> Object:
    return {key: part for key, part in content.items() if key not in NOT_EDITED}


def as_manifest(content: Object) -> Object:
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    meta = {key: part for key, part in content["metadata"].items() if key in kept}
    return {"apiVersion": content["apiVersion"], "kind": content["kind"], "metadata": meta, **editable(content)}


def merge_patch(now: Object, wanted: Object) -> Object:
    """The one that leads from the first to the second."""
    patch: Object = dict.fromkeys(now.keys() - wanted.keys())
    for key in patch.keys() & {"labels", "annotations"}:  # others may have theirs there too
        patch[key] = dict.fromkeys(now[key] or {}) if "name" in now and "namespace" in now else None
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(now.get(key), dict):
            if nested := merge_patch(now[key], value):
                patch[key] = nested
        elif now.get(key) != value:
            patch[key] = value
    return patch


def patched(content: Object, patch: Object) -> Object:
    result = copy.deepcopy(content)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = patched(result[key] if isinstance(result.get(key), dict) else {}, value)
        else:
            result[key] = value
    return result


def _as_created(write: Write, version: Version) -> Object:
    """A custom object as it was stored, with its webhook's defaults. A built-in one gets some that can't be reused."""
    stored = as_manifest(version.object)
    is_built_in = "." not in version.resource.group
    if is_built_in and write.sent:
        with contextlib.suppress(ValueError):  # kubectl may send protobuf
            return stored | {"spec": json.loads(write.sent.body)["spec"]} if "spec" in stored else stored
    return stored
