"""The likely causes of a failure, read from the timeline alone, so that they can be had from a broken cluster."""

import itertools
import re
from collections.abc import Iterator

from harness.api.discovery import EVENTS, PODS
from harness.checks.evidence import unhealed
from harness.controllers.rbac.denials import as_rules, missing_grants
from harness.timeline.entries import Lifecycle, LogLine, Request
from harness.timeline.recording import Recording

_OF_A_KIND, _WIDTH = 3, 400
_STARTING = ("ContainerCreating", "PodInitializing")
_CRASH = re.compile(r"^panic: |Observed a panic|^Traceback \(most recent|^Exception in thread|panicked at")


def likely_causes(recording: Recording) -> list[str]:
    """The weightiest first. Each may have several lines."""
    kinds = (_absence, _denials, _refusals, _stuck_pods, _crashes, _warnings)
    hints = (hint for kind in kinds for hint in list(dict.fromkeys(kind(recording)))[:_OF_A_KIND])
    return ["\n".join(line if len(line) <= _WIDTH else line[:_WIDTH] + "…" for line in h.split("\n")) for h in hints]


def _absence(recording: Recording) -> Iterator[str]:
    if death := recording.timeline.death:
        yield death
        return
    last_turns = {entry.actor: entry for entry in recording.timeline.of(Lifecycle)}
    for turn in last_turns.values():
        if turn.event in ("stop", "kill"):
            yield f"The controller has been down since {turn.at:+.2f} s, when the test stopped it."
        elif turn.event == "crash":
            yield f"The controller has been down since a fault crashed it at {turn.at:+.2f} s. Call start()."


def _denials(recording: Recording) -> Iterator[str]:
    told = set()
    for request in (each for each in unhealed(recording.timeline.of(Request)) if each.code == 403):
        if not (grants := missing_grants(request, recording.timeline)):
            yield f"The controller was refused: {request}"
        elif (rules := tuple(as_rules(grants))) not in told:
            told.add(rules)
            headline = f"The controller was denied {request.verb} {request.resource} (403). Its role lacks:"
            yield "\n  ".join([headline, *rules])


def _refusals(recording: Recording) -> Iterator[str]:
    for request in (each for each in unhealed(recording.timeline.of(Request)) if each.has_failed):
        yield f"The server refused the controller: {request}"


def _stuck_pods(recording: Recording) -> Iterator[str]:
    for pod in (each for each in recording.timeline.live(PODS) if each.namespace in recording.scope):
        status = pod.object.get("status", {})
        for condition in status.get("conditions", []):
            if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
                yield f"{pod.title} cannot be scheduled: {condition.get('message') or condition.get('reason')}"
        for container in itertools.chain(status.get("initContainerStatuses", []), status.get("containerStatuses", [])):
            waiting = container.get("state", {}).get("waiting", {})
            if waiting.get("reason") not in (None, *_STARTING):
                yield f"{pod.title} cannot start {container['name']}: {waiting['reason']} {waiting.get('message', '')}"


def _crashes(recording: Recording) -> Iterator[str]:
    """Many controllers survive a panic in a reconcile, and only log it."""
    lines = () if recording.timeline.death else recording.timeline.of(LogLine)
    if line := next((each for each in lines if _CRASH.search(each.text)), None):
        yield f"The controller logged a crash at {line.at:+.2f} s: {line.text}"


def _warnings(recording: Recording) -> Iterator[str]:
    """The latest of each reason. Events about cluster-scoped objects are kept in `default`."""
    by_reason: dict[str, str] = {}
    for version in sorted(recording.timeline.live(EVENTS), key=lambda each: -each.at):
        event = version.object
        about = event.get("involvedObject", {})
        is_ours = version.at and about.get("namespace", "") in recording.scope
        if is_ours and event.get("type") == "Warning" and event.get("reason") != "FailedScheduling":
            text = (
                f"{about.get('kind')}/{about.get('name')} has a Warning, {event.get('reason')}: {event.get('message')}"
            )
            by_reason.setdefault(str(event.get("reason")), text)
    yield from by_reason.values()
