"""Shows a host process the files that it expects of its image, from `Release(files=)`. The project is not changed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from harness.containers.volumes import Mount
from harness.controllers.processes import own_root
from harness.errors import HarnessError, Unsupported

Files = Mapping[str, str | os.PathLike[str]]


def working_folder(files: Files, root: Path, scratch: Path) -> Path:
    """The project's folder, or else a likeness of it made of links, with the files that have a relative path added."""
    added = {Path(path): _source(root, files, path) for path in files if not Path(path).is_absolute()}
    if not added:
        return root
    shutil.rmtree(scratch, ignore_errors=True)
    for path, source in added.items():
        if any(parent in added for parent in path.parents):
            raise HarnessError(f"Release(files=) has {str(path)!r} inside another of its paths. Give only one.")
        (scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / path).symlink_to(source)
    for folder in {parent for path in added for parent in path.parents}:
        for entry in (root / folder).iterdir() if (root / folder).is_dir() else []:
            if not (scratch / folder / entry.name).exists():
                (scratch / folder / entry.name).symlink_to(entry)
    return scratch


def mounts(files: Files, root: Path) -> list[Mount]:
    """For those with an absolute path."""
    found = [Mount(str(_source(root, files, path)), path, True) for path in files if Path(path).is_absolute()]
    if found and own_root.obstacle():
        raise Unsupported(f"Release(files=) cannot show a file at {found[0].target} here: {own_root.obstacle()}")
    return found


def _source(root: Path, files: Files, path: str) -> Path:
    source = root / files[path]
    if not source.exists():
        raise HarnessError(f"Release(files=) has {source} for {path}, which does not exist. Build it, or correct that.")
    return source
