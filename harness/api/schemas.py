"""Refuses a pattern that names a field which its kind lacks. With a typo, `never` would always pass."""

from harness.api.client import Api, Object
from harness.api.discovery import CRDS, PODS, Resource, suggest
from harness.errors import HarnessError

_METADATA = {"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
_ENVELOPE = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": _METADATA}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list, tuple),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
}


class Schemas:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._definitions: Object = {}
        self._built_in: dict[tuple[str, str, str], Object] = {}
        self._fetched: set[str] = set()

    def check(self, resource: Resource, crd: Object | None, pattern: Object) -> None:
        """`crd` defines the kind, if it is custom. It is read directly, since OpenAPI lags behind it."""
        if crd:
            if "metadata" in pattern or "spec" in pattern:
                self._fetch(PODS)  # for the definition of metadata
            version = next(each for each in crd["spec"]["versions"] if each["name"] == resource.version)
            schema = version["schema"]["openAPIV3Schema"] | {"x-kubernetes-embedded-resource": True}
        else:
            self._fetch(resource)
            schema = self._built_in.get((resource.group, resource.version, resource.kind), {})
        check_pattern(pattern, schema, self._definitions, resource.kind)

    def _fetch(self, resource: Resource) -> None:
        if resource.root in self._fetched:
            return
        document = self._api.find(f"/openapi/v3{resource.root}")
        if document is None and resource in (PODS, CRDS):
            raise HarnessError("The API server publishes no OpenAPI v3, so patterns cannot be checked.")
        definitions = document["components"]["schemas"] if document else {}
        self._definitions |= definitions
        for schema in definitions.values():
            for kind in schema.get("x-kubernetes-group-version-kind", []):
                self._built_in[kind["group"], kind["version"], kind["kind"]] = schema
        self._fetched.add(resource.root)


def check_pattern(pattern: object, schema: Object, definitions: Object, path: str) -> None:
    while reference := schema.get("allOf", [schema])[0].get("$ref"):
        schema = definitions.get(reference.rpartition("/")[2], {})
    allowed = _PYTHON_TYPES.get(schema.get("type", "")) if schema.get("format") != "int-or-string" else None
    if pattern is not None and allowed and not _is_instance(pattern, allowed):
        raise HarnessError(f"{path} is of type {schema['type']}, so the pattern's {pattern!r} can never match.")
    if isinstance(pattern, list | tuple):
        for item in pattern:
            check_pattern(item, schema.get("items", {}), definitions, f"{path}[]")
    elif isinstance(pattern, dict):
        for key, value in pattern.items():
            check_pattern(value, _field(schema, key, path), definitions, f"{path}.{key}")


def _is_instance(value: object, types: tuple[type, ...]) -> bool:
    return bool in types if isinstance(value, bool) else isinstance(value, types)


def _field(schema: Object, key: str, path: str) -> Object:
    fields: dict[str, Object] = schema.get("properties", {})
    if schema.get("x-kubernetes-embedded-resource"):
        fields = fields | _ENVELOPE
    if key in fields:
        return fields[key]
    others = schema.get("additionalProperties")
    if isinstance(others, dict):
        return others
    if others or schema.get("x-kubernetes-preserve-unknown-fields") or not fields:
        return {}
    hint = suggest(str(key), fields) or f" It has {', '.join(sorted(fields))}."
    raise HarnessError(f"{path} has no field {key!r}.{hint}")
