"""What the record shows of an edit: where it led, and whether the controller crashed, looped or said no.

No field tells that a controller has declined an edit, so this reads its words. They only ever excuse a difference,
which is then counted in the summary and shown with those words.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from harness.faults.edit import WORD, Edit
from harness.faults.world.stage import QUIET, Stage
from harness.faults.world.survey import ROUTINE_ERROR, Picture
from harness.timeline.crashes import LOGGED_ERROR, crash_in
from harness.timeline.entries import LogLine, Request, Version
from harness.timeline.facts import Facts
from harness.timeline.rest import Rest

_SAYS_NO = re.compile(
    r"fail|error|invalid|immutable|reject|refus|denied|forbid|unsupported|unable|cannot|can't|must |missing|degraded"
    r"|stalled|blocked|mismatch|ignor|not ?(allowed|supported|found|permitted|valid|possible)",
    re.IGNORECASE,
)
_GOOD_WHEN_FALSE = re.compile(r"fail|error|invalid|degraded|stalled|blocked|missing", re.IGNORECASE)
_STOPS_THE_WORK = re.compile(r"pause|suspend|hibernat|freeze|frozen|dry_?run|managed(by)?$|managementstate", re.I)
_KEEPS_THINGS = re.compile(
    r"delet|orphan|retain|reclaim|preserve|keep(?!.?alive)|prune|clean.?up|finalizer|owner.?ref|terminat(e|ion.?pol)",
    re.IGNORECASE,
)
_HISTORY = re.compile(r"(annotations|labels)\..*(last-?applied|last-?handled|revision|generation|restart)", re.I)
_SOURCE_LINE = re.compile(r'([\w.-]+\.(?:go|rs|java)):(\d+)|([\w.-]+\.py)", line (\d+)')
_NOT_ITS_OWN_LINE = re.compile(r"(panic|runtime|signal_unix|asm_\w+|controller)\.go")
_BEATS_OF_A_LOOP = 8
_LINES_SHOWN, _WIDTH = 6, 300


@dataclass(frozen=True)
class Resting:
    """An object and its children at rest, and what was heard on the way there from `position` in the timeline."""

    position: int
    picture: Picture
    status: Facts
    complaints: set[str]  # in its status, and in Warning Events
    troubles: set[str]  # writes that the server keeps refusing, and errors that keep being logged

    def is_like(self, other: "Resting") -> bool:
        same = self.picture.asked == other.picture.asked and self.status == other.status
        return same and self.complaints <= other.complaints


def resting(stage: Stage, subject: Version, position: int) -> Resting:
    mask = stage.survey.mask()
    complaints = {mask(each) for each in _in_status(subject) | stage.survey.warnings(position)}
    troubles = {mask(each) for each in _refused_writes(stage, position) | _logged_errors(stage, position)}
    return Resting(position, stage.survey.picture(), stage.survey.statuses([subject]), complaints, troubles)


def why_not_comparable(edit: Edit, before: Resting, edited: Resting, fresh: Resting) -> str:
    """Why the edited object may rightly have other children than a new one, if there is a reason."""
    said = edited.complaints - before.complaints
    if said:
        return f"The controller did not carry it out, and said so: {min(said)}"
    # An object that can't be served keeps the children that it has, and a new one never gets them.
    lacking = _titles(edited.picture.asked) - _titles(fresh.picture.asked)
    trouble = (fresh.complaints - before.complaints) | (fresh.troubles if not before.troubles else set())
    if lacking and trouble:
        return f"The controller can't serve a new object with this spec either: {min(trouble)}"
    short_of = _other_settled_states(before.picture, fresh.picture)
    if lacking and short_of:
        return f"A new object with this spec doesn't get as far: {short_of[0]}"
    is_switched_off = not fresh.picture.asked and isinstance(edit.value, bool) and len(edit.path) == 2
    if _STOPS_THE_WORK.search(str(edit.path[-1])) or is_switched_off:
        return "With this spec the controller leaves the object alone"
    if lacking and WORD in str(edit.value) and _titles(fresh.picture.asked) < _titles(before.picture.asked):
        return f"A new object with this spec gets no {min(lacking)}, so it may be waiting for what the value names"
    return ""


def may_keep_things(edit: str) -> bool:
    """Whether an edit may ask that the object or its children outlast a delete, or stop the work that removes them."""
    return bool(_KEEPS_THINGS.search(edit) or _STOPS_THE_WORK.search(str(Edit.parse(edit).path[-1])))


def differences(stage: Stage, wanted: Facts, found: Facts, unsteady: Collection[str] = ()) -> list[str]:
    """Between two sets of children, less their history."""
    assert stage.clean_runs
    is_scaled = any(title.startswith("HorizontalPodAutoscaler/") for title in [*wanted, *found])

    def telling(facts: Facts) -> Facts:
        kept = {}
        for key, values in facts.items():
            title, _, field = key.partition(" ")
            is_history = _HISTORY.search(field) or set(values) == {'"<time>"'}
            is_the_scalers = is_scaled and field == "spec.replicas"
            if not (is_history or is_the_scalers or key in unsteady or title.partition("/")[0] in unsteady):
                kept[key] = values
        return kept

    return stage.clean_runs.between(telling(wanted), telling(found))


def ways_from(stage: Stage, before: Picture, now: Picture) -> list[str]:
    """How things are not as before: in the children, the pods that are Ready, and the phases and conditions."""
    lines = differences(stage, before.asked, now.asked)
    for role in sorted(before.ready):
        if now.ready[role] < before.ready[role]:
            lines.append(f"Pod/{role}: expected {before.ready[role]} Ready, got {now.ready[role]}")
    for role, state in now.states.items():
        for name in sorted(state.keys() - before.states.get(role, state).keys()):
            if state[name] == "True" and _GOOD_WHEN_FALSE.search(name):
                lines.append(f"{role} {name}: expected nothing, got True")
    # On a busy machine, `before` may have caught the object on its way to where the clean runs end.
    # What they disagree on is not the edit's doing either.
    assert stage.clean_runs
    unusual = {}
    for role, state in before.states.items():
        usual = [ending.get(role, {}) for ending in stage.clean_runs.endings]
        if role in now.states and now.states[role] not in usual:
            agreed = [name for name in state if all(each.get(name) == usual[0].get(name) for each in usual)]
            unusual[role] = {name: state[name] for name in agreed}
    return lines + _other_settled_states(replace(before, states=unusual), now)


def _other_settled_states(before: Picture, now: Picture) -> list[str]:
    """Less the conditions that say only that work was under way."""
    settled: dict[str, dict[str, str]] = {}
    for role, state in before.states.items():
        for name, value in state.items():
            if value != "Unknown" and "progressing" not in name.lower():
                settled.setdefault(role, {})[name] = value
    return replace(before, states=settled).other_states(now)


def varying(first: Facts, second: Facts) -> set[str]:
    """The fields that differ between two objects of one spec, and the kinds of child whose names do."""
    keys = {key for key in first.keys() | second.keys() if first.get(key) != second.get(key)}
    return {key if " " in key else key.partition("/")[0] for key in keys}


def panic(stage: Stage, position: int) -> list[str]:
    lines = _from_the_crash(stage, position)
    if not lines or not crash_in(lines[0], lines[1:]):
        return []
    if any(line.startswith("Traceback") for line in lines[:2]):
        raised = next((line for line in lines[2:] if line[:1].strip()), "")
        lines = [lines[0], raised]
    place = place_of_crash(stage, position)
    return [each[:_WIDTH] for each in lines[:_LINES_SHOWN]] + [f"at {place}"] * bool(place)


def place_of_crash(stage: Stage, position: int) -> str:
    """The innermost line of source in the log. Python prints that last, and the others first."""
    places = _SOURCE_LINE.findall("\n".join(_from_the_crash(stage, position)))
    in_python = [f"{file}:{line}" for _, _, file, line in places if file]
    in_others = [f"{file}:{line}" for file, line, _, _ in places if file and not _NOT_ITS_OWN_LINE.fullmatch(file)]
    return next(iter([*in_others, *reversed(in_python)]), "")


def _from_the_crash(stage: Stage, position: int) -> list[str]:
    """The log from its first sign of a crash, or else from its last traceback."""
    lines = [each.text for each in stage.timeline.of(LogLine, position)]
    for index, line in enumerate(lines):
        if crash_in(line, (lines[later] for later in range(index + 1, len(lines)))):
            return lines[index:]
    starts = [index for index, line in enumerate(lines) if line.startswith("Traceback")]
    return lines[starts[-1] :] if starts else []


def loop(stage: Stage, position: int) -> list[str]:
    """Writes that succeed and come again without end. A pass that fails is retried, with all its writes."""
    timeline = stage.timeline
    rest = Rest(timeline, stage.supervisor.proxy.is_writing, QUIET)
    if rest.has_come() or _refused_writes(stage, position):
        return []
    writes = [each for each in timeline.of(Request, position) if each.is_write and each.has_succeeded]
    late = [each for each in writes if each.at > timeline.now() - stage.recovery / 3 and each.at > writes[0].at + 2]
    for series, count in Counter(each.series for each in late).most_common(1):
        if count >= _BEATS_OF_A_LOOP:
            last = next(each for each in reversed(late) if each.series == series)
            return [f"{last.verb} {last.resource} {last.name}: {count} times in the last {stage.recovery / 3:.0f} s"]
    return []


def _titles(facts: Facts) -> set[str]:
    return {key for key in facts if " " not in key}


def _in_status(subject: Version) -> set[str]:
    status = subject.object.get("status")
    if not isinstance(status, dict):
        return set()
    said = {f"{key}: {text}" for key, text in status.items() if text and isinstance(text, str)}
    conditions = status.get("conditions")
    for each in conditions if isinstance(conditions, list) else []:
        if isinstance(each, dict):
            name, is_true = str(each.get("type")), each.get("status") == "True"
            if is_true or not _GOOD_WHEN_FALSE.search(name):
                said.add(f"{name}={each.get('status')} {each.get('reason', '')} {each.get('message', '')}".strip())
    return {text for text in said if _SAYS_NO.search(text)}


def _refused_writes(stage: Stage, position: int) -> set[str]:
    last = {each.series: each for each in stage.timeline.of(Request, position) if each.is_write}
    refused = [each for each in last.values() if each.has_failed and each.code != 409]
    return {f"{each.verb} {each.resource}: {each.message}"[:_WIDTH] for each in refused}


def _logged_errors(stage: Stage, position: int) -> set[str]:
    """The last, unless the controller went on to make a child after it."""
    requests = stage.timeline.of(Request, position)
    made_at = max((each.at for each in requests if each.creates and each.is_write and each.has_succeeded), default=0)
    lines = [each.text for each in stage.timeline.of(LogLine, position) if each.at >= made_at]
    errors = [line for line in lines if LOGGED_ERROR.search(line) and not ROUTINE_ERROR.search(line)]
    return {f"it logs {errors[-1][:_WIDTH]}"} if errors else set()
