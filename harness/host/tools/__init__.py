"""The programs that the harness runs, fetched on first use into a cache that parallel runs share.

`table` says where each comes from, and `conda`, `releases` and `builds` are the three ways to get one. A folder in
the cache counts only once its marker is there, and the marker is written last. So nothing half-fetched is ever used.
"""

import contextlib
import dataclasses
import functools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from harness.errors import HarnessError
from harness.host import ledger
from harness.host.tools import table
from harness.host.tools.progress import say
from harness.host.tools.table import Offer, Package, Source
from harness.versions import DEFAULT_KUBERNETES, numbers, satisfies

SUPPLIED = "KUBE_HARNESS_TOOLS"
FOR_CLUSTER = {"embedded": ("etcd", *table.CONTROL_PLANE), "kind": ("kind", "kubectl")}
FOR_MANIFESTS = ("kubectl", "kustomize", "helm")

_MARKER = "complete"
_VERSION_FLAGS = {"kubectl": ["version", "--client"], "kustomize": ["version"], "helm": ["version"]}

# pytest captures output; the plugin replaces this so that a download's progress reaches the terminal.
uncaptured: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


@dataclass(frozen=True)
class Tool:
    """A program that is on this machine."""

    path: Path
    origin: str
    version: str = ""  # known for those in the cache


def cache() -> Path:
    """The user's own cache or, for a user with no home folder, a private temporary one."""
    with contextlib.suppress(RuntimeError, KeyError):  # no HOME, and no entry in the list of users
        folder = platformdirs.user_cache_path("kube-harness")
        nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
        is_usable = nearest == folder or (nearest.is_dir() and os.access(nearest, os.W_OK))
        if folder.is_absolute() and (is_usable or os.environ.get("XDG_CACHE_HOME")):
            return folder
    return ledger.home() / "cache"


def find(name: str, kubernetes: str) -> Path:
    """The path of a tool for a Kubernetes version such as "1.34", fetched if need be."""
    return find_all([name], kubernetes)[name].path


def find_all(names: Iterable[str], kubernetes: str, *, build: bool = False) -> dict[str, Tool]:
    """Each tool, fetched if need be. Nothing large is fetched until all are known to be on offer."""
    found = {name: at_hand(name, kubernetes) for name in names}
    missing = []
    for name in found:
        if not found[name]:
            package = package_of(name, kubernetes)
            missing.append(dataclasses.replace(package, source=Source.GO) if build else package)
    if missing:
        _fetch(dict.fromkeys(missing))
    tools = {}
    for name, tool in found.items():
        tools[name] = tool or _in_cache(_folder(package_of(name, kubernetes)), name)
    return tools


def at_hand(name: str, kubernetes: str) -> Tool | None:
    """The tool that a run would use, if it needs no fetching."""
    supplied = _supplied(name)
    if supplied:
        if name in table.CONTROL_PLANE:
            _require_version(supplied.path, kubernetes)
        return supplied
    package = package_of(name, kubernetes)
    if package.project is table.KIND and package.source is not Source.CONDA:
        on_path = _current_kind_on_path()
        if on_path:
            return on_path
    return _in_cache(_folder(package), name) if _is_complete(package) else None


def package_of(name: str, kubernetes: str) -> Package:
    return table.package_of(name, kubernetes, table.this_platform())


def cached() -> Iterator[Tool]:
    """All that the cache holds."""
    for project in table.PROJECTS:
        for marker in sorted(cache().glob(f"tools/{project.name}-*/{_MARKER}")):
            for name in project.programs:
                yield _in_cache(marker.parent, name)


def version_of(program: Path) -> str:
    """What a tool says when it is asked, such as "3.6.17", or nothing if that has no number in it."""
    command = [str(program), *_VERSION_FLAGS.get(program.name, ["--version"])]
    # etcd takes variables as flags, and refuses those that it doesn't like.
    env = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
    env["KUBECONFIG"] = os.devnull
    try:
        reply = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HarnessError(f"{program} does not run: {error}") from None
    if reply.returncode:
        said = reply.stderr.strip()[-300:] or f"it exited with status {reply.returncode}"
        raise HarnessError(f"{program} does not run: {said}")
    found = re.search(r"\d+\.\d+\.\d+", reply.stdout)
    return found[0] if found else ""


def _supplied(name: str) -> Tool | None:
    folder = os.environ.get(SUPPLIED)
    if not folder:
        return None
    if not Path(folder).is_dir():
        raise HarnessError(f"{SUPPLIED} names {folder}, which is not a folder. Correct it, or unset it.")
    path = Path(folder, name).absolute()
    if not os.path.lexists(path):
        if not any(os.path.lexists(Path(folder, each)) for project in table.PROJECTS for each in project.programs):
            raise HarnessError(
                f"{SUPPLIED} names {folder}, which holds none of the tools, such as etcd or kube-apiserver. "
                "Name the folder that the programs themselves are in, or unset it."
            )
        return None
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise HarnessError(f"{SUPPLIED} has {path}, which is not an executable file. Use `chmod +x`, or remove it.")
    return Tool(path, SUPPLIED)


def _require_version(program: Path, kubernetes: str) -> None:
    """A cluster tells only its API server's version, so a part of another version would go unnoticed."""
    version = _kubernetes_of(program)
    if kubernetes == DEFAULT_KUBERNETES and all(map(_supplied, table.CONTROL_PLANE)):
        # The default gives way to a whole control plane. If it was named, the cluster is refused as it starts.
        servers = _kubernetes_of(program.with_name("kube-apiserver"))
        if version and servers and numbers(version)[:2] != numbers(servers)[:2]:
            raise HarnessError(
                f"{program} is Kubernetes {version}, but the API server beside it is {servers}. Replace one."
            )
        return
    if version and not satisfies(version, kubernetes):
        raise HarnessError(
            f"--harness-kubernetes asks for {kubernetes}, but {program} is Kubernetes {version}. "
            f"Ask for that version, or take the program out of {SUPPLIED}."
        )


@functools.cache
def _kubernetes_of(program: Path) -> str:
    """Nothing for a build that names no release of Kubernetes. One that doesn't run is explained when it is started."""
    with contextlib.suppress(HarnessError):
        version = version_of(program)
        if version.startswith("1."):
            return version
    return ""


def _current_kind_on_path() -> Tool | None:
    """A Kubernetes that is newer than our table may need a kind that is newer too."""
    program = shutil.which("kind")
    if not program:
        return None
    path = Path(program).absolute()
    with contextlib.suppress(HarnessError):
        version = version_of(path)
        if numbers(version) >= numbers(table.NEWEST_KIND):
            return Tool(path, "PATH", version)
    return None


def _folder(package: Package) -> Path:
    return cache() / "tools" / f"{package.project.name}-{package.version}"


def _is_complete(package: Package) -> bool:
    folder = _folder(package)
    files = [folder / _MARKER, *(folder / "bin" / name for name in package.project.programs)]
    return all(os.access(file, os.F_OK) for file in files)


def _in_cache(folder: Path, name: str) -> Tool:
    try:
        marker = json.loads((folder / _MARKER).read_text())
    except ValueError:  # an empty marker is of the time when conda-forge was the only source
        marker = {"source": Source.CONDA, "release": folder.name.rpartition("-")[2]}
    return Tool(folder / "bin" / name, marker["source"], marker["release"])


def _fetch(packages: Iterable[Package]) -> None:
    try:
        (cache() / "tools").mkdir(parents=True, exist_ok=True)
        with uncaptured():
            offers = {package: _locate(package) for package in packages}
            for package, offer in offers.items():
                with _locked(package):
                    if not _is_complete(package):  # another run may have fetched it meanwhile
                        _install(package, offer)
    except OSError as error:
        raise HarnessError(
            f"Cannot write to the tool cache: {error}. Make room, or set XDG_CACHE_HOME to a folder of your own."
        ) from None


def _locate(package: Package) -> Offer:
    # Imported late, since a run with a full cache needs none of their libraries.
    if package.source is Source.CONDA:
        from harness.host.tools import conda

        return conda.locate(package, cache())
    if package.source is Source.RELEASE:
        from harness.host.tools import releases

        return releases.locate(package)
    from harness.host.tools import builds

    return builds.locate(package)


@contextlib.contextmanager
def _locked(package: Package) -> Iterator[None]:
    import filelock

    lock = filelock.FileLock(f"{_folder(package)}.lock")
    try:
        lock.acquire(timeout=5)
    except filelock.Timeout:
        say(f"waiting for another run, which is fetching {package}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _install(package: Package, offer: Offer) -> None:
    folder = _folder(package)
    verb = "building" if package.source is Source.GO else "downloading"
    say(f"{verb} {package.project.name} {offer.version} into {folder}")
    shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
    try:
        offer.install(folder)
        draft = folder / f"{_MARKER}.draft"
        draft.write_text(json.dumps({"version": 1, "source": package.source, "release": offer.version}))
        draft.replace(folder / _MARKER)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
