"""The part of a release that says what runs: its commands, whose account they have, and how they are built."""

from harness.api.client import Object
from harness.controllers.processes import own_root
from harness.project import commands, completion, objects
from harness.project.objects import name_of, of_kind, title
from harness.project.pairing import Pair, is_called
from harness.project.proposal import Proposal
from harness.project.tree import Tree


def fill_in(proposal: Proposal, pairs: list[Pair], account: str, tree: Tree) -> None:
    reason = next(filter(None, (commands.why_it_needs_a_pod(pair, proposal.objects) for pair in pairs)), "")
    main = pairs[0].workload
    if main and main["kind"] != "Deployment":
        completion.omit(proposal, title(main), "its program runs on this machine")
        main = None
    if reason and not main:
        main = completion.add_deployment(proposal, account)

    arguments = proposal.arguments
    by_name = {name_of(pair.workload or {}): commands.command_of(pair, tree, as_pod=bool(reason)) for pair in pairs}
    arguments |= {"command": by_name, "env": {}, "files": {}}
    if len(pairs) == 1:
        (arguments["command"],) = by_name.values()
        _say_whose_it_is(proposal, main, account)
    for pair in pairs:
        executable = pair.executable
        arguments["env"] = commands.env_of(pair, proposal.objects) | arguments["env"]
        arguments["files"] |= executable.files | (commands.image_files(pair, tree) if reason else {})
        proposal.watches = proposal.watches or executable.watches
        if executable.build and executable.build not in proposal.builds:
            proposal.builds.append(executable.build)
    if reason:
        arguments["as_pod"] = True
        proposal.notes.append(f"It runs with as_pod = true, since {reason}.")
        if own_root.obstacle():
            proposal.obstacles.append(f"as_pod = true can't work on this machine: {own_root.obstacle()}")
        if main and len(pairs) == 1:  # of several, one may make what another mounts
            serves = is_called(main, proposal.objects) or objects.serves_https(main, proposal.objects)
            completion.add_missing_mounts(proposal, main, is_called=serves)


def _say_whose_it_is(proposal: Proposal, deployment: Object | None, account: str) -> None:
    if deployment is None:
        namespace = objects.namespace_of_account(proposal.objects, account)
        proposal.arguments["service_account"] = f"{namespace}/{account}"
        for other in of_kind(proposal.objects, "Deployment"):  # or it would be taken for the controller's
            completion.omit(proposal, title(other), "it is not the controller's")
    elif len(of_kind(proposal.objects, "Deployment")) > 1:
        proposal.arguments["deployment"] = name_of(deployment)
