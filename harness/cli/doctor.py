"""`kube-harness doctor`. It downloads nothing and starts no cluster, so it also works where those fail.

Only what stops the default cluster, or the one asked for, is a failure. The rest are notes.
"""

import argparse
import os
import resource
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.clusters.kind.config import stock_image
from harness.clusters.kind.creation import require_pytest_kind
from harness.errors import HarnessError
from harness.host import inotify, ledger, tools
from harness.host.engine import find_engine
from harness.host.ports import reserve_port
from harness.host.tools.table import Source
from harness.versions import DEFAULT_KUBERNETES, from_option

GIGABYTE = 1024**3

_MEMORY = {"embedded": GIGABYTE, "kind": 2 * GIGABYTE}
_OPEN_FILES = 1024


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    state: str
    cure: str = ""
    is_fatal: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cluster", choices=list(tools.FOR_CLUSTER), default="embedded", help="the cluster that must work"
    )
    parser.add_argument(
        "--kubernetes", default=DEFAULT_KUBERNETES, metavar="VERSION", help="its version (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    cluster, version = arguments.cluster, from_option(arguments.kubernetes)
    failures = 0
    for finding in _findings(cluster, version):
        failures += finding.is_fatal
        verdict = "FAIL" if finding.is_fatal else "note" if finding.cure else "ok"
        print(f"{verdict:5} {finding.subject:24} {finding.state}")
        if finding.cure:
            print(textwrap.indent(finding.cure, " " * 31))
    print(f"\nThe {cluster} cluster {'cannot start until each FAIL is cured' if failures else 'has what it needs'}.")
    return 1 if failures else 0


def _findings(cluster: str, version: str) -> Iterator[Diagnosis]:
    try:
        yield _room("run folder", ledger.home(), GIGABYTE // 2, "TMPDIR")
    except HarnessError as error:
        yield Diagnosis("run folder", "is unusable", str(error), is_fatal=True)
        return
    needed = tools.FOR_CLUSTER[cluster]
    is_complete = all(_is_settled(name, version) for name in needed)
    yield _room("tool cache", tools.cache(), 0 if is_complete else 2 * GIGABYTE, "XDG_CACHE_HOME")
    for name in dict.fromkeys([*needed, *tools.FOR_MANIFESTS]):
        yield _tool(name, version, is_needed=name in needed)
    yield _engine(is_needed=cluster == "kind")
    if cluster == "kind":
        yield _pytest_kind()
        yield from _node_image(version)
    yield _loopback()
    yield from _limits(cluster)
    if count := len(list(ledger.kept())):
        yield Diagnosis("kept clusters", str(count), "`kube-harness clean` removes them.")


def _room(subject: str, folder: Path, needed: int, variable: str) -> Diagnosis:
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    if needed and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Diagnosis(subject, f"{folder} cannot be written", f"Set {variable} to a folder of your own.", True)
    free = shutil.disk_usage(nearest).free
    cure = f"Free {needed / GIGABYTE:g} GB there, or set {variable} to another folder." if free < needed else ""
    return Diagnosis(subject, f"{folder}, {free / GIGABYTE:.1f} GB free", cure, bool(cure))


def _is_settled(name: str, version: str) -> bool:
    """Whether no fetch is ahead, because the tool is here or because it is refused."""
    try:
        return tools.at_hand(name, version) is not None
    except HarnessError:
        return True


def _tool(name: str, version: str, *, is_needed: bool) -> Diagnosis:
    try:
        tool = tools.at_hand(name, version)
    except HarnessError as error:
        return Diagnosis(name, "is unusable", str(error), is_needed)
    if not tool:
        source = tools.package_of(name, version).source
        if source is Source.GO and not shutil.which("go"):
            return Diagnosis(name, "must be built on this platform", "Install Go.", is_needed)
        cure = f"Its first use fetches it ({source}), and so does `kube-harness tools --kubernetes={version}`."
        return Diagnosis(name, "is not in the cache", cure)
    try:
        return Diagnosis(name, tools.version_of(tool.path) or "runs")
    except HarnessError as error:
        is_supplied = tool.origin == tools.SUPPLIED
        cure = f"Replace {tool.path}." if is_supplied else f"Delete {tool.path}, and it is fetched again."
        return Diagnosis(name, "does not run", f"{error}\n{cure}", is_needed)


def _engine(*, is_needed: bool) -> Diagnosis:
    try:
        return Diagnosis("container engine", f"{find_engine()} answers")
    except HarnessError as error:
        return Diagnosis("container engine", "none answers", str(error), is_needed)


def _pytest_kind() -> Diagnosis:
    try:
        require_pytest_kind()
    except HarnessError as error:
        return Diagnosis("pytest-kind", "is not installed", str(error), is_fatal=True)
    return Diagnosis("pytest-kind", "is installed")


def _node_image(version: str) -> Iterator[Diagnosis]:
    try:
        stock_image(version)
    except HarnessError as error:  # not fatal, since the tests may name one
        yield Diagnosis("node image", "has no stock one", str(error))


def _loopback() -> Diagnosis:
    try:
        reserve_port()
    except OSError as error:
        return Diagnosis("loopback", str(error), "Bring it up, as with `ip link set lo up`.", is_fatal=True)
    return Diagnosis("loopback", "takes connections")


def _limits(cluster: str) -> Iterator[Diagnosis]:
    memory, wanted = psutil.virtual_memory().available, _MEMORY[cluster]
    cure = f"Allow {wanted // GIGABYTE} GB for each xdist worker: close programs, or lower -n."
    yield Diagnosis("memory", f"{memory / GIGABYTE:.1f} GB available", cure if memory < wanted else "")
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    cure = f"Each watch is a connection. Run `ulimit -n {4 * _OPEN_FILES}`."
    yield Diagnosis("open files", str(files), cure if 0 <= files < _OPEN_FILES else "")
    if cluster == "kind":
        for name, value in inotify.limits().items():
            is_low = value < inotify.ADVISED[name]
            yield Diagnosis(name, str(value), f"Several nodes may run out. {inotify.cure(name)}" if is_low else "")
