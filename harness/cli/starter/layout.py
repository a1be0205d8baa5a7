"""Where the new files go. Nothing that the project has is changed, and none of its tests is disturbed."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

# A file with this text holds pytest's settings.
_SETTINGS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    ".pytest.toml": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_OUR_SETTINGS = "# Makes this folder pytest's rootdir"


@dataclass(frozen=True)
class Layout:
    """folder: the one for the tests.
    is_apart: it is pytest's rootdir itself. The project's own settings and conftest may need packages that only
    the project's environment has, and this keeps them out.
    """

    folder: str
    is_apart: bool

    @classmethod
    def of(cls, root: Path) -> "Layout":
        names = itertools.chain(["e2e", "e2e_harness"], (f"e2e_harness_{number}" for number in itertools.count(2)))
        folder = next(name for name in names if _is_free_or_ours(root / name))
        has_settings = any((root / name).is_file() and mark in _text(root / name) for name, mark in _SETTINGS.items())
        is_ours = _text(root / "pytest.ini").startswith(_OUR_SETTINGS)
        return cls(folder, is_apart=not is_ours and (has_settings or (root / "conftest.py").exists()))

    @property
    def settings_file(self) -> str:
        return f"{self.folder}/pytest.ini" if self.is_apart else "pytest.ini"

    def settings(self, suites: list[Path]) -> str:
        if self.is_apart:
            text = f"{_OUR_SETTINGS}, so that the project's other pytest settings don't apply.\n[pytest]\n"
        else:
            text = f"{_OUR_SETTINGS}, where the paths in a Release start.\n[pytest]\n"
        if suites:
            start = Path(".." if self.is_apart else "")
            text += "# Each Chainsaw or KUTTL test in these folders runs as a pytest test.\nharness_suite =\n"
            text += "".join(f"    {_quoted((start / suite).as_posix())}\n" for suite in suites)
        return text


def _is_free_or_ours(folder: Path) -> bool:
    if not os.path.lexists(folder):
        return True
    return folder.is_dir() and (not any(folder.iterdir()) or "from harness import" in _text(folder / "conftest.py"))


def _quoted(path: str) -> str:
    return f'"{path}"' if " " in path else path


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""
