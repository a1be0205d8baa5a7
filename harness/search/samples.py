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
from harness.project import samples
from harness.project.objects import dig, group_of, name_of, title
from harness.project.tree import MANIFEST_NAME, Tree
from harness.search.companions import Companion, moved, stand_ins
from harness.search.edits import made_up
from harness.search.references import NAME

OWN_NAMESPACE = "<the test's namespace>"

_MOST_COMPANIONS = 12
_MOST_SEEN = 60  # files of one kind that are read
_NO_COMPANIONS = (CRDS.kind, NAMESPACES.kind, "Kustomization", "Component")
_NAMES_A_NAMESPACE = re.compile(r"namespace(name)?s?$", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    """An object that may serve as a sample. No server has seen it yet."""

    origin: str
    source: Literal["given", "found", "schema"]
    main: Object
    companions: tuple[Companion, ...] = ()

    @property
    def kind(self) -> tuple[str, str]:
        return kind_of(self.main)

    @property
    def objects(self) -> list[Object]:
        """In the order in which they are made."""
        return [*(each.content for each in self.companions), self.main]

    def __str__(self) -> str:
        return f"{title(self.main)} from {self.origin}"

    @property
    def is_placeholder(self) -> bool:
        """As a scaffold leaves it."""
        return "spec" in self.main and self.main["spec"] in (None, {}, {"foo": "bar"})

    def placed(self, namespace: str) -> "Candidate":
        """With each object in this namespace, and each field that named their old ones naming it too."""
        originals = copy.deepcopy(self.objects)
        old = {dig(each, "metadata", "namespace") or "default" for each in originals}
        objects = [moved(each, None if namespace == OWN_NAMESPACE else namespace) for each in originals]
        for content in objects:
            if content.get("spec", {}) is None:
                content["spec"] = {}
            for name, holder, key in _texts_in(content):
                if _NAMES_A_NAMESPACE.search(name) and holder[key] in old:
                    holder[key] = namespace
        companions = [replace(each, content=content) for each, content in zip(self.companions, objects, strict=False)]
        return replace(self, main=objects[-1], companions=tuple(companions))

    def namespaces(self) -> list[str]:
        """Those that its objects are in or name, but for the test's own."""
        found = []
        for name, holder, key in _texts_in(self.objects):
            if _NAMES_A_NAMESPACE.search(name) and NAME.fullmatch(holder[key]) and "." not in holder[key]:
                found.append(holder[key])
        return list(dict.fromkeys(found))

    def with_stand_ins(
        self, crds: Sequence[Object], but: Iterable[str] = (), examples: Sequence[Object] = ()
    ) -> "Candidate":
        """With one for each object that it or a parent names, and that it doesn't come with. See `stand_ins`."""
        taken = {*but, *map(title, self.objects)}
        companions = []
        for companion in [*self.companions, Companion(self.main)]:
            is_acted_on = companion.content is self.main or kind_of(companion.content) in map(kind_of_crd, crds)
            made = stand_ins(companion.content, crds, taken, examples) if is_acted_on else []
            taken.update(title(each.content) for each in made)
            companions += [*made, companion]
        return replace(self, companions=tuple(companions[:-1]))


def kind_of(content: Object) -> tuple[str, str]:
    return group_of(content), str(content["kind"])


def kind_of_crd(crd: Object) -> tuple[str, str]:
    return crd["spec"]["group"], crd["spec"]["names"]["kind"]


def read(paths: Sequence[Path]) -> list[Companion]:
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
    return [Companion(each.object, file) for file in files for each in manifests.load(file)]


def given(paths: Sequence[Path], kinds: set[tuple[str, str]]) -> list[Candidate]:
    """Each object of one of the controller's kinds. Where there is none, the last of each file."""
    pool = read(paths)
    mains = [each for each in pool if kind_of(each.content) in kinds]
    last_of_each_file = {each.file: each for each in pool}
    found = []
    for main in mains or last_of_each_file.values():
        found.append(Candidate(str(main.file), "given", main.content, _companions(main, pool, kinds)))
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
        near = sorted(neighbours, key=lambda other: other.parent != file.parent)[:_MOST_SEEN]
        pool = []
        for other in dict.fromkeys([file, *near]):
            pool += [Companion(each, root / other) for each in tree.objects(other) if title(each) not in taken]
        for main in pool:
            kind = kind_of(main.content)
            if main.file == root / file and kind in kinds and sum(each.kind == kind for each in found) < _MOST_SEEN:
                found.append(Candidate(str(file), "found", main.content, _companions(main, pool, kinds)))
    return found


def from_schema(crd: Object) -> list[Candidate]:
    """The smallest valid object first. A controller often needs more than its schema requires."""
    origin = f"the schema of {name_of(crd)}"
    objects = [made_up.smallest_object(crd), made_up.filled_object(crd), made_up.filled_object(crd, with_blocks=True)]
    return [Candidate(origin, "schema", each) for each in {json.dumps(each): each for each in objects}.values()]


def in_namespace(value: Any, namespace: str) -> Any:
    """With the test's namespace filled in."""
    return json.loads(json.dumps(value).replace(OWN_NAMESPACE, namespace))


def _companions(main: Companion, pool: list[Companion], kinds: set[tuple[str, str]]) -> tuple[Companion, ...]:
    """The built-in objects of its file, and whatever it names, directly or not. Those that are named come first."""
    beside = [each for each in pool if each.file == main.file and each is not main]
    chosen = {title(each.content): each for each in beside if kind_of(each.content) not in kinds}
    pending = [main.content]
    while pending:
        body = {key: part for key, part in pending.pop(0).items() if key != "metadata"}
        names = {holder[key] for _, holder, key in _texts_in(body)}
        for each in [*beside, *pool]:
            content = each.content
            is_new = title(content) not in chosen and title(content) != title(main.content)
            # A namesake is more often another way to write the same example than something that it needs.
            is_namesake = name_of(content) == name_of(main.content) and each.file != main.file
            if is_new and name_of(content) in names and (content["kind"] in names or not is_namesake):
                chosen[title(content)] = each
                pending.append(content)
    wanted = [each for each in chosen.values() if each.content["kind"] not in _NO_COMPANIONS and name_of(each.content)]
    built_in = [each for each in wanted if kind_of(each.content) not in kinds]
    return (*built_in, *(each for each in reversed(wanted) if kind_of(each.content) in kinds))[-_MOST_COMPANIONS:]


def _texts_in(value: Any, name: str = "") -> Iterator[tuple[str, Any, str | int]]:
    """Each text: its field's name, the block or list that holds it, and its key or index there."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        field = key if isinstance(key, str) else name
        if isinstance(value[key], str):
            yield field, value, key
        yield from _texts_in(value[key], field)
