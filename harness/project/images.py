"""What a project's Dockerfiles say about how its program starts."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness.project.tree import Tree, remoteness

DOCKERFILES = r"(.*\.)?(Docker|Container)file([-._].*)?"
_SHELLS = ("sh", "bash", "ash")
_INIT_PROGRAMS = ("exec", "tini", "dumb-init", "catatonit", "--")


@dataclass
class Image:
    """The last stage of a Dockerfile."""

    file: Path
    entrypoint: list[str] = field(default_factory=list)
    cmd: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def find(tree: Tree) -> list[Image]:
    images = [_read(file, tree.text(file)) for file in tree.named(DOCKERFILES) if remoteness(file) < 2]
    return [image for image in images if image.entrypoint or image.cmd]


def logical_lines(text: str) -> list[str]:
    """Of a Dockerfile, a Makefile or a script: continued lines are joined, and comments are dropped."""
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    return re.sub(r"\\[ \t]*\n", " ", "\n".join(lines)).splitlines()


def split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def unwrapped(command: list[str], tree: Tree) -> list[str]:
    """The program itself and its arguments, without the shells, scripts and init programs that start it."""
    for _ in range(10):  # a script may name itself
        program = Path(command[0]).name if command else ""
        if program in _INIT_PROGRAMS or re.fullmatch(r"\w+=.*", command[0] if command else ""):
            command = command[1:]
        elif program in _SHELLS and len(command) > 2 and re.fullmatch(r"-\w*c", command[1]):
            command = _last_command(command[2])
        elif program in _SHELLS:
            command = command[1:]
        elif program.endswith(".sh") and tree.named(re.escape(program)):
            inner = _last_command(tree.text(tree.named(re.escape(program))[0]))
            command = [word for word in inner if word not in ("$@", "${@}")] + command[1:]
        else:
            break
    return command


def _last_command(script: str) -> list[str]:
    commands = [part.strip() for line in logical_lines(script) for part in re.split(r"&&|;", line)]
    commands = [each for each in commands if each and each not in ("fi", "done", "esac", "}")]
    replacing = [each for each in commands if each.startswith("exec ")]
    return split((replacing or commands or [""])[-1])


def _read(file: Path, text: str) -> Image:
    image = Image(file)
    for line in logical_lines(text):
        instruction, rest = [*line.split(None, 1), "", ""][:2]
        match instruction.upper():
            case "FROM":
                image = Image(file)
            case "ENTRYPOINT":
                image.entrypoint = _command(rest)
            case "CMD":
                image.cmd = _command(rest)
            case "ENV":
                image.env |= _variables(split(rest))
    return image


def _command(text: str) -> list[str]:
    try:
        listed = json.loads(text)
    except ValueError:
        listed = None
    return [str(word) for word in listed] if isinstance(listed, list) else ["sh", "-c", text]


def _variables(words: list[str]) -> dict[str, str]:
    if words and "=" not in words[0]:  # the older form
        return {words[0]: " ".join(words[1:])}
    return dict(word.split("=", 1) for word in words if "=" in word)
