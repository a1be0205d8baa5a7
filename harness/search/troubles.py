"""What a controller keeps failing at, each with the lines for kube-harness.toml that would cure it, if any would."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.api.discovery import EVENTS
from harness.checks.evidence import unhealed
from harness.faults.world import World
from harness.network import advice
from harness.nodes import commands
from harness.timeline.crashes import LOGGED_ERROR
from harness.timeline.entries import Command, Disturbance, Entry, LogLine, LogRequest, Request, Version

_LONGEST = 300
_STACK = re.compile(r',? ?"(stacktrace|errorVerbose)": ?"(\\.|[^"\\])*"')
_FEWEST_TRIES, _SHORTEST_SPAN = 3, 1  # that show a loop; the span is in seconds
_BACK_OFF = 1.5  # the least that a pause grows by


@dataclass(frozen=True)
class Trouble:
    """One thing that stands in the controller's way."""

    what: str
    cure: str = ""


def troubles(world: World, since: int, at: int | None = None) -> list[Trouble]:
    """Between two positions in the timeline."""
    entries = world.timeline.entries[since:at]
    requests = [each for each in entries if isinstance(each, Request) and world.timeline.scope.admits(each.namespace)]
    found = []
    for request in unhealed(requests):
        if request.has_failed or (request.code == 403 and not request.is_chatter):
            found.append(Trouble(f"the server refuses to {request.verb} {request.resource}: {request.message}"))
    for version in entries:
        if isinstance(version, Version) and version.resource == EVENTS and _is_still_failing(world, version):
            event = version.object
            found.append(Trouble(f"{event['involvedObject'].get('kind')} can't make its pods: {event.get('message')}"))
    lately = set(map(id, entries))
    found += [_nobody_answers(world, each) for each in commands.unanswered(world.timeline) if id(each) in lately]
    for call in advice.unanswered(world.timeline, since, at):
        found.append(Trouble(call.what[:1].lower() + call.what[1:].rstrip("."), call.toml or call.allow_toml))
    return list(dict.fromkeys(found))


def is_retrying(entries: Sequence[Entry], now: float) -> bool:
    """Whether, since anything last changed, it logs one error again and again or backs off from one write.

    That is all that shows of a failure inside the controller, such as a file that is missing. It makes an object
    stuck, but is no `Trouble`, since those may decline an edit.
    """
    errors: dict[tuple[str, ...], list[float]] = defaultdict(list)
    writes: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for entry in entries:
        is_change = isinstance(entry, Version) and not entry.is_heartbeat
        if is_change or isinstance(entry, Disturbance):
            errors.clear()
            writes.clear()
        elif isinstance(entry, LogLine) and LOGGED_ERROR.search(entry.text):
            errors[_words_of(entry.text)].append(entry.at)
        elif isinstance(entry, Request) and entry.is_write and not entry.is_chatter:
            writes[entry.series].append(entry.at)
    for tries in [*errors.values(), *filter(_backs_off, writes.values())]:
        if len(tries) >= _FEWEST_TRIES and tries[-1] - tries[0] >= _SHORTEST_SPAN:
            next_is_due_by = tries[-1] + 3 * (tries[-1] - tries[-2]) + _SHORTEST_SPAN
            if now < next_is_due_by:
                return True
    return False


def _backs_off(tries: list[float]) -> bool:
    pauses = [later - earlier for earlier, later in itertools.pairwise(tries)][-_FEWEST_TRIES:]
    return len(pauses) == _FEWEST_TRIES and all(b > _BACK_OFF * a for a, b in itertools.pairwise(pauses))


def _words_of(line: str) -> tuple[str, ...]:
    """Two lines are alike if they differ in nothing but numbers and identifiers."""
    return tuple(word for word in line.replace('"', " ").split() if word.isalpha())


def _nobody_answers(world: World, asked: Command | LogRequest) -> Trouble:
    table = '[[pods]]\nname = "*"'
    if isinstance(asked, LogRequest):
        return Trouble(f"nothing answers a request for the log of Pod/{asked.pod}", f'{table}\nlog = ""')
    start = asked.text.partition("\n")[0].partition(world.recording.namespace)[0].partition(asked.pod)[0].strip()
    cure = f'{table}\nanswers = {{ {json.dumps(start, ensure_ascii=False)} = "" }}'
    return Trouble(f"nothing answers the command {asked.text}", cure)


def most_logged_error(world: World) -> str:
    """Only a hint for people."""
    lines = [each.text for each in world.timeline.of(LogLine, world.start) if LOGGED_ERROR.search(each.text)]
    alike = {line: _words_of(line) for line in lines}
    for words, count in Counter(alike[line] for line in lines).most_common(1):
        last = _STACK.sub("", next(line for line in reversed(lines) if alike[line] == words))
        shown = last if len(last) <= 2 * _LONGEST else f"{last[:_LONGEST]}…{last[-_LONGEST:]}"
        return f"it logs, {count} times: {shown}" if count > 1 else f"it logs: {shown}"
    return ""


def _is_still_failing(world: World, version: Version) -> bool:
    """Kubernetes' own controllers tell of a pod that the server refuses only in an Event, with this reason."""
    event = version.object
    owner = event.get("involvedObject", {}).get("uid")
    if event.get("reason") != "FailedCreate" or version.namespace not in world.timeline.scope:
        return False
    latest = world.timeline.find(owner or "")
    has_made_one = any(
        each.uid == owner for later in world.timeline.latest() if later.at > version.at for each in later.owners
    )
    return bool(latest and not latest.is_going and not has_made_one)
