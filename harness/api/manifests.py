"""Reads manifests into the objects that `kubectl apply -f` would send.

Each object keeps where it came from, so that an error, ours or the server's, can name the file and line.
"""

import codecs
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.api.yaml_loader import MAX_DEPTH, TEMPLATE_CURE, Lines, read_documents
from harness.api.yaml_scalars import whole_if_possible
from harness.errors import HarnessError
from harness.host.redaction import learn_secret

MAX_BYTES = 32 * 2**20
SUFFIXES = (".json", ".yaml", ".yml")

_PLACEHOLDER = re.compile(r"\{\{|\$[{(A-Z]")


@dataclass(frozen=True)
class Document:
    object: dict[str, Any]
    source: str
    lines: Lines = field(default_factory=Lines, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.object.get("kind") == "Secret":
            learn_secret(self.object)


def load(path: Path) -> list[Document]:
    """A file, or the manifests directly in a folder, in the order of their names."""
    try:
        files = [path]
        if path.is_dir():
            files = sorted(file for file in path.iterdir() if file.suffix in SUFFIXES and not file.is_dir())
            if not files:
                raise HarnessError(f"{path} has no .yaml, .yml or .json file. Subfolders are not read: list them.")
        documents = [document for file in files for document in _documents(read_text(file), str(file))]
    except OSError as error:
        raise HarnessError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None
    return _at_least_one(documents, str(path))


def parse(text: str, origin: str) -> list[Document]:
    _check_size(len(text), origin)
    return _at_least_one(list(_documents(text, origin)), origin)


def from_dict(obj: dict[str, Any], origin: str) -> list[Document]:
    return _at_least_one(list(_objects(_copy(obj, origin, []), origin, Lines())), origin)


def read_text(file: Path) -> str:
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    _check_size(len(data), str(file))
    # Windows PowerShell writes UTF-16 for `kubectl get -o yaml > file`.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HarnessError(f"{file}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise HarnessError(f"{origin} is larger than {MAX_BYTES >> 20} MiB. Split it into several files.")


def _at_least_one(documents: list[Document], origin: str) -> list[Document]:
    if not documents:
        raise HarnessError(f"{origin} holds no objects from line 1 to its end. Add one, or leave it out.")
    return documents


def _documents(text: str, origin: str) -> Iterator[Document]:
    for number, parsed in enumerate(read_documents(text, origin), start=1):
        if parsed.value is not None:
            source = f"{origin}, document {number} (line {parsed.lines.line})"
            yield from _objects(_copy(parsed.value, source, []), source, parsed.lines)


def _objects(value: Any, source: str, lines: Lines) -> Iterator[Document]:
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else repr(value)[:60]
        raise HarnessError(f"{source}: expected an object, found {found}. Give each its own `---` document.")
    for name in ("apiVersion", "kind"):
        _check_name(value.get(name), name, source)
    if value["kind"].endswith("List") and "items" in value:
        yield from _items(value, source, lines)
        return
    metadata = value.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    name = "generateName" if metadata.get("generateName") and not metadata.get("name") else "name"
    _check_name(metadata.get(name), f"metadata.{name}", source)
    if metadata.get("namespace") not in (None, ""):
        _check_name(metadata["namespace"], "metadata.namespace", source)
    yield Document(value, source, lines)


def _items(listing: dict[str, Any], source: str, lines: Lines) -> Iterator[Document]:
    items = listing["items"] or []
    if not isinstance(items, list):
        raise HarnessError(f"{source}: `items` is not a list. Start each item with `- `.")
    for index, item in enumerate(items):
        # The server leaves the type off the items of a typed list, such as a PodList.
        if isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion"):
            item.update(apiVersion=listing["apiVersion"], kind=listing["kind"].removesuffix("List"))
        own = lines.of("items").of(index)
        yield from _objects(item, f"{source}, item {index + 1}" + (f" (line {own.line})" if own.line else ""), own)


def _check_name(value: Any, name: str, source: str) -> None:
    if value is None or value == "":
        raise HarnessError(f"{source}: `{name}` is missing. Add it, or check its spelling and indentation.")
    if not isinstance(value, str):
        raise HarnessError(f"{source}: `{name}` reads as {value!r}, which is not text. Put it in quotes.")
    if _PLACEHOLDER.search(value):
        raise HarnessError(f"{source}: `{name}: {value}` is an unrendered template. {TEMPLATE_CURE}.")


def _copy(value: Any, source: str, path: list[str | int]) -> Any:
    """A copy that shares nothing and holds only what JSON can carry. `path` grows and shrinks on the way."""
    if len(path) > MAX_DEPTH:
        raise HarnessError(f"{source}: values are nested more than {MAX_DEPTH} deep. Flatten them.")
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return whole_if_possible(value)
    if isinstance(value, list | tuple):
        return [_copy_part(item, source, path, index) for index, item in enumerate(value)]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _copy_part(item, source, path, key) for key, item in value.items()}
    what = "a key that is not text" if isinstance(value, Mapping) else f"a {type(value).__name__} value"
    where = ".".join(map(str, path)) or "the object"
    raise HarnessError(f"{source}: {where} has {what}, which JSON cannot carry. Write it as a string.")


def _copy_part(value: Any, source: str, path: list[str | int], key: str | int) -> Any:
    path.append(key)
    copy = _copy(value, source, path)
    path.pop()
    return copy
