"""Whether an object is healthy, and whether the controller has said no to an input.

Both go by data that Kubernetes' conventions give a meaning: phases, conditions, Warning Events and refused requests.
No message is read.
"""

from typing import Any

from harness.api.client import Object
from harness.api.states import has_finished, state_in
from harness.api.values import parse_quantity
from harness.oracle.snapshot import Shared, Snapshot
from harness.timeline.entries import CONTROLLER, TEST
from harness.timeline.patterns import mismatches

# The signs by which an input may be declined. Each comparison says which of them count.
WARNING = "a new Warning Event, or the user's pattern"
CONDITION = "a condition that turns bad"
BAD_START = "a Warning or a status that is not healthy, of a new object for which nothing is refused"
UNHEALTHY = "a status that no longer says healthy"
GROWN_CLAIM = "a claim that the server won't shrink"
EARLIER_REFUSAL = "a Warning or a bad condition, for an edit that the test made on the way to the reference"

READY_CONDITIONS = ("condition Ready", "condition Available")


def ailments(snapshot: Snapshot, subject: Shared) -> list[str]:
    """Why the object is not healthy. None if it is."""
    content = subject.recorded.content
    pattern = snapshot.rules.healthy.get(subject.kind)
    if pattern:
        return [f"{each}, by the `healthy` pattern" for each in mismatches(pattern, content)]
    if not snapshot.writes and not snapshot.calls:
        return ["the controller has not acted on it"]
    reasons = []
    state = state_in(content, with_reasons=True)
    for name in READY_CONDITIONS:
        if not state.get(name, "True").startswith("True") and not has_finished(content):
            reasons.append(f"its {name} is {state[name]}")
    for pod in _pods_of(snapshot, subject):
        pod_state = state_in(pod.recorded.content)
        if pod_state.get("condition Ready") != "True" and pod_state.get("phase") != "Succeeded":
            reasons.append(f"{pod.title} is {pod_state.get('phase')} and not Ready{_why_waiting(pod.recorded.content)}")
    return reasons + list(snapshot.troubles)


def shortfall(reference: Snapshot, before: Snapshot) -> str:
    """How a reference fails to get as far as the test's own objects did, if it does."""
    earlier = {each.kind: each for each in before.subjects}
    for subject in reference.subjects:
        reasons = ailments(reference, subject)
        if reasons and not (subject.kind in earlier and ailments(before, earlier[subject.kind])):
            return reasons[0]
        now = state_in(subject.content)
        for name, value in state_in(earlier[subject.kind].content).items() if subject.kind in earlier else ():
            if (name in READY_CONDITIONS or not name.startswith("condition")) and now.get(name) != value:
                return f"its {name} is {now.get(name, 'not set')}"
    new_troubles = [each for each in reference.troubles if each not in before.troubles]
    if new_troubles:
        return new_troubles[0]
    has_children = [any(each.recorded.made_by == CONTROLLER for each in one.live) for one in (before, reference)]
    says_nothing = not any(state_in(each.content) for each in reference.subjects)
    return "it gets no children" if has_children == [True, False] and says_nothing else ""


def refusal(
    signs: frozenset[str], found: Snapshot, before: Snapshot, usual: list[Snapshot], previous: Snapshot | None = None
) -> str:
    """The sign that the controller or the server said no. `usual` are states in which neither had a reason to."""
    earlier = {each.kind: each for each in before.subjects}
    if WARNING in signs:
        for reason, message in found.warnings.items():
            if reason not in before.warnings and not (previous and reason in previous.warnings):
                return f"the controller warned {reason}: {message}"
    if GROWN_CLAIM in signs and _has_grown_claim(found, before):
        return "a claim has grown, and the server lets none shrink"
    for subject in found.subjects:
        pattern = found.rules.declined.get(subject.kind)
        if WARNING in signs and pattern and not mismatches(pattern, subject.recorded.content):
            return f"{subject.title} matches the `declined` pattern"
        if subject.kind not in earlier:
            continue
        was = earlier[subject.kind].content
        if WARNING in signs and (subject.kind in found.rules.runs_once or has_finished(was)):
            return f"{subject.title} runs only once"
        reason = ""
        if CONDITION in signs:
            reason = _bad_condition(subject, was, usual)
        elif UNHEALTHY in signs:
            reason = _change_of_state(subject, was)
        if reason:
            return f"{subject.title} says so: {reason}"
    return ""


def _bad_condition(subject: Shared, was: Object, usual: list[Snapshot]) -> str:
    """One that no healthy state has. A condition that only tells of the past stays when the edit is taken back."""
    content = subject.recorded.content
    states = [state_in(was)]
    for snapshot in usual:
        states += [state_in(each.content) for each in snapshot.subjects if each.kind == subject.kind]
    now = state_in(content)
    for name, shown in state_in(content, with_reasons=True).items():
        if not name.startswith("condition ") or not _is_of_this_generation(content, name.removeprefix("condition ")):
            continue
        is_no_longer_ready = name in READY_CONDITIONS and now[name] != "True" == states[0].get(name)
        if is_no_longer_ready or all(state.get(name) != now[name] for state in states):
            return f"its {name} is {shown}"
    return ""


def _is_of_this_generation(content: Object, condition: str) -> bool:
    status, generation = content["status"], content["metadata"].get("generation")
    observed = status.get("observedGeneration", generation)
    for each in status.get("conditions") or []:
        if isinstance(each, dict) and each.get("type") == condition:
            observed = each.get("observedGeneration", observed)
    return str(observed) == str(generation)


def _change_of_state(subject: Shared, was: Object) -> str:
    """At any depth, since some kinds keep a phase for each of their parts. A counter that moves is no sign."""
    earlier = _states_in(was.get("status"), "status")
    for path, value in _states_in(subject.content.get("status"), "status").items():
        if earlier.get(path) != value and (path in earlier or ".condition " in path):
            return f"{path.replace('.condition ', ' condition ')} is {value}"
    return ""


def _states_in(value: Any, path: str) -> dict[str, str]:
    states = {}
    if isinstance(value, dict):
        for name, state in state_in({"status": value}).items():
            states[f"{path}.{name}"] = state
        for key, part in value.items():
            if isinstance(part, bool):
                states[f"{path}.{key}"] = str(part)
            elif key != "conditions":
                states |= _states_in(part, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            label = item.get("name", index) if isinstance(item, dict) else index
            states |= _states_in(item, f"{path}[{label}]")
    return states


def _has_grown_claim(found: Snapshot, before: Snapshot) -> bool:
    def sizes(snapshot: Snapshot) -> dict[str, Any]:
        claims = (each for each in snapshot.live if each.kind == "PersistentVolumeClaim")
        return {each.title: parse_quantity(each.content["spec"]["resources"]["requests"]["storage"]) for each in claims}

    earlier = sizes(before)
    return any(size > earlier.get(title, size) for title, size in sizes(found).items())


def _pods_of(snapshot: Snapshot, subject: Shared) -> list[Shared]:
    pods = []
    for each in snapshot.live:
        is_its = subject.title in each.recorded.subjects or not each.recorded.subjects
        is_going = "deletionTimestamp" in each.content["metadata"]
        if each.kind == "Pod" and each.recorded.made_by != TEST and is_its and not is_going:
            pods.append(each)
    return pods


def _why_waiting(pod: Object) -> str:
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] != "True":
            return f": {condition.get('message') or condition.get('reason')}"
    for container in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
        waiting = container.get("state", {}).get("waiting")
        if waiting:
            return f": {waiting.get('message') or waiting.get('reason')}"
    return ""
