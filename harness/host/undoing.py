"""Carries out what a ledger's folder says must be undone. The caller holds the folder's lock."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness.host import killing

FORMAT_VERSION = 1
NOTE = "kept.json"
# Modules that the ledgers of earlier releases run, and where they are now.
_MOVED = {"harness.clusters.claims": "harness.clusters.existing.inventory"}


def undo(folder: Path) -> str:
    """Undo each entry, newest first. One that fails stays, with the folder, for the next attempt. Returns why."""
    (folder / NOTE).unlink(missing_ok=True)
    killing.kill_branded(str(folder))
    obstacle = ""
    for path in sorted(folder.glob("undo/*.json"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            if cause := _undo_entry(path):
                obstacle = cause
            else:
                path.unlink()
    for _ in range(0 if obstacle else 3):  # a process that was just killed may still finish one write
        shutil.rmtree(folder, ignore_errors=True)
    return obstacle


def _undo_entry(path: Path) -> str:
    try:
        entry = json.loads(path.read_text())
    except ValueError:  # a power cut left it empty
        return ""
    if entry["version"] > FORMAT_VERSION:
        return "a newer kube-harness wrote it, so use that one"
    if "pid" in entry:
        killing.kill_recorded(entry)
        return ""
    try:
        env = os.environ | entry["env"]
        command = [_MOVED.get(word, word) for word in entry["command"]]
        done = subprocess.run(command, env=env, capture_output=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = done.stderr.decode(errors="replace").strip()[-2000:]
    return (said or f"{entry['command'][0]} failed") if done.returncode else ""
