"""A program that a project's source can be built into, and what that source tells of how to run it."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.project.project import Build, Built, Word


@dataclass(frozen=True)
class Flag:
    """A command-line flag that the source defines."""

    name: str
    default: str
    file: Path
    is_global: bool = False  # importing its package is enough to define it


@dataclass(eq=False)
class Executable:
    language: str
    tool: str  # what must be on PATH to build it
    source: Path
    build: Build
    program: list[Word]  # the start of its command
    names: set[str]  # what its file may be called in an image
    watches: bool  # it has a controller's loop, and isn't just a client
    needs_pod: bool = False  # it reads what only a pod has
    code: str = field(default="", repr=False)  # all of the project's source that goes into it
    flags: list[Flag] = field(default_factory=list)
    env: dict[str, Word] = field(default_factory=dict)
    crd_generator: tuple[Build, Built] | None = None

    def arguments(self, command: list[str]) -> list[str]:
        """What to pass on from its command in a container, which may be empty."""
        return command[1:]

    def accepts(self, flag: Flag, arguments: list[str]) -> bool:
        """Whether it surely takes this flag beside these arguments. One of another subcommand would be fatal."""
        neighbours = {each.name for each in self.flags if each.file == flag.file}
        used = {word.lstrip("-").partition("=")[0] for word in arguments if word.startswith("-")}
        has_subcommand = bool(arguments) and not arguments[0].startswith("-")
        if has_subcommand:
            return bool(used) and used & {each.name for each in self.flags} <= neighbours and bool(used & neighbours)
        is_in_main = flag.file.parent == self.source or flag.is_global
        return is_in_main or bool(used & neighbours) or {each.file for each in self.flags} == {flag.file}
