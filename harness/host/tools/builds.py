"""Builds from source, with the user's Go and module proxy. Go checks each module against its checksum database.

Kubernetes and etcd can't be had with `go install`, since their go.mod files replace modules with local folders.
So each project is built from a module of ours that requires it.
"""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.host.tools import table
from harness.host.tools.mirrors import without_logins
from harness.host.tools.progress import Progress, say
from harness.host.tools.table import Offer, Package
from harness.versions import satisfies

_LONGEST_BUILD = 4 * 3600
_LONGEST_LOOKUP = 300


@dataclass(frozen=True)
class _Recipe:
    module: str
    main: str  # the program's package, within the module
    minutes: int  # of processor time, roughly, with nothing in Go's cache


_RECIPES = {
    table.SERVER.name: _Recipe("k8s.io/kubernetes", "/cmd/{program}", 22),
    table.CLIENT.name: _Recipe("k8s.io/kubernetes", "/cmd/{program}", 5),
    table.NODE.name: _Recipe("k8s.io/kubernetes", "/cmd/{program}", 15),
    table.ETCD.name: _Recipe("go.etcd.io/etcd/server/v3", "", 2),
    table.KIND.name: _Recipe("sigs.k8s.io/kind", "", 1),
    table.HELM.name: _Recipe("helm.sh/helm/v4", "/cmd/helm", 5),
    table.KUSTOMIZE.name: _Recipe("sigs.k8s.io/kustomize/kustomize/v5", "", 1),
    table.ACTIONLINT.name: _Recipe("github.com/rhysd/actionlint", "/cmd/actionlint", 1),
}


def locate(package: Package) -> Offer:
    """Ask the module proxy for the version. That fetches a go.mod, and no source."""
    if not shutil.which("go"):
        raise HarnessError(
            f"{package} must be built from source, but `go` is not on PATH. Install Go, "
            "or put the programs in a folder that KUBE_HARNESS_TOOLS names."
        )
    project = package.project
    wanted = project.version if satisfies(project.version, package.version) else package.version
    command = ["go", "list", "-m", "-mod=mod", "-json", f"{_RECIPES[project.name].module}@v{wanted}"]
    with tempfile.TemporaryDirectory() as empty:
        try:
            reply = subprocess.run(
                command, cwd=empty, env=_environment(), capture_output=True, text=True, timeout=_LONGEST_LOOKUP
            )
        except subprocess.TimeoutExpired:
            raise _failure(package, f"`go list` had no answer within {_LONGEST_LOOKUP} s.") from None
    if reply.returncode:
        raise _failure(package, reply.stderr.strip())
    found = json.loads(reply.stdout)
    version = found["Version"].removeprefix("v")
    go_mod = _our_go_mod(found["Path"], version, Path(found["GoMod"]).read_text())
    return Offer(version, functools.partial(_build, package, version, go_mod))


def _our_go_mod(module: str, version: str, theirs: str) -> str:
    """Each of Kubernetes' staging folders is published as a module too: those of 1.37.3 as v0.37.3."""
    language = re.search(r"^go (\S+)", theirs, re.MULTILINE)
    lines = ["module build", f"go {language[1] if language else '1.17'}", f"require {module} v{version}"]
    for staged in re.findall(r"(k8s\.io/\S+) => \./staging/", theirs):
        lines.append(f"replace {staged} => {staged} v0.{version.partition('.')[2]}")
    return "\n".join(lines) + "\n"


def _build(package: Package, version: str, go_mod: str, folder: Path) -> None:
    recipe = _RECIPES[package.project.name]
    say(f"  The first build takes roughly {recipe.minutes} min of processor time, shared among the cores.")
    (folder / "bin").mkdir(parents=True)
    with contextlib.closing(Ledger()) as ledger:  # so that no compiler or scratch file outlives us
        work = ledger.write_private("module/go.mod", go_mod).parent
        for program in package.project.programs:
            # Debugging information would only make the build longer.
            command = ["go", "build", "-v", "-mod=mod", "-gcflags=all=-dwarf=false"]
            command += [f"-ldflags=-s -w {_version_flags(package, version)}", f"-o={folder / 'bin' / program}"]
            _run(package, program, ledger, [*command, recipe.module + recipe.main.format(program=program)], work)


def _version_flags(package: Package, version: str) -> str:
    """A program of Kubernetes learns its version from the linker, and chooses its features by it."""
    if package.project not in table.KUBERNETES:
        return ""
    major, minor, _ = version.split(".")
    flags = []
    for holder in ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version"):
        flags += [
            f"-X {holder}.gitVersion=v{version}",
            f"-X {holder}.gitMajor={major}",
            f"-X {holder}.gitMinor={minor}",
        ]
    return " ".join(flags)


def _run(package: Package, program: str, ledger: Ledger, command: list[str], work: Path) -> None:
    progress = Progress(interval=15)
    steps = []

    def on_line(line: str) -> None:
        steps.append(line)
        progress.report(f"{program}: {len(steps)} modules fetched and packages compiled, now {without_logins(line)}")

    env = _environment() | {"GOTMPDIR": str(ledger.folder)}
    process = processes.Process(ledger, command, output=on_line, env=env, cwd=work)
    try:
        if not process.wait(_LONGEST_BUILD):
            raise _failure(package, f"`go build` had not finished after {_LONGEST_BUILD // 3600} hours.")
    finally:
        process.kill()
    if process.exit_code:
        raise _failure(package, f"`go build` {process.obituary()}")


def _environment() -> dict[str, str]:
    """The user's settings hold, but for those that would aim the build at another machine or workspace."""
    system, architecture = table.this_platform().split("/")
    ours = {"CGO_ENABLED": "0", "GOWORK": "off", "GO111MODULE": "on", "GOOS": system, "GOARCH": architecture}
    return os.environ | ours


def _failure(package: Package, cause: str) -> HarnessError:
    cure = "Check the version, GOPROXY, and that Go is new enough or may fetch a newer one (GOTOOLCHAIN=auto)."
    return HarnessError(f"Could not build {package}: {without_logins(cause)}\n{cure}")
