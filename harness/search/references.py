"""The other objects that an object names. No schema marks a reference, so they are told by Kubernetes' conventions.

A wrong guess costs little: it supplies an object that nothing reads, and the search says that it did.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.api.client import Object
from harness.faults.edit import NOT_EDITED, FieldPath, path_text
from harness.project.objects import dig, items
from harness.search.edits import KubernetesTypes, schema_for
from harness.search.edits.shapes import part_of

BUILT_IN = ("Secret", "ConfigMap", "StorageClass", "ServiceAccount", "PriorityClass")
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")

_ENDING = re.compile(r"(key|target)?(ref|reference|selector)s?(name)?$|names?$")
_DESCRIBED = re.compile(r"\b(secret|config ?map)", re.IGNORECASE)
_DESCRIBED_AS_NAME = re.compile(r"name of (?:\w+ ){1,3}(secret|config ?map)\b", re.IGNORECASE)
_OF_TLS = re.compile(r"(\b(tls|ssl|ca)|Tls|Ssl|Ca)(?![a-z])|TLS|SSL|CA|[Cc]ert")
_EVERY_CLUSTER_HAS = re.compile(r"ServiceAccount/default|ConfigMap/kube-root-ca\.crt|PriorityClass/system-.*")


@dataclass(frozen=True)
class Reference:
    """One field's mention of another object."""

    kind: str
    name: str
    keys: tuple[str, ...]  # of a Secret or a ConfigMap: those that it names, or else the usual ones
    field: str
    namespace: str = ""

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


def named_by(content: Object, crds: Sequence[Object]) -> list[Reference]:
    """`crds` are the project's own. An optional reference is left out, since the object must do without it."""
    by_kind = {crd["spec"]["names"]["kind"]: crd for crd in crds}
    schema = schema_for(content, by_kind.pop(content["kind"], None), KubernetesTypes({}))
    body = {key: part for key, part in content.items() if key not in NOT_EDITED}
    found = []
    for path, value, holder, part in _fields(body, schema, ()):
        block = value if isinstance(value, dict) else holder
        name = value.get("name") if isinstance(value, dict) else value
        if not isinstance(name, str) or not NAME.fullmatch(name) or block.get("optional") is True:
            continue
        kind = _kind_named(path, value, part, list(by_kind))
        if kind and not _EVERY_CLUSTER_HAS.fullmatch(f"{kind}/{name}"):
            field = path_text(path)
            found.append(Reference(kind, name, _keys(kind, field, block), field, str(dig(value, "namespace") or "")))
    return found


def selected_labels(content: Object) -> tuple[str, Object]:
    """The field by which it selects pods, and the labels that those need. An object with a template makes its own."""
    spec = dig(content, "spec")
    if isinstance(spec, dict) and not any(key.lower().endswith("template") for key in spec):
        for key in ("selector", "podSelector", "workloadSelector", "labelSelector", "targetSelector"):
            selector = spec[key] if isinstance(spec.get(key), dict) else {}
            labels = dict(selector.get("matchLabels") or selector.get("labels") or {})
            for each in items(selector, "matchExpressions"):
                if each.get("operator") in ("In", "Exists"):
                    labels[each["key"]] = (each.get("values") or ["yes"])[0]
            labels = labels or selector
            if labels and all(isinstance(value, str) for value in labels.values()):
                return f"spec.{key}", labels
    return "", {}


def _fields(block: Object, schema: Object, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Object, Object]]:
    """Each field at any depth, or each of its items: its path, its value, the block that holds it, and its schema."""
    for key, value in block.items():
        part = part_of(schema, key, value) or {}
        places: list[tuple[FieldPath, Any]] = [((*path, key), value)]
        if isinstance(value, list):
            part = part | part.get("items", {})
            places = [((*path, key, index), item) for index, item in enumerate(value)]
        for place, item in places:
            yield place, item, block, part
            if isinstance(item, dict) and key != "metadata":
                yield from _fields(item, part, place)


def _kind_named(path: FieldPath, value: Any, schema: Object, own_kinds: list[str]) -> str:
    key = str(path[-2] if isinstance(path[-1], int) else path[-1]).lower()
    stem = _ENDING.sub("", key)
    is_block = isinstance(value, dict)
    if is_block and "spec" in value:  # a template of something to make
        return ""
    stated = (value.get("kind") or dig(schema, "properties", "kind", "default")) if is_block else None
    if stated:
        return str(stated) if stated in (*BUILT_IN, *WORKLOADS, *own_kinds) else ""
    if is_block and key in ("scaletargetref", "targetref", "workloadref"):
        return "Deployment"
    for kind in BUILT_IN:
        if stem.endswith((kind.lower(), f"{kind.lower()}s")):
            return kind
    if (stem != key or is_block) and not stem.startswith(("external", "remote")):
        for kind in sorted(own_kinds, key=len):
            if stem.endswith(kind.lower()) or (len(stem) > 3 and kind.lower().endswith(stem)):
                return kind
    is_selector = is_block and value.keys() <= {"name", "key", "namespace"} and len(schema.get("properties", ())) <= 4
    said = (_DESCRIBED if is_selector else _DESCRIBED_AS_NAME).search(schema.get("description", ""))
    if said and key not in ("name", "key", "namespace") and (is_selector or not is_block):
        return "Secret" if said[1].lower() == "secret" else "ConfigMap"
    return ""


def _keys(kind: str, field: str, block: Object) -> tuple[str, ...]:
    if kind not in ("Secret", "ConfigMap"):
        return ()
    keys = []
    for each in [block, *items(block, "items")]:
        for name, value in each.items():
            is_key = name in ("key", "file") or name.endswith("Key")
            if is_key and isinstance(value, str) and re.fullmatch(r"[-.\w]+", value):
                keys.append(value)
    if keys:
        return tuple(keys)
    if "pullsecret" in field.lower():
        return (".dockerconfigjson",)
    if _OF_TLS.search(field):
        return ("ca.crt", "tls.crt", "tls.key") if kind == "Secret" else ("ca.crt",)
    return ("username", "password") if kind == "Secret" else ()
