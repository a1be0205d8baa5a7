"""`truthful`: an object doesn't say Ready for a new spec while only pods of the old one are.

Whoever waits for Ready after an edit would go on too early. `Available` promises less, and is not judged.
"""

from dataclasses import dataclass, field

from harness.api.discovery import PODS
from harness.api.states import state_in
from harness.checks.evidence import Evidence, Violation
from harness.objects.ownership import Ancestry
from harness.timeline.entries import TEST, Version
from harness.timeline.staleness import staleness

__tracebackhide__ = True

_LASTING = 1  # seconds; a status may trail its pods for a moment


@dataclass
class _Rollout:
    """One object since its last edit."""

    version: Version
    state_before: dict[str, str]
    ready: dict[str, bool] = field(default_factory=dict)  # of each pod that is there, by its UID
    old_pods: set[str] = field(default_factory=set)

    def overstates(self) -> bool:
        new = [is_ready for uid, is_ready in self.ready.items() if uid not in self.old_pods]
        has_only_old = bool(new) and not any(new) and any(self.ready.values())
        return has_only_old and self._says_ready() and not staleness(self.version.object)

    def _says_ready(self) -> bool:
        state = state_in(self.version.object)
        if "condition Ready" in state:
            return state["condition Ready"] == "True"
        return bool(state) and state == self.state_before and "condition Available" not in state


def check(evidence: Evidence) -> list[Violation]:
    timeline, violations = evidence.timeline, []
    for creation in timeline.provenance.creations(TEST):
        history = evidence.history(creation.uid)
        is_edited = history and history[-1].object["metadata"].get("generation", 1) > 1
        if is_edited and timeline.provenance.was_written_by_controller(history[-1]):
            since = _overstated_since(evidence, history)
            if since is not None:
                headline = f"{history[0].title} says that it is ready with its new spec, while only old pods are Ready"
                details = ["whoever waits for it after an edit goes on before any new pod works"]
                violations.append(Violation(headline, details, since, about=history[0].resource.kind))
    return violations


def _overstated_since(evidence: Evidence, history: list[Version]) -> float | None:
    ancestry, own = Ancestry(evidence.recording), set(history)
    rollout, since = _Rollout(history[0], {}), None
    templates: dict[str, object] = {}
    for version in evidence.timeline.of(Version):
        if since is not None and version.at - since > _LASTING:
            return since
        if version in own:
            if version.object["metadata"].get("generation") != rollout.version.object["metadata"].get("generation"):
                rollout.state_before, rollout.old_pods = state_in(rollout.version.object), set(rollout.ready)
            rollout.version = version
        elif version.resource == PODS and ancestry.descends(version, history[0].uid):
            templates.setdefault(version.uid, _template(version))
            # One that is only added to the old ones, as in a scaling, is no part of a rollout.
            if any(templates[uid] == templates[version.uid] for uid in rollout.old_pods):
                rollout.old_pods.add(version.uid)
            rollout.ready[version.uid] = state_in(version.object).get("condition Ready") == "True"
            if version.is_going:
                del rollout.ready[version.uid]
        since = (since or version.at) if rollout.old_pods and rollout.overstates() else None
    return since if since is not None and evidence.timeline.now() - since > _LASTING else None


def _template(pod: Version) -> object:
    containers = pod.object["spec"]["containers"]
    revision = pod.labels.get("pod-template-hash") or pod.labels.get("controller-revision-hash")
    return revision or [(each.get("image"), each.get("args"), each.get("env")) for each in containers]
