"""Tells when a 403 comes from a binding: a role has the rule, and the account doesn't get it.

It reads the roles and bindings from the timeline, so it works on a cluster that has broken down since.
"""

import re

from harness.api.client import Object
from harness.api.discovery import Resource
from harness.controllers.rbac.access import BINDINGS, CLUSTER_ROLES, ROLES
from harness.controllers.rbac.role_rules import Grant
from harness.timeline.entries import Request, Version
from harness.timeline.timeline import Timeline

_ACCOUNT = re.compile(r'User "system:serviceaccount:([^":]+):([^":]+)" cannot ')
_SERVICE_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount", namespaced=True)
_BUILT_IN = "kubernetes.io/bootstrapping"


def misbinding(request: Request, grant: Grant, timeline: Timeline) -> str:
    """The cause and the cure. It is empty if the cure is rather to add a rule."""
    named = _ACCOUNT.search(request.message)
    if not named:
        return ""
    account = _Account(named[1], named[2], timeline)
    roles = [each for kind in (CLUSTER_ROLES, ROLES) for each in timeline.live(kind) if _BUILT_IN not in each.labels]
    able = [role for role in roles if _allows(role, grant)]

    own = [binding for role in able for binding in account.bindings_to(role)]
    if any(binding.namespace in ("", request.namespace) for binding in own):
        return ""  # it is allowed by now

    in_reach = [role for role in able if role.namespace in ("", request.namespace)]
    for role in in_reach:
        for binding, stranger in account.missed_by(role):
            return (
                f"{role.title} has the rule, but no binding gives it to {account}. "
                f"{binding.title} names {stranger}. Correct its subject."
            )

    if own:
        role = own[0].object["roleRef"]
        needed = f"in {request.namespace}" if request.namespace else "for the whole cluster"
        return (
            f"{role['kind']}/{role['name']} has the rule, but {own[0].title} gives it only in the namespace "
            f"{own[0].namespace}. The request was {needed}, so bind the role there too, or use a ClusterRoleBinding."
        )

    # Many projects ship unbound roles for people, such as widget-editor. Those are no clue if the account's own
    # roles speak of the same resource.
    if any(_mentions(role, grant) and account.bindings_to(role) for role in roles):
        return ""
    unbound = [role for role in in_reach if not _bindings_of(role, timeline)]
    if not unbound:
        return ""
    role = max(unbound, key=lambda each: len(each.packed))
    return (
        f"{role.title} has the rule, but no binding gives it to {account}. Add a binding to the release. "
        f"If that role is meant for others, allow {grant} in the controller's own."
    )


class _Account:
    """The ServiceAccount that was refused, and the bindings as they concern it."""

    def __init__(self, namespace: str, name: str, timeline: Timeline) -> None:
        self._namespace = namespace
        self._name = name
        self._timeline = timeline

    def __str__(self) -> str:
        return f"the ServiceAccount {self._namespace}/{self._name}"

    def bindings_to(self, role: Version) -> list[Version]:
        found = []
        for binding in _bindings_of(role, self._timeline):
            if any(self._is_named_by(subject, binding) for subject in binding.object.get("subjects") or []):
                found.append(binding)
        return found

    def missed_by(self, role: Version) -> list[tuple[Version, str]]:
        """The role's bindings that were likely meant for this account, each with whom it names instead."""
        accounts = {(each.namespace, each.name) for each in self._timeline.live(_SERVICE_ACCOUNTS)}
        found = []
        for binding in _bindings_of(role, self._timeline):
            for subject in binding.object.get("subjects") or []:
                namespace, name = subject.get("namespace") or binding.namespace, subject["name"]
                if subject["kind"] != "ServiceAccount" or self._is_named_by(subject, binding):
                    continue
                if (namespace, name) not in accounts:
                    found.append((binding, f"{namespace}/{name}, which doesn't exist"))
                elif name == self._name or (namespace == self._namespace and "default" in (name, self._name)):
                    found.append((binding, f"{namespace}/{name}"))
        return found

    def _is_named_by(self, subject: Object, binding: Version) -> bool:
        if subject["kind"] == "ServiceAccount":
            return (subject.get("namespace") or binding.namespace, subject["name"]) == (self._namespace, self._name)
        user = f"system:serviceaccount:{self._namespace}:{self._name}"
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{self._namespace}")
        return subject["name"] in (user, *groups)


def _bindings_of(role: Version, timeline: Timeline) -> list[Version]:
    found = []
    for kind in BINDINGS:
        for binding in timeline.live(kind):
            reference = binding.object["roleRef"]
            is_in_reach = role.namespace in ("", binding.namespace)
            if is_in_reach and (reference["kind"], reference["name"]) == (role.resource.kind, role.name):
                found.append(binding)
    return found


def _allows(role: Version, grant: Grant) -> bool:
    for rule in _rules_about(role, grant.group, grant.resource):
        names = rule.get("resourceNames")
        if {"*", grant.verb} & set(rule["verbs"]) and (not names or grant.name in names):
            return True
    return False


def _mentions(role: Version, grant: Grant) -> bool:
    return bool(_rules_about(role, grant.group, grant.resource.partition("/")[0]))


def _rules_about(role: Version, group: str, resource: str) -> list[Object]:
    spellings = {"*", resource, f"*/{resource.partition('/')[2]}"}
    found = []
    for rule in role.object.get("rules") or []:
        if {"*", group} & set(rule.get("apiGroups") or []) and spellings & set(rule.get("resources") or []):
            found.append(rule)
    return found
