"""What the `kube` fixture gives: a fresh namespace, and an administrator's means to fill it."""

import builtins
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.api import manifests
from harness.api.client import Object
from harness.api.discovery import CRDS, NODES, PODS, Resource
from harness.api.manifests import Document
from harness.clusters import installing
from harness.clusters.applying import apply_all
from harness.errors import HarnessError
from harness.objects.collection import Collection
from harness.objects.handle import Handle
from harness.objects.node import Node
from harness.objects.pod import Pod
from harness.objects.pods import Pods
from harness.objects.subject import Context
from harness.rendering.sources import Helm, Kustomize

__tracebackhide__ = True

Manifest = Object | str | os.PathLike[str] | Helm | Kustomize
_HANDLES: dict[Resource, type[Handle]] = {PODS: Pod, NODES: Node}
_WORKERS = {"node-role.kubernetes.io/control-plane": None}


class Kube:
    def __init__(self, context: Context, folder: Path, before_apply: Callable[[], None]) -> None:
        self._before_apply = before_apply
        self._context, self._recording, self._folder = context, context.recording, folder

    def __repr__(self) -> str:
        return f"<Kube {self.namespace}>"

    @property
    def namespace(self) -> str:
        return self._recording.namespace

    def apply(self, manifest: Manifest) -> Handle:
        """Apply one object: a dict, YAML text, or a path from the test's folder."""
        documents = self._read(manifest)
        if len(documents) != 1:
            raise HarnessError(f"{documents[-1].source}: apply takes one object, not several. Use apply_all.")
        return self._apply(documents, has_chart=isinstance(manifest, Helm))[0]

    def apply_all(self, manifests: Manifest | builtins.list[Manifest]) -> builtins.list[Handle]:
        """Apply several objects, and return their handles in the order given."""
        parts = manifests if isinstance(manifests, builtins.list | tuple) else [manifests]
        if not parts:
            raise HarnessError("apply_all was given nothing to apply.")
        documents = [document for part in parts for document in self._read(part)]
        return self._apply(documents, has_chart=any(isinstance(part, Helm) for part in parts))

    def get(self, kind: str, name: str, *, namespace: str | None = None) -> Handle:
        """A handle on an object, which need not exist yet. `kind` may be `Kind.group`."""
        if not isinstance(name, str) or not name or "/" in name:
            raise HarnessError(f"{name!r} is not the name of an object.")
        handle = self._handle(self._resource(kind), namespace or self.namespace, name)
        handle._look()
        return handle

    def list(
        self,
        kind: str,
        labels: Mapping[str, str] | None = None,
        owner: Handle | None = None,
        *,
        namespace: str | None = None,
    ) -> Collection[Handle]:
        """The objects of a kind that have these labels, and descend from this owner at any depth."""
        resource = self._resource(kind)
        collection: type = Pods if resource == PODS else Collection
        member = _HANDLES.get(resource, Handle)
        found: Collection[Handle] = collection(
            self._context, resource, namespace or self.namespace, member, labels, owner
        )
        return found

    def pods(self, labels: Mapping[str, str] | None = None, owner: Handle | None = None) -> Pods:
        return Pods(self._context, self._resource(PODS.kind), self.namespace, Pod, labels, owner)

    def nodes(self) -> Collection[Node]:
        """The workers."""
        return Collection(self._context, self._resource(NODES.kind), "", Node, _WORKERS)

    def _resource(self, kind: str) -> Resource:
        self._context.cluster.ready()
        return self._recording.recorder.resource(kind)

    def _handle(self, resource: Resource, namespace: str, name: str, uid: str = "") -> Handle:
        return _HANDLES.get(resource, Handle)(self._context, resource, namespace, name, uid)

    def _read(self, manifest: Manifest) -> builtins.list[Document]:
        if isinstance(manifest, dict):
            return manifests.from_dict(manifest, "the dict given to apply")
        if isinstance(manifest, str) and ("\n" in manifest or not manifest.strip()):
            return manifests.parse(manifest, "the text given to apply")
        if isinstance(manifest, str | os.PathLike | Helm | Kustomize):
            return installing.renderer_for(self._context.cluster, self._folder).read([manifest], self.namespace)
        raise HarnessError(
            f"apply takes a dict, YAML text, a path, Helm(chart) or Kustomize(folder), not a {type(manifest).__name__}."
        )

    def _apply(self, documents: builtins.list[Document], *, has_chart: bool) -> builtins.list[Handle]:
        cluster, first = self._context.cluster, documents[0].object
        meta, more = first.get("metadata") or {}, len(documents) - 1
        title = f"{first['kind']}/{meta.get('name') or meta.get('generateName')}"
        self._recording.require_current()
        self._before_apply()
        with self._recording.timeline.step(f"apply {title}" + (f" and {more} more" if more else "")):
            has_crds = any(document.object["kind"] == CRDS.kind for document in documents)
            if not has_crds:
                cluster.ready()
            if has_chart:
                applied = installing.install(cluster, documents, [], self.namespace, api=self._recording.api)
            else:
                applied = apply_all(cluster, documents, self.namespace, [], self._recording.api)
            if has_crds:
                cluster.learn_kinds()
                cluster.ready()
            for each in applied:
                self._recording.recorder.reach(each.resource, each.revision, each.namespace, each.name)
        return [self._handle(each.resource, each.namespace, each.name, each.uid) for each in applied]
