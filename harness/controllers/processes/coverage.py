"""Tells a host process where to write its coverage. It does so as it exits, and so never when it is killed."""

import os
from collections.abc import Mapping
from pathlib import Path

_VARIABLES = ("GOCOVERDIR", "LLVM_PROFILE_FILE", "COVERAGE_FILE")


def environment(folder: Path | None) -> dict[str, str]:
    """For Go, Rust and `coverage run -p`. Each names its files after the process, so all can share one folder."""
    if not folder:
        return {}
    return dict(zip(_VARIABLES, [str(folder), f"{folder}/%p-%m.profraw", f"{folder}/.coverage"], strict=True))


def is_wanted(folder: Path | None, env: Mapping[str, str]) -> bool:
    return bool(folder) or any(name in env or name in os.environ for name in _VARIABLES)
