"""From a project's folder to a proposal for its kube-harness.toml, or to the candidates if none is surely right."""

import contextlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.host import tools
from harness.host.ledger import Ledger
from harness.project import checking, completion, objects, running, samples
from harness.project.installers import SCAFFOLD, Installer, Installers
from harness.project.objects import name_of, of_kind
from harness.project.pairing import SURE, Pair, ProjectPrograms
from harness.project.proposal import Proposal
from harness.project.tree import Tree, oddness, remoteness
from harness.rendering.renderer import Renderer
from harness.versions import DEFAULT_KUBERNETES

_CODE = r".*\.(go|rs|py|java|kt|scala|cs|fs|js|mjs|ts|rb|ex|sh|c|cc|cpp|jsonnet)|watches\.ya?ml|Dockerfile"
_MOST_LISTED = 6


class Unsure(HarnessError):
    """No way to install and run the controller is surely right. The message lists the candidates."""


@dataclass
class _Candidate:
    """A way to install, completed and checked, with the programs that would run in it."""

    installer: Installer
    proposal: Proposal
    pairs: list[Pair]
    account: str

    @property
    def rank(self) -> tuple[int, ...]:
        path, doubts = self.installer.path, self.proposal.doubts
        is_sure = any(pair.score >= SURE for pair in self.pairs)
        has_workload = any(pair.workload for pair in self.pairs)
        return has_workload, -len(doubts), self.is_bound, -remoteness(path / "file"), -oddness(path), is_sure

    @property
    def is_bound(self) -> bool:
        return bool(objects.bindings_of(self.account, self.proposal.objects))


def survey(root: Path, manifests: list[Path] | None = None, command: list[str] | None = None) -> Proposal | None:
    """None for a folder with neither code nor manifests. What the user gives is taken, and doubts become notes."""
    tree = Tree(root)
    with contextlib.closing(Ledger()) as ledger:
        renderer = Renderer(root, ledger, lambda name: tools.find(name, DEFAULT_KUBERNETES), DEFAULT_KUBERNETES)
        programs = ProjectPrograms(tree, ledger, command or [])
        installers = Installers(tree, renderer, programs)
        candidates = []
        for installer in [installers.given(manifests)] if manifests else installers:
            candidates.append(last := _candidate(installer, installers, programs, tree))
            if installer.path == SCAFFOLD and last.pairs and last.is_bound and not last.proposal.doubts:
                break
    candidates = [each for each in candidates if each.proposal.manifests or each.pairs]
    if not (candidates or installers.failures() or any(remoteness(file) < 2 for file in tree.named(_CODE))):
        return None
    candidates.sort(key=lambda each: each.rank, reverse=True)
    if not _is_settled(candidates, programs, is_given=bool(manifests)):
        raise Unsure(_choices(candidates, programs, installers.failures()))
    chosen = _finished(candidates[0], tree)
    chosen.notes += [f"Passed over: {error}" for error in installers.failures()[:3]]
    return chosen


def _candidate(installer: Installer, installers: Installers, programs: ProjectPrograms, tree: Tree) -> _Candidate:
    proposal = Proposal(installer.summary, list(installer.manifests), list(installer.objects))
    proposal.notes += installer.notes
    proposal.doubts += installer.doubts
    pairs = programs.pairs(proposal.objects)
    account = _main_account(proposal, pairs)
    if installer.manifests and not installer.objects:
        return _Candidate(installer, proposal, [], account)
    completion.choose_namespace(proposal, installers, account)
    pairs = programs.pairs(proposal.objects)  # again, since the objects may have moved
    completion.add_crds(proposal, tree, installers, pairs, installer.path)
    completion.omit_what_cannot_work(proposal, [pair.workload for pair in pairs if pair.workload])
    if not completion.has_generated_crds(proposal):
        proposal.doubts += checking.missing_crds(proposal.objects, pairs[0].executable.code if pairs else "", tree)
    has_roles = any(remoteness(file) <= remoteness(installer.path) for file in tree.manifests_with("\\w*RoleBinding"))
    if has_roles or installers.failures() or objects.bindings_of(account, proposal.objects):
        proposal.doubts += checking.missing_rights(proposal.objects, account)
    return _Candidate(installer, proposal, pairs, account)


def _is_settled(candidates: list[_Candidate], programs: ProjectPrograms, *, is_given: bool) -> bool:
    if not candidates or not candidates[0].pairs or programs.rivals(candidates[0].pairs):
        return False
    best = candidates[0]
    # Of a project's own ways to install, any will do. Of its examples, one may be for a special case.
    is_tied = remoteness(best.installer.path / "file") and any(each.rank == best.rank for each in candidates[1:])
    return is_given or not (best.proposal.doubts or is_tied)


def _choices(candidates: list[_Candidate], programs: ProjectPrograms, failures: list[str]) -> str:
    lines = ["It is not sure how this controller is installed and run, so nothing was written.", "", "Manifests:"]
    listed = [each for each in candidates if of_kind(each.installer.objects, "ServiceAccount", *objects.WORKLOADS)][
        :_MOST_LISTED
    ]
    for candidate in listed:
        lines.append(f"  --manifests {shlex.join(candidate.installer.paths)}")
        lines += [f"      {doubt}" for doubt in candidate.proposal.doubts]
    lines += [f"  {error}" for error in failures[:_MOST_LISTED]]
    if not listed:
        lines.append("  None was found with a workload or a ServiceAccount.")
        lines += [f"  {doubt}" for candidate in candidates[-1:] for doubt in candidate.proposal.doubts]
    lines += ["", "Programs:"]
    sources = dict.fromkeys(each.source for each in sorted(programs.found(), key=lambda each: not each.watches))
    lines += [f"  --command {shlex.quote(source.as_posix())}" for source in list(sources)[:_MOST_LISTED]]
    lines += [f"  {error}" for error in programs.failures]
    if not sources:
        lines.append("  No Go, Rust or Python program was found for the controller.")
    cure = (
        "Choose with `kube-harness init --manifests PATH... --command PROGRAM`. --command also takes any command "
        "line that starts the controller on this machine, with the file that KUBECONFIG names."
    )
    return "\n".join([*lines, "", cure])


def _finished(candidate: _Candidate, tree: Tree) -> Proposal:
    proposal, pairs, account = candidate.proposal, candidate.pairs, candidate.account
    proposal.notes += [f"Check the manifests. {doubt}" for doubt in proposal.doubts]
    for each in dict.fromkeys([account, *(objects.account_of(pair.workload) for pair in pairs if pair.workload)]):
        proposal.obstacles += checking.wrong_bindings(proposal.objects, each)
    completion.add_account(proposal, account)
    running.fill_in(proposal, pairs, account, tree)
    proposal.summary += f", and {' and '.join(dict.fromkeys(map(_place, pairs)))}"
    proposal.samples = samples.find(tree, proposal.objects, _only_namespace(proposal, pairs[0], account))
    proposal.suites = _suites(tree)
    return proposal


def _main_account(proposal: Proposal, pairs: list[Pair]) -> str:
    if pairs and pairs[0].workload:
        return objects.account_of(pairs[0].workload)
    accounts = [objects.account_of(each) for each in objects.workloads(proposal.objects)]
    accounts += map(name_of, of_kind(proposal.objects, "ServiceAccount"))
    return max(accounts, key=lambda account: bool(objects.bindings_of(account, proposal.objects)), default="controller")


def _only_namespace(proposal: Proposal, main: Pair, account: str) -> str | None:
    """Where a sample must be for the controller to see it, if not anywhere."""
    own = objects.namespace_of_account(proposal.objects, account)
    for variable in objects.items(main.container, "env"):
        name = str(variable.get("name"))
        if "WATCH" in name and name.endswith(("_NAMESPACE", "_NAMESPACES")):
            value = own if "valueFrom" in variable else str(variable.get("value") or "").split(",")[0]
            return value if objects.is_namespace(value) else None
    groups = objects.groups_defined_by(proposal.objects)
    bindings = of_kind(objects.bindings_of(account, proposal.objects), "ClusterRoleBinding")
    return None if any(checking.grants(each, groups, proposal.objects) for each in bindings) else own


def _suites(tree: Tree) -> list[Path]:
    """The folders that hold tests of Chainsaw or KUTTL. Each test is a folder of its own."""
    tests = [file.parent for file in tree.named(r"chainsaw-test\.ya?ml", r"\d+-(assert|errors)[-\w]*\.ya?ml")]
    parents = {test.parent if test.parent != Path() else test for test in tests}
    return sorted(each for each in parents if parents.isdisjoint(each.parents))


def _place(pair: Pair) -> str:
    program = pair.executable
    if not program.build:
        return "your command"
    return f"a {program.language} program in {program.source if program.source != Path() else 'the top folder'}"
