"""Makes a way to install work on an empty cluster: adds what its README would have the user add, and omits the rest."""

from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.clusters import cert_manager
from harness.controllers.install.rendered import DEFAULT_NAMESPACE, namespace_of
from harness.project import objects
from harness.project.building import FOLDER
from harness.project.installers import IMAGE, Installers
from harness.project.objects import dig, group_of, name_of, namespace_of_account, of_kind, title
from harness.project.pairing import Pair
from harness.project.proposal import Entry, Proposal
from harness.project.tree import MANIFEST_NAME, Tree, distance, oddness, remoteness

_Offer = tuple[Path, Entry, list[Object]]  # of CRDs: where they are, how they are listed, and they themselves

_RBAC = "rbac.authorization.k8s.io"
_BUILT_IN = {"", "apps", "batch", "autoscaling", "policy", "extensions", _RBAC, "flowcontrol.apiserver.k8s.io"}
_BUILT_IN |= {
    f"{group}.k8s.io"
    for group in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "networking", "node", "resource", "scheduling", "storage"),
    )
}
_FOR_WEBHOOKS = ("cert", "tls", "webhook", "admission")
_ESSENTIAL = (CRDS.kind, *objects.WORKLOADS, *objects.ROLES, *objects.BINDINGS)


def add_crds(proposal: Proposal, tree: Tree, installers: Installers, pairs: list[Pair], near: Path) -> None:
    """Many projects install their CRDs in a step of their own. They go first, so that a chart sees them."""
    have = {name_of(each) for each in of_kind(proposal.objects, CRDS.kind)}
    offers = _crd_offers(tree, installers, near, look_in_charts=not have)
    is_any_central = bool(have) or any(remoteness(path) < 2 for path, _, _ in offers)
    added: list[Entry] = []
    for path, entry, crds in offers:
        names = {name_of(each) for each in crds}
        is_for_the_product = remoteness(path) < (1 if have and not added else 2) or not is_any_central
        if is_for_the_product and not names & have and any(_is_used(each, proposal, pairs) for each in crds):
            have |= names
            added.append(entry)
            proposal.objects += crds
    proposal.manifests[:0] = _by_folder(added, tree)

    generator = pairs[0].executable.crd_generator if pairs else None
    if generator and not have:
        proposal.builds.append(generator[0])
        proposal.manifests.insert(0, generator[1])


def has_generated_crds(proposal: Proposal) -> bool:
    return any(isinstance(each, str) and each.startswith(FOLDER) for each in proposal.manifests)


def _crd_offers(tree: Tree, installers: Installers, near: Path, *, look_in_charts: bool) -> list[_Offer]:
    """Files and charts that hold CRDs and nothing else, the best first."""
    offers: list[_Offer] = []
    for file in tree.manifests_with(CRDS.kind):
        has_more = file in tree.manifests_with("|".join(objects.WORKLOADS))  # which spares reading a large bundle
        if not has_more and tree.objects(file) and all(map(objects.is_whole_crd, tree.objects(file))):
            offers.append((file, file.as_posix(), tree.objects(file)))
    for folder in installers.charts() if look_in_charts else []:
        chart = installers.chart(folder) if "crd" in folder.name.lower() else None
        if chart and chart.objects and all(map(objects.is_whole_crd, chart.objects)):
            offers.append((folder / "Chart.yaml", chart.manifests[0], chart.objects))

    def rank(offer: _Offer) -> tuple[int, ...]:
        path, _, crds = offer
        farness = max(remoteness(path), remoteness(near / "file"))
        return any(map(_is_withdrawn, crds)), farness, oddness(path), distance(path.parent, near.parent)

    return sorted(offers, key=rank)


def _is_used(crd: Object, proposal: Proposal, pairs: list[Pair]) -> bool:
    """By the roles if there are any, and otherwise by the code."""
    group = crd["spec"]["group"]
    rules = [rule for role in of_kind(proposal.objects, *objects.ROLES) for rule in objects.items(role, "rules")]
    granted = {each for rule in rules for each in objects.words(rule, "apiGroups")}
    if granted and "*" not in granted:
        return group in granted
    return not pairs or any(
        group in pair.executable.code or crd["spec"]["names"]["kind"] in pair.executable.code for pair in pairs
    )


def _by_folder(entries: list[Entry], tree: Tree) -> list[Entry]:
    """A folder in place of its files, if they are all that it holds."""
    shortened: list[Entry] = []
    for entry in entries:
        if isinstance(entry, str):
            siblings = [file for file in tree.named(MANIFEST_NAME) if file.parent == Path(entry).parent]
            if len(siblings) > 1 and all(file.as_posix() in entries and file.suffix.islower() for file in siblings):
                entry = Path(entry).parent.as_posix()
        if entry not in shortened:
            shortened.append(entry)
    return shortened


def choose_namespace(proposal: Proposal, installers: Installers, account: str) -> None:
    """Manifests that name no namespace may still expect one: their ServiceAccount's, or the one in their bindings."""
    if _is_consistent(proposal.objects, account):
        return
    subjects = [each for binding in objects.bindings_of(account, proposal.objects) for each in binding["subjects"]]
    accounts = [each["metadata"] for each in of_kind(proposal.objects, "ServiceAccount")]
    expected = [objects.text(each, "namespace") for each in accounts + subjects if dig(each, "name") == account]
    for namespace in dict.fromkeys(expected):
        if namespace and namespace != DEFAULT_NAMESPACE and objects.is_namespace(namespace):
            moved = installers.read(proposal.manifests, namespace)
            if _is_consistent(moved, account):
                proposal.objects, proposal.arguments["namespace"] = moved, namespace
                return


def _is_consistent(installed: list[Object], account: str) -> bool:
    namespace = namespace_of_account(installed, account)
    homes = [namespace_of(each) for each in of_kind(installed, "ServiceAccount") if name_of(each) == account]
    bindings = objects.bindings_of(account, installed)
    widest = of_kind(bindings, "ClusterRoleBinding") or bindings
    is_bound = not bindings or any(objects.binds(each, account, namespace) for each in widest)
    return is_bound and (not homes or namespace in homes)


def add_account(proposal: Proposal, account: str) -> None:
    """For a project that leaves the account, or all of its rights, to whoever installs it."""
    namespace = namespace_of_account(proposal.objects, account)
    known = [(name_of(each), namespace_of(each)) for each in of_kind(proposal.objects, "ServiceAccount")]
    if account != "default" and (account, namespace) not in known:
        _add(proposal, _object("v1", "ServiceAccount", account, namespace))
        proposal.notes.append(f"No manifest has the ServiceAccount {namespace}/{account}, so one is listed.")
    if not objects.bindings_of(account, proposal.objects):
        binding = _object(f"{_RBAC}/v1", "ClusterRoleBinding", f"{account}-as-admin", namespace)
        binding["subjects"] = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
        binding["roleRef"] = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
        _add(proposal, binding)
        proposal.notes.append(
            f"No manifest gives {account} any rights, so it runs as cluster-admin and a missing permission won't show. "
            "Put your own roles in place of that binding."
        )


def add_deployment(proposal: Proposal, account: str) -> Object:
    """For a program that must see itself in a pod, in a project that has no Deployment for it."""
    labels = {"app": account}
    pod = {"serviceAccountName": account, "containers": [{"name": "manager", "image": IMAGE}]}
    deployment = _object("apps/v1", "Deployment", account, namespace_of_account(proposal.objects, account))
    template = {"metadata": {"labels": labels}, "spec": pod}
    deployment["spec"] = {"selector": {"matchLabels": labels}, "template": template}
    _add(proposal, deployment)
    return deployment


def add_missing_mounts(proposal: Proposal, deployment: Object, *, is_called: bool) -> None:
    """A pod doesn't start without what it mounts. A webhook's certificate is the harness's to make."""
    have = {title(each) for each in proposal.objects}
    have |= {f"Secret/{dig(each, 'spec', 'secretName')}" for each in of_kind(proposal.objects, "Certificate")}
    mounted = [each.get("name") for each in objects.items(objects.controller_container(deployment), "volumeMounts")]
    for volume in objects.items(objects.pod_of(deployment), "volumes"):
        for kind, source, key in [("Secret", "secret", "secretName"), ("ConfigMap", "configMap", "name")]:
            name = objects.text(volume, source, key)
            is_required = name and volume.get("name") in mounted and not dig(volume, source, "optional")
            is_certificate = kind == "Secret" and is_called and any(word in name for word in _FOR_WEBHOOKS)
            if is_required and not is_certificate and f"{kind}/{name}" not in have and name != "kube-root-ca.crt":
                keys = [str(each.get("key")) for each in objects.items(volume, source, "items")]
                _add(proposal, _object("v1", kind, name, namespace_of(deployment)) | {"data": dict.fromkeys(keys, "")})
                proposal.notes.append(
                    f"It mounts {kind}/{name}, which no manifest has. An empty one is listed: fill it in."
                )


def _object(api_version: str, kind: str, name: str, namespace: str) -> Object:
    scope = {} if kind.startswith("Cluster") else {"namespace": namespace}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **scope}}


def _add(proposal: Proposal, content: Object) -> None:
    proposal.manifests.append(content)
    proposal.objects.append(content)


def omit_what_cannot_work(proposal: Proposal, running: list[Object]) -> None:
    """Objects of kinds that the cluster won't have, and calls to workloads that won't run."""
    defined = objects.groups_defined_by(proposal.objects) | {cert_manager.GROUP}
    for content in list(proposal.objects):
        kind = content["kind"]
        if _is_withdrawn(content) and kind in _ESSENTIAL:
            proposal.doubts.append(
                f"{title(content)} is in {content['apiVersion']}, which Kubernetes no longer serves. Rewrite it for v1."
            )
        elif _is_withdrawn(content):
            omit(proposal, title(content), f"Kubernetes no longer serves {content['apiVersion']}")
        elif group_of(content) not in _BUILT_IN | defined and not _may_be_generated(proposal, content):
            omit(proposal, kind, f"no manifest defines {group_of(content)}")
        elif kind != CRDS.kind and running and _calls_another(content, running, proposal.objects):
            omit(proposal, title(content), "the workload that it calls doesn't run")


def omit(proposal: Proposal, entry: str, reason: str) -> None:
    omitted = proposal.arguments.setdefault("omit", [])
    if entry not in omitted:
        omitted.append(entry)
        proposal.notes.append(f"{entry} is left out, since {reason}.")
        proposal.objects = [each for each in proposal.objects if entry not in (each["kind"], title(each))]


def _may_be_generated(proposal: Proposal, content: Object) -> bool:
    is_foreign = any(part in group_of(content) for part in ("monitoring", "openshift", "k8s.io"))
    return has_generated_crds(proposal) and not is_foreign


def _calls_another(content: Object, running: list[Object], installed: list[Object]) -> bool:
    services = [name_of(each) for each in of_kind(installed, "Service")]
    for reference in objects.services_called_by(content):
        is_answered = any(objects.service_of(workload, reference, installed) for workload in running)
        if reference.get("name") in services and not is_answered:
            return True
    return False


def _is_withdrawn(content: Object) -> bool:
    return group_of(content) in _BUILT_IN and any(word in content["apiVersion"] for word in ("alpha", "beta"))
