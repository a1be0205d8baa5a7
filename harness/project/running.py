"""The part of a Release that says what runs: its commands, whose account they have, and how they are built."""

import shutil

from harness.api.client import Object
from harness.controllers.processes import own_root
from harness.project import completion, objects
from harness.project.commands import HostCommand, why_it_needs_a_pod
from harness.project.objects import name_of, of_kind, title
from harness.project.pairing import Pair, is_called
from harness.project.project import Project, Word
from harness.project.tree import Tree


def fill_in(project: Project, pairs: list[Pair], account: str, tree: Tree) -> str:
    """Fill in how the programs are built and started. Returns the account of the main one."""
    account = account or completion.add_account(project)
    for each in dict.fromkeys([account, *(objects.account_of(pair.workload) for pair in pairs if pair.workload)]):
        if each == account or objects.bindings_of(each, project.objects):
            completion.give_rights(project, each)

    reason = next(filter(None, (why_it_needs_a_pod(pair, project.objects) for pair in pairs)), "")
    commands = [HostCommand(pair, project.objects, tree, as_pod=bool(reason)) for pair in pairs]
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
        if own_root.obstacle():
            project.obstacles.append(f"as_pod=True can't work on this machine: {own_root.obstacle()}")
        if main and len(pairs) == 1:  # of several, one may make what another mounts
            serves = is_called(main, project.objects) or objects.serves_https(main, project.objects)
            completion.add_missing_mounts(project, main, is_called=serves)

    project.notes += dict.fromkeys(note for command in commands for note in command.notes)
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
        project.obstacles.append(f"Install {executable.language}: `{executable.tool}` is not on PATH.")
    project.languages.add(executable.language)


def _say_whose_it_is(project: Project, deployment: Object | None, account: str) -> None:
    if deployment is None:
        project.arguments["service_account"] = f"{completion.namespace_of_account(project.objects, account)}/{account}"
        for other in of_kind(project.objects, "Deployment"):  # or it would be taken for the controller's
            completion.omit(project, title(other), "it is not the controller's")
    elif len(of_kind(project.objects, "Deployment")) > 1:
        project.arguments["deployment"] = name_of(deployment)


def leave_the_command_open(project: Project, account: str) -> None:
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
