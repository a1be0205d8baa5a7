"""Finding a suite's files, and changing them in a copy.

YAML is changed as a tree of nodes, never as values. Each scalar so keeps its spelling, and a Go program reads it
as it would have read the original.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from harness.errors import HarnessError

_STEP_FILE = re.compile(r"\d+-.*\.ya?ml")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def folders_under(top: Path) -> Iterator[Path]:
    """With `top` itself, in order, and without hidden ones."""
    for folder, children, _ in os.walk(top):
        children[:] = sorted(name for name in children if not name.startswith("."))
        yield Path(folder)


def step_files(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if _STEP_FILE.fullmatch(each.name) and each.is_file())


def find_configuration(path: Path, usual_names: Iterable[str], group: str, kind: str) -> Path | None:
    """The path itself, a file of that kind in that folder, or the nearest with a usual name in the repository."""
    if path.is_file() and _declares(path, group, kind):
        return path
    start = path if path.is_dir() else path.parent
    for folder in [start, *start.parents]:
        for name in usual_names:
            if (folder / name).is_file():
                return folder / name
        if folder == start:
            for file in sorted(folder.glob("*.y*ml")):
                if _declares(file, group, kind):
                    return file
        if (folder / ".git").exists():
            break
    return None


def read(file: Path) -> list[Node]:
    try:
        with file.open("rb") as stream:
            return list(yaml.compose_all(stream, _Loader))
    except OSError as error:
        raise HarnessError(f"Cannot read {file}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise HarnessError(f"{file} is not YAML: {' '.join(str(error).split())}") from None


def write(file: Path, documents: list[Node]) -> None:
    file.unlink(missing_ok=True)  # it may be a link to the original
    file.write_text(yaml.serialize_all(documents, allow_unicode=True, width=2**30), encoding="utf-8")


def of_kind(documents: list[Node], group: str, kind: str) -> list[Node]:
    return [each for each in documents if text(each, "kind") == kind and group in text(each, "apiVersion")]


def at(node: Node | None, *keys: str) -> Node | None:
    for key in keys:
        node = fields(node).get(key)
    return node


def fields(node: Node | None) -> dict[str, Node]:
    """With those that `<<` merges in."""
    found: dict[str, Node] = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if key.tag.endswith(":merge"):
            for source in items(value) or [value]:
                found = fields(source) | found
        elif isinstance(key, ScalarNode):
            found[key.value] = value
    return found


def items(node: Node | None, *keys: str) -> list[Node]:
    """The list itself, so that it can be changed."""
    found = at(node, *keys)
    return found.value if isinstance(found, SequenceNode) else []


def text(node: Node | None, *keys: str) -> str:
    found = at(node, *keys)
    return str(found.value) if isinstance(found, ScalarNode) and not found.tag.endswith(":null") else ""


def put(node: Node | None, key: str, value: str | int | bool) -> None:
    if isinstance(node, MappingNode):
        new = yaml.compose(yaml.safe_dump({key: value}))
        assert new
        node.value[:] = [pair for pair in node.value if pair[0].value != key] + new.value


def _declares(file: Path, group: str, kind: str) -> bool:
    try:
        return bool(of_kind(read(file), group, kind))
    except HarnessError:  # it may be any other file, such as a template
        return False
