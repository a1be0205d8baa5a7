"""Small CRDs and their parts."""

TEXT, COUNT, SWITCH = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
MAP = {"type": "object", "additionalProperties": TEXT}


def block(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(item):
    return {"type": "array", "items": item}


def with_rules(schema, *rules):
    return schema | {"x-kubernetes-validations": [{"rule": each} if isinstance(each, str) else each for each in rules]}


def crd(kind, schema):
    plural = f"{kind.lower()}s"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.test.example"},
        "spec": {"group": "test.example", "scope": "Namespaced", "names": names, "versions": [version]},
    }


def thing(kind, name, namespace=None, /, **spec):
    meta = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1" if kind == "Secret" else "test.example/v1", "kind": kind, "metadata": meta, "spec": spec}
