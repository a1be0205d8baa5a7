"""Ports that a program insists on. Parallel runs take turns at them, by a lock that dies with its holder."""

import socket
from collections.abc import Iterable

import filelock

from harness.errors import HarnessError
from harness.host import ledger
from harness.host.ports import LOOPBACK

_PATIENCE = 600


class FixedPorts:
    def __init__(self, cure: str) -> None:
        self._cure = cure
        self._locks: dict[int, filelock.BaseFileLock] = {}

    @property
    def is_any_held(self) -> bool:
        return bool(self._locks)

    def take(self, ports: Iterable[int]) -> None:
        """Wait for the turn at each, unless it is ours already, and see that nothing listens on it."""
        for port in sorted(ports):
            try:
                if port not in self._locks:
                    lock = filelock.FileLock(ledger.home() / f"port-{port}.lock", thread_local=False)
                    lock.acquire(timeout=_PATIENCE, poll_interval=0.005)  # the gap between two tests is short
                    self._locks[port] = lock
                socket.create_server((LOOPBACK, port)).close()
            except OSError as error:
                held = isinstance(error, filelock.Timeout)
                cause = f"another run has held it for {_PATIENCE} s" if held else error.strerror
                raise HarnessError(f"The controller cannot have port {port}: {cause}. {self._cure}") from None

    def give_back(self) -> None:
        while self._locks:
            self._locks.popitem()[1].release()
