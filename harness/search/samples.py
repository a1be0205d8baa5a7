"""The objects to start from: those that the user names, the project's own examples, or ones made from a schema.

Each comes with what it refers to, and is moved to the namespace in which the controller will see it.
"""

import copy
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from harness.api import manifests
from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES
from harness.errors import HarnessError
from harness.faults.edit import WORD
from harness.project import samples
from harness.project.objects import dig, group_of, name_of, title
from harness.project.tree import MANIFEST_NAME, Tree
from harness.search.edits import planning as edits

OWN_NAMESPACE = "<the test's namespace>"

_MOST_COMPANIONS = 12
_MOST_SEEN = 60  # files of one kind that are read
_NO_COMPANIONS = (CRDS.kind, NAMESPACES.kind, "Kustomization", "Component")
_NAMES_A_NAMESPACE = re.compile(r"namespace(name)?s?$", re.IGNORECASE)
_NAMES_A_STORE = re.compile(r"(secret|configmap)(key)?(ref|reference|name)?$", re.IGNORECASE)
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


@dataclass(frozen=True)
class Candidate:
    """An object that may serve as a sample. No server has seen it yet."""

    origin: str
    source: Literal["given", "found", "schema"]
    main: Object
    companions: tuple[Object, ...] = ()

    @property
    def kind(self) -> tuple[str, str]:
        return kind_of(self.main)

    def __str__(self) -> str:
        return f"{title(self.main)} from {self.origin}"

    @property
    def is_placeholder(self) -> bool:
        """As a scaffold leaves it."""
        return "spec" in self.main and self.main["spec"] in (None, {}, {"foo": "bar"})

    def placed(self, namespace: str) -> "Candidate":
        """With each object in this namespace, and each field that named their old ones naming it too."""
        objects = copy.deepcopy([*self.companions, self.main])
        old = {dig(each, "metadata", "namespace") or "default" for each in objects}
        for content in objects:
            content.pop("status", None)
            if content.get("spec", {}) is None:
                content["spec"] = {}
            meta = content["metadata"]
            kept = {key: meta[key] for key in ("labels", "annotations") if meta.get(key)}
            content["metadata"] = {"name": meta.get("name") or f"{meta.get('generateName', '')}sample", **kept}
            for name, holder, key in _texts_in(content):
                if _NAMES_A_NAMESPACE.search(name) and holder[key] in old:
                    holder[key] = namespace
            if namespace != OWN_NAMESPACE:
                content["metadata"]["namespace"] = namespace
        return replace(self, main=objects[-1], companions=tuple(objects[:-1]))

    def namespaces(self) -> list[str]:
        """Those that its objects are in or name, but for the test's own."""
        found = []
        for name, holder, key in _texts_in([*self.companions, self.main]):
            if _NAMES_A_NAMESPACE.search(name) and _NAME.fullmatch(holder[key]) and "." not in holder[key]:
                found.append(holder[key])
        return list(dict.fromkeys(found))

    def with_stand_ins(self, but: Iterable[str] = ()) -> "Candidate":
        """With a Secret or a ConfigMap for each that it names and doesn't come with. `but` has titles to leave out."""
        present = {*but, *map(title, self.companions)}
        made: dict[str, Object] = {}
        for kind, name, key in _stores_named_in(self.main.get("spec")):
            if f"{kind}/{name}" not in present and _NAME.fullmatch(name):
                meta = {part: text for part, text in self.main["metadata"].items() if part == "namespace"}
                empty = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **meta}}
                data = made.setdefault(f"{kind}/{name}", empty).setdefault(
                    "stringData" if kind == "Secret" else "data", {}
                )
                data.update(dict.fromkeys([key] if key else ["username", "password"], WORD))
        return replace(self, companions=(*made.values(), *self.companions))


def kind_of(content: Object) -> tuple[str, str]:
    return group_of(content), str(content["kind"])


def kind_of_crd(crd: Object) -> tuple[str, str]:
    return crd["spec"]["group"], crd["spec"]["names"]["kind"]


def read(paths: Sequence[Path]) -> list[tuple[str, list[Object]]]:
    """The objects of each file that the user has named, alone or by its folder."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise HarnessError(f"There is no {path}. Name a file with a sample object, or a folder of them.")
        inside = [each for each in sorted(path.rglob("*")) if re.fullmatch(MANIFEST_NAME, each.name)]
        inside = [each for each in inside if each.stem.lower() != "kustomization"]
        if path.is_dir() and not inside:
            raise HarnessError(f"{path} has no .yaml, .yml or .json file.")
        files += inside or [path]
    return [(str(file), [each.object for each in manifests.load(file)]) for file in files]


def given(paths: Sequence[Path], kinds: set[tuple[str, str]]) -> list[Candidate]:
    """Each object of one of the controller's kinds. Where there is none, the last of each file."""
    files = read(paths)
    pool = [each for _, contents in files for each in contents]
    found = []
    for origin, contents in files:
        mains = [each for each in contents if kind_of(each) in kinds]
        if not any(kind_of(each) in kinds for each in pool):
            mains = contents[-1:]
        found += [Candidate(origin, "given", main, _companions(main, contents, pool, kinds)) for main in mains]
    return found


def found_in(root: Path, crds: list[Object], installed: list[Object]) -> list[Candidate]:
    """The project's examples, the likeliest to work first."""
    tree, kinds = Tree(root), set(map(kind_of_crd, crds))
    files = [each.file for each in samples.find(tree, [*crds, *installed], None)]
    # A scaffold's samples are meant to work, so what is wrong with them is for the server to say.
    mentioning = tree.manifests_with("|".join(re.escape(kind) for _, kind in kinds))
    files += [file for file in mentioning if file not in files and file.parent.name == "samples"]
    folders = {file.parent for file in files}
    neighbours = [file for file in tree.manifests_with(r"\w+") if file.parent in folders]
    taken = {title(each) for each in installed}

    found: list[Candidate] = []
    for file in files:
        contents = [each for each in tree.objects(file) if title(each) not in taken]
        near = sorted(neighbours, key=lambda other: other.parent != file.parent)[:_MOST_SEEN]
        pool = [each for other in near for each in tree.objects(other) if title(each) not in taken]
        for main in contents:
            if kind_of(main) in kinds and sum(each.kind == kind_of(main) for each in found) < _MOST_SEEN:
                found.append(Candidate(str(file), "found", main, _companions(main, contents, pool, kinds)))
    return found


def from_schema(crd: Object) -> list[Candidate]:
    """The smallest valid object first. A controller often needs more than its schema requires."""
    origin = f"the schema of {name_of(crd)}"
    objects = [edits.smallest_object(crd), edits.filled_object(crd), edits.filled_object(crd, with_blocks=True)]
    return [Candidate(origin, "schema", each) for each in {json.dumps(each): each for each in objects}.values()]


def in_namespace(value: Any, namespace: str) -> Any:
    """With the test's namespace filled in."""
    return json.loads(json.dumps(value).replace(OWN_NAMESPACE, namespace))


def _companions(
    main: Object, contents: list[Object], pool: list[Object], kinds: set[tuple[str, str]]
) -> tuple[Object, ...]:
    """The built-in objects of its file, and whatever it names, directly or not. Those that are named come first."""
    chosen = {title(each): each for each in contents if kind_of(each) not in kinds and each is not main}
    pending = [main]
    while pending:
        content = pending.pop(0)
        body = {key: part for key, part in content.items() if key != "metadata"}
        names = {holder[key] for _, holder, key in _texts_in(body)}
        for each in [*contents, *pool]:
            is_new = title(each) not in chosen and title(each) != title(main)
            # A namesake is more often another way to write the same example than something that it needs.
            is_namesake = name_of(each) == name_of(main) and each not in contents and each["kind"] not in names
            if is_new and name_of(each) in names and not is_namesake:
                chosen[title(each)] = each
                pending.append(each)
    wanted = [each for each in chosen.values() if each["kind"] not in _NO_COMPANIONS and name_of(each)]
    built_in = [each for each in wanted if kind_of(each) not in kinds]
    return (*built_in, *(each for each in reversed(wanted) if kind_of(each) in kinds))[-_MOST_COMPANIONS:]


def _texts_in(value: Any, name: str = "") -> Iterator[tuple[str, Any, str | int]]:
    """Each text: its field's name, the block or list that holds it, and its key or index there."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        field = key if isinstance(key, str) else name
        if isinstance(value[key], str):
            yield field, value, key
        yield from _texts_in(value[key], field)


def _stores_named_in(value: Any) -> Iterator[tuple[str, str, str]]:
    """The kind and name of each Secret and ConfigMap that is referred to, and the key if one is given."""
    if isinstance(value, list):
        for item in value:
            yield from _stores_named_in(item)
    elif isinstance(value, dict):
        for key, part in value.items():
            found = _NAMES_A_STORE.search(key)
            name = part.get("name") if isinstance(part, dict) else part
            if found and isinstance(name, str):
                kind = "Secret" if found[1].lower() == "secret" else "ConfigMap"
                yield kind, name, str(dig(part, "key") or "")
            yield from _stores_named_in(part)
