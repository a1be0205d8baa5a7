"""Finds the file that states the release, for tests that are not Python files beside it. No conftest is imported."""

import ast
import os
from pathlib import Path

from harness.errors import HarnessError
from harness.project import settings

_DEEPEST = 4
_PASSED_OVER = {"node_modules", "vendor", "venv", "artifacts", "explored", "site-packages", "__pycache__"}


def release_file(path: Path, root: Path) -> Path | None:
    """A conftest.py with a `release` fixture, or else kube-harness.toml.

    The conftest is the nearest above the path, or else the one under the root that shares the most folders with it.
    """
    for folder in [path, *path.parents]:
        if defines_release(folder / "conftest.py"):
            return folder / "conftest.py"
        if folder == root:
            break
    file = settings.find(path) or settings.find(root)
    found = [each for each in _conftests_under(root) if not file or settings.find(each) == file]
    closeness = {each: len(Path(os.path.commonpath([each, path])).parts) for each in found}
    closest = [each for each in found if closeness[each] == max(closeness.values())]
    if len(closest) == 1:
        return closest[0]
    if closest and not file:
        names = " and ".join(os.path.relpath(each) for each in closest)
        raise HarnessError(
            f"{names} each have a `release` fixture, and none is nearer to {path}. "
            "Put the one to use in that folder, or above it."
        )
    return file


def _conftests_under(root: Path) -> list[Path]:
    found = []
    for folder, children, _ in os.walk(root):
        is_deep = len(Path(folder).relative_to(root).parts) >= _DEEPEST
        children[:] = (
            [] if is_deep else sorted(each for each in children if each[0] != "." and each not in _PASSED_OVER)
        )
        if defines_release(Path(folder, "conftest.py")):
            found.append(Path(folder, "conftest.py"))
    return found


def defines_release(conftest: Path) -> bool:
    """One with a syntax error counts, so that pytest will show the error."""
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
