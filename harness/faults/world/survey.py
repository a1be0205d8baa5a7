"""What a test's objects have come to, in terms that outlast a restart, a replacement or a second run."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.api.client import Object
from harness.api.discovery import CRDS, EVENTS, NAMESPACES, PODS
from harness.api.states import state_in
from harness.timeline.entries import TEST, Request, Version
from harness.timeline.facts import Facts, Mask, facts_of
from harness.timeline.recording import Recording

if TYPE_CHECKING:
    from harness.sweep.ignoring import Ignored

# An ordinal, a generated suffix or a hash: a number, or a word with a digit or with no vowel.
_PARTICULAR = re.compile(r"(?<![a-z0-9])(\d+|(?=[a-z]*\d)[a-z0-9]{5,}|[b-df-hj-np-tv-xz]{5,})(?![a-z0-9])")
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ENDINGS = {"Succeeded", "Complete", "Completed", "Failed", "Finished"}
_COUNTERS = re.compile(r"kubernetes\.io/|revision|generation", re.IGNORECASE)
_TOKEN_VOLUME = "kube-api-access-"
_LONGEST_WARNING = 300

# The server's and Go's own words for the races that any controller loses now and then.
ROUTINE_ERROR = re.compile(r"has been modified|already exists|being terminated|StorageError|context canceled")


@dataclass(frozen=True)
class Picture:
    asked: Facts  # what the controller asks for: its children's specs, labels, annotations and data
    ready: Counter[str]  # how many pods of each role are Ready
    states: dict[str, dict[str, str]]  # the phase and conditions of each of the test's objects

    def other_states(self, now: "Picture") -> list[str]:
        """How a later picture differs in them. A condition that only one has may be history, as that of an edit."""
        lines = []
        for role, wanted in self.states.items():
            found = now.states.get(role, {})
            if wanted and not found:
                lines.append(f"{role}: it has no phase and no condition")
            for name in sorted(wanted.keys() & found.keys()):
                if wanted[name] != found[name]:
                    lines.append(f"{role} {name}: expected {wanted[name]}, got {found[name]}")
        return lines


class Survey:
    def __init__(self, recording: Recording, ignored: Sequence["Ignored"] = ()) -> None:
        self._ignored = ignored
        self._recording = recording
        self._timeline = recording.timeline
        self._before = {each.uid for each in self._timeline.live() if each.namespace != recording.namespace}

    def mask(self) -> Mask:
        return Mask(self._recording.namespace, self._timeline.latest(), self._ignored)

    def was_there(self, uid: str) -> bool:
        """Whether an object is older than the test's own work."""
        return uid in self._before

    def role(self, version: Version) -> str:
        """The same for the objects that play one part, such as the pods of a StatefulSet."""
        name = version.name.replace(self._recording.namespace, "*")
        name = re.sub(r"\*(-\*)+", "*", _PARTICULAR.sub("*", _UID.sub("*", name)))
        return name if version.resource == PODS else f"{version.resource.kind}/{name}"

    def own(self) -> list[Version]:
        """What the test made and is still there, oldest first."""
        own = []
        for creation in self._timeline.provenance.creations(TEST):
            version = self._timeline.find(creation.uid)
            if version and not version.is_going and version.resource not in (NAMESPACES, CRDS):
                own.append(version)
        return own

    def subjects(self) -> list[Version]:
        """Those of the test's objects that the controller works on."""
        served = {root.uid for child in self.children() for root in self.ancestors(child)}
        subjects = []
        for version in self.own():
            if version.uid in served or self._timeline.provenance.was_written_by_controller(version):
                subjects.append(version)
        return subjects

    def children(self, *, also_gone: bool = False) -> list[Version]:
        """What the controller made in this test, less what it keeps as history."""
        provenance = self._timeline.provenance
        children = []
        for version in self._timeline.latest():
            if provenance.is_the_controllers(version.uid) and version.uid not in self._before:
                is_wanted = also_gone or not (version.is_going or is_history(version))
                if is_wanted and not version.is_chatter and version.resource != CRDS:
                    children.append(version)
        return children

    def claims(self) -> list[Version]:
        """They hold data, whoever made them."""
        claims = [each for each in self._timeline.live() if each.resource.name == "persistentvolumeclaims"]
        return [each for each in claims if each.namespace in self._timeline.scope and not each.is_going]

    def pods(self) -> list[Version]:
        """The running pods of the test's objects, oldest first."""
        provenance = self._timeline.provenance
        pods = []
        for pod in self._timeline.live(PODS):
            if pod.uid in self._before or pod.is_going or pod.object["status"].get("phase") != "Running":
                continue
            if any(provenance.is_the_controllers(each.uid) for each in [pod, *self.ancestors(pod)]):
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

    def owners(self, version: Version) -> list[Version]:
        """The test's objects that should tell of what becomes of a child. With no owner reference, any may."""
        ancestors = {each.uid for each in self.ancestors(version)}
        return [each for each in self.own() if each.uid in ancestors] or self.own()

    def statuses(self, versions: list[Version], *, as_given: bool = False) -> Facts:
        """As they are now, unless they are asked for as these versions have them."""
        mask = self.mask()
        latest = versions if as_given else [self._timeline.find(each.uid, each.resource) or each for each in versions]
        return facts_of(((each, {"status": each.object.get("status")}) for each in latest), mask)

    def asked(self, *, also_gone: bool = False) -> Facts:
        mask = self.mask()
        return facts_of(((each, _as_asked(each)) for each in self.children(also_gone=also_gone)), mask)

    def warnings(self, position: int) -> set[str]:
        """The controller's own Warning Events from this place in the timeline on, but for those of a usual race."""
        said = set()
        for version in self._timeline.of(Version, position):
            if version.resource == EVENTS and self._timeline.provenance.is_the_controllers(version.uid):
                event = version.object
                if event.get("type") not in ("Warning", "Error"):
                    continue
                text = f"Warning {event.get('reason')}: {event.get('message')}"
                if not (ROUTINE_ERROR.search(text) or self._follows_a_second_create(text, version.at, position)):
                    said.add(text[:_LONGEST_WARNING])
        return said

    def _follows_a_second_create(self, warning: str, at: float, position: int) -> bool:
        """Some only say that a create failed, when the server said that the child is there already."""
        if "creat" not in warning.lower():
            return False
        creates = [each for each in self._timeline.of(Request, position) if each.creates and each.is_write]
        return {each.code for each in creates if not each.has_succeeded and abs(at - each.at) < 1} == {409}

    def picture(self) -> Picture:
        ready = Counter(self.role(pod) for pod in self.pods() if is_ready(pod))
        own = self.own()
        states = {self.role(each): state_of(each) for each in own}
        return Picture(self.asked(), ready, states)


def state_of(version: Version, *, with_reasons: bool = False) -> dict[str, str]:
    """An object's phase, and the status of each of its conditions."""
    return state_in(version.object, with_reasons=with_reasons)


def is_ready(pod: Version) -> bool:
    return state_of(pod).get("condition Ready") == "True"


def has_finished(version: Version) -> bool:
    """In the usual words of things that run to an end. A rollout is Completed too, but has a phase that says more."""
    state = state_of(version)
    if "phase" in state or "state" in state:
        return bool(_ENDINGS & {state.get("phase"), state.get("state")})
    return any(state.get(f"condition {ending}") == "True" for ending in _ENDINGS)


def is_history(version: Version) -> bool:
    """What is kept of earlier versions: revisions, ReplicaSets that are scaled down, and the claims of former pods."""
    if version.resource.name == "replicasets.apps":
        return bool(version.object["spec"].get("replicas") == 0)
    return version.resource.name in ("controllerrevisions.apps", "persistentvolumeclaims")


def _as_asked(version: Version) -> Object:
    content = version.object
    meta = content.pop("metadata")
    content.pop("status", None)
    content["metadata"] = {}
    for part in ("labels", "annotations"):
        given = meta.get(part, {})
        content["metadata"][part] = {key: given[key] for key in given if not _is_upkeep(part, key)}
    if version.resource == PODS:
        spec = content["spec"]
        spec.pop("nodeName", None)
        for holder, field in [(spec, "volumes"), *((each, "volumeMounts") for each in _containers(spec))]:
            holder[field] = [each for each in holder.get(field, []) if not each["name"].startswith(_TOKEN_VOLUME)]
    return content


def _is_upkeep(part: str, key: str) -> bool:
    """Kubernetes' own annotations, and counters of revisions."""
    return bool(_COUNTERS.search(key)) and (part == "annotations" or "kubernetes.io/" not in key)


def _containers(spec: Object) -> list[Object]:
    return [*spec["containers"], *spec.get("initContainers", [])]
