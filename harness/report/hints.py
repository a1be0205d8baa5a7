"""The likely causes of a failure. They take no request, so that they can be had from a broken cluster.

A hint that doesn't bear on the failure sends the reader the wrong way. So what has healed since is left out, and so
is what the controller and the cluster said as they started, unless it is the start that failed.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

from harness.api.calls import Call
from harness.api.client import Object
from harness.api.discovery import CRDS, EVENTS, PODS
from harness.checks.evidence import lacks_its_namespace, unhealed
from harness.controllers.rbac.denials import as_rules, missing_grants
from harness.controllers.rbac.misbinding import misbinding
from harness.host import loop
from harness.host.redaction import redact
from harness.network import advice
from harness.nodes.commands import rule_for, unanswered
from harness.proxy.watches import Watch
from harness.report.simulation import limits_met
from harness.timeline.crashes import LOGGED_ERROR, ROUTINE_ERROR, crash_in
from harness.timeline.entries import (
    CONTROLLER,
    FAULT,
    HARNESS,
    TEST,
    Answered,
    Command,
    Disturbance,
    Lifecycle,
    LogLine,
    ProgramExit,
    Request,
    Step,
    Version,
)
from harness.timeline.recording import Recording
from harness.timeline.rows import controller_log

_OF_A_KIND, _WIDTH = 3, 400
_STARTING = ("ContainerCreating", "PodInitializing")
_TRACEBACK = "Traceback (most recent call last)"


def likely_causes(recording: Recording, open_watches: Callable[[], Iterable[Watch]] = tuple) -> list[str]:
    """The weightiest first, and redacted. Each may have several lines.

    The controller's `open_watches` may be older than the timeline, since one process serves many tests.
    """
    hints = []
    unwatched = functools.partial(_unwatched, watches=[watch.call for watch in loop.call(open_watches)])
    for kind in (
        _absence,
        _denials,
        unwatched,
        _refusals,
        _unanswered,
        _calls,
        _programs,
        _stuck_pods,
        _panics,
        limits_met,
        _exceptions,
        _warnings,
        _calls_in_vain,
    ):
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


def _unwatched(recording: Recording, watches: list[Call]) -> Iterator[str]:
    """The test's objects of a kind that the controller watches, but only in other namespaces."""
    worked_in = {request.namespace for request in recording.timeline.of(Request)}
    custom = {crd.name for crd in recording.timeline.live(CRDS)}
    unseen: list[tuple[Answered, set[str]]] = []
    is_any_seen = False
    for made in recording.provenance.creations(TEST):
        places = {watch.namespace for watch in watches if (watch.group, watch.plural) == (made.group, made.plural)}
        if places & {"", made.namespace}:
            is_any_seen = True
        elif places and made.namespace not in worked_in:
            unseen.append((made, places))
    for made, places in unseen:
        # A controller that sees the test's other objects may well watch ConfigMaps or Secrets only for its own.
        if f"{made.plural}.{made.group}" in custom or not is_any_seen:
            yield (
                f"The controller watches {made.plural} only in {', '.join(sorted(places))}, "
                f"and the test made {made.name} in {made.namespace}.\n"
                "  Give the object that namespace, or have the controller watch all, often by an empty WATCH_NAMESPACE."
            )
            return


def _refusals(recording: Recording) -> Iterator[str]:
    for request in unhealed(recording.timeline.of(Request)):
        if request.has_failed:
            cure = recording.recorder.api.cure_for(request.message)
            yield f"The server refused the {_named(request.actor)}: {request}" + (f"\n  {cure}" if cure else "")
        elif lacks_its_namespace(request, recording.timeline):  # as for its leader lock, without which it just idles
            yield (
                f"The {_named(request.actor)} tried to {Call.__str__(request)} in the namespace {request.namespace}, "
                "which does not exist. Add that to the manifests, or tell the controller of another."
            )


def _unanswered(recording: Recording) -> Iterator[str]:
    for asked in unanswered(recording.timeline):
        what = "a command sent to" if isinstance(asked, Command) else "a request for the log of"
        yield f"No rule answered {what} Pod/{asked.pod}, so it failed. Add:\n  {rule_for(asked)}"


def _calls(recording: Recording) -> Iterator[str]:
    for each in advice.unanswered(recording.timeline):
        if each.what not in (recording.timeline.death or ""):
            yield each.as_hint()


def _calls_in_vain(recording: Recording) -> Iterator[str]:
    for each in advice.in_vain(recording.timeline):
        yield each.as_hint()


def _programs(recording: Recording) -> Iterator[str]:
    for failure in recording.timeline.of(ProgramExit)[:1]:
        yield failure.text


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


def _after_start(recording: Recording, log: list[LogLine]) -> list[LogLine]:
    """A process's lines, less those of each start that ended well."""
    actor, began = log[0].actor, 0.0
    for turn in recording.timeline.of(Lifecycle):
        if turn.actor == actor and turn.event == "start":
            began = turn.at
        elif turn.actor == actor and turn.event == "ready":
            log = [line for line in log if not began <= line.at <= turn.at]
    return log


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
        for line in _after_start(recording, log):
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
        for line in reversed(_after_start(recording, log)):
            if LOGGED_ERROR.search(line.text) and not ROUTINE_ERROR.search(line.text):
                yield f"The {_named(line.actor)} last logged an error at {line.at:+.2f} s: {line.text}"
                break


def _warnings(recording: Recording) -> Iterator[str]:
    """The latest of each reason, unless whoever gave it has since had better news of the same object."""
    reasons = {"FailedScheduling"}  # which has a hint of its own for as long as it is true
    healed = set()
    for version in sorted(recording.timeline.live(EVENTS), key=lambda each: -each.revision):
        event = version.object
        about, reason = event.get("involvedObject", {}), event.get("reason", "")
        reporter = event.get("reportingComponent") or event.get("source", {}).get("component")
        story = (reporter, about.get("kind"), about.get("namespace"), about.get("name"))
        if event.get("type") != "Warning":
            healed.add(story)
        elif version.at and story not in healed and reason not in reasons and _concerns_the_test(recording, about):
            reasons.add(reason)
            yield f"{about.get('kind')}/{about.get('name')} has a Warning, {reason}: {event.get('message')}"


def _concerns_the_test(recording: Recording, about: Object) -> bool:
    """Whether an Event's object is one of the test's making, and not just a part of the release or the cluster."""
    timeline, namespace = recording.timeline, about.get("namespace", "")
    starts = [step for step in timeline.of(Step) if step.actor == HARNESS]
    if namespace == recording.namespace or any(step.failed or step.until is None for step in starts):
        return namespace in recording.scope
    address = about.get("kind"), namespace, about.get("name")
    for version in [*timeline.baseline, *timeline.of(Version)]:
        if (version.resource.kind, version.namespace, version.name) == address:
            is_new = version.at > 0 and not any(step.at <= version.at <= (step.until or 0) for step in starts)
            is_touched = bool(recording.provenance.writers(version) & {TEST, FAULT})
            return namespace in recording.scope and (is_new or is_touched)
    return False
