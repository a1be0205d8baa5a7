"""Loads the conftest.py with the `release` fixture, for tests that are not Python files beside it."""

from pathlib import Path
from types import ModuleType

import pytest

from harness.errors import HarnessError
from harness.project import locating, settings


def nearest(path: Path, root: Path) -> Path:
    """The conftest with the release. If kube-harness.toml has that: the nearest conftest up to it, or else the file."""
    try:
        file = locating.release_file(path, root)
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    if not file:
        raise pytest.UsageError(
            f"Nothing says what controller to run: there is no {settings.NAME}, and no conftest.py under {root} has "
            "a `release` fixture. `kube-harness init` writes the file."
        )
    if file.name == settings.NAME:
        for folder in [path, *path.parents]:
            if folder.is_relative_to(file.parent) and (folder / "conftest.py").is_file():
                return folder / "conftest.py"
    return file


def load_at_start(early_config: pytest.Config, conftest: Path) -> None:
    """pytest then knows the options that it adds. This changes which conftests are loaded, not what is collected."""
    paths = early_config.known_args_namespace.file_or_dir
    if not paths:
        is_at_root = early_config.invocation_params.dir == early_config.rootpath
        paths += (early_config.getini("testpaths") if is_at_root else []) or [str(early_config.invocation_params.dir)]
    paths.append(str(conftest))


def loaded(config: pytest.Config, conftest: Path) -> ModuleType:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, ModuleType) and Path(plugin.__file__ or "").resolve() == conftest.resolve():
            return plugin
    raise pytest.UsageError(f"pytest did not load {conftest}, which has the `release` fixture. Leave out --noconftest.")
