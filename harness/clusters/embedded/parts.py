"""The control plane's four programs as processes, and what is said when one of them dies."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.host import killing
from harness.host.ledger import Ledger, full_disk
from harness.host.processes import Process, direct_environment
from harness.host.survivor import Survivor

ETCD, API_SERVER, MANAGER, SCHEDULER = "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"
_LEAST_ROOM = 64 * 1024 * 1024  # etcd grows its log by this much at a time

Identities = dict[str, dict[str, Any]]


class Parts:
    def __init__(self, ledger: Ledger, programs: Mapping[str, Path]) -> None:
        self._ledger, self._programs = ledger, programs
        self.on_death: Callable[[str], None] = lambda _: None  # called on another thread
        self.death = ""  # how the first one to die did
        self.running: dict[str, Process] = {}
        self._survivors: dict[str, Survivor] = {}  # the parts that an earlier run started

    def spawn(self, name: str, arguments: list[str]) -> None:
        self.running[name] = Process(
            self._ledger,
            [self._programs[name], *arguments],
            output=self._log(name),
            env=_environment(),
            cwd=self._ledger.folder,
            on_exit=lambda process: self._died(name, process.obituary()),
        )

    def kill(self, name: str) -> None:
        process = self.running.pop(name, None) or self._survivors.pop(name, None)
        if process:
            process.kill()

    def require_alive(self) -> None:
        for name, process in self.running.items():
            if process.exit_code is not None:
                raise HarnessError(self._explained(f"{name} {process.obituary()}"))

    def tail(self, name: str) -> str:
        return self.running[name].tail() if name in self.running else f"See {self._log(name)}."

    def adopt(self, identities: Identities) -> None:
        """Take over the parts of a kept cluster."""
        for name, identity in identities.items():
            if not killing.is_running(identity):
                raise HarnessError(f"its {name} had ended")
            on_exit = functools.partial(self._died, name, f"ended: see {self._log(name)}")
            self._survivors[name] = Survivor(identity, on_exit)

    def leave(self) -> Identities:
        """Let them run on, for a later run to adopt."""
        identities = {name: killing.identify(process.pid) for name, process in self.running.items()}
        identities |= {name: survivor.identity for name, survivor in self._survivors.items()}
        self.running.clear()
        return identities

    def close(self) -> None:
        for survivor in self._survivors.values():
            survivor.let_go()
        for process in reversed(list(self.running.values())):  # each takes a moment to give back its memory
            process.kill(wait=False)
        for name in list(self.running):
            self.kill(name)

    def _died(self, name: str, how: str) -> None:
        self.death = self.death or self._explained(f"{name} {how}")
        self.on_death(self.death)
        if name == ETCD:  # or every request, whoever made it, would wait a minute for etcd to come back
            self.kill(API_SERVER)

    def _explained(self, death: str) -> str:
        """A program that dies of a full disk can't write that in its log."""
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self._ledger.folder).free < _LEAST_ROOM:
                return f"{full_disk(self._ledger.folder)}\n{death}"
        return death

    def _log(self, name: str) -> Path:
        return self._ledger.folder / f"{name}.log"


def _environment() -> dict[str, str]:
    # By default Go collects garbage twice as often, which is a quarter of the API server's work as it starts.
    env = {"GOGC": "200"}
    for name in direct_environment():
        # etcd would dial even its own socket file through a web proxy, whatever NO_PROXY says.
        if not name.startswith("ETCD_") and not name.upper().endswith("_PROXY"):
            env[name] = os.environ[name]
    return env
