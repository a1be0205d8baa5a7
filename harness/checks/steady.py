"""`steady`: a condition's `lastTransitionTime` moves only with its status. Alerts and timeouts count from it."""

import itertools
import json
from collections import defaultdict

from harness.api.client import Object
from harness.checks.evidence import Evidence, Violation
from harness.errors import HarnessError
from harness.timeline.entries import Gap, Request, Version

__tracebackhide__ = True

_TIME = "lastTransitionTime"


def check(evidence: Evidence) -> list[Violation]:
    timeline = evidence.timeline
    written = {write.uid for write in evidence.writes() if write.verb in ("update", "patch")}
    histories = defaultdict(list)
    for version in [*timeline.baseline, *timeline.of(Version)]:
        if version.uid in written and not version.deleted:
            histories[version.resource, version.uid].append(version)
    findings = []
    for (_, uid), history in histories.items():
        if _conditions(history[-1]) and any(uid in gap.changed for gap in timeline.of(Gap)):
            raise HarnessError(f"`steady` cannot judge {history[-1].title}: its history has a gap.")
        finding = _judge(evidence, history)
        if finding:
            findings.append(finding)
    return findings


def _judge(evidence: Evidence, history: list[Version]) -> Violation | None:
    set_by_others: set[str] = set()  # the controller may put right a time that the test or a fault wrote
    for before, after in itertools.pairwise(history):
        write = evidence.timeline.provenance.author(after)
        earlier = _conditions(before)
        for name, now in _conditions(after).items():
            then = earlier.get(name, {})
            if now.get(_TIME) == then.get(_TIME):
                continue
            if not isinstance(write, Request):
                set_by_others.add(name)
            elif name in set_by_others:
                set_by_others.remove(name)
            elif then.get(_TIME) and now.get(_TIME) and now.get("status") == then.get("status"):
                headline = f"{after.title}: {name} stayed {now.get('status')}, but its {_TIME} moved"
                return Violation(
                    headline,
                    [f"{then[_TIME]} → {now[_TIME]}", f"by {write}"],
                    after.at,
                    f"{after.resource.kind} {name}",
                )
    return None


def _conditions(version: Version) -> dict[str, Object]:
    """By their place in the status. Some kinds keep a list of them for each of their parts."""
    found: dict[str, Object] = {}

    def collect(value: object, path: str) -> None:
        if isinstance(value, dict):
            for key, part in value.items():
                collect(part, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                if isinstance(item, dict) and _TIME in item and "type" in item and "status" in item:
                    if sum(isinstance(each, dict) and each.get("type") == item["type"] for each in value) == 1:
                        found[f"{path}[{item['type']}]"] = item
                elif isinstance(item, dict) and _identity(item):
                    collect(item, f"{path}[{_identity(item)}]")

    collect(version.object.get("status"), "status")
    return found


def _identity(item: Object) -> str:
    """What tells an item from the others in its list, which may be reordered."""
    parts = [value for key, value in item.items() if key == "name" or key.endswith(("Name", "Ref"))]
    return ",".join(part if isinstance(part, str) else json.dumps(part, sort_keys=True) for part in parts)
