"""Shows a host process files at paths that only a pod has, with nothing changed on the host.

It takes a mount namespace, which macOS lacks and some Linux systems allow only to root.
"""

import dataclasses
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from harness.containers.volumes import ACCOUNT_FOLDER, Mount

_SCRIPT = Path(__file__).with_name("enter_root.py")
_CURES = (
    "On Ubuntu 24.04 and GitHub's runners, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. "
    "In a container, add `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
)


def obstacle() -> str:
    """Why no process can have a root of its own here, with the cure. Empty if it can."""
    return _trial()[1]


def launcher(folder: Path, mounts: list[Mount], hostname: str = "", needs: Iterable[str] = ()) -> list[str]:
    """What to put before a command. The host's paths that occur in `needs` stay in sight under any mount."""
    return _launcher(_trial()[0], folder, mounts, hostname, needs)


def _launcher(unshare: list[str], folder: Path, mounts: list[Mount], hostname: str, needs: Iterable[str]) -> list[str]:
    by_target = {}
    for mount in mounts:
        target = os.path.realpath(mount.target)  # /var/run is often a link to /run
        by_target[target] = dataclasses.replace(mount, target=target)
    for path in _hidden_by(by_target.values(), "\n".join(needs)):
        by_target.setdefault(path, Mount(path, path))
    root = folder / "root"
    root.mkdir(exist_ok=True)
    plan = {"root": str(root), "hostname": hostname, "mounts": [vars(each) for each in by_target.values()]}
    (folder / "root.json").write_text(json.dumps(plan))
    return [*unshare, sys.executable, "-I", "-S", str(_SCRIPT), str(folder / "root.json")]


def _hidden_by(mounts: Iterable[Mount], text: str) -> set[str]:
    """An empty volume at /tmp must not hide the program itself, or its kubeconfig."""
    hidden = set()
    for mount in mounts:
        if mount.is_read_only:
            continue
        for path in re.findall(rf"(?<![\w./-]){re.escape(mount.target)}/[^/:,\n]+", text):
            if os.access(path, os.F_OK):
                hidden.add(path)
    return hidden


@functools.cache
def _trial() -> tuple[list[str], str]:
    """The `unshare` command that works here, or else the obstacle."""
    if sys.platform != "linux":
        return [], "only Linux has mount namespaces. Run the tests in a Linux container or virtual machine."
    plain = ["unshare", "--mount", "--uts"]
    as_root = [*plain, "--map-root-user"]
    for unshare in [as_root] if os.getuid() else [plain, as_root]:
        with tempfile.TemporaryDirectory() as folder:
            command = _launcher(unshare, Path(folder), [Mount(folder, ACCOUNT_FOLDER)], "trial", ())
            try:
                result = subprocess.run([*command, "true"], capture_output=True, text=True, cwd="/")
            except FileNotFoundError:
                return [], "`unshare` is not on PATH. Install util-linux."
        if result.returncode == 0:
            return unshare, ""
    return [], f"this system forbids a mount namespace ({result.stderr.strip()}). {_CURES}"
