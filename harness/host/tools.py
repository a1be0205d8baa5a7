"""Binaries, fetched from conda-forge on first use into a cache that parallel runs share."""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from harness.errors import HarnessError, Unsupported
from harness.host import ledger
from harness.versions import OLDEST_KUBERNETES

CHANNEL = "conda-forge"

# Packages whose version is the cluster's.
_KUBERNETES_PACKAGES = {
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "kube-scheduler": "kubernetes-server",
    "kubectl": "kubernetes-client",
}
_OTHER_PACKAGES = {
    "etcd": ("etcd", "3"),
    "kind": ("kubernetes-kind", "0.31"),
    "helm": ("kubernetes-helm", "4"),
    "kustomize": ("kustomize", "5"),
    "actionlint": ("actionlint", "1"),
}

# pytest captures output; the plugin replaces this so that a download's progress reaches the terminal.
uncaptured: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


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
    """The path of a tool for a Kubernetes version such as "1.34", downloaded if need be."""
    if folder := os.environ.get("KUBE_HARNESS_TOOLS"):
        path = Path(folder, name).absolute()
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise HarnessError(
                f"KUBE_HARNESS_TOOLS names {folder}, which has no executable {name}. "
                "Put it there, or unset the variable to have it downloaded."
            )
        return path
    if not is_cached(name, kubernetes):
        _fetch(*_package(name, kubernetes), _prefix(name, kubernetes))
    return _prefix(name, kubernetes) / "bin" / name


def is_cached(name: str, kubernetes: str) -> bool:
    return os.access(_prefix(name, kubernetes) / "complete", os.F_OK)


def _prefix(name: str, kubernetes: str) -> Path:
    return cache() / "tools" / "-".join(_package(name, kubernetes))


def _package(name: str, kubernetes: str) -> tuple[str, str]:
    if name in _KUBERNETES_PACKAGES:
        return _KUBERNETES_PACKAGES[name], kubernetes
    if name in _OTHER_PACKAGES:
        return _OTHER_PACKAGES[name]
    known = ", ".join(sorted(_KUBERNETES_PACKAGES | _OTHER_PACKAGES))
    raise HarnessError(f"There is no tool named {name!r}. Choose from {known}.")


def _fetch(package: str, version: str, prefix: Path) -> None:
    import filelock

    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(prefix.parent / "lock"):
            if (prefix / "complete").exists():
                return
            shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted download left
            with uncaptured():
                asyncio.run(_install(package, version, prefix))
            (prefix / "complete").touch()
    except HarnessError:
        raise
    except PermissionError as error:
        raise HarnessError(
            f"Cannot write to the tool cache: {error}. Set XDG_CACHE_HOME to a folder of your own."
        ) from None
    except Exception as error:  # rattler's errors share no base class
        raise HarnessError(
            f"Could not download {package} {version} from {CHANNEL}: {str(error).strip()}\n"
            "Check the network and the disk, or set KUBE_HARNESS_TOOLS to a folder that holds the binaries."
        ) from None


async def _install(package: str, version: str, prefix: Path) -> None:
    import rattler

    platform = rattler.Subdir.current()
    gateway = rattler.Gateway(cache_dir=cache() / "index")
    found = await gateway.query([CHANNEL], [platform], [package], recursive=False)
    offered = sorted({record.version for records in found for record in records})
    wanted = _choose(package, version, [str(each) for each in offered], str(platform))
    print(f"\nkube-harness: downloading {package} {wanted} into {prefix}", file=sys.stderr, flush=True)
    records = await rattler.solve(
        [CHANNEL], [f"{package} =={wanted}"], gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=cache() / "packages", show_progress=True)


def _choose(package: str, version: str, offered: list[str], platform: str) -> str:
    """The newest offered version in a series. `offered` is in rising order."""
    if package in _KUBERNETES_PACKAGES.values():
        offered = [each for each in offered if _series(each) >= OLDEST_KUBERNETES]
    if not offered:
        raise Unsupported(
            f"{CHANNEL} has no {package} for {platform}. Use --harness-cluster=kind, "
            "or set KUBE_HARNESS_TOOLS to a folder that holds the binaries."
        )
    matching = [each for each in offered if f"{each}.".startswith(f"{version}.")]
    if matching:
        return matching[-1]
    if package == "kubernetes-client":  # kind's images can be ahead of the channel; kubectl bears the skew
        return offered[-1]
    series = dict.fromkeys(".".join(map(str, _series(each))) for each in offered)
    raise HarnessError(
        f"{CHANNEL} has no {package} {version} for {platform}. It has {', '.join(series)}. "
        "Choose one of those with --harness-kubernetes, or use --harness-cluster=kind."
    )


def _series(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


if __name__ == "__main__":  # fills the cache ahead of a run with no network: VERSION [TOOL...]
    try:
        for tool in sys.argv[2:] or ["etcd", "kube-apiserver", "kubectl", "kustomize", "helm", "kind"]:
            print(find(tool, sys.argv[1]))
    except HarnessError as refusal:
        sys.exit(str(refusal))
