"""Ports that a program insists on. Parallel runs take turns at them, by a lock that dies with its holder."""

import socket
from collections.abc import Iterable

import filelock

from harness.errors import HarnessError
from harness.host import ledger
from harness.host.ports import LOOPBACK

_PATIENCE = 600


class FixedPorts:
    def __init__(self, ports: Iterable[int], cure: str) -> None:
        self._cure = cure
        self._locks = {
            port: filelock.FileLock(ledger.home() / f"port-{port}.lock", thread_local=False) for port in sorted(ports)
        }

    def take(self) -> None:
        for port, lock in self._locks.items():
            try:
                lock.acquire(timeout=_PATIENCE, poll_interval=0.005)  # the gap between two tests is short
                socket.create_server((LOOPBACK, port)).close()
            except OSError as error:
                self.give_back()
                held = isinstance(error, filelock.Timeout)
                cause = f"another run has held it for {_PATIENCE} s" if held else error.strerror
                raise HarnessError(f"The controller cannot have port {port}: {cause}. {self._cure}") from None

    def give_back(self) -> None:
        for lock in self._locks.values():
            lock.release(force=True)
