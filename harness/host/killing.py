"""Finds the processes of a run that has ended, and no others. An id is no proof, since ids are reused."""

import contextlib
import functools
import os
import signal
from pathlib import Path
from typing import Any

import psutil

BRAND = "KUBE_HARNESS_RUN"  # a variable that a controller's descendants inherit, even those that turn daemon
PROCESS_BRAND = "KUBE_HARNESS_PROCESS"  # the same, for one of the controller's processes
JANITOR = "harness.host.ledger"  # a word of its command line

_CLOCK_SLACK = 2
_ENDED = (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


def identify(pid: int) -> dict[str, Any]:
    """What tells a process from any later one with its id."""
    return {"pid": pid, "started": psutil.Process(pid).create_time(), "booted": psutil.boot_time(), "boot": _boot()}


def family_of(pid: int) -> list[psutil.Process]:
    """A process and all that it started, or none if it has ended."""
    try:
        parent = psutil.Process(pid)
        return [parent, *parent.children(recursive=True)]
    except psutil.Error:
        return []


def is_running(identity: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(identity["pid"])
        return _is_the_same(process, identity) and process.status() not in _ENDED
    except psutil.Error:
        return False


def kill_recorded(identity: dict[str, Any]) -> None:
    try:
        is_ours = _is_the_same(psutil.Process(identity["pid"]), identity)
    except psutil.NoSuchProcess:  # the leader is dead, but its id stays taken while its group has members
        is_ours = not identity.get("is_alone") and _is_this_boot(identity)
    except psutil.AccessDenied:
        is_ours = False
    if is_ours:
        kill_group(identity["pid"])


def kill_group(leader: int) -> None:
    """Kill a process group, and the descendants that have left it.

    It may be a run of its own, as a sweep's worker is. Then its janitor is spared, to remove what that run made.
    """
    descendants = []
    for member in family_of(leader)[1:]:
        with contextlib.suppress(psutil.Error, SystemError):
            if JANITOR in member.cmdline():
                continue
        descendants.append(member)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()


def kill_branded(brand: str, variable: str = BRAND) -> None:
    """Kill the descendants that have left both their group and their parent."""
    killed = {os.getpid()}
    while True:  # one may have forked while we looked
        before = len(killed)
        for pid in set(psutil.pids()) - killed:
            # On macOS, psutil raises SystemError for the environment of a process that is just ending.
            with contextlib.suppress(psutil.Error, OSError, SystemError):
                process = psutil.Process(pid)
                if process.environ().get(variable) == brand:
                    process.kill()
                    killed.add(pid)
        if len(killed) == before:
            return


def _is_the_same(process: psutil.Process, identity: dict[str, Any]) -> bool:
    # On Linux, setting the clock moves the time of boot, and every start time with it.
    drift = psutil.boot_time() - identity["booted"] if _boot() else 0
    started = process.create_time() - drift
    return identity.get("boot") == _boot() and bool(abs(started - identity["started"]) < _CLOCK_SLACK)


def _is_this_boot(identity: dict[str, Any]) -> bool:
    if _boot():
        return identity.get("boot") == _boot()
    return bool(abs(psutil.boot_time() - identity["booted"]) < _CLOCK_SLACK)


@functools.cache
def _boot() -> str:
    """Names this boot and this space of process ids, on Linux. Containers may share a temporary folder."""
    try:
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return ""
