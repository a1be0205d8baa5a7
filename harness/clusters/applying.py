"""Applies what `kubectl apply` would, on the server side, in an order in which each object finds what it needs."""

import functools
import json
from dataclasses import dataclass
from typing import Any

from harness.api import client_side
from harness.api.client import APPLY, MANAGER, Api, ApiError, Object
from harness.api.discovery import CRDS, Resource, UnknownKind
from harness.api.field_lines import place
from harness.api.manifests import Document
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.rendering.charts import Templated
from harness.timeline.recorder import PATIENCE
from harness.timeline.selection import Selection

__tracebackhide__ = True

_FIRST = (
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "PersistentVolume",
    "ResourceQuota",
    "LimitRange",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "Service",
)
# They send the server to a program that isn't running yet, so whatever came later could be refused.
LAST_KINDS = ("APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_SET_BY_THE_SERVER = ("managedFields", "resourceVersion", "uid", "creationTimestamp", "generation")
_OPTIONS = {"fieldManager": MANAGER, "fieldValidation": "Strict"}


@dataclass(frozen=True)
class Applied:
    resource: Resource
    namespace: str
    name: str
    uid: str
    revision: int

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace, self.name)


def apply_all(
    cluster: RunningCluster,
    documents: list[Document],
    namespace: str,
    into: list[Applied],
    api: Api | None = None,
    *,
    create: bool = False,
) -> list[Applied]:
    """Apply documents, and return them in their own order. `into` gains each at once, in case a later one fails.

    `api` is the client of whoever applies them, by default the harness. With `create`, one that exists is refused.
    """
    applied: dict[int, Applied] = {}
    order = sorted(range(len(documents)), key=lambda index: _rank(documents[index]))
    definitions = [index for index in order if documents[index].object["kind"] == CRDS.kind]
    names = (documents[index].object["metadata"].get("name") for index in definitions)
    cluster.recorder.catch_up_on(Selection(CRDS, "", name) for name in names if name)
    generations = {crd.uid: crd.object["metadata"]["generation"] for crd in cluster.recorder.timeline.live(CRDS)}
    for index in order:
        applied[index] = _apply(cluster, api or cluster.api, documents[index], namespace, create)
        into.append(applied[index])
        if definitions and index == definitions[-1]:
            _await_kinds(cluster, [(documents[each], applied[each]) for each in definitions], generations)
    return [applied[index] for index in range(len(documents))]


def _rank(document: Document) -> int:
    kind = document.object["kind"]
    return _FIRST.index(kind) if kind in _FIRST else len(_FIRST) + (kind in LAST_KINDS)


def _apply(cluster: RunningCluster, api: Api, document: Document, default_namespace: str, create: bool) -> Applied:
    content = _without_origin(document.object)
    if not create and not isinstance(document, Templated):
        content = _without_nulls(content)
    meta = content["metadata"]
    try:
        resource = cluster.recorder.resource(content["kind"], content["apiVersion"])
    except UnknownKind as error:
        raise HarnessError(f"{document.source}: {error}") from None
    namespace = (meta.get("namespace") or default_namespace) if resource.namespaced else ""
    cluster.recorder.prepare(resource, namespace, meta.get("name") or "")
    name, content = meta.get("name"), cluster.backend.add_ons.as_applied(content)
    if name and not create:
        request = _apply_either_way(cluster, api, resource.path(namespace), resource.path(namespace, name), content)
    else:
        request = api.exchange("POST", resource.path(namespace), content, **_OPTIONS)
    try:
        with cluster.backend.add_ons.making_way_for([content]):
            code, body = loop.run(request)
    except ApiError as error:
        if not error.code:  # no answer is no refusal, and no fault of the manifest's
            raise
        title = f"{resource.kind}/{name or meta.get('generateName', '')}"
        raise error.retold(f"{place(document, str(error))}: the server refused {title}: {error}") from None
    except Unsupported as error:
        raise Unsupported(f"{document.source}: {error}") from None
    stored = json.loads(body)["metadata"]
    applied = Applied(resource, namespace, stored["name"], stored["uid"], int(stored["resourceVersion"]))
    if code == 201:
        cluster.created.add(applied.uid)
    return applied


async def _apply_either_way(
    cluster: RunningCluster, api: Api, collection: str, path: str, content: Object
) -> tuple[int, bytes]:
    """Once on the client side, always so: the server would not remove what such an apply had set."""
    if path not in cluster.applied_client_side:
        try:
            return await api.exchange("PATCH", path, content, APPLY, force="true", **_OPTIONS)
        except ApiError as refusal:
            if not client_side.would_help(refusal):
                raise
    answer = await client_side.apply(api, collection, path, content)
    cluster.applied_client_side.add(path)
    return answer


def _without_origin(content: Object) -> Object:
    """A manifest of what `read` or `kubectl get` gave, whose resourceVersion would race with the next write."""
    meta = content["metadata"]
    if "managedFields" not in meta and not (meta.get("uid") and meta.get("creationTimestamp")):
        return content
    return content | {"metadata": {key: value for key, value in meta.items() if key not in _SET_BY_THE_SERVER}}


def _without_nulls(value: Any) -> Any:
    """To `kubectl apply`, a key with no value is not there. The server would refuse it, or read it as 0 or ""."""
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def _await_kinds(cluster: RunningCluster, crds: list[tuple[Document, Applied]], generations: dict[str, int]) -> None:
    """Established is not enough: clients find a kind through discovery, which follows a little later."""
    recorder = cluster.recorder
    recorder.catch_up_on(Selection(CRDS, "", crd.name) for _, crd in crds)
    for document, crd in crds:
        is_served = functools.partial(_is_served, cluster, document, crd)
        if not recorder.timeline.wait(is_served, PATIENCE, checked=False, poll=0.02):
            raise HarnessError(f"{document.source}: the server did not serve {crd.name} within {PATIENCE} s.")
        version = recorder.timeline.find(crd.uid, CRDS)
        if version and generations.get(crd.uid) not in (None, version.object["metadata"]["generation"]):
            recorder.relist(crd.name)


def _is_served(cluster: RunningCluster, document: Document, crd: Applied) -> bool:
    version = cluster.recorder.timeline.find(crd.uid, CRDS)
    conditions = {each["type"]: each for each in (version and version.object["status"].get("conditions")) or []}
    if conditions.get("NamesAccepted", {}).get("status") == "False":
        raise HarnessError(f"{document.source}: {crd.name}: {conditions['NamesAccepted'].get('message')}")
    return conditions.get("Established", {}).get("status") == "True" and cluster.serves_versions_of(document.object)
