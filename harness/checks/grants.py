"""What a release's roles grant, and what a test used. Admission uses some grants that no request names."""

from collections.abc import Iterator

from harness.api.calls import VERBS
from harness.api.client import Object
from harness.api.discovery import Resource
from harness.checks.evidence import Evidence
from harness.controllers.rbac.access import CLUSTER_ROLES, ROLES, Access
from harness.controllers.rbac.role_rules import Grant
from harness.timeline.diffs import with_previous
from harness.timeline.entries import Request, Version
from harness.timeline.timeline import Timeline

Key = tuple[str, str, str]  # group, resource, verb


def granted(evidence: Evidence) -> set[tuple[str, str, str, str]]:
    """Each with its role's title first. Verbs such as `bind` and `use` leave no trace, so they are left out."""
    rendered = evidence.supervisor.rendered
    if not rendered:
        return set()
    roles = [role for each in rendered.programs for role in Access(evidence.cluster, rendered, each).own_roles()]
    return {
        (f"{role['kind']}/{role['metadata']['name']}", each.group, each.resource, each.verb)
        for _, role, _ in roles
        for each in _as_written(role)
        if each.verb in (*VERBS, "*")
    }


def used(timeline: Timeline) -> set[Key]:
    requests = timeline.of(Request)
    keys = {(each.group, each.resource, each.verb) for each in requests}
    keys |= {(each.group, each.resource, "create") for each in requests if each.code == 201}  # also by a patch
    keys |= {(each.group, each.resource, "list") for each in requests if each.lists}  # a client falls back on it
    written = {(each.group, each.resource, each.revision) for each in requests if each.revision}
    kinds = {(each.resource.group, each.resource.kind): each.resource for each in timeline.latest()}
    for entry, previous in with_previous(timeline):
        if isinstance(entry, Version) and (entry.resource.group, entry.resource.plural, entry.revision) in written:
            keys.update(_used_by_admission(timeline, kinds, entry, previous))
    return keys


def _used_by_admission(
    timeline: Timeline, kinds: dict[tuple[str, str], Resource], version: Version, previous: Version | None
) -> Iterator[Key]:
    content = version.object
    owners = content["metadata"].get("ownerReferences", [])
    before = previous.object["metadata"].get("ownerReferences", []) if previous else []
    if previous and owners != before:
        yield version.resource.group, version.resource.plural, "delete"
    for owner in (each for each in owners if each.get("blockOwnerDeletion") and each not in before):
        if kind := kinds.get((owner["apiVersion"].rpartition("/")[0], owner["kind"])):
            yield kind.group, f"{kind.plural}/finalizers", "update"
    if version.resource.group == ROLES.group:  # one may hand on only what one holds
        bound = (each for kind in (ROLES, CLUSTER_ROLES) for each in timeline.latest(kind))
        roles = [each.object for each in bound if each.name == content.get("roleRef", {}).get("name")]
        yield from ((each.group, each.resource, each.verb) for role in [content, *roles] for each in _as_written(role))


def _as_written(role: Object) -> Iterator[Grant]:
    for rule in role.get("rules") or []:
        for group in rule.get("apiGroups") or []:
            yield from (Grant(verb, group, resource) for resource in rule["resources"] for verb in rule["verbs"])
