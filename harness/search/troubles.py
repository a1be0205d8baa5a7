"""What a controller keeps failing at, each with the lines for kube-harness.toml that would cure it, if any would."""

import json
from collections import Counter
from dataclasses import dataclass

from harness.api.discovery import EVENTS
from harness.checks.evidence import unhealed
from harness.faults.world import World
from harness.network import advice
from harness.nodes import commands
from harness.timeline.crashes import LOGGED_ERROR
from harness.timeline.entries import Command, LogLine, LogRequest, Request, Version

_LONGEST = 300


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


def _nobody_answers(world: World, asked: Command | LogRequest) -> Trouble:
    table = '[[pods]]\nname = "*"'
    if isinstance(asked, LogRequest):
        return Trouble(f"nothing answers a request for the log of Pod/{asked.pod}", f'{table}\nlog = ""')
    start = asked.text.partition("\n")[0].partition(world.recording.namespace)[0].partition(asked.pod)[0].strip()
    cure = f'{table}\nanswers = {{ {json.dumps(start, ensure_ascii=False)} = "" }}'
    return Trouble(f"nothing answers the command {asked.text}", cure)


def most_logged_error(world: World) -> str:
    """Only a hint for people. Two lines are alike if they differ in nothing but numbers and identifiers."""
    lines = [each.text for each in world.timeline.of(LogLine, world.start) if LOGGED_ERROR.search(each.text)]
    alike = {line: tuple(word for word in line.replace('"', " ").split() if word.isalpha()) for line in lines}
    for words, count in Counter(alike[line] for line in lines).most_common(1):
        last = next(line for line in reversed(lines) if alike[line] == words)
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
