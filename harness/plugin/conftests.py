"""Finds the conftest.py with the `release` fixture, for tests that are not Python files beside it."""

import ast
import os
from pathlib import Path
from types import ModuleType

import pytest

_DEEPEST = 4
_PASSED_OVER = {"node_modules", "vendor", "venv", "artifacts", "site-packages", "__pycache__"}


def nearest(path: Path, root: Path) -> Path:
    """The nearest above the path, or else the one that shares the most folders with it."""
    for folder in [path, *path.parents]:
        if _defines_release(folder / "conftest.py"):
            return folder / "conftest.py"
        if folder == root:
            break
    found = _under(root)
    if not found:
        raise pytest.UsageError(
            f"No conftest.py under {root} has a `release` fixture, which says what controller to run. "
            "`kube-harness init` writes one."
        )
    closeness = {each: len(Path(os.path.commonpath([each, path])).parts) for each in found}
    closest = [each for each in found if closeness[each] == max(closeness.values())]
    if len(closest) > 1:
        names = " and ".join(os.path.relpath(each) for each in closest)
        raise pytest.UsageError(
            f"{names} each have a `release` fixture, and none is nearer to {path}. "
            "Put the one to use in that folder, or above it."
        )
    return closest[0]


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


def _under(root: Path) -> list[Path]:
    found = []
    for folder, children, _ in os.walk(root):
        is_deep = len(Path(folder).relative_to(root).parts) >= _DEEPEST
        children[:] = (
            [] if is_deep else sorted(each for each in children if each[0] != "." and each not in _PASSED_OVER)
        )
        if _defines_release(Path(folder, "conftest.py")):
            found.append(Path(folder, "conftest.py"))
    return found


def _defines_release(conftest: Path) -> bool:
    """Without importing it. One with a syntax error counts, so that pytest will show the error."""
    try:
        tree = ast.parse(conftest.read_bytes())
    except OSError:
        return False
    except (SyntaxError, ValueError):
        return True
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name == "release":
            return True
        if isinstance(statement, ast.ImportFrom) and any(
            (each.asname or each.name) == "release" for each in statement.names
        ):
            return True
    return False
