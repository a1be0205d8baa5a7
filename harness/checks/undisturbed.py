"""`undisturbed`: an upgrade by itself deleted or restarted no pod.

"By itself" is the time from the upgrade to the test's next act. So that there is such a time, `upgrade` lets
the new release come to rest before it returns, when this check is on.
"""

import itertools
from collections.abc import Iterator

from harness.api.client import Object
from harness.api.discovery import PODS
from harness.api.pods import has_ended
from harness.checks.evidence import Evidence, Violation
from harness.errors import HarnessError
from harness.objects.ownership import Ancestry
from harness.timeline.entries import HARNESS, TEST, Entry, Gap, Lifecycle, Request, Step, Version, Write
from harness.timeline.staleness import staleness

__tracebackhide__ = True

_WINDOW, _PATIENCE = 1, 5  # a controller that has just started is slower to act


def let_upgrade_show(evidence: Evidence) -> None:
    timeline, rest = evidence.timeline, evidence.rest(_WINDOW)
    began = next(each.at for each in reversed(timeline.of(Lifecycle)) if each.event == "upgrade")

    def has_shown() -> bool:
        """A rolling restart deletes nothing until its first new pod has started."""
        pods = (pod for pod in timeline.live(PODS) if pod.namespace in timeline.scope and pod.at > began)
        return rest.has_come() and not any(_is_starting(pod.object) for pod in pods)

    with timeline.step("let the upgrade come to rest", "check", HARNESS):
        timeline.wait(has_shown, min(_PATIENCE, evidence.recording.timeout), poll=0.02)
        evidence.recording.recorder.catch_up(PODS, evidence.recording.namespace)


def check(evidence: Evidence) -> list[Violation]:
    entries = evidence.timeline.entries[:]
    findings: list[Violation] = []
    for start, entry in enumerate(entries):
        if isinstance(entry, Lifecycle) and entry.event == "upgrade":
            during = list(itertools.takewhile(lambda each: not _is_input(each), entries[start:]))
            findings += _disturbed(evidence, entries[:start], during)
    return findings


def _is_input(entry: Entry) -> bool:
    return (isinstance(entry, Step) and entry.role == "act") or (isinstance(entry, Write) and entry.actor == TEST)


def _disturbed(evidence: Evidence, earlier: list[Entry], during: list[Entry]) -> Iterator[Violation]:
    scope = evidence.timeline.scope
    before = {each.uid: each for each in earlier if isinstance(each, Version) and each.namespace in scope}
    # Whatever follows from a change that the old release had not yet dealt with is not the upgrade's doing.
    unfinished = [uid for uid, each in before.items() if each.resource != PODS and _is_unfinished(each)]
    # The release's own pods are meant to be replaced.
    unfinished += [each.uid for each in evidence.supervisor.installed if each.resource.group == "apps"]
    # So are those of a chart's hooks, which the installer deletes to make them anew.
    for each in during:
        if isinstance(each, Write) and each.actor == HARNESS and each.verb == "delete":
            unfinished += [uid for uid, version in before.items() if version.address == each.address]
    ancestry = Ancestry(evidence.recording)
    for pod in before.values():
        if pod.resource != PODS or pod.is_going or pod.uid in unfinished:
            continue
        if any(ancestry.descends(pod, uid) for uid in unfinished):
            continue
        if any(isinstance(each, Gap) and pod.uid in each.changed for each in during):
            raise HarnessError(f"The check `undisturbed` cannot judge {pod.title}, since its history has a gap.")
        requests = [each for each in during if isinstance(each, Request) and each.address == pod.address]
        acts = [each for each in requests if _is_meddling(each)]
        for version in (each for each in during if isinstance(each, Version) and each.uid == pod.uid):
            content = version.object
            if _has_ended(content) or _lost_its_node(content):
                break
            # Containers also restart by themselves, so a restart counts only if the controller had a hand in it.
            was_restarted = acts and (_images(content), _restarts(content)) != (
                _images(pod.object),
                _restarts(pod.object),
            )
            if version.is_going or was_restarted:
                fate = "deleted" if version.is_going else "restarted"
                details = [f"the controller: {each}" for each in acts[:2]]
                yield Violation(f"the upgrade by itself {fate} {pod.title}", details, version.at)
                break


def _is_meddling(request: Request) -> bool:
    is_change = request.verb in ("update", "patch", "delete") or request.resource in ("pods/eviction", "pods/exec")
    return is_change and request.code < 400


def _is_unfinished(version: Version) -> bool:
    return version.is_going or bool(staleness(version.object))


def _is_starting(pod: Object) -> bool:
    return pod["status"].get("phase") == "Pending" and "nodeName" in pod["spec"]


def _has_ended(pod: Object) -> bool:
    return has_ended(pod) and "deletionTimestamp" not in pod["metadata"]


def _lost_its_node(pod: Object) -> bool:
    reasons = {each.get("reason") for each in pod["status"].get("conditions", [])}
    return bool(reasons & {"DeletionByTaintManager", "DeletionByPodGC"})


def _images(pod: Object) -> list[str]:
    return [container["image"] for container in pod["spec"]["containers"]]


def _restarts(pod: Object) -> int:
    return sum(status["restartCount"] for status in pod["status"].get("containerStatuses", []))
