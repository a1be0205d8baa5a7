"""What the `kube` fixture gives: a fresh namespace, and an administrator's means to fill it."""

import builtins
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.api import manifests, names
from harness.api.client import Object
from harness.api.discovery import CRDS, NODES, PODS, Resource
from harness.api.manifests import Document
from harness.arguments import require, seconds
from harness.clusters import installing
from harness.clusters.applying import apply_all
from harness.errors import HarnessError
from harness.host.processes import Command
from harness.objects.collection import ALL_NAMESPACES, Collection, ListQuery
from harness.objects.handle import Handle
from harness.objects.node import Node
from harness.objects.outside import Outside
from harness.objects.pod import Pod
from harness.objects.pods import Pods
from harness.objects.subject import Context
from harness.rendering.sources import Helm, Kustomize

__tracebackhide__ = True

Manifest = Object | str | os.PathLike[str] | Helm | Kustomize
RunProgram = Callable[[Command, Mapping[str, str], Path, float], str]
_HANDLES: dict[Resource, type[Handle]] = {PODS: Pod, NODES: Node}
_WORKERS = {"node-role.kubernetes.io/control-plane": None}


class Kube:
    """The value of the `kube` fixture."""

    def __init__(
        self, context: Context, folder: Path, before_apply: Callable[[], None], run_program: RunProgram
    ) -> None:
        self._run_program = run_program
        self._before_apply = before_apply
        self._context, self._recording, self._folder = context, context.recording, folder

    def __repr__(self) -> str:
        return f"<Kube {self.namespace}>"

    @property
    def namespace(self) -> str:
        return self._recording.namespace

    def apply(self, manifest: Manifest) -> Handle:
        """Apply one object: a dict, YAML text, or a path from the test's folder."""
        return self._write("apply", [self._read_one("apply", manifest)], has_chart=isinstance(manifest, Helm))[0]

    def create(self, manifest: Manifest) -> Handle:
        """Create one object. If it exists already, that raises Refused."""
        return self._write("create", [self._read_one("create", manifest)], has_chart=False)[0]

    def apply_all(self, manifests: Manifest | builtins.list[Manifest]) -> builtins.list[Handle]:
        """Apply several objects, and return their handles in the order given."""
        parts = manifests if isinstance(manifests, builtins.list | tuple) else [manifests]
        if not parts:
            raise HarnessError("apply_all was given nothing to apply.")
        documents = [document for part in parts for document in self._read("apply", part)]
        return self._write("apply", documents, has_chart=any(isinstance(part, Helm) for part in parts))

    def get(self, kind: str, name: str, *, namespace: str | None = None) -> Handle:
        """A handle on an object, which need not exist yet. `kind` may be `Kind.group`."""
        resource = self._resource(kind)
        require("name", name, str)
        _require_namespace(namespace)
        problem = names.name_problem(name, resource.group, resource.plural)
        if problem:
            raise HarnessError(f"{problem}.")
        return self._handle(resource, namespace or self.namespace, name)

    def list(
        self,
        kind: str,
        labels: Mapping[str, str] | None = None,
        owner: Handle | None = None,
        *,
        namespace: str | None = None,
    ) -> Collection[Handle]:
        """The objects of a kind that have these labels, and descend from this owner at any depth.

        They are looked for in the owner's namespace, or else in the test's. `namespace="*"` is all namespaces.
        """
        if namespace != ALL_NAMESPACES:
            _require_namespace(namespace)
        resource = self._resource(kind)
        collection: type = Pods if resource == PODS else Collection
        query = ListQuery(self._context, resource, namespace, labels, owner)
        found: Collection[Handle] = collection(query, _HANDLES.get(resource, Handle))
        return found

    def pods(self, labels: Mapping[str, str] | None = None, owner: Handle | None = None) -> Pods:
        return Pods(ListQuery(self._context, self._resource(PODS.kind), None, labels, owner), Pod)

    def outside(self, host: str) -> Outside:
        """A host beyond the cluster, such as a cloud's API, for the test to play. It may be a glob."""
        self._recording.require_current()
        return Outside(self._context, host)

    def nodes(self) -> Collection[Node]:
        """The workers."""
        return Collection(ListQuery(self._context, self._resource(NODES.kind), None, _WORKERS), Node)

    def run(
        self,
        command: builtins.list[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> str:
        """Run a program against the cluster as the test, and return its standard output."""
        require("command", command, builtins.list[str | os.PathLike[str]], example='["kubectl", "get", "pods"]')
        require("env", env, dict[str, str] | None)
        require("cwd", cwd, str | os.PathLike | None)
        if not command:
            raise HarnessError("kube.run was given no program to run.")
        if "KUBECONFIG" in (env or {}):
            raise HarnessError("kube.run sets KUBECONFIG itself, so that it can record what the program writes.")
        folder = self._context.cluster.settings.root / (cwd or "")
        if not folder.is_dir():
            raise HarnessError(f"cwd: {folder} is not a folder.")
        limit = math.inf if timeout is None else seconds("timeout", timeout, zero=False)
        return self._run_program([os.fspath(word) for word in command], env or {}, folder, limit)

    def _resource(self, kind: str) -> Resource:
        require("kind", kind, str, example='"Deployment" or "Job.batch"')
        self._context.cluster.ready()
        return self._recording.recorder.resource(kind)

    def _handle(self, resource: Resource, namespace: str, name: str, uid: str = "") -> Handle:
        return _HANDLES.get(resource, Handle)(self._context, resource, namespace, name, uid)

    def _read_one(self, verb: str, manifest: Manifest) -> Document:
        documents = self._read(verb, manifest)
        if len(documents) > 1:
            raise HarnessError(f"{documents[-1].source}: {verb} takes one object, not several. Use apply_all.")
        if not documents:
            raise HarnessError(f"{manifest} holds no object to {verb}.")
        return documents[0]

    def _read(self, verb: str, manifest: Manifest) -> builtins.list[Document]:
        if isinstance(manifest, dict):
            return manifests.from_dict(manifest, f"the dict given to {verb}")
        if isinstance(manifest, str) and ("\n" in manifest or not manifest.strip()):
            return manifests.parse(_unindented(manifest), f"the text given to {verb}")
        if isinstance(manifest, str | os.PathLike | Helm | Kustomize):
            return installing.renderer_for(self._context.cluster, self._folder).read([manifest], self.namespace)
        raise HarnessError(
            f"{verb} takes a dict, YAML text, a path, a Helm or a Kustomize, not a {type(manifest).__name__}."
        )

    def _write(self, verb: str, documents: builtins.list[Document], *, has_chart: bool) -> builtins.list[Handle]:
        cluster, first = self._context.cluster, documents[0].object
        meta, more = first.get("metadata") or {}, len(documents) - 1
        title = f"{first['kind']}/{meta.get('name') or meta.get('generateName')}"
        self._recording.require_current()
        self._before_apply()
        with self._recording.timeline.step(f"{verb} {title}" + (f" and {more} more" if more else "")):
            has_crds = any(document.object["kind"] == CRDS.kind for document in documents)
            if not has_crds:
                cluster.ready()
            if has_chart:
                applied = installing.install(cluster, documents, [], self.namespace, api=self._recording.api)
            else:
                applied = apply_all(
                    cluster, documents, self.namespace, [], self._recording.api, create=verb == "create"
                )
            if has_crds:
                cluster.learn_kinds()
                cluster.ready()
            for each in applied:
                self._recording.recorder.reach(each.resource, each.revision, each.namespace, each.name)
        return [self._handle(each.resource, each.namespace, each.name, each.uid) for each in applied]


def _require_namespace(namespace: str | None) -> None:
    require("namespace", namespace, str | None)
    problem = names.namespace_problem(namespace) if namespace else ""
    if problem:
        raise HarnessError(f"{problem}.")


def _unindented(text: str) -> str:
    """YAML that is indented with the test's code. A `---` parts documents only at the very start of a line."""
    lines = text.split("\n")
    margins = []
    for line in lines:
        if line.strip() and not line.lstrip().startswith("#"):
            margins.append(len(line) - len(line.lstrip(" ")))
    margin = " " * min(margins, default=0)
    return "\n".join(line.removeprefix(margin) for line in lines)
