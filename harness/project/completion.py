"""Makes a way to install work on an empty cluster: adds what its README would have the user add, and omits the rest."""

import copy
import re
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.clusters import cert_manager
from harness.project import objects
from harness.project.installers import IMAGE, NAMESPACE, Installers, oddness
from harness.project.objects import dig, group_of, name_of, of_kind, title
from harness.project.pairing import Pair
from harness.project.project import Built, Manifest, Project
from harness.project.tree import MANIFEST_NAME, Tree, remoteness
from harness.rendering.renderer import DEFAULT_NAMESPACE

_RBAC = "rbac.authorization.k8s.io"
_BUILT_IN = {"", "apps", "batch", "autoscaling", "policy", "extensions", _RBAC, "flowcontrol.apiserver.k8s.io"}
_BUILT_IN |= {
    f"{group}.k8s.io"
    for group in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "networking", "node", "resource", "scheduling", "storage"),
    )
}
_ESSENTIAL = (CRDS.kind, *objects.WORKLOADS, *objects.ROLES, *objects.BINDINGS)


def add_crds(project: Project, tree: Tree, installers: Installers, pairs: list[Pair]) -> None:
    """Many projects install their CRDs in a step of their own. They go first, so that a chart sees them."""
    have = {name_of(each) for each in of_kind(project.objects, CRDS.kind)}
    offers = _crd_offers(tree, installers, look_in_charts=not have)
    is_any_central = bool(have) or any(remoteness(path) < 2 for path, _, _ in offers)
    added: list[Manifest] = []
    for path, entry, crds in offers:
        names = {name_of(each) for each in crds}
        is_for_the_product = remoteness(path) < (1 if have and not added else 2) or not is_any_central
        if is_for_the_product and not names & have and any(_is_used(each, project, pairs) for each in crds):
            have |= names
            added.append(entry)
            project.objects += crds
    project.manifests[:0] = _by_folder(added, tree)

    generator = pairs[0].executable.crd_generator if pairs else None
    if generator and not have:
        project.builds.append(generator[0])
        project.manifests.insert(0, generator[1])


def require_crds(project: Project, code: str) -> None:
    """A controller of its own kinds can't start without their CRDs, unless it creates them itself."""
    defines_kinds = re.search(r"\+kubebuilder:object:root|derive\([^)]*\bCustomResource\b", code)
    is_generated = any(isinstance(each, Built) for each in project.manifests)
    has_crds = is_generated or of_kind(project.objects, CRDS.kind) or CRDS.kind in code
    if defines_kinds and not has_crds and not project.problems:
        project.problems.append(
            "Its code defines custom resources, and no file has their CRDs. Generate them, as with `make manifests`, "
            "and list them in the Release."
        )


def _crd_offers(
    tree: Tree, installers: Installers, *, look_in_charts: bool
) -> list[tuple[Path, Manifest, list[Object]]]:
    """Files and charts that hold CRDs and nothing else, the best first."""
    offers: list[tuple[Path, Manifest, list[Object]]] = []
    for file in tree.manifests_with(CRDS.kind):
        if tree.objects(file) and all(map(objects.is_whole_crd, tree.objects(file))):
            offers.append((file, file, tree.objects(file)))
    for folder in installers.charts() if look_in_charts else []:
        chart = installers.chart(folder) if "crd" in folder.name.lower() else None
        if chart and chart.objects and all(map(objects.is_whole_crd, chart.objects)):
            offers.append((folder / "Chart.yaml", chart.manifests[0], chart.objects))

    def rank(offer: tuple[Path, Manifest, list[Object]]) -> tuple[bool, int, int]:
        path, _, crds = offer
        return any(map(_is_withdrawn, crds)), remoteness(path), oddness(path)

    return sorted(offers, key=rank)


def _is_used(crd: Object, project: Project, pairs: list[Pair]) -> bool:
    """By the roles if there are any, and otherwise by the code."""
    group = crd["spec"]["group"]
    rules = [rule for role in of_kind(project.objects, *objects.ROLES) for rule in objects.items(role, "rules")]
    granted = {each for rule in rules for each in objects.words(rule, "apiGroups")}
    if granted and "*" not in granted:
        return group in granted
    return not pairs or any(
        group in pair.executable.code or crd["spec"]["names"]["kind"] in pair.executable.code for pair in pairs
    )


def _by_folder(entries: list[Manifest], tree: Tree) -> list[Manifest]:
    """A folder in place of its files, if they are all that it holds."""
    shortened: list[Manifest] = []
    for entry in entries:
        if isinstance(entry, Path):
            siblings = [file for file in tree.named(MANIFEST_NAME) if file.parent == entry.parent]
            if len(siblings) > 1 and all(file in entries and file.suffix.islower() for file in siblings):
                entry = entry.parent
        if entry not in shortened:
            shortened.append(entry)
    return shortened


def choose_namespace(project: Project, installers: Installers, account: str) -> None:
    """Manifests that name no namespace may still expect one: their ServiceAccount's, or the one in their bindings."""
    if _is_consistent(project.objects, account):
        return
    subjects = [each for binding in objects.bindings_of(account, project.objects) for each in binding["subjects"]]
    accounts = [each["metadata"] for each in of_kind(project.objects, "ServiceAccount")]
    expected = [each.get("namespace") for each in accounts + subjects if each.get("name") == account]
    for namespace in dict.fromkeys(expected):
        if namespace and namespace != DEFAULT_NAMESPACE and re.fullmatch(r"[a-z0-9][-a-z0-9]*", namespace):
            moved = installers.read(project.manifests, namespace)
            if _is_consistent(moved, account):
                project.objects, project.arguments["namespace"] = moved, namespace
                return


def _is_consistent(installed: list[Object], account: str) -> bool:
    namespace = namespace_of_account(installed, account)
    homes = [_namespace(each) for each in of_kind(installed, "ServiceAccount") if name_of(each) == account]
    bindings = objects.bindings_of(account, installed)
    is_bound = not bindings or any(
        _binds(each, account, namespace) for each in of_kind(bindings, "ClusterRoleBinding") or bindings
    )
    return is_bound and (not homes or namespace in homes)


def namespace_of_account(installed: list[Object], account: str) -> str:
    users = [each for each in objects.workloads(installed) if objects.account_of(each) == account]
    accounts = [each for each in of_kind(installed, "ServiceAccount") if name_of(each) == account]
    return next((_namespace(each) for each in users + accounts), DEFAULT_NAMESPACE)


def _namespace(content: Object) -> str:
    return str(content["metadata"].get("namespace") or DEFAULT_NAMESPACE)


def _binds(binding: Object, account: str, namespace: str) -> bool:
    return any(
        each.get("namespace", _namespace(binding)) == namespace for each in objects.subjects_named(binding, account)
    )


def give_rights(project: Project, account: str) -> None:
    """See that the account exists, and that the bindings meant for it reach it."""
    namespace = namespace_of_account(project.objects, account)
    known = [(name_of(each), _namespace(each)) for each in of_kind(project.objects, "ServiceAccount")]
    if account != "default" and (account, namespace) not in known:
        _add(project, _object("v1", "ServiceAccount", account, namespace))
    bindings = objects.bindings_of(account, project.objects)
    for binding in bindings:
        if not _binds(binding, account, namespace):
            mended = _object(f"{_RBAC}/v1", binding["kind"], f"{name_of(binding)}-{namespace}", _namespace(binding))
            _add(
                project, _with_subject(mended, account, namespace) | {"roleRef": copy.deepcopy(binding.get("roleRef"))}
            )
            project.notes.append(f"{title(binding)} names {account} in another namespace, so a copy names {namespace}.")
    if not bindings:
        binding = _object(f"{_RBAC}/v1", "ClusterRoleBinding", f"{account}-as-admin", namespace)
        role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
        _add(project, _with_subject(binding, account, namespace) | {"roleRef": role})
        project.notes.append(
            f"No manifest gives {account} any rights, so it runs as cluster-admin and a missing permission won't show. "
            "Put your own roles in place of that binding."
        )


def add_deployment(project: Project, account: str) -> Object:
    """For a program that must see itself in a pod, in a project that has no Deployment for it."""
    labels = {"app": account}
    pod = {"serviceAccountName": account, "containers": [{"name": "manager", "image": IMAGE}]}
    deployment = _object("apps/v1", "Deployment", account, namespace_of_account(project.objects, account))
    deployment["spec"] = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    _add(project, deployment)
    return deployment


def add_missing_mounts(project: Project, deployment: Object, *, is_called: bool) -> None:
    """A pod doesn't start without what it mounts. A webhook's certificate is the harness's to make."""
    have = {title(each) for each in project.objects}
    have |= {f"Secret/{dig(each, 'spec', 'secretName')}" for each in of_kind(project.objects, "Certificate")}
    mounted = {each.get("name") for each in objects.items(objects.controller_container(deployment), "volumeMounts")}
    for volume in objects.items(objects.pod_of(deployment), "volumes"):
        for kind, source, key in [("Secret", "secret", "secretName"), ("ConfigMap", "configMap", "name")]:
            name = dig(volume, source, key)
            is_required = name and volume.get("name") in mounted and not dig(volume, source, "optional")
            is_certificate = kind == "Secret" and is_called and re.search("cert|tls|webhook|admission", str(name))
            if is_required and not is_certificate and f"{kind}/{name}" not in have and name != "kube-root-ca.crt":
                keys = [str(each.get("key")) for each in objects.items(volume, source, "items")]
                _add(project, _object("v1", kind, name, _namespace(deployment)) | {"data": dict.fromkeys(keys, "")})
                project.notes.append(
                    f"It mounts {kind}/{name}, which no manifest has. An empty one is listed: fill it in."
                )


def add_account(project: Project) -> str:
    _add(project, _object("v1", "ServiceAccount", "controller", NAMESPACE))
    return "controller"


def _object(api_version: str, kind: str, name: str, namespace: str) -> Object:
    scope = {} if kind.startswith("Cluster") else {"namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **scope}}


def _with_subject(binding: Object, account: str, namespace: str) -> Object:
    return binding | {"subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]}


def _add(project: Project, content: Object) -> None:
    project.manifests.append(content)
    project.objects.append(content)


def omit_what_cannot_work(project: Project, running: list[Object]) -> None:
    """Objects of kinds that the cluster won't have, and calls to workloads that won't run."""
    defined = {dig(each, "spec", "group") for each in of_kind(project.objects, CRDS.kind)} | {cert_manager.GROUP}
    for content in list(project.objects):
        kind = content["kind"]
        if _is_withdrawn(content) and kind in _ESSENTIAL:
            project.problems.append(
                f"{title(content)} is in {content['apiVersion']}, which Kubernetes no longer serves. Rewrite it for v1."
            )
        elif _is_withdrawn(content):
            omit(project, title(content), f"Kubernetes no longer serves {content['apiVersion']}")
        elif group_of(content) not in _BUILT_IN | defined and not _has_generated_crds(project, content):
            omit(project, kind, f"no manifest defines {group_of(content)}")
        elif kind != CRDS.kind and running and _calls_another(content, running, project.objects):
            omit(project, title(content), "the workload that it calls doesn't run")


def omit(project: Project, entry: str, reason: str) -> None:
    omitted = project.arguments.setdefault("omit", [])
    if entry not in omitted:
        omitted.append(entry)
        project.notes.append(f"{entry} is left out, since {reason}.")
        project.objects = [each for each in project.objects if entry not in (each["kind"], title(each))]


def _has_generated_crds(project: Project, content: Object) -> bool:
    is_generated = any(isinstance(each, Built) for each in project.manifests)
    return is_generated and not re.search(r"monitoring|openshift|k8s\.io", group_of(content))


def _calls_another(content: Object, running: list[Object], installed: list[Object]) -> bool:
    services = {name_of(each) for each in of_kind(installed, "Service")}
    for reference in objects.services_called_by(content):
        is_answered = any(objects.service_of(workload, reference, installed) for workload in running)
        if reference.get("name") in services and not is_answered:
            return True
    return False


def _is_withdrawn(content: Object) -> bool:
    return group_of(content) in _BUILT_IN and bool(re.search("alpha|beta", content["apiVersion"]))
