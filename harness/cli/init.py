"""`kube-harness init`: from a project as it stands to a passing test. No existing file is changed."""

import argparse
import os
import shlex
from pathlib import Path

from harness.cli.starter import suite, workflow
from harness.cli.starter.project import recognise
from harness.errors import HarnessError

# pytest takes a folder with one of these for its rootdir, and a new pytest.ini would hide their settings.
_ROOT_MARKS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    ".pytest.toml": "",
    "pyproject.toml": "",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="the project's top (default: here)")


def run(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    if not root.is_dir():
        raise HarnessError(f"{root} is not a folder. Name the top folder of your project.")
    project = recognise(root.resolve())
    files = {
        "e2e/conftest.py": suite.conftest(project),
        "e2e/test_first.py": suite.first_test(project),
        ".github/workflows/kube-harness.yml": workflow.text(project),
    }
    if not _is_rootdir(root):
        files["pytest.ini"] = "# Makes this folder pytest's rootdir, where the paths in a Release start.\n[pytest]\n"
    kept = [name for name, text in files.items() if not _write_new(root / name, text)]
    print(f"Found {project.summary}.")
    for name in files:
        print(f"  {'kept ' if name in kept else 'wrote'}  {root / name}")
    notes = [*project.notes]
    if "e2e/conftest.py" in kept and _text(root / "e2e/conftest.py") != files["e2e/conftest.py"]:
        notes.append(f"The first test needs these fixtures in e2e/conftest.py:\n\n{files['e2e/conftest.py']}")
    if not workflow.installed_from():
        notes.append(f"For the workflow, set the repository variable {workflow.VARIABLE} to kube-harness's pip URL.")
    for note in notes:
        print(f"\n{note}")
    print("\nNext: " + ("" if root == Path() else f"cd {shlex.quote(str(root))} && ") + "pytest e2e")
    return 0


def _is_rootdir(root: Path) -> bool:
    return any((root / name).is_file() and mark in _text(root / name) for name, mark in _ROOT_MARKS.items())


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _write_new(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise HarnessError(
            f"Cannot write {path}: {error.filename}: {error.strerror}. Fix that and run again."
        ) from None
    return True
