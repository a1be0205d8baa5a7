"""The likely causes of a failure, read from the timeline alone, so that they can be had from a broken cluster."""

from collections.abc import Iterator

from harness.api.calls import Call
from harness.api.discovery import EVENTS, PODS
from harness.checks.evidence import lacks_its_namespace, unhealed
from harness.controllers.rbac.denials import as_rules, missing_grants
from harness.controllers.rbac.misbinding import misbinding
from harness.faults.world.survey import ROUTINE_ERROR
from harness.host.redaction import redact
from harness.nodes.commands import rule_for, unanswered
from harness.report.simulation import limits_met
from harness.timeline.crashes import LOGGED_ERROR, crash_in
from harness.timeline.entries import CONTROLLER, HARNESS, Command, Disturbance, Lifecycle, LogLine, Request, Step
from harness.timeline.recording import Recording
from harness.timeline.rows import controller_log

_OF_A_KIND, _WIDTH = 3, 400
_STARTING = ("ContainerCreating", "PodInitializing")
_TRACEBACK = "Traceback (most recent call last)"


def likely_causes(recording: Recording) -> list[str]:
    """The weightiest first, and redacted. Each may have several lines."""
    hints = []
    for kind in (_absence, _denials, _refusals, _unanswered, _stuck_pods, _panics, limits_met, _exceptions, _warnings):
        own: dict[str, None] = {}
        for hint in kind(recording):
            own[hint] = None
            if len(own) == _OF_A_KIND:
                break
        hints += [_shortened(redact(hint)) for hint in own]
    return hints or [_shortened(redact(hint)) for hint in _logged_errors(recording)]


def _shortened(hint: str) -> str:
    """A server's message ends with its reason, so it is the middle of a long line that goes."""
    lines = hint.split("\n")
    return "\n".join(line if len(line) <= 2 * _WIDTH else f"{line[:_WIDTH]}…{line[-_WIDTH:]}" for line in lines)


def _named(actor: str) -> str:
    return actor if actor.partition("#")[0] == CONTROLLER else f"controller {actor}"


def _absence(recording: Recording) -> Iterator[str]:
    if recording.timeline.death:
        yield recording.timeline.death
        return
    last_turns = {entry.actor: entry for entry in recording.timeline.of(Lifecycle)}
    own_steps = [step for step in recording.timeline.of(Step) if step.actor == HARNESS and step.until]
    for turn in last_turns.values():
        if any(step.at <= turn.at <= (step.until or 0) for step in own_steps) and turn.event != "crash":
            continue  # it was an earlier test's controller
        down = f"The {_named(turn.actor)} has been down since"
        if turn.event in ("stop", "kill"):
            yield f"{down} {turn.at:+.2f} s, when the test stopped it."
        elif turn.event == "crash":
            yield f"{down} a fault crashed it at {turn.at:+.2f} s. Call start()."


def _denials(recording: Recording) -> Iterator[str]:
    studied, told = set(), set()
    for request in unhealed(recording.timeline.of(Request)):
        if request.code != 403:
            continue
        grants = missing_grants(request, recording.timeline)
        if not grants:
            yield f"The {_named(request.actor)} was refused: {request}"
            continue
        rules = "\n  ".join(as_rules(grants))
        if (request.actor, request.namespace, rules) in studied:
            continue
        studied.add((request.actor, request.namespace, rules))
        cause = misbinding(request, grants[0], recording.timeline)
        cure = f"\n  {cause}" if cause else f" Its role lacks:\n  {rules}"
        if (request.actor, cure) not in told:
            told.add((request.actor, cure))
            yield f"The {_named(request.actor)} was denied {request.verb} {request.resource} (403).{cure}"


def _refusals(recording: Recording) -> Iterator[str]:
    for request in unhealed(recording.timeline.of(Request)):
        if request.has_failed:
            yield f"The server refused the {_named(request.actor)}: {request}"
        elif lacks_its_namespace(request, recording.timeline):  # as for its leader lock, without which it just idles
            yield (
                f"The {_named(request.actor)} tried to {Call.__str__(request)} in the namespace {request.namespace}, "
                "which does not exist. Add that to the manifests, or tell the controller of another."
            )


def _unanswered(recording: Recording) -> Iterator[str]:
    for asked in unanswered(recording.timeline):
        what = "a command sent to" if isinstance(asked, Command) else "a request for the log of"
        yield f"No rule answered {what} Pod/{asked.pod}, so it failed. Add:\n  {rule_for(asked)}"


def _stuck_pods(recording: Recording) -> Iterator[str]:
    for pod in recording.timeline.live(PODS):
        if pod.namespace not in recording.scope:
            continue
        status = pod.object.get("status", {})
        for condition in status.get("conditions", []):
            if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
                yield f"{pod.title} cannot be scheduled: {condition.get('message') or condition.get('reason')}"
        for container in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
            waiting = container.get("state", {}).get("waiting", {})
            if waiting.get("reason") not in (None, *_STARTING):
                yield f"{pod.title} cannot start {container['name']}: {waiting['reason']} {waiting.get('message', '')}"


def _logs_of_survivors(recording: Recording) -> Iterator[list[LogLine]]:
    """Each process's own lines. A death has a hint already, with its last lines."""
    logs: dict[str, list[LogLine]] = {}
    for line in [] if recording.timeline.death else controller_log(recording.timeline):
        logs.setdefault(line.actor, []).append(line)
    yield from logs.values()


def _panics(recording: Recording) -> Iterator[str]:
    """Many controllers survive a panic in a reconcile, or the end of a thread, and only log it."""
    for log in _logs_of_survivors(recording):
        line = next((each for each in log if crash_in(each.text)), None)
        if line:
            yield f"The {_named(line.actor)} logged a crash at {line.at:+.2f} s: {line.text}"


def _exceptions(recording: Recording) -> Iterator[str]:
    """The last traceback of a process that went on. It ends at its first line that isn't indented."""
    for log in _logs_of_survivors(recording):
        error, is_in_traceback = None, False
        for line in log:
            if line.text.startswith(_TRACEBACK):
                is_in_traceback = True
            elif is_in_traceback and line.text[:1].strip():
                error, is_in_traceback = line, False
        if error:
            yield f"The {_named(error.actor)} logged an exception at {error.at:+.2f} s, and went on: {error.text}"


def _logged_errors(recording: Recording) -> Iterator[str]:
    """The last of each process. After a fault, an error in the log may be only what the fault was meant to bring."""
    timeline = recording.timeline
    if timeline.of(Disturbance) or any(request.fault for request in timeline.of(Request)):
        return
    for log in _logs_of_survivors(recording):
        for line in reversed(log):
            if LOGGED_ERROR.search(line.text) and not ROUTINE_ERROR.search(line.text):
                yield f"The {_named(line.actor)} last logged an error at {line.at:+.2f} s: {line.text}"
                break


def _warnings(recording: Recording) -> Iterator[str]:
    """The latest of each reason. Events about cluster-scoped objects are kept in `default`."""
    reasons = {"FailedScheduling"}  # which has a hint of its own for as long as it is true
    for version in sorted(recording.timeline.live(EVENTS), key=lambda each: -each.at):
        event = version.object
        about = event.get("involvedObject", {})
        is_ours = version.at and about.get("namespace", "") in recording.scope
        if is_ours and event.get("type") == "Warning" and event.get("reason", "") not in reasons:
            reasons.add(event.get("reason", ""))
            subject = f"{about.get('kind')}/{about.get('name')}"
            yield f"{subject} has a Warning, {event.get('reason')}: {event.get('message')}"
