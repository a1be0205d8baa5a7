"""Finds the run's kube-harness.toml, and gives the fixtures what it says."""

from pathlib import Path

import pytest

from harness.errors import HarnessError
from harness.plugin import options
from harness.project import building, settings
from harness.project.settings import ProjectSettings

__tracebackhide__ = True

_READ = pytest.StashKey[dict[Path, ProjectSettings]]()


def of(config: pytest.Config) -> ProjectSettings:
    """From the nearest file above the run's tests, or else above the working folder. Empty if there is none."""
    here = config.invocation_params.dir
    folders = config.stash.get(options.TEST_FOLDERS, None) or {here / word.partition("::")[0] for word in config.args}
    files = {file for folder in folders if (file := settings.find(folder.resolve()))}
    if len(files) > 1:
        names = " and ".join(sorted(map(str, files)))
        raise HarnessError(f"A run has one {settings.NAME}, but these tests have {names}. Run each project's apart.")
    file = files.pop() if files else settings.find(here)
    if not file:
        return ProjectSettings()
    read = config.stash.setdefault(_READ, {})
    if file not in read:
        try:
            read[file] = settings.read(file)
        except HarnessError as error:  # the message has the line, and the harness's own frames would bury it
            raise error.with_traceback(None) from None
    return read[file]


def build(wanted: building.Build | None, request: pytest.FixtureRequest) -> None:
    if wanted:
        own = request.getfixturevalue("tmp_path_factory").getbasetemp()
        shared = own.parent if hasattr(request.config, "workerinput") else own
        building.build_among_workers(wanted, shared, cover=bool(options.option(request.config, "cover")))


def has_previous_release(request: pytest.FixtureRequest) -> bool:
    """Without setting it up, which may build a program. pytest has no public way to ask."""
    definitions = request._fixturemanager.getfixturedefs("previous_release", request.node) or ()
    return len(definitions) > 1 or of(request.config).previous_release is not None
