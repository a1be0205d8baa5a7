"""Whether an object is healthy, and whether the controller has said no to an input.

Both go by data that Kubernetes' conventions give a meaning: phases, conditions, Warning Events and refused requests.
No message is read.
"""

from collections.abc import Collection, Iterator
from typing import Any

from harness.api.client import Object
from harness.api.states import has_finished, state_in
from harness.api.values import parse_quantity
from harness.oracle.snapshot import Shared, Snapshot, label_of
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
    for subject in reference.subjects:
        earlier, reasons = _earlier(subject, before), ailments(reference, subject)
        if reasons and not (earlier and ailments(before, earlier)):
            return reasons[0]
        now = state_in(subject.content)
        for name, value in state_in(earlier.content if earlier else {}).items():
            if (name in READY_CONDITIONS or not name.startswith("condition")) and now.get(name) != value:
                return f"its {name} is {now.get(name, 'not set')}"
    new_troubles = [each for each in reference.troubles if each not in before.troubles]
    if new_troubles:
        return new_troubles[0]
    has_children = [any(each.recorded.made_by == CONTROLLER for each in one.live) for one in (before, reference)]
    says_nothing = not any(state_in(each.content) for each in reference.subjects)
    return "it gets no children" if has_children == [True, False] and says_nothing else ""


def warning(found: Snapshot, earlier: list[Snapshot]) -> str:
    """One whose reason is new."""
    for reason, message in found.warnings.items():
        if not any(reason in each.warnings for each in earlier):
            return f"the controller warned {reason}: {message}"
    return ""


def refusal(signs: Collection[str], subject: Shared, found: Snapshot, before: Snapshot, usual: list[Snapshot]) -> str:
    """The sign by which this subject says no. `usual` are states in which it had no reason to."""
    pattern, earlier = found.rules.declined.get(subject.kind), _earlier(subject, before)
    if WARNING in signs and pattern and not mismatches(pattern, subject.recorded.content):
        return f"{subject.title} matches the `declined` pattern"
    if not earlier:
        return ""
    if WARNING in signs and (subject.kind in found.rules.runs_once or has_ended(before, earlier)):
        return f"{subject.title} runs only once"
    reason = ""
    if CONDITION in signs:
        reason = _bad_condition(subject, earlier, usual)
    elif UNHEALTHY in signs:
        reason = _change_of_state(subject, earlier)
    return reason and f"{subject.title} says so: {reason}"


def has_ended(snapshot: Snapshot, subject: Shared) -> bool:
    """With pods that run, a phase such as Succeeded tells of the last reconcile, and not of the object."""
    is_running = any(not has_finished(each.recorded.content) for each in _pods_of(snapshot, subject))
    return has_finished(subject.content) and not is_running


def has_grown_claim(found: Snapshot, before: Snapshot) -> bool:
    def sizes(snapshot: Snapshot) -> dict[str, Any]:
        claims = {each.title: each.recorded.content for each in snapshot.live if each.kind == "PersistentVolumeClaim"}
        return {
            title: parse_quantity(each["spec"]["resources"]["requests"]["storage"]) for title, each in claims.items()
        }

    earlier = sizes(before)
    return any(size > earlier.get(title, size) for title, size in sizes(found).items())


def _earlier(subject: Shared, snapshot: Snapshot) -> Shared | None:
    """The same subject there. If it has another name, its kind must do."""
    alike = [each for each in snapshot.subjects if each.kind == subject.kind]
    return next((each for each in alike if each.title == subject.title), alike[-1] if alike else None)


def _bad_condition(subject: Shared, earlier: Shared, usual: list[Snapshot]) -> str:
    """One that no healthy state has. A condition that only tells of the past stays when the edit is taken back."""
    others = [earlier, *(_earlier(subject, each) for each in usual)]
    states = [state_in(each.content) for each in others if each]
    now = state_in(subject.content)
    for name, shown in state_in(subject.content, with_reasons=True).items():
        condition = name.removeprefix("condition ")
        if condition == name or not _is_of_this_generation(subject.recorded.content, condition):
            continue
        if name in READY_CONDITIONS and now[name] == "True":
            continue
        is_no_longer_ready = name in READY_CONDITIONS and states[0].get(name) == "True"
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


def _change_of_state(subject: Shared, earlier: Shared) -> str:
    """A counter that moves is no sign. Nor is turning Ready, or two members that trade a flag such as `primary`.

    Nor is any flag, while the object still says that it is Ready.
    """
    says_ready = any(state_in(subject.content).get(name) == "True" for name in READY_CONDITIONS)
    changes = list(_changes(earlier.content.get("status"), subject.content.get("status"), "status"))
    undoings = [(name, now, was) for _, name, was, now in changes]
    for path, name, was, now in changes:
        if (name, was, now) in undoings:
            undoings.remove((name, was, now))
        elif not (name in READY_CONDITIONS and now == "True") and not (says_ready and _is_a_flag(name, now)):
            return f"{path}{' ' if ' ' in name else '.'}{name} is {now}"
    return ""


def _is_a_flag(name: str, value: str) -> bool:
    return value in ("True", "False") and not name.startswith("condition ")


def _changes(was: Any, now: Any, path: str) -> Iterator[tuple[str, str, str, str]]:
    """Of phases, conditions and flags, at any depth, since some kinds keep those for each of their parts."""
    if isinstance(was, list) and isinstance(now, list):
        earlier = {label_of(item) or index: item for index, item in enumerate(was)}
        for index, item in enumerate(now):
            label = label_of(item) or index
            yield from _changes(earlier.get(label), item, f"{path}[{label}]")
    if not isinstance(was, dict) or not isinstance(now, dict):
        return
    states = state_in({"status": was})
    for name, state in state_in({"status": now}).items():
        if states.get(name) != state and (name in states or name.startswith("condition ")):
            yield path, name, states.get(name, ""), state
    for key in sorted({*was, *now} - {"conditions"}):
        one, other = was.get(key), now.get(key)
        if (one is True) != (other is True):  # Go leaves a false flag out
            yield path, key, str(one is True), str(other is True)
        yield from _changes(one, other, f"{path}.{key}")


def _pods_of(snapshot: Snapshot, subject: Shared) -> list[Shared]:
    pods = []
    for each in snapshot.live:
        is_its = subject.title in each.recorded.subjects or not each.recorded.subjects
        is_going = "deletionTimestamp" in each.recorded.content["metadata"]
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
