"""From a project's folder to its release and its sample objects."""

import contextlib
import re
from pathlib import Path

from harness.api.discovery import CRDS
from harness.clusters.protocol import Settings
from harness.host import tools
from harness.host.ledger import Ledger
from harness.project import completion, objects, running, samples
from harness.project.installers import SCAFFOLD, Installer, Installers, oddness
from harness.project.objects import name_of, of_kind
from harness.project.pairing import SURE, Matchmaker, Pair
from harness.project.project import Project
from harness.project.tree import Tree, remoteness
from harness.rendering.renderer import Renderer

_CODE = r".*\.(go|rs|py|java|kt|scala|cs|fs|js|mjs|ts|rb|ex|sh|c|cc|cpp|jsonnet)|watches\.ya?ml|Dockerfile"


def survey(root: Path) -> Project:
    """`.release(folder)` of the result builds the controller and gives its Release. `.samples` has the objects."""
    tree, project = Tree(root), Project(root)
    version = Settings(root).kubernetes
    with contextlib.closing(Ledger()) as ledger:
        renderer = Renderer(root, ledger, lambda name: tools.find(name, version), version)
        matchmaker = Matchmaker(tree)
        installers = Installers(tree, renderer, matchmaker)
        installer = _choose(installers, matchmaker)
        _take(project, installer, installers)
        pairs = matchmaker.pairs(project.objects)
        completion.add_crds(project, tree, installers, pairs)
        account = _main_account(project, pairs)
        if account and not project.problems:
            completion.choose_namespace(project, installers, account)
            pairs = matchmaker.pairs(project.objects)

    completion.omit_what_cannot_work(project, [pair.workload for pair in pairs if pair.workload])
    if pairs:
        completion.require_crds(project, pairs[0].executable.code)
        account = running.fill_in(project, pairs, account, tree)
    else:
        running.leave_the_command_open(project, account)
    project.summary = _summary(project, installer, pairs)
    has_code = any(remoteness(file) < 2 for file in tree.named(_CODE))
    project.is_empty = not (project.manifests or has_code or installers.failures())
    project.samples = samples.find(tree, project.objects, _only_namespace(project, pairs, account))
    project.suites = _suites(tree)
    return project


def _take(project: Project, installer: Installer | None, installers: Installers) -> None:
    """What could not be read may be just what the project is installed with, so it is never passed over in silence."""
    again = "Mend that, delete the tests' folder, and run `kube-harness init` again."
    failures = installers.failures()
    if installer is None:
        project.problems += [f"{error} {again}" for error in failures[:1]]
        return
    project.manifests, project.objects = list(installer.manifests), list(installer.objects)
    project.notes += installer.notes
    if installer.error:
        project.problems.append(f"{installer.error}\n{again}")
    else:
        project.notes += [f"Passed over: {error}" for error in failures[:3]]


def _choose(installers: Installers, matchmaker: Matchmaker) -> Installer | None:
    """The one that gets furthest. Among equals the earlier wins."""
    best: tuple[tuple[int, ...], Installer] | None = None
    for installer in installers:
        pairs = [pair for pair in matchmaker.pairs(installer.objects) if pair.workload]
        workloads = [pair.workload for pair in pairs if pair.workload] or objects.workloads(installer.objects)
        accounts = [*map(objects.account_of, workloads), *map(name_of, of_kind(installer.objects, "ServiceAccount"))]
        is_bound = any(objects.bindings_of(each, installer.objects) for each in accounts[: len(workloads) or None])
        has_crds = bool(of_kind(installer.objects, CRDS.kind))
        if installer.path == SCAFFOLD and pairs and is_bound and has_crds:
            return installer
        is_central = remoteness(installer.path / "file") == 0
        if not (pairs or is_bound or (is_central and (workloads or installer.error))):
            continue
        is_sure = any(pair.score >= SURE for pair in pairs)
        rank = (bool(pairs), is_bound, not installer.error, is_central, -oddness(installer.path), is_sure, has_crds)
        if best is None or rank > best[0]:
            best = rank, installer
    return best[1] if best else None


def _main_account(project: Project, pairs: list[Pair]) -> str:
    workloads = [pair.workload for pair in pairs if pair.workload] or objects.workloads(project.objects)
    accounts = [*map(objects.account_of, workloads), *map(name_of, of_kind(project.objects, "ServiceAccount"))]
    if pairs and pairs[0].workload:
        return accounts[0]
    accounts.sort(key=lambda account: not objects.bindings_of(account, project.objects))
    return accounts[0] if accounts else ""


def _only_namespace(project: Project, pairs: list[Pair], account: str) -> str | None:
    """Where a sample must be for the controller to see it, if not anywhere."""
    if not account:
        return None
    own = completion.namespace_of_account(project.objects, account)
    for pair in pairs[:1]:
        container = objects.controller_container(pair.workload) if pair.workload else {}
        for variable in objects.items(container, "env"):
            if re.fullmatch(r"\w*WATCH\w*_NAMESPACES?", str(variable.get("name"))):
                value = own if "valueFrom" in variable else str(variable.get("value") or "").split(",")[0]
                return value if re.fullmatch(r"[-a-z0-9]+", value) else None
    roles = {name_of(each): each for each in of_kind(project.objects, "ClusterRole")}
    groups = {objects.dig(each, "spec", "group") for each in of_kind(project.objects, CRDS.kind)} | {"*"}
    for binding in of_kind(objects.bindings_of(account, project.objects), "ClusterRoleBinding"):
        name = objects.dig(binding, "roleRef", "name")
        rules = objects.items(roles.get(name), "rules")
        is_aggregated = name == "cluster-admin" or "aggregationRule" in roles.get(name, {})
        if is_aggregated or any(groups & set(objects.words(rule, "apiGroups")) for rule in rules):
            return None
    return own


def _suites(tree: Tree) -> list[Path]:
    """The folders that hold tests of Chainsaw or KUTTL. Each test is a folder of its own."""
    tests = [file.parent for file in tree.named(r"chainsaw-test\.ya?ml", r"\d+-(assert|errors)[-\w]*\.ya?ml")]
    parents = {test.parent if test.parent != Path() else test for test in tests}
    return sorted(each for each in parents if parents.isdisjoint(each.parents))


def _summary(project: Project, installer: Installer | None, pairs: list[Pair]) -> str:
    parts = [installer.summary] if installer else []
    if not installer and of_kind(project.objects, CRDS.kind):
        parts.append("CRDs")
    places = list(dict.fromkeys(map(_place, pairs)))
    if places:
        languages = " and ".join(sorted(project.languages))
        what = f"a {languages} program" if len(places) == 1 else f"{languages} programs"
        parts.append(f"{what} in {', '.join(places)}")
    return ", and ".join(parts) or "no manifests"


def _place(pair: Pair) -> str:
    return "the top folder" if pair.executable.source == Path() else pair.executable.source.as_posix()
