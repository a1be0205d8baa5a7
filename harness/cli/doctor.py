"""`kube-harness doctor`. It downloads nothing and starts no cluster, so it also works where those fail.

Only what stops the default cluster, or the one asked for, is a failure. The rest are notes.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.errors import HarnessError
from harness.host import ledger, tools
from harness.host.engine import find_engine
from harness.host.ports import reserve_port
from harness.versions import DEFAULT_KUBERNETES

GIGABYTE = 1024**3

_VERSION_FLAGS = {"kubectl": ["version", "--client"], "kustomize": ["version"], "helm": ["version"]}
_TOOLS = {
    "embedded": ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    "kind": ("kind", "kubectl"),
}
_MEMORY = {"embedded": GIGABYTE, "kind": 2 * GIGABYTE}
_INOTIFY = {"max_user_instances": 512, "max_user_watches": 524288}  # kind's advice for several nodes
_OPEN_FILES = 1024


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    state: str
    cure: str = ""
    is_fatal: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", choices=list(_TOOLS), default="embedded", help="the cluster that must work")
    parser.add_argument(
        "--kubernetes", default=DEFAULT_KUBERNETES, metavar="VERSION", help="its version (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    cluster, version = arguments.cluster, arguments.kubernetes.removeprefix("v")
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        raise HarnessError(f"--kubernetes={arguments.kubernetes} must be a version such as 1.34.")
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
    if not os.environ.get("KUBE_HARNESS_TOOLS"):
        is_complete = all(tools.is_cached(name, version) for name in _TOOLS[cluster])
        yield _room("tool cache", tools.cache(), 0 if is_complete else 2 * GIGABYTE, "XDG_CACHE_HOME")
    for name in dict.fromkeys([*_TOOLS[cluster], "kubectl", "kustomize", "helm"]):
        yield _tool(name, version, is_needed=name in _TOOLS[cluster])
    yield _engine(is_needed=cluster == "kind")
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


def _tool(name: str, version: str, *, is_needed: bool) -> Diagnosis:
    is_supplied = bool(os.environ.get("KUBE_HARNESS_TOOLS"))
    if not is_supplied and not tools.is_cached(name, version):
        cure = f"Its first use downloads it from {tools.CHANNEL}. With no network, set KUBE_HARNESS_TOOLS."
        return Diagnosis(name, "is not in the cache", cure)
    try:
        path = tools.find(name, version)
    except HarnessError as error:
        return Diagnosis(name, "is missing", str(error), is_needed)
    command = [str(path), *_VERSION_FLAGS.get(name, ["--version"])]
    try:
        env = os.environ | {"KUBECONFIG": os.devnull}
        reply = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace", timeout=30)
        said = reply.stderr.strip()[-300:] or f"it exited with status {reply.returncode}"
        if reply.returncode == 0:
            found = re.search(r"\d+\.\d+\.\d+", reply.stdout)
            return Diagnosis(name, found[0] if found else "runs")
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    cure = f"Replace {path}." if is_supplied else f"Delete {tools.cache()}, and it is downloaded again."
    return Diagnosis(name, f"does not run: {said}", cure, is_needed)


def _engine(*, is_needed: bool) -> Diagnosis:
    try:
        return Diagnosis("container engine", f"{find_engine()} answers")
    except HarnessError as error:
        return Diagnosis("container engine", "none answers", str(error), is_needed)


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
    for name, least in _INOTIFY.items() if cluster == "kind" else ():
        if (file := Path("/proc/sys/fs/inotify", name)).exists():
            value = int(file.read_text())
            cure = f"Several nodes may run out. Run `sudo sysctl fs.inotify.{name}={least}`."
            yield Diagnosis(name, str(value), cure if value < least else "")
