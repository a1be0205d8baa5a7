"""What a search says of a run in words: each object's health, a failed check, and why the controller may need time."""

from harness.api.states import state_in
from harness.checks import calm, examination
from harness.checks.evidence import Violation
from harness.faults.outline import Checkpoint
from harness.faults.spec import END
from harness.faults.world import World
from harness.host.redaction import redact
from harness.oracle import health
from harness.oracle.findings import Finding
from harness.search.observer import Observer
from harness.search.results import Health
from harness.search.troubles import is_retrying, most_logged_error, troubles
from harness.timeline.crashes import crashes_in
from harness.timeline.entries import Lifecycle, Request
from harness.timeline.timeline import Timeline

_MOST_REASONS, _LONGEST = 6, 300


def health_in(world: World, observer: Observer, pauses: list[tuple[Checkpoint, int]]) -> tuple[Health, ...]:
    """A test may go on to break or delete an object, so one is healthy if it was so at any of the test's pauses."""
    found: dict[str, Health] = {}
    for position in [None, *(position for checkpoint, position in reversed(pauses) if checkpoint.number != END)]:
        snapshot = observer.snapshot(at=position)
        entries = world.timeline.entries[world.start : position]
        is_in_vain = bool(entries) and is_retrying(entries, entries[-1].at if position else world.timeline.now())
        for subject in snapshot.subjects:
            reasons = health.ailments(snapshot, subject)
            if is_in_vain and not reasons and subject.kind not in snapshot.rules.healthy:
                reasons = ["the controller keeps trying again, and nothing comes of it"]
            if not reasons:
                found[subject.title] = Health(subject.title, "", True)
            elif subject.title not in found:
                state = state_in(subject.content)
                hints = [f"its {name} is {state[name]}" for name in ("phase", "state") if name in state]
                told = [*hints, *(each[:_LONGEST] for each in reasons[:_MOST_REASONS])]
                told += filter(None, [most_logged_error(world)])
                cures = dict.fromkeys(each.cure for each in troubles(world, world.start, position) if each.cure)
                found[subject.title] = Health(subject.title, "", False, tuple(map(redact, told)), "\n\n".join(cures))
        if found and all(each.is_healthy for each in found.values()):
            break
    return tuple(found.values())


def finding_of(check: str, violation: Violation) -> Finding:
    """A crash is one cause, whether the process lives through it or not."""
    key = f"crash {violation.about}" if check == "calm" else f"check {check} {violation.about}".strip()
    message = "\n  ".join([f"Check `{check}` failed: {violation.headline}", *violation.details])
    return Finding(key, redact(message), cure=examination.waiver_for(check))


def exit_of(timeline: Timeline, told: str) -> Finding:
    """The controller has ended, and nobody had asked it to."""
    for lines in calm.logs_of(timeline):
        for crash in crashes_in([each.text for each in lines], has_exited=True)[-1:]:
            return Finding(f"crash {crash.function or crash.what}", redact(f"The controller ended with {crash}"))
    return Finding("crash exit", redact(told.partition("\n\n")[0]))


def missed_chance(world: World) -> str:
    """Why the controller may simply not have had its turn yet, if the record shows a reason."""
    timeline, more = world.timeline, "--harness-recovery=SECONDS gives it longer"
    starts = [
        place for place, each in enumerate(timeline.entries) if isinstance(each, Lifecycle) and each.event == "start"
    ]
    since_start = timeline.of(Request, starts[-1]) if starts and starts[-1] > world.start else []
    locks = [each for each in since_start if each.is_chatter and each.plural != "events"]
    if len(locks) > 1 and not any(each.stores and each.has_succeeded for each in locks):
        return f"Since its restart, the controller has been waiting for its leader lock. {more}."
    requests = [each for each in timeline.of(Request, world.start) if each.is_write or each.fault]
    if requests and not requests[-1].has_succeeded:
        return (
            f"Its last request failed, {timeline.now() - requests[-1].at:.0f} s before. If it is backing off, {more}."
        )
    return ""
