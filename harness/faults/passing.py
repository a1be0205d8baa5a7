"""Tells a controller that has finished from one that will look again in ten seconds.

Both are silent. But the status of the second is one that the object has left before with nobody's help, or says that
work is under way.
"""

from harness.api.discovery import PODS
from harness.api.states import has_finished, state_in
from harness.faults.objects import RunObjects
from harness.timeline.entries import FAULT, TEST, Step, Version, Write
from harness.timeline.timeline import Timeline

_UNDER_WAY = {"condition Progressing", "condition Reconciling"}
_DONE = "True (NewReplicaSetAvailable)"  # a Deployment and its imitators stay Progressing for this reason


def passing_states(timeline: Timeline, objects: RunObjects) -> set[str]:
    """Those that the subjects are in now. There are none while a pod is unready, which may be what it waits for."""
    for pod in timeline.live(PODS):
        is_ready = state_in(pod.object).get("condition Ready") == "True" or has_finished(pod.object)
        if not is_ready and not objects.is_older(pod.uid):
            return set()
    subjects = {each.uid for each in objects.subjects(also_gone=True)}
    passing: set[str] = set()
    now: dict[str, set[str]] = {}  # by UID
    since_an_input: set[str] = set()  # what was entered
    for entry in timeline.entries:
        is_act = isinstance(entry, Write) or (isinstance(entry, Step) and entry.role == "act")
        if is_act and isinstance(entry, Write | Step) and entry.actor in (TEST, FAULT):
            since_an_input.clear()
        elif isinstance(entry, Version) and entry.uid in subjects:
            before, now[entry.uid] = now.get(entry.uid, set()), _states_of(entry)
            if not entry.is_going:
                passing |= ((before - now[entry.uid]) & since_an_input) | _under_way(entry)
            since_an_input |= now[entry.uid] - before
    return passing & set().union(*now.values())


def _under_way(version: Version) -> set[str]:
    found = set()
    for name, value in state_in(version.object, with_reasons=True).items():
        if name in _UNDER_WAY and value.startswith("True") and value != _DONE:
            found.add(f"{version.resource.kind} {name} {value}")
    return found


def _states_of(version: Version) -> set[str]:
    states = {} if version.is_going else state_in(version.object, with_reasons=True)
    return {f"{version.resource.kind} {name} {value}" for name, value in states.items()}
