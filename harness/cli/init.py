"""`kube-harness init`: from a project as it stands to a test of its controller. No existing file is changed."""

import argparse
import itertools
import os
import shlex
from pathlib import Path

from harness import suites
from harness.cli.starter import first_tests, workflow
from harness.errors import HarnessError
from harness.project import building, locating, settings, setup
from harness.project.proposal import Proposal
from harness.project.survey import Unsure, survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="the project's top (default: here)")
    text = "the files, folders, kustomizations and charts that install the controller, from the project's top"
    parser.add_argument("--manifests", nargs="+", action="extend", type=Path, metavar="PATH", help=text)
    text = "the source of one of the project's programs, such as cmd/manager, or a command line that starts it"
    parser.add_argument("--command", default="", help=text)


def run(arguments: argparse.Namespace) -> int:
    root: Path = arguments.folder
    if not root.is_dir():
        raise HarnessError(f"{root} is not a folder. Name the top folder of your project.")
    proposal = _proposal(root.resolve(), arguments.manifests or [], arguments.command)
    folder = _folder_for_tests(root)
    ini = Path(folder if setup.has_other_tests(root) else "", "pytest.ini")
    notes = [*proposal.notes] if proposal else []
    found = _readable_suites(root, proposal.suites, notes) if proposal else []
    has_go = (root / "go.mod").exists() or bool(proposal and "go build -C" in proposal.text())
    files = {settings.NAME: proposal.text()} if proposal and proposal.manifests else {}
    files[f"{folder}/test_first.py"] = first_tests.text(proposal)
    files[ini.as_posix()] = _pytest_settings([os.path.relpath(each, ini.parent) for each in found])
    files[".github/workflows/kube-harness.yml"] = workflow.text(
        folder, (ini.parent / "artifacts").as_posix(), has_controller=bool(proposal), has_go=has_go
    )

    print(f"Found {proposal.summary if proposal else 'no controller'}.")
    for name, text in files.items():
        is_new = setup.write_new(root / name, text)
        print(f"  {'wrote' if is_new else 'kept '}  {root / name}")
        is_telling = name == settings.NAME or (found and name == ini.as_posix())
        if is_telling and setup.text_of(root / name) != text:
            notes.append(f"{name} was kept. A new one would be:\n\n{text}")
    if proposal:
        building.make_folder(root)
    for conftest in (root / each / "conftest.py" for each in ("", folder, setup.EXPLORED)):
        if locating.defines_release(conftest):
            notes.append(f"The `release` fixture in {conftest} wins over {settings.NAME}. Delete it to use the file.")
    if found:
        words = ["pytest", *(["-c", str(ini)] if ini.parent.name else []), *map(str, found)]
        notes.append(f"To run the project's Chainsaw or KUTTL tests against the controller: {shlex.join(words)}")
    if not workflow.installed_from():
        notes.append(f"In the workflow, set {workflow.VARIABLE} to the URL from which pip can install kube-harness.")
    if proposal and proposal.obstacles:
        notes.append("\n- ".join(["See to this before you run the tests:", *proposal.obstacles]))
    else:
        notes.append(f"Next: {'' if root == Path() else f'cd {shlex.quote(str(root))} && '}pytest {folder}")
    print("\n" + "\n\n".join(notes))
    return 0


def _proposal(root: Path, manifests: list[Path], command: str) -> Proposal | None:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise HarnessError(f"Cannot read --command {command!r}: {error}.") from None
    for path in manifests:
        if not (root / path).exists():
            raise HarnessError(f"--manifests: there is no {root / path}. A path starts at the project's top.")
    try:
        return survey(root, [Path(os.path.relpath(root / path, root)) for path in manifests], words)
    except Unsure:
        if (root / settings.NAME).is_file() and settings.read(root / settings.NAME).release:
            return Proposal(f"the release in {settings.NAME}")
        raise


def _folder_for_tests(root: Path) -> str:
    """The first that is free, or ours already."""

    def is_usable(name: str) -> bool:
        folder = root / name
        texts = [setup.text_of(folder / file) for file in ("conftest.py", "test_first.py")]
        is_empty = not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))
        return is_empty or any("from harness import" in text for text in texts)

    numbered = (f"e2e_harness_{number}" for number in itertools.count(2))
    return next(filter(is_usable, itertools.chain(["e2e", "e2e_harness"], numbered)))


def _readable_suites(root: Path, folders: list[Path], notes: list[str]) -> list[Path]:
    """An unreadable one in pytest's settings would stop every run."""
    readable = []
    for folder in folders:
        try:
            suites.find_tests(root.resolve() / folder)
            readable.append(folder)
        except HarnessError as error:
            notes.append(f"The suite in {folder} is not set up: {error}")
    return readable


def _pytest_settings(suite_paths: list[str]) -> str:
    if not suite_paths:
        return setup.PYTEST_SETTINGS
    heading = "# Each Chainsaw or KUTTL test in these folders runs as a pytest test.\nharness_suite =\n"
    return setup.PYTEST_SETTINGS + heading + "".join(f"    {shlex.quote(path)}\n" for path in suite_paths)
