"""A private folder that records what a run creates, before it is created, so that any crash can be undone.

The owner undoes its ledger when it closes. If it dies first, a janitor process that waits on a pipe does.
If both die, the ledger's lock is free, and the next run takes that as leave to undo it.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import psutil

from harness.errors import HarnessError

FORMAT_VERSION = 1


def home() -> Path:
    """The folder of this user's ledgers. They hold commands to run, so nobody else may write there."""
    folder = Path(tempfile.gettempdir(), f"kube-harness-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot create {folder}: {error.strerror}. Set TMPDIR to another folder.") from None
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise HarnessError(f"{folder} is not private to this user. Remove it, or set TMPDIR to another folder.")
    return folder


class Ledger:
    def __init__(self) -> None:
        undo_abandoned()
        with _lock(home(), wait=True):  # nobody may take the folder for abandoned before it is locked
            self.folder = Path(tempfile.mkdtemp(prefix="run-", dir=home()))
            self._held = _lock(self.folder)
        # A shell does the waiting, so Python starts only if there is a crash to clean up after.
        wait_then_undo = 'read -r word; [ "$word" = closed ] || exec "$0" -m harness.host.ledger "$1"'
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", wait_then_undo, sys.executable, self.folder],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def record_process(self, pid: int) -> Path:
        """Record a process group by its leader. Unlink the returned entry once the group has ended."""
        return self._record(pid=pid, started=psutil.Process(pid).create_time(), booted=psutil.boot_time())

    def record_command(self, undo: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Path:
        """Record the command that removes something. It must succeed if that thing was never made."""
        return self._record(command=[str(word) for word in undo], env=dict(env or {}))

    def write_private(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def close(self) -> None:
        _undo(self.folder)
        self._held.close()
        self._janitor.communicate(b"closed\n")

    def _record(self, **entry: object) -> Path:
        draft = self.write_private(f"undo/{time.time_ns()}", json.dumps({"version": FORMAT_VERSION, **entry}))
        return draft.rename(draft.with_suffix(".json"))


def undo_abandoned() -> list[Path]:
    """Undo the ledgers whose owners are dead, and return their folders."""
    with contextlib.ExitStack() as locks:
        abandoned = []
        with _lock(home(), wait=True):
            for folder in home().glob("run-*"):
                with contextlib.suppress(BlockingIOError, FileNotFoundError):
                    locks.enter_context(_lock(folder))
                    abandoned.append(folder)
        return [folder for folder in abandoned if _undo(folder)]


def kill_group(leader: int) -> None:
    """Kill a process group, and the descendants that have left it."""
    descendants = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(leader).children(recursive=True)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()


def _lock(folder: Path, *, wait: bool = False) -> IO[str]:
    file = (folder / "lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file


def _undo(folder: Path) -> bool:
    """Undo each entry, newest first. One that fails stays, with the folder, for the next attempt."""
    for path in sorted(folder.glob("undo/*.json"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            if _undo_entry(json.loads(path.read_text())):
                path.unlink()
    if any(folder.glob("undo/*.json")):
        return False
    for _ in range(3):  # a process that was just killed may still finish one write
        shutil.rmtree(folder, ignore_errors=True)
    return True


def _undo_entry(entry: dict[str, Any]) -> bool:
    if entry["version"] > FORMAT_VERSION:
        return False
    if "pid" in entry:
        if _is_still_ours(entry):
            kill_group(entry["pid"])
        return True
    try:
        env = os.environ | entry["env"]
        return subprocess.run(entry["command"], env=env, capture_output=True, timeout=120).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _is_still_ours(entry: dict[str, Any]) -> bool:
    """Process ids are reused, so an id counts only with its start time. Both drift with the wall clock."""
    try:
        return bool(abs(psutil.Process(entry["pid"]).create_time() - entry["started"]) < 2)
    except psutil.NoSuchProcess:  # the leader is dead, but its id stays taken while its group has members
        return bool(abs(psutil.boot_time() - entry["booted"]) < 2)
    except psutil.AccessDenied:
        return False


if __name__ == "__main__":
    with contextlib.suppress(FileNotFoundError), _lock(Path(sys.argv[1]), wait=True):
        _undo(Path(sys.argv[1]))
