"""Whole objects and names that a CRD allows, for a kind that has no example, or whose example is too plain."""

import re

from harness.api.client import Object
from harness.api.validation import fits
from harness.faults.edit import NOT_EDITED
from harness.search.edits import values
from harness.search.edits.shapes import type_of

_NEEDED = re.compile(r"(image|version|replicas|size|port|name|schedule)$", re.IGNORECASE)
_LONGEST_NAME = 253
_LIMIT_IN_CEL = re.compile(r"(?:metadata\.name\.size\(\)|size\(self\.metadata\.name\)) *(<=?) *(\d+)")


def longest_name(crd: Object) -> str:
    """Empty if the kind's name is fixed. A webhook may allow less than the schema does."""
    schema = _stored_version(crd)["schema"]["openAPIV3Schema"]
    most = min(_LONGEST_NAME, _schema_of_name(schema).get("maxLength", _LONGEST_NAME))
    for rule in schema.get("x-kubernetes-validations", []):
        for sign, number in _LIMIT_IN_CEL.findall(rule["rule"]):
            most = min(most, int(number) - (sign == "<"))
    for length in range(most, 0, -1):  # a pattern may have a limit of its own
        name = "long".ljust(length, "g")[:length]
        if _is_allowed(name, schema):
            return name
    return ""


def dotted_name(crd: Object) -> str:
    """Empty if the kind allows none."""
    return "my.sample" if _is_allowed("my.sample", _stored_version(crd)["schema"]["openAPIV3Schema"]) else ""


def smallest_object(crd: Object) -> Object:
    """In the version that is stored."""
    version = _stored_version(crd)
    schema, kind = version["schema"]["openAPIV3Schema"], crd["spec"]["names"]["kind"]
    content: Object = {
        "apiVersion": f"{crd['spec']['group']}/{version['name']}",
        "kind": kind,
        "metadata": {"name": _fixed_name(schema) or _plain_name(schema)},
    }
    for name, part in schema.get("properties", {}).items():
        if name not in NOT_EDITED and (name == "spec" or name in values.required_by(schema)):
            content[name] = values.smallest(name, part)
    return content


def filled_object(crd: Object, *, with_blocks: bool = False) -> Object:
    """Also with what a workload can't do without, and maybe with each optional block at the top of its spec."""
    content = smallest_object(crd)
    spec = _stored_version(crd)["schema"]["openAPIV3Schema"].get("properties", {}).get("spec", {})
    for name, part in spec.get("properties", {}).items():
        is_block = type_of(part) == "object"
        is_wanted = with_blocks if is_block else _NEEDED.search(name)
        if (is_wanted or values.holds_a_pod(part)) and "default" not in part:
            content["spec"].setdefault(name, values.smallest(name, part))
    return content


def _fixed_name(schema: Object) -> str:
    """Some kinds allow one object, by a fixed name."""
    for rule in schema.get("x-kubernetes-validations", []):
        found = re.search(r"""metadata\.name *== *["']([-a-z0-9.]+)""", rule["rule"])
        if found:
            return found[1]
    return ""


def _plain_name(schema: Object) -> str:
    return "sample" if _is_allowed("sample", schema) else str(values.smallest("name", _schema_of_name(schema)))


def _is_allowed(name: str, schema: Object) -> bool:
    for rule in schema.get("x-kubernetes-validations", []):
        pattern = re.fullmatch(r"""self\.metadata\.name\.matches\(r?["']([^"']*)["']\)""", rule["rule"].strip())
        if pattern and not fits(name, {"pattern": pattern[1].replace("\\\\", "\\")}):
            return False
    return not _fixed_name(schema) and fits(name, _schema_of_name(schema))


def _schema_of_name(schema: Object) -> Object:
    return dict(schema.get("properties", {}).get("metadata", {}).get("properties", {}).get("name", {}))


def _stored_version(crd: Object) -> Object:
    served: list[Object] = [each for each in crd["spec"]["versions"] if each["served"]] or crd["spec"]["versions"]
    return max(served, key=lambda each: each["storage"])
