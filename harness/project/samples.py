"""The project's own examples of its custom resources, as far as they can be told to be valid without a server."""

import copy
import json
import re
from dataclasses import dataclass
from pathlib import Path

from jsonschema.exceptions import UnknownType

from harness.api import validation
from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.project import objects
from harness.project.objects import dig, group_of, items, of_kind, title
from harness.project.tree import Tree, oddness, remoteness

_MEANT_TO_FAIL = re.compile(r"bad|invalid|illegal|broken|wrong|fail|error|assert|patch")
_PLAIN = re.compile(r"minimal|simple|basic|hello|quick|minimum|default")
_REFERS = re.compile(r'\w(Ref|Reference|ecretName)"')
_PLACEHOLDER = re.compile(r'\$\{|\{\{|<\w[-\w ]*>|"\$[A-Z][A-Z0-9_]*"')


@dataclass
class Example:
    """One of the project's own custom resources, last after the objects that came with it."""

    file: Path
    objects: list[Object]
    is_as_written: bool  # if not, its namespace was changed or some objects were left out


def find(tree: Tree, installed: list[Object], namespace: str | None) -> list[Example]:
    """`namespace` is the only one that the controller watches, if it doesn't watch them all."""
    crds = {objects.kind_defined_by(crd): crd for crd in installed if objects.is_whole_crd(crd)}
    if not crds:
        return []
    taken = {title(each) for each in installed}
    ranked = []
    for file in tree.manifests_with("|".join(re.escape(str(kind)) for _, kind in crds)):
        contents = [] if _MEANT_TO_FAIL.search(file.stem.lower().replace("failover", "")) else tree.objects(file)
        own = [each for each in contents if (group_of(each), each["kind"]) in crds]
        if not own or of_kind(contents, CRDS.kind) or title(own[0]) in taken:
            continue
        crd = crds[group_of(own[0]), own[0]["kind"]]
        served = {str(each.get("name")): each for each in items(crd, "spec", "versions") if each.get("served")}
        version = served.get(own[0]["apiVersion"].rpartition("/")[2])
        if version and _is_filled_in(own[0], objects.table(version, "schema", "openAPIV3Schema")):
            sample = _sample(file, own[0], contents, namespace if crd["spec"].get("scope") == "Namespaced" else None)
            ranked.append((_rank(sample, version), sample))
    return [sample for _, sample in sorted(ranked, key=lambda each: each[0])]


def _sample(file: Path, main: Object, contents: list[Object], namespace: str | None) -> Example:
    chosen = copy.deepcopy([*of_kind(contents, "Secret", "ConfigMap", "ServiceAccount"), main])
    for content in chosen:
        content["metadata"].pop("namespace", None)
        if namespace:
            content["metadata"]["namespace"] = namespace
    return Example(file, chosen, is_as_written=chosen == contents)


def _rank(sample: Example, version: Object) -> tuple[bool, bool, bool, int, bool, int, int]:
    """A kind with no status may be a mere setting, and one that refers to other objects may wait for them."""
    main = sample.objects[-1]
    text = json.dumps(main)
    return (
        remoteness(sample.file) == 2,
        dig(version, "subresources", "status") is None,
        bool(_REFERS.search(text)) and len(sample.objects) == 1,
        oddness(sample.file),
        not (_PLAIN.search(sample.file.as_posix()) or "samples" in sample.file.parts),
        _qualifiers(sample.file, main),
        len(text),
    )


def _qualifiers(file: Path, content: Object) -> int:
    """How many words of its name tell of a special case, as two do in `job.existing-cluster.yaml`."""
    own = f"{content['apiVersion']} {content['kind']} sample example manifest".lower()
    return sum(word not in own and not _PLAIN.fullmatch(word) for word in re.findall(r"[a-z0-9]+", file.stem.lower()))


def _is_filled_in(content: Object, schema: Object) -> bool:
    """A scaffold's own sample has no spec, or one with a field that has since gone."""
    if "spec" in content and content["spec"] is None:
        return False
    rest = {key: value for key, value in content.items() if key not in ("apiVersion", "kind", "metadata")}
    try:
        is_valid = validation.fits(content, schema | {validation.IS_RESOURCE: True})
    except (UnknownType, TypeError, AttributeError):  # the schema itself is wrong, which is for the server to say
        is_valid = True
    return is_valid and not _PLACEHOLDER.search(json.dumps(rest))
