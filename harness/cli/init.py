"""`kube-harness init`: from a project as it stands to a test of its controller. No existing file is changed."""

import argparse
import os
import shlex
from pathlib import Path

from harness import suites
from harness.cli.starter import suite, workflow
from harness.cli.starter.layout import Layout
from harness.errors import HarnessError
from harness.project.project import Project
from harness.project.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="the project's top (default: here)")


def run(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    if not root.is_dir():
        raise HarnessError(f"{root} is not a folder. Name the top folder of your project.")
    project, layout = survey(root.resolve()), Layout.of(root)
    _drop_unreadable_suites(project)
    conftest = f"{layout.folder}/conftest.py"
    files = {
        conftest: suite.conftest(project, layout),
        f"{layout.folder}/test_first.py": suite.first_test(project),
        layout.settings_file: layout.settings(project.suites),
        ".github/workflows/kube-harness.yml": workflow.text(project, layout.folder),
    }
    if project.builds:
        files[f"{layout.folder}/.gitignore"] = f"{suite.BUILD_FOLDER}/\n"
    kept = [name for name, text in files.items() if not _write_new(root / name, text)]

    print(f"Found {project.summary}.")
    for name in files:
        print(f"  {'kept ' if name in kept else 'wrote'}  {root / name}")
    notes = [*project.notes]
    if project.suites:
        words = ["pytest", *(["-c", layout.settings_file] if layout.is_apart else []), *map(str, project.suites)]
        notes.append(f"To run the project's Chainsaw or KUTTL tests against the controller: {shlex.join(words)}")
    for name in (conftest, layout.settings_file):
        if name in kept and _text(root / name) != files[name] and (name == conftest or project.suites):
            notes.append(f"{name} was kept. A new one would be:\n\n{files[name]}")
    if not workflow.installed_from():
        notes.append(f"For the workflow, set the repository variable {workflow.VARIABLE} to kube-harness's pip URL.")
    for note in notes:
        print(f"\n{note}")
    print(f"\n{_next_step(project, root, layout)}")
    return 0


def _drop_unreadable_suites(project: Project) -> None:
    """One of them in pytest's settings would stop every run."""
    for folder in list(project.suites):
        try:
            suites.find_tests(project.root / folder)
        except HarnessError as error:
            project.suites.remove(folder)
            project.notes.append(f"The suite in {folder} is not set up: {error}")


def _next_step(project: Project, root: Path, layout: Layout) -> str:
    problems = [] if project.is_empty else project.problems
    if not problems and not project.obstacles:
        go_there = "" if root == Path() else f"cd {shlex.quote(str(root))} && "
        return f"Next: {go_there}pytest {layout.folder}"
    where = f", in {root / layout.folder / 'conftest.py'}" if problems else ""
    listed = "".join(f"\n- {each}" for each in [*problems, *project.obstacles])
    return f"The first test will fail until you have seen to this{where}:{listed}"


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
