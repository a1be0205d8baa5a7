"""Loads the conftest.py with the `release` fixture, for tests that are not Python files beside it."""

from pathlib import Path
from types import ModuleType

import pytest

from harness.errors import HarnessError
from harness.projects import conftests


def nearest(path: Path, root: Path) -> Path:
    try:
        return conftests.nearest(path, root)
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None


def load_at_start(early_config: pytest.Config, conftest: Path) -> None:
    """pytest then knows the options that it adds. This changes which conftests are loaded, not what is collected."""
    paths = early_config.known_args_namespace.file_or_dir
    if not paths:
        is_at_root = early_config.invocation_params.dir == early_config.rootpath
        paths += (early_config.getini("testpaths") if is_at_root else []) or [str(early_config.invocation_params.dir)]
    paths.append(str(conftest.parent))


def loaded(config: pytest.Config, conftest: Path) -> ModuleType:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, ModuleType) and Path(plugin.__file__ or "").resolve() == conftest.resolve():
            return plugin
    raise pytest.UsageError(f"pytest did not load {conftest}, which has the `release` fixture. Leave out --noconftest.")
