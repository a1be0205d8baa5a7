"""From a project's folder to its release and its sample objects."""

import contextlib
import re
import shutil
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.clusters.protocol import Settings
from harness.host import tools
from harness.host.ledger import Ledger
from harness.projects import completion, objects, samples
from harness.projects.commands import HostCommand, why_it_needs_a_pod
from harness.projects.installers import SCAFFOLD, Installer, Installers, oddness
from harness.projects.objects import name_of, of_kind, title
from harness.projects.pairing import SURE, Matchmaker, Pair
from harness.projects.project import Project, Word
from harness.projects.tree import Tree, remoteness
from harness.rendering.renderer import Renderer

_CODE = r".*\.(go|rs|py|java|kt|scala|cs|fs|js|mjs|ts|rb|ex|sh|c|cc|cpp|jsonnet)|watches\.ya?ml|Dockerfile"


def survey(root: Path) -> Project:
    """`.release(folder)` of the result builds the controller and gives its Release. `.samples` has the objects."""
    tree, project = Tree(root), Project(root)
    version = Settings(root).kubernetes
    with contextlib.closing(Ledger()) as ledger:
        matchmaker = Matchmaker(tree)
        installers = Installers(
            tree, Renderer(root, ledger, lambda name: tools.find(name, version), version), matchmaker
        )
        installer = _choose(installers, matchmaker)
        if installer:
            project.manifests, project.objects = list(installer.manifests), list(installer.objects)
            project.notes += installer.notes
            if installer.error:
                project.problems.append(f"Its manifests can't be rendered as they are. {installer.error}")
        pairs = matchmaker.pairs(project.objects)
        completion.add_crds(project, tree, installers, pairs)
        account = _main_account(project, pairs)
        if account:
            completion.choose_namespace(project, installers, account)
            pairs = matchmaker.pairs(project.objects)

    completion.omit_what_cannot_work(project, [pair.workload for pair in pairs if pair.workload])
    if pairs:
        account = _run(project, pairs, account)
    else:
        _leave_the_command_open(project, account)
    project.summary = _summary(project, installer, pairs)
    project.is_empty = not project.manifests and not [file for file in tree.named(_CODE) if remoteness(file) < 2]
    project.samples = samples.find(tree, project.objects, _only_namespace(project, pairs, account))
    project.suites = _suites(tree)
    return project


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


def _run(project: Project, pairs: list[Pair], account: str) -> str:
    """Fill in how the programs are built and started. Returns the account of the main one."""
    account = account or completion.add_account(project)
    for each in dict.fromkeys([account, *(objects.account_of(pair.workload) for pair in pairs if pair.workload)]):
        if each == account or objects.bindings_of(each, project.objects):
            completion.give_rights(project, each)

    reason = next(filter(None, (why_it_needs_a_pod(pair, project.objects) for pair in pairs)), "")
    commands = [HostCommand(pair, project.objects, as_pod=bool(reason)) for pair in pairs]
    main = pairs[0].workload
    if main and main["kind"] != "Deployment":
        completion.omit(project, title(main), "its program runs on this machine")
        main = None
    if reason and not main:
        main = completion.add_deployment(project, account)

    if len(pairs) > 1:
        names = [name_of(pair.workload or {}) for pair in pairs]
        project.arguments["command"] = {name: each.words for name, each in zip(names, commands, strict=True)}
    else:
        project.arguments["command"] = commands[0].words
        _say_whose_it_is(project, main, account)
    env: dict[str, Word] = {}
    for command in reversed(commands):
        env |= command.env
    if env:
        project.arguments["env"] = env
    if reason:
        project.arguments["as_pod"] = True
        project.notes.append(f"It runs with as_pod=True, since {reason}.")

    fixed = sorted({port for command in commands for port in command.fixed_ports})
    if fixed:
        project.notes.append(
            f"No flag was found for port {', '.join(map(str, fixed))}. If the controller listens there, "
            "give it {port:NAME} in its place, or run one pytest at a time."
        )
    for pair in pairs:
        _add_build(project, pair)
    return account


def _add_build(project: Project, pair: Pair) -> None:
    executable = pair.executable
    project.watches = project.watches or executable.watches
    if executable.build not in project.builds:
        project.builds.append(executable.build)
    if executable.language not in project.languages and not shutil.which(executable.tool):
        project.missing_tools.append(f"Install {executable.language}: `{executable.tool}` is not on PATH.")
    project.languages.add(executable.language)


def _say_whose_it_is(project: Project, deployment: Object | None, account: str) -> None:
    if deployment is None:
        project.arguments["service_account"] = f"{completion.namespace_of_account(project.objects, account)}/{account}"
        for other in of_kind(project.objects, "Deployment"):  # or it would be taken for the controller's
            completion.omit(project, title(other), "it is not the controller's")
    elif len(of_kind(project.objects, "Deployment")) > 1:
        project.arguments["deployment"] = name_of(deployment)


def _leave_the_command_open(project: Project, account: str) -> None:
    """All but the command is worked out, so that the user has one thing to write."""
    if not project.manifests:
        project.problems.append("No manifests were found. List those that install the controller in the Release.")
    else:
        account = account or completion.add_account(project)
        completion.give_rights(project, account)
        deployments = of_kind(objects.workloads(project.objects), "Deployment")
        own = [each for each in deployments if objects.account_of(each) == account]
        _say_whose_it_is(project, own[0] if own else None, account)
    project.arguments["command"] = ["bin/my-controller"]
    project.problems.append(
        "No Go, Rust or Python program was found for the controller. Fill in command= with what starts it on this "
        "machine. It must use the file that KUBECONFIG names, or be given {kubeconfig}."
    )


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
