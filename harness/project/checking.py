"""Checks a way to install against the program that it is to run: it must have that program's CRDs and its roles."""

from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.project import objects
from harness.project.objects import dig, items, of_kind, title
from harness.project.tree import Tree

_DEFINES_KINDS = ("+kubebuilder:object:root", "+genclient", "#[kube(")
_BUILT_IN_ROLES = ("cluster-admin", "admin", "edit", "view", "extension-apiserver-authentication-reader")


def missing_crds(installed: list[Object], code: str, tree: Tree) -> list[str]:
    have = {objects.text(each, "spec", "names", "kind") for each in of_kind(installed, CRDS.kind)}
    lacking = []
    for resource in items(tree.data(Path("PROJECT")), "resources"):
        kind = str(resource.get("kind"))
        if resource.get("api") and resource.get("controller") and f"type {kind} struct" in code and kind not in have:
            lacking.append(kind)
    if not have and not lacking:
        for file in tree.manifests_with(CRDS.kind, farthest=1):
            for crd in filter(objects.is_whole_crd, tree.objects(file)):
                if crd["spec"]["group"] in code:
                    return [f"It has no CRD, though the program uses the one in {file}."]
    creates_them = not have and CRDS.kind in code
    if lacking and not creates_them:
        return [f"It has no CRD for {', '.join(dict.fromkeys(lacking))}, which PROJECT lists. Try `make manifests`."]
    if not have and not creates_them and any(sign in code for sign in _DEFINES_KINDS):
        return ["The program defines custom resources, and no file has their CRDs. Try `make manifests`."]
    return []


def missing_rights(installed: list[Object], account: str) -> list[str]:
    bindings = objects.bindings_of(account, installed)
    if not bindings:
        return [f"It binds no role to the ServiceAccount {account}."]
    groups = objects.groups_defined_by(installed)
    if not groups or any(grants(binding, groups, installed) for binding in bindings):
        return []
    return [f"No role that it binds to {account} lets it use {', '.join(sorted(groups))}."]


def grants(binding: Object, groups: set[str], installed: list[Object]) -> bool:
    """Whether its role gives any right in one of these API groups."""
    role = objects.role_of(binding, installed)
    named = {group for rule in items(role, "rules") for group in objects.words(rule, "apiGroups")}
    is_open = dig(binding, "roleRef", "name") == "cluster-admin" or "aggregationRule" in role
    return is_open or bool(named & {"*", *groups})


def wrong_bindings(installed: list[Object], account: str) -> list[str]:
    """These are faults of the project, which would show on any cluster."""
    namespace = objects.namespace_of_account(installed, account)
    bindings = objects.bindings_of(account, installed)
    reaching = [each.get("roleRef") for each in bindings if objects.binds(each, account, namespace)]
    findings = []
    for binding in bindings:
        role = str(dig(binding, "roleRef", "name"))
        if binding.get("roleRef") not in reaching:
            named = objects.subjects_named(binding, account)[0].get("namespace")
            findings.append(
                f"Finding: {title(binding)} names the ServiceAccount {named}/{account}, but the controller runs as "
                f"{namespace}/{account}, and so doesn't get that role. Correct the subject's namespace."
            )
        elif not objects.role_of(binding, installed) and role not in _BUILT_IN_ROLES and not role.startswith("system:"):
            findings.append(f"Finding: {title(binding)} refers to the role {role}, which no manifest has.")
    return findings
