"""Reads a 403: which grant it shows to be missing, and the rule that would give it."""

import json
import re
from collections.abc import Iterable

from harness.controllers.rbac.role_rules import Grant
from harness.timeline.entries import Request
from harness.timeline.timeline import Timeline

_BY_RBAC = re.compile(r'User "[^"]*" cannot (\w+) (?:resource "([^"]+)" in API group "([^"]*)"|path "([^"]+)")')


def missing_grants(request: Request, timeline: Timeline) -> list[Grant]:
    """None, for a refusal that no role would cure. Admission names no grant, so those are worked out."""
    if found := _BY_RBAC.search(request.message):
        verb, resource, group, path = found.groups()
        return [Grant(verb, group or "", resource or path, "" if verb == "create" else request.name)]
    plural = request.plural
    if "cannot set an ownerRef on a resource you can't delete" in request.message:
        return [Grant("delete", request.group, plural, request.name)]
    if "you can't set finalizers on" in request.message:
        mentioned = filter(None, map(timeline.find, request.uids))
        owners = [each for each in mentioned if (each.resource.plural, each.name) != (plural, request.name)]
        return [
            Grant("update", each.resource.group, f"{each.resource.plural}/finalizers", each.name) for each in owners
        ]
    return []


def as_rules(grants: Iterable[Grant]) -> list[str]:
    """Lines of YAML for a role's `rules`."""
    verbs: dict[tuple[str, str], set[str]] = {}
    for grant in grants:
        verbs.setdefault((grant.group, grant.resource), set()).add(grant.verb)
    lines = []
    for (group, resource), wanted in verbs.items():
        if resource.startswith("/"):
            lines.append(f"- nonResourceURLs: {json.dumps([resource])}")
        else:
            lines += [f"- apiGroups: {json.dumps([group])}", f"  resources: {json.dumps([resource])}"]
        lines.append(f"  verbs: {json.dumps(sorted(wanted))}")
    return lines
