"""Finds Kubernetes' own types in a CRD, which never names them: it has a copy of their fields, or no schema at all.

The types come from the server's OpenAPI, so they are those of the version under test.
"""

from typing import Any

from harness.api.client import Object
from harness.api.validation import IS_INT_OR_STRING, IS_OPEN, fits
from harness.faults.edit import NOT_EDITED

NEEDED = "x-needed"  # our own note of what Kubernetes requires of a block that a user may give in part

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Service", "PersistentVolumeClaim", "Pod")
_SPECS = tuple(f"{kind}Spec" for kind in _WORKLOADS)
# What a block with no schema may be. Where two fit, the first counts.
_USUAL = ("PodTemplateSpec", *_SPECS, *_WORKLOADS, "Container", "ResourceRequirements", "Affinity", "ObjectMeta")
_QUANTITY = r"^[0-9.]+([KMGTPE]i|[numkMGTPE])?$"


class KubernetesTypes:
    """The built-in types, each as the schema that a CRD would have for it."""

    PATHS = ("/openapi/v3/api/v1", "/openapi/v3/apis/apps/v1", "/openapi/v3/apis/batch/v1")

    def __init__(self, definitions: Object) -> None:
        """`definitions` are the `components.schemas` of the documents at PATHS, together."""
        self._definitions = {name.rpartition(".")[2]: each for name, each in definitions.items()}
        self._schemas: dict[str, Object] = {}
        self._originals: dict[frozenset[str], str] = {}

    def named(self, name: str) -> Object:
        """Empty if there is no such type."""
        if name not in self._schemas:
            self._schemas[name] = {}  # in case it holds itself
            self._schemas[name] = self._converted(name)
        return self._schemas[name]

    def recognised(self, schema: Object) -> Object | None:
        """If it is a copy of one of them, the schema with the choices of each field, which a copy leaves out."""
        own = frozenset(schema.get("properties", ())) - {*NOT_EDITED, "spec"}
        if own not in self._originals:
            self._originals[own] = self._nearest(own)
        if not self._originals[own]:
            return None
        fields = dict(schema["properties"])
        for name, original in self.named(self._originals[own])["properties"].items():
            if "enum" in original and name in fields:
                fields[name] = {"enum": original["enum"]} | fields[name]
        return schema | {"properties": fields}

    def guess(self, field: str, value: Any) -> Object | None:
        """The type of a block with no schema, by its name or else by what it holds, which must fit either way."""
        words = field.replace("[]", "").split(".")
        ending = "".join(words[1:]).lower().replace("overrides", "").replace("override", "")
        endings = (ending, f"{ending}spec", ending.replace("template", ""), ending.replace("template", "") + "spec")
        guesses = []
        if isinstance(value, dict) and isinstance(value.get("kind"), str):
            guesses.append(self.named(value["kind"]))
        for text in endings:
            guesses += [self.named(name) for name in _USUAL if text.endswith(name.lower())]
        for holder in ("PodSpec", "Container", "StatefulSetSpec"):
            guesses.append(self.named(holder).get("properties", {}).get(words[-1], {}))
        if _names_in(value) > 2:  # fewer would fit by chance
            guesses += map(self.named, _USUAL)
        for schema in guesses:
            schema = schema.get("items", schema) if field.endswith("[]") else schema
            if schema.get("type") in ("object", "array") and (value is None or fits(value, schema)):
                return schema
        return None

    def _nearest(self, own: frozenset[str]) -> str:
        """By its fields' names. A CRD may be some versions ahead or behind, so they needn't all agree."""
        distances = {}
        for name, definition in self._definitions.items():
            fields = definition.get("properties", {})
            if len(own.intersection(fields)) >= max(2, 0.8 * len(own), 0.5 * len(fields)):
                distances[name] = len(own.symmetric_difference(fields))
        return min(distances, key=distances.__getitem__, default="")

    def _converted(self, name: str) -> Object:
        if name == "Quantity":
            return {IS_INT_OR_STRING: True, "pattern": _QUANTITY}
        if name == "IntOrString":
            return {IS_INT_OR_STRING: True}
        schema = self._inlined(self._definitions.get(name, {}))
        if name == "ObjectMeta" and schema:
            schema["properties"] = {key: schema["properties"][key] for key in ("name", "labels", "annotations")}
        if name.endswith("Spec") and "required" in schema:  # such a block is mostly laid over the controller's own
            schema[NEEDED] = schema.pop("required")
        return schema

    def _inlined(self, definition: Object) -> Object:
        reference = (definition.get("allOf") or [definition])[0].get("$ref")
        if reference:
            return self.named(reference.rpartition(".")[2])
        schema = dict(definition)
        if not schema.get("default"):  # Go's zero value
            schema.pop("default", None)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                schema[key] = self._inlined(schema[key])
        if "properties" in schema:
            schema["properties"] = {key: self._inlined(part) for key, part in schema["properties"].items()}
        return schema


def schema_for(content: Object, crd: Object | None, types: KubernetesTypes) -> Object:
    """That of the object's own version."""
    for version in crd["spec"]["versions"] if crd else []:
        if version["name"] == content["apiVersion"].rpartition("/")[2]:
            return dict(version["schema"]["openAPIV3Schema"])
    is_built_in = "." not in content["apiVersion"]
    return (is_built_in and types.named(content["kind"])) or schema_of(content)


def schema_of(value: Any) -> Object:
    """For what has no schema, the sample itself is all that there is to go by."""
    if isinstance(value, dict):
        return {"type": "object", IS_OPEN: True}
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0] if value else "")}
    return {"type": {bool: "boolean", int: "integer", float: "number"}.get(type(value), "string")}


def type_of(schema: Object) -> str:
    return "int-or-string" if schema.get(IS_INT_OR_STRING) else str(schema.get("type", "object"))


def part_of(schema: Object, key: str, value: Any = None) -> Object | None:
    """The schema of one field of a block or a map. None if there may be no such field."""
    part = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
    if isinstance(part, dict):
        is_untyped = "type" not in part and not part.get(IS_INT_OR_STRING)
        return schema_of(value) if is_untyped and value is not None else part
    return schema_of(value) if part or schema.get(IS_OPEN) else None


def _names_in(value: Any) -> int:
    if isinstance(value, dict):
        return len(value) + sum(map(_names_in, value.values()))
    return sum(map(_names_in, value)) if isinstance(value, list) else 0
