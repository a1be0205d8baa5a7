"""Packages from conda-forge, through rattler, which checks each against the channel's index."""

import asyncio
import contextlib
import functools
import sys
import threading
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import TypeVar

import rattler

from harness.errors import HarnessError
from harness.host.tools.mirrors import CONDA_FORGE, without_logins
from harness.host.tools.table import Offer, Package
from harness.host.waiting import wait_until
from harness.versions import satisfies

T = TypeVar("T")


def locate(package: Package, cache: Path) -> Offer:
    with _explained(package):
        version, records = _run(_solve(package, cache))
    return Offer(version, functools.partial(_install, package, records, cache))


async def _solve(package: Package, cache: Path) -> tuple[str, list[rattler.RepoDataRecord]]:
    name, channels = package.project.name, [CONDA_FORGE.url]
    gateway = rattler.Gateway(cache_dir=cache / "index")
    matching = []
    for records in await gateway.query(channels, [rattler.Subdir.current()], [name], recursive=False):
        matching += [each.version for each in records if satisfies(str(each.version), package.version)]
    if not matching:
        raise LookupError("the channel does not list it")
    version = str(max(matching))
    machine = rattler.VirtualPackage.detect()
    return version, await rattler.solve(channels, [f"{name} =={version}"], gateway, virtual_packages=machine)


def _install(package: Package, records: list[rattler.RepoDataRecord], cache: Path, folder: Path) -> None:
    with _explained(package):
        _run(rattler.install(records, folder, cache_dir=cache / "packages", show_progress=True))


def _run(work: Coroutine[None, None, T]) -> T:
    """rattler hands over a result from a thread of its own, and Python crashes if it ends before that call has."""
    others = _native_threads()
    try:
        return asyncio.run(work)
    finally:
        wait_until(lambda: _native_threads() <= others, 5)


def _native_threads() -> set[int]:
    """Those that are in Python code now, although `threading` did not start them."""
    return sys._current_frames().keys() - {each.ident for each in threading.enumerate()}


@contextlib.contextmanager
def _explained(package: Package) -> Iterator[None]:
    try:
        yield
    except (HarnessError, PermissionError):
        raise
    except Exception as error:  # rattler's errors share no base class
        cause = without_logins(f"{CONDA_FORGE.url}: {str(error).strip()}")
        raise HarnessError(f"Could not download {package} from {cause}\n{CONDA_FORGE.cure}") from None
