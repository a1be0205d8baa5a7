"""Writes a project's first files. Nothing that the project has is changed, and none of its tests is disturbed."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError
from harness.project import building, locating, settings
from harness.project.settings import ProjectSettings
from harness.project.survey import survey

EXPLORED = "explored"
PYTEST_SETTINGS = "# Makes this folder pytest's rootdir, so that no other pytest settings apply.\n[pytest]\n"

# A file with this text holds pytest's settings, or its fixtures.
_FOR_PYTEST = {
    **dict.fromkeys(["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "conftest.py"], ""),
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_SIGNS_OF_OURS = ("# Makes this folder pytest's rootdir", "harness_", "from harness ", "import harness")


@dataclass(frozen=True)
class Setup:
    """Where `explore` starts: the folder to give to pytest, the project's settings, and what to tell the user."""

    folder: Path
    settings: ProjectSettings
    said: list[str]


def for_explore(root: Path) -> Setup:
    """A `release` fixture wins, then kube-harness.toml. With neither, that file is worked out and written."""
    file = settings.find(root)
    found = settings.read(file) if file else ProjectSettings()
    if conftest := fixture_of(root):
        return Setup(conftest.parent, dataclasses.replace(found, build=None), [])
    said = []
    if not file:
        proposal = survey(root)
        if not proposal:
            raise HarnessError(f"No controller was found in {root}. Run this in the top folder of its project.")
        write_new(root / settings.NAME, proposal.text())
        building.make_folder(root)
        said = [f"Found {proposal.summary}. Wrote {settings.NAME}.", *proposal.notes, *proposal.obstacles]
        file = root / settings.NAME
        found = settings.read(file)
    if not found.release:
        raise HarnessError(f"{file} has no `manifests` and no `command`. Add them, to say what controller to run.")
    if has_other_tests(file.parent):
        write_new(file.parent / EXPLORED / "pytest.ini", PYTEST_SETTINGS)
        return Setup(file.parent / EXPLORED, found, said)
    return Setup(file.parent, found, said)


def fixture_of(root: Path) -> Path | None:
    """The conftest.py whose `release` fixture wins over the file."""
    found, explored = locating.release_file(root, root), root / EXPLORED / "conftest.py"
    own = found if found and found.name != settings.NAME else None
    if not locating.defines_release(explored):
        return own
    if own and own.parent == root:
        raise HarnessError(f"{explored} would hide the release in {own}. Delete it, and the pytest.ini beside it.")
    return own or explored


def has_other_tests(root: Path) -> bool:
    """Their settings and conftest may need packages that only the project's own environment has."""
    names = [name for name, mark in _FOR_PYTEST.items() if (root / name).is_file() and mark in text_of(root / name)]
    return bool(names) and not any(sign in text_of(root / name) for name in names for sign in _SIGNS_OF_OURS)


def write_new(path: Path, text: str) -> bool:
    """False if there is something at that path already."""
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.filename}: {error.strerror}. Mend that first.") from None
    return True


def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
