"""A project's files, each read at most once. Paths are relative to its top folder."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import yaml

from harness.api import manifests
from harness.api.client import Object
from harness.errors import HarnessError

_NOT_ITS_OWN = re.compile(r"\..*|vendor|node_modules|site-packages|__pycache__|target")
_FOR_TESTS = re.compile(
    r"(.*[-_])?(tests?|testing|testdata|e2e|fixtures?)([-_].*)?|hack|third[-_]party|external([-_]crds?)?", re.I
)
_FOR_READERS = re.compile(r"docs?|site|website|contrib|tools|scripts|demos?|(.*[-_])?(ex|s)amples?", re.I)
_VARIANT = re.compile(
    r"openshift|ocp\b|olm|bundle|\bdev|debug|local|\bci\b|\bha\b|legacy|\bold|\bui\b|namespaced?-|\d\.\d"
)
MANIFEST_NAME = r".*\.(?i:ya?ml|json)"
_LARGEST = 8 * 2**20


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = sorted(_walk(root), key=lambda file: (remoteness(file), len(file.parts), file))
        self._known = set(self.files)
        self._texts: dict[Path, str] = {}
        self._mentions: dict[str, list[Path]] = {}
        self._objects: dict[Path, list[Object]] = {}
        self.unreadable: dict[Path, str] = {}  # why, for each file that `objects` was asked for in vain

    def has(self, file: Path) -> bool:
        return file in self._known

    def named(self, *patterns: str) -> list[Path]:
        """The files whose names match a regular expression, the most central first."""
        wanted = re.compile("|".join(patterns))
        return [file for file in self.files if wanted.fullmatch(file.name)]

    def nearest(self, folder: Path, name: str) -> Path | None:
        """The file with this name in a folder, or in the closest one above it."""
        return next((each / name for each in [folder, *folder.parents] if self.has(each / name)), None)

    def copied_to(self, path: str) -> Path | None:
        """The file that an image most likely has at this path."""
        parts = Path(path).parts[1:]
        own = [file for file in self.files if not remoteness(file)]
        for start in range(len(parts)):
            for each in own:
                if each.parts[-len(parts[start:]) :] == parts[start:]:
                    return each
        return None

    def text(self, file: Path) -> str:
        """Empty if the file is unreadable or huge."""
        if file not in self._texts:
            try:
                path = self.root / file
                is_huge = path.stat().st_size > _LARGEST
                self._texts[file] = "" if is_huge else path.read_text(encoding="utf-8-sig", errors="replace")
            except OSError:
                self._texts[file] = ""
        return self._texts[file]

    def manifests_with(self, kinds: str, farthest: int = 2) -> list[Path]:
        """The YAML and JSON files that mention a kind, by a regular expression. Charts' templates aren't among them."""
        if kinds not in self._mentions:
            self._mentions[kinds] = self._mentioning(kinds)
        return [file for file in self._mentions[kinds] if remoteness(file) <= farthest]

    def data(self, file: Path) -> Any:
        """What a TOML or YAML file holds. None if it is absent or unreadable."""
        try:
            return (tomllib.loads if file.suffix == ".toml" or file.name == "Pipfile" else yaml.safe_load)(
                self.text(file)
            )
        except (yaml.YAMLError, ValueError, RecursionError):
            return None

    def _mentioning(self, kinds: str) -> list[Path]:
        mention = re.compile(rf"""kind["']?\s*:\s*["']?({kinds})\b""")
        files = self.named(MANIFEST_NAME)
        return [file for file in files if not self._is_template(file) and mention.search(self.text(file))]

    def objects(self, file: Path) -> list[Object]:
        """None at all if the file is not a manifest: a project has YAML and JSON for much else."""
        if file not in self._objects:
            try:
                self._objects[file] = [document.object for document in manifests.load(self.root / file)]
            except HarnessError as error:
                self._objects[file], self.unreadable[file] = [], str(error)
        return self._objects[file]

    def _is_template(self, file: Path) -> bool:
        return any(folder.name == "templates" and self.has(folder.parent / "Chart.yaml") for folder in file.parents)


def remoteness(file: Path) -> int:
    """0 for the product itself, 1 for examples, documents and tools, and 2 for what tests use."""
    folders = file.parts[:-1]
    if any(_FOR_TESTS.fullmatch(name) for name in folders):
        return 2
    return int(any(_FOR_READERS.fullmatch(name) for name in folders))


def oddness(path: Path) -> int:
    """Whether its name says that it is for a special setting."""
    return int(bool(_VARIANT.search(path.as_posix().lower().replace("_", "-"))))


def distance(one: Path, other: Path) -> int:
    return len({one, *one.parents} ^ {other, *other.parents})


def _walk(root: Path) -> list[Path]:
    found = []
    for folder, subfolders, names in os.walk(root):
        if "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not _NOT_ITS_OWN.fullmatch(name)]
        here = Path(folder).relative_to(root)
        found += [here / name for name in names if Path(folder, name).is_file()]
    return found
