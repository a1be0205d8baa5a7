"""A program that a project's source can be built into, and what that source tells of how to run it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(eq=False)
class Executable:
    """One program. Its paths start at the project's top folder."""

    language: str
    source: Path
    build: str  # a shell script
    program: list[str]  # the start of its command
    names: set[str]  # what its file may be called in an image
    watches: bool  # it has a controller's loop, and isn't just a client
    needs_pod: bool = False  # it reads what only a pod has
    code: str = field(default="", repr=False)  # all of the project's source that goes into it
    outside_a_pod: list[str] = field(default_factory=list)  # the flags that it needs there
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # that it opens by relative paths, and where they are
    crd_generator: tuple[str, str] | None = None  # a shell script, and the file that it writes

    def arguments(self, command: list[str]) -> list[str]:
        """What to pass on from its command in a container, which may be empty."""
        return command[1:]
