"""The objects that are made before a sample: those of the project's files, and stand-ins for the rest that it names.

The tests that `explore` writes are meant to be committed, so they never spell out a Secret. They call `object_from` or
`stand_in_secret`, which are public for that reason.
"""

import datetime
import functools
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.api import manifests
from harness.api.client import Object
from harness.arguments import require
from harness.errors import HarnessError
from harness.faults.edit import WORD
from harness.nodes.addons.default_class import PROVISIONER
from harness.project.objects import dig, name_of, title
from harness.search import references
from harness.search.edits import made_up
from harness.search.references import WORKLOADS, Reference

_SECRET_TYPES = {"kubernetes.io/tls": {"tls.crt", "tls.key"}, "kubernetes.io/dockerconfigjson": {".dockerconfigjson"}}


@dataclass(frozen=True)
class Companion:
    """An object that a sample needs beside it."""

    content: Object
    file: Path | None = None  # where it was read
    supplied: str = ""  # for a stand-in, a sentence that says so

    def with_keys_of(self, other: "Companion") -> "Companion":
        """For two stand-ins of one name."""
        part = "stringData" if self.content["kind"] == "Secret" else "data"
        keys = other.content.get(part, {}) | self.content.get(part, {})
        return replace(self, content=self.content | {part: keys}) if keys else self

    def source(self, folder: Path) -> str:
        """For a Secret, a Python expression that gives it to a test in this folder, and holds none of its values."""
        if self.content["kind"] != "Secret":
            return ""
        namespace = dig(self.content, "metadata", "namespace")
        more = f", namespace={namespace!r}" if namespace and references.NAME.fullmatch(namespace) else ""
        if not self.file:
            return f"harness.stand_in_secret({name_of(self.content)!r}, {list(self.content['stringData'])!r}{more})"
        path = os.path.relpath(self.file.resolve(), folder.resolve())
        return f"harness.object_from(Path(__file__).parent / {path!r}, {title(self.content)!r}{more})"


def object_from(file: str | os.PathLike[str], name: str, *, namespace: str | None = None) -> Object:
    """One object of a file, such as "Secret/login", to be applied in the test's namespace or in the one given."""
    require("file", file, str | os.PathLike)
    require("name", name, str, example='"Secret/login"')
    require("namespace", namespace, str | None)
    by_title = {title(each.object): each.object for each in manifests.load(Path(file))}
    if name not in by_title:
        raise HarnessError(f"{file} has no {name}. Name one of these: {', '.join(by_title)}.")
    return moved(by_title[name], namespace)


def stand_in_secret(name: str, keys: Sequence[str], *, namespace: str | None = None) -> Object:
    """A Secret with a made-up value for each key, the same each time. A key such as tls.crt gets a real certificate."""
    require("name", name, str)
    require("keys", keys, list[str], example='["password"]')
    require("namespace", namespace, str | None)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": _data(keys)}
    for sort, required in _SECRET_TYPES.items():
        if required <= set(keys):
            secret["type"] = sort
    return moved(secret, namespace)


def moved(content: Object, namespace: str | None) -> Object:
    """As a new object, without what a server or another namespace has left on it."""
    old = content.get("metadata") or {}
    meta = {"name": old.get("name") or f"{old.get('generateName', '')}sample"}
    meta |= {key: old[key] for key in ("labels", "annotations") if old.get(key)}
    if namespace:
        meta["namespace"] = namespace
    return {key: part for key, part in content.items() if key != "status"} | {"metadata": meta}


def stand_ins(
    content: Object, crds: Sequence[Object], but: Iterable[str] = (), examples: Sequence[Object] = ()
) -> list[Companion]:
    """One for each object that this one names, each after what it names in turn.

    `but` has the titles of what is there already, and of what the controller makes. A parent of one of the project's
    kinds is a copy of the first of `examples` that has its kind, or else comes from its schema.
    """
    taken = {*but, title(content)}
    named = references.named_by(content, crds)
    found: list[Companion] = []
    for reference in named:
        if reference.title not in taken:
            keys = list(dict.fromkeys(key for each in named if each.title == reference.title for key in each.keys))
            namespace = reference.namespace or dig(content, "metadata", "namespace")
            made = moved(_stand_in(reference, keys, crds, examples), namespace)
            with_keys = f" with the key{'s' * (len(keys) > 1)} {', '.join(keys)}" if keys else ""
            why = f"which {title(content)} names in {reference.field}"
            if reference.kind not in WORKLOADS:
                found += stand_ins(made, crds, taken, examples)
            found.append(Companion(made, supplied=f"Supplied a made-up {reference.title}{with_keys}, {why}."))
            taken.update(title(each.content) for each in found)

    field, labels = references.selected_labels(content)
    if labels and not any(each.partition("/")[0] in (*WORKLOADS, "ReplicaSet", "Job", "Pod") for each in taken):
        made = moved(_workload("Deployment", f"{WORD}-workload", labels), dig(content, "metadata", "namespace"))
        why = f"whose pods {title(content)} selects in {field}"
        found.append(Companion(made, supplied=f"Supplied a made-up {title(made)}, {why}."))
    return found


def _stand_in(reference: Reference, keys: list[str], crds: Sequence[Object], examples: Sequence[Object]) -> Object:
    kind, name = reference.kind, reference.name
    if kind == "Secret":
        return stand_in_secret(name, keys)
    if kind in WORKLOADS:
        return _workload(kind, name, {"app": name[:63].rstrip("-.")})
    bodies: dict[str, Object] = {
        "ConfigMap": {"data": _data(keys)},
        "ServiceAccount": {},
        "PriorityClass": {"apiVersion": "scheduling.k8s.io/v1", "value": 1},
        "StorageClass": {"apiVersion": "storage.k8s.io/v1", "provisioner": PROVISIONER, "allowVolumeExpansion": True},
    }
    if kind not in bodies:
        crd = next(each for each in crds if each["spec"]["names"]["kind"] == kind)
        of_the_kind = [each for each in examples if each["kind"] == kind]
        bodies[kind] = of_the_kind[0] if of_the_kind else made_up.filled_object(crd)
    return {"apiVersion": "v1", "kind": kind} | bodies[kind] | {"metadata": {"name": name}}


def _workload(kind: str, name: str, labels: Object) -> Object:
    resources = {"requests": {"cpu": "10m", "memory": "16Mi"}}  # an autoscaler needs them
    container = {"name": "main", "image": "registry.k8s.io/pause:3.10", "resources": resources}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}


def _data(keys: Iterable[str]) -> dict[str, str]:
    data = {}
    for key in keys:
        if key.endswith((".key", "key.pem")):
            data[key] = _certificate_and_key()[1]
        elif key.endswith((".crt", ".pem", "cert")) or key == "ca":
            data[key] = _certificate_and_key()[0]
        elif key.endswith("json"):
            data[key] = json.dumps({"auths": {}} if key == ".dockerconfigjson" else {})
        else:
            data[key] = f"made-up-{key}"
    return data


@functools.cache
def _certificate_and_key() -> tuple[str, str]:
    """Its own authority. It is the same in every process, or a child with its hash would differ between two runs."""
    key = ec.derive_private_key(2**200, ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=kube-harness stand-in")
    start, end = datetime.datetime(2020, 1, 1), datetime.datetime(2099, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    certificate = builder.sign(key, hashes.SHA256(), ecdsa_deterministic=True)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return certificate.public_bytes(pem).decode(), private.decode()
