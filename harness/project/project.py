"""What a survey finds. It is plain data, so that `init` can write it as a conftest and other commands can run it."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.api.client import Object
from harness.controllers.install.release import Release
from harness.errors import HarnessError
from harness.rendering.sources import Helm


@dataclass(frozen=True)
class Built:
    """A path in the folder for what is built."""

    path: str


# A Path is relative to the project's top folder.
Word = str | Path | Built


@dataclass(frozen=True)
class BuildStep:
    """A command that builds something. It runs in the project's top folder."""

    words: tuple[Word, ...]
    output: Built | None = None  # the file for what it prints


@dataclass(frozen=True)
class Build:
    """Steps that belong together. Those that are slow or need the network are repeated only if `inputs` change."""

    steps: tuple[BuildStep, ...]
    inputs: tuple[Path, ...] | None = None


@dataclass(frozen=True)
class Filled:
    """A manifest with placeholders, which its project fills in with a tool such as sed or envsubst."""

    file: Path
    replacements: dict[str, str]


Manifest = Path | Built | Helm | Filled | Object


@dataclass
class Sample:
    """One of the project's own custom resources, last after the objects that came with it."""

    file: Path
    objects: list[Object]
    is_as_written: bool  # if not, its namespace was changed or some objects were left out


@dataclass
class Project:
    root: Path
    summary: str = ""
    is_empty: bool = False  # it has neither code nor manifests
    languages: set[str] = field(default_factory=set)
    builds: list[Build] = field(default_factory=list)
    manifests: list[Manifest] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)  # Release's keywords, with Words in `command` and `env`
    objects: list[Object] = field(default_factory=list)  # as they will be installed
    watches: bool = False  # its code has watches, so a test may insist on one
    samples: list[Sample] = field(default_factory=list)  # the likeliest to work alone is first
    suites: list[Path] = field(default_factory=list)  # of Chainsaw and KUTTL
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what the user must write, or nothing can run
    obstacles: list[str] = field(default_factory=list)  # what this machine lacks

    def release(self, build_folder: Path) -> Release:
        """Build the controller, as the conftest that `init` writes would. Its paths are absolute."""
        if self.problems or self.obstacles:
            raise HarnessError("\n".join([*self.problems, *self.obstacles]))
        build_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(build_folder / "lock"):
            for build in self.builds:
                for step in build.steps:
                    self._run(step, build_folder)
        return Release(self._real(self.manifests, build_folder), **self._real(self.arguments, build_folder))

    def _run(self, step: BuildStep, build_folder: Path) -> None:
        words = self._real(step.words, build_folder)
        done = subprocess.run(words, cwd=self.root, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise HarnessError(f"`{' '.join(words)}` failed with status {done.returncode}:\n{done.stderr[-4000:]}")
        if step.output:
            (build_folder / step.output.path).write_text(done.stdout)

    def _real(self, value: Any, build_folder: Path) -> Any:
        match value:
            case Path():
                return str(self.root / value)
            case Built(path):
                return str(build_folder / path)
            case Helm():
                return Helm(self.root / value.chart, values=value.values)
            case Filled(file, replacements):
                copy = build_folder / file.as_posix().replace("/", "-")
                copy.write_text(fill((self.root / file).read_text(), replacements))
                return copy
            case dict():
                return {key: self._real(item, build_folder) for key, item in value.items()}
            case list() | tuple():
                return [self._real(item, build_folder) for item in value]
        return value


def fill(text: str, replacements: dict[str, str]) -> str:
    for placeholder, value in replacements.items():
        text = text.replace(placeholder, value)
    return text
