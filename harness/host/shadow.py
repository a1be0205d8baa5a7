"""Lets a program read a project with a few files changed, while the project's own files are never written to."""

import contextlib
import os
import shutil
from pathlib import Path


class Shadow:
    """A stand-in for the file system, in which some folders are its own and all else leads to the original.

    Every relative path still finds its file, and what a program writes in those folders stays here.
    """

    def __init__(self, root: Path) -> None:
        self._root = root

    def of(self, original: Path) -> Path:
        return self._root / original.relative_to(original.anchor)

    def copy(self, original: Path) -> Path:
        """Makes this folder a copy, with all that is in it."""
        self.make_real(original.parent)
        self.of(original).unlink(missing_ok=True)
        shutil.copytree(original, self.of(original), symlinks=True)  # here too, a relative link leads where it did
        for folder, _, _ in os.walk(self.of(original)):
            Path(folder).chmod(0o700)  # the original may be read-only
        return self.of(original)

    def make_real(self, original: Path) -> Path:
        """Makes this folder a folder of links, and not a link itself."""
        for folder in [*reversed(original.parents), original]:
            stand_in = self.of(folder)
            if stand_in.is_symlink() or not stand_in.exists():
                stand_in.unlink(missing_ok=True)
                stand_in.mkdir()
                with contextlib.suppress(PermissionError):  # one may pass through a folder that one can't list
                    for entry in folder.iterdir():
                        (stand_in / entry.name).symlink_to(entry)
        return self.of(original)
