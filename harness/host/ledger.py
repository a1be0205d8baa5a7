"""A private folder that records what a run creates, before it is created, so that any crash can be undone.

The owner undoes its ledger when it closes. If it dies first, a janitor process that waits on a pipe does.
If both die, the ledger's lock is free, and the next run takes that as leave to undo it.

A ledger that is kept has a note, which the next owner tears up at once. So only an orderly end keeps anything.
"""

import contextlib
import errno
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from harness.errors import Breakdown, HarnessError
from harness.host import killing
from harness.host.undoing import FORMAT_VERSION, NOTE, undo

_BRANDS = (killing.BRAND, killing.PROCESS_BRAND)  # a janitor must outlive a run that has started its own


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
    def __init__(self, kept_as: str | None = None) -> None:
        """With `kept_as`, take over a ledger that was kept under that key, if there is one."""
        undo_abandoned()
        self.inherited: dict[str, Any] = {}  # the last owner's note
        self._is_closed = False
        with _lock(home(), wait=True):  # nobody may take the folder for abandoned before it is locked
            self.folder, self._held = self._take_over(kept_as) or _new_folder()
            # A shell does the waiting, so Python starts only if there is a crash to clean up after.
            wait_then_undo = 'read -r word; [ "$word" = closed ] || exec "$0" -m "$1" "$2"'
            self._janitor = subprocess.Popen(
                ["/bin/sh", "-c", wait_then_undo, sys.executable, killing.JANITOR, self.folder],
                env={name: value for name, value in os.environ.items() if name not in _BRANDS},
                cwd=Path(__file__).parents[2],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def brand(self) -> dict[str, str]:
        """For a program's environment. Whatever inherits it is killed with the run."""
        return {killing.BRAND: str(self.folder)}

    def record_process(self, pid: int) -> Path:
        """Record a process group by its leader. Unlink the returned entry once the group has ended."""
        return self._record(**killing.identify(pid))

    def record_command(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Path:
        """Record the command that removes something. It must succeed if that thing was never made."""
        return self._record(command=[str(word) for word in command], env=dict(env or {}))

    def write_private(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        with _needing_room(self.folder):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def keep(self, key: str, note: Mapping[str, object]) -> None:
        """Close it with nothing undone, and leave a note for the next owner."""
        killing.kill_branded(str(self.folder))
        for path in self.folder.glob("undo/*.json"):
            # Days later, a dead leader's id may be a stranger's group. What is kept has no children to look for.
            self._write_whole(f"undo/{path.name}", json.loads(path.read_text()) | {"is_alone": True})
        self._write_whole(NOTE, {"key": key, **note})
        self._let_go()

    def close(self) -> None:
        if not self._is_closed:
            if obstacle := undo(self.folder):
                print(f"\nkube-harness: {obstacle}\n`kube-harness clean` tries that again.", file=sys.stderr)
            self._let_go()

    def _let_go(self) -> None:
        self._is_closed = True
        self._held.close()
        self._janitor.communicate(b"closed\n")

    def _take_over(self, key: str | None) -> tuple[Path, IO[str]] | None:
        for folder, note in kept() if key else ():
            if note["version"] == FORMAT_VERSION and note.get("key") == key:
                with contextlib.suppress(BlockingIOError, FileNotFoundError):  # `clean` is removing it
                    held = _lock(folder)
                    (folder / NOTE).unlink()
                    self.inherited = note
                    return folder, held
        return None

    def _record(self, **entry: object) -> Path:
        return self._write_whole(f"undo/{time.time_ns()}.json", entry)

    def _write_whole(self, name: str, content: Mapping[str, object]) -> Path:
        draft = self.write_private(f"{name}.draft", json.dumps({"version": FORMAT_VERSION, **content}))
        return draft.replace(self.folder / name)


@dataclass(frozen=True)
class Undoing:
    folder: Path
    note: dict[str, Any] | None
    is_live: bool = False
    obstacle: str = ""  # why it could not be undone


def kept() -> Iterator[tuple[Path, dict[str, Any]]]:
    """The kept ledgers, with their notes."""
    return ((folder, note) for folder in sorted(home().glob("run-*")) if (note := _note_in(folder)))


def undo_abandoned(*, also_kept: bool = False) -> list[Undoing]:
    """Undo the ledgers whose owners are dead. Those with an owner are only reported."""
    live, abandoned = [], []
    with contextlib.ExitStack() as locks:
        with _lock(home(), wait=True):
            for folder in sorted(home().glob("run-*")):
                try:
                    held = _lock(folder)
                except BlockingIOError:
                    live.append(Undoing(folder, None, is_live=True))
                    continue
                except (FileNotFoundError, NotADirectoryError):
                    continue
                if (note := _note_in(folder)) and not also_kept:
                    held.close()
                else:
                    locks.enter_context(held)
                    abandoned.append((folder, note))
        return [Undoing(folder, note, obstacle=undo(folder)) for folder, note in abandoned] + live


def _new_folder() -> tuple[Path, IO[str]]:
    with _needing_room(home()):
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=home()))
        return folder, _lock(folder)


def full_disk(folder: Path) -> str:
    return f"The disk that holds {folder} is full. Make room, or set TMPDIR to a folder on another disk."


@contextlib.contextmanager
def _needing_room(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Breakdown(full_disk(folder)) from None
        raise


def _note_in(folder: Path) -> dict[str, Any] | None:
    try:
        note = json.loads((folder / NOTE).read_text())
    except (OSError, ValueError):
        return None
    return note if isinstance(note, dict) and "version" in note else None


def _lock(folder: Path, *, wait: bool = False) -> IO[str]:
    file = (folder / "lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file


if __name__ == "__main__":
    with contextlib.suppress(FileNotFoundError), _lock(Path(sys.argv[1]), wait=True):
        undo(Path(sys.argv[1]))
