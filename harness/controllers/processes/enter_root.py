"""Run by `own_root` inside a new mount namespace: builds a root folder there, enters it and becomes the command.

A mount needs a mount point, and none may be made on the host. So the new root is a folder in memory. It mirrors
the host's, entry by entry along the way to each mount, and whole folders at a time everywhere else.

Usage: enter_root.py PLAN.json COMMAND...   It runs before every start, so it imports little, and none of the harness.
"""

import ctypes
import json
import os
import signal
import socket
import sys
from pathlib import Path

_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _UNBINDABLE = 1, 32, 4096, 16384, 1 << 17
_LOCKED_FLAGS = os.ST_NOSUID | 4 | 8  # with nodev and noexec; a remount in a user namespace must repeat them
_LIBC = ctypes.CDLL(None, use_errno=True)


def _mount(source: Path, target: Path, flags: int, kind: bytes | None = None) -> None:
    if _LIBC.mount(bytes(source), bytes(target), kind, ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(target))


def _bind(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    elif not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    _mount(source, target, _BIND | _RECURSIVE)


def _mirror(path: Path, image: Path, targets: set[Path], on_the_way: set[Path]) -> None:
    """Show the host's `path` at `image`, with room for the mounts at `targets`."""
    if path in targets:
        return
    try:
        if path.is_symlink():
            image.symlink_to(path.readlink())
        elif path in on_the_way:
            image.mkdir(exist_ok=True)
            for entry in path.iterdir():
                _mirror(entry, image / entry.name, targets, on_the_way)
        else:
            _bind(path, image)
    except (FileNotFoundError, PermissionError):
        pass  # it has gone meanwhile, or is not for this user to see


def _enter(plan_file: Path) -> None:
    plan = json.loads(plan_file.read_text())
    root = Path(plan["root"])
    mounts = sorted(plan["mounts"], key=lambda mount: mount["target"])  # outer ones first
    targets = {Path(mount["target"]) for mount in mounts}
    _mount(Path("tmpfs"), root, 0, b"tmpfs")
    _mount(root, root, _UNBINDABLE)  # or it would come to hold itself
    _mirror(Path("/"), root, targets, {parent for target in targets for parent in target.parents})
    for mount in mounts:
        _bind(Path(mount["source"]), root / mount["target"].lstrip("/"))
    for mount in mounts:
        if mount["is_read_only"]:
            target = root / mount["target"].lstrip("/")
            _mount(target, target, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(target).f_flag & _LOCKED_FLAGS)
    if plan["hostname"]:
        socket.sethostname(plan["hostname"])
    folder = Path.cwd()
    os.chroot(root)
    os.chdir(folder)


if __name__ == "__main__":
    try:
        _enter(Path(sys.argv[1]))
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"kube-harness could not give this process the files of its pod: {error}")
