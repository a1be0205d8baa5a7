"""Reads a list of manifests as the tool for each would, for a cluster with a given version and kinds."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.api import manifests
from harness.api.discovery import CRDS, Resource
from harness.api.manifests import Document
from harness.errors import HarnessError
from harness.host.ledger import Ledger
from harness.rendering import kustomizations, omitting
from harness.rendering.charts import Chart
from harness.rendering.cluster_view import ClusterView, Lookups
from harness.rendering.sources import Helm, Inline, Kustomize, Source

__tracebackhide__ = True

DEFAULT_NAMESPACE = "default"  # for manifests that name none, as with kubectl
KUSTOMIZATIONS = kustomizations.FILE_NAMES
_ENABLE_HELM = "--enable-helm"

HelmRelease = tuple[str, str]  # its namespace and its name


@dataclass(frozen=True)
class Renderer:
    root: Path  # where relative paths start
    ledger: Ledger
    tool: Callable[[str], Path]
    version: str
    served: Sequence[Resource] = ()
    lookups: Lookups | None = None

    def read(
        self,
        sources: Sequence[Source],
        namespace: str = DEFAULT_NAMESPACE,
        omit: Sequence[str] = (),
        revisions: Mapping[HelmRelease, int] | None = None,
    ) -> list[Document]:
        """The objects in order, each in its namespace. A chart among `revisions` is rendered as an upgrade."""
        revisions = revisions or {}
        documents = self._read_all(sources, namespace, revisions)
        try:
            omitting.require_matches(documents, omit)
        except HarnessError:  # a chart has some objects only when it is installed, and others only when upgraded
            others = {each: 2 for each in self.helm_releases(sources, namespace) if each not in revisions}
            at_other_times = []
            with contextlib.suppress(HarnessError):  # an upgrade may insist on looking up what is not there yet
                at_other_times = self._read_all(sources, namespace, others)
            omitting.require_matches(documents + at_other_times, omit)
        return omitting.without(documents, omit)

    def helm_releases(self, sources: Sequence[Source], namespace: str) -> list[HelmRelease]:
        found = [self._chart(source, namespace) for source in sources if isinstance(source, Helm)]
        return [(chart.namespace, chart.name) for chart in found]

    def _read_all(
        self, sources: Sequence[Source], namespace: str, revisions: Mapping[HelmRelease, int]
    ) -> list[Document]:
        documents: list[Document] = []
        homes: list[str] = []
        for source in sources:
            kinds = [*self.served, *kinds_defined_by(documents)]
            earlier = [each.object for each in _placed(documents, homes, kinds)]
            view = ClusterView(self.version, kinds, earlier, self.lookups)
            if isinstance(source, Helm):
                chart = self._chart(source, namespace)
                part = _render(chart, view, revisions.get((chart.namespace, chart.name), 1))
                homes += [chart.namespace] * len(part)
            else:
                part = self._read_plain(source, view)
                homes += [namespace] * len(part)
            documents += part
        return _placed(documents, homes, [*self.served, *kinds_defined_by(documents)])

    def _read_plain(self, source: Source, view: ClusterView) -> list[Document]:
        if isinstance(source, Inline):
            return manifests.from_dict(json.loads(source.text), source.origin)
        if isinstance(source, Mapping):
            return manifests.from_dict(dict(source), "the dict")
        if isinstance(source, Kustomize):
            return self._build(source, view)
        assert not isinstance(source, Helm)
        path = self.root / source
        if _kustomization_folder(path):
            return self._build(Kustomize(source), view)
        if (path / "Chart.yaml").is_file():
            raise HarnessError(f"{path} is a Helm chart. Write Helm({os.fspath(source)!r}).")
        return manifests.load(path)

    def _chart(self, source: Helm, namespace: str) -> Chart:
        return Chart(source, self.root, namespace, self.ledger, self.tool("helm"))

    def _build(self, source: Kustomize, view: ClusterView) -> list[Document]:
        folder = _kustomization_folder(self.root / source.folder)
        if not folder:
            raise HarnessError(f"{self.root / source.folder} has no kustomization.yaml. Check the path.")
        kustomize, flags = self.tool("kustomize"), [flag for flag in source.flags if flag != _ENABLE_HELM]
        try:
            built = kustomizations.build(self.ledger, kustomize, folder, flags)
        except HarnessError as error:
            # Any base may hold a chart. Waiting until kustomize asks for Helm spares most users its download.
            if _ENABLE_HELM not in str(error):
                raise
            for_helm = [_ENABLE_HELM, f"--helm-command={self.tool('helm')}", f"--helm-kube-version={self.version}"]
            for_helm += [f"--helm-api-versions={api}" for api in view.apis]
            built = kustomizations.build(self.ledger, kustomize, folder, [*for_helm, *flags])
        return manifests.parse(built, f"the output of kustomize for {folder}")


def _render(chart: Chart, view: ClusterView, revision: int) -> list[Document]:
    """`helm install` creates `crds/` before it renders, so templates see them. Only a rendering tells which it has."""

    def render_with(own: list[Resource]) -> tuple[list[Document], list[Document]]:
        return chart.render(dataclasses.replace(view, kinds=[*view.kinds, *own]), revision)

    possible = kinds_defined_by(chart.possible_crds())
    crds, templated = render_with(possible)
    if set(kinds_defined_by(crds)) != set(possible):
        crds, templated = render_with(kinds_defined_by(crds))
    return crds + templated


def kinds_defined_by(documents: Iterable[Document]) -> list[Resource]:
    """What the server will serve once it has the CRDs among these."""
    kinds = []
    for document in documents:
        if document.object["kind"] != CRDS.kind:
            continue
        try:
            spec = document.object["spec"]
            plural, kind = spec["names"]["plural"], spec["names"]["kind"]
            for version in spec["versions"]:
                if version.get("served"):
                    kinds.append(Resource(spec["group"], version["name"], plural, kind, spec["scope"] == "Namespaced"))
        except (KeyError, TypeError, AttributeError):
            continue  # the server will say what is wrong with it
    return kinds


def _kustomization_folder(path: Path) -> Path | None:
    folder = path.parent if path.name in KUSTOMIZATIONS else path
    return folder if kustomizations.file_in(folder) else None


def _placed(documents: list[Document], homes: list[str], kinds: list[Resource]) -> list[Document]:
    """The objects with their namespaces written in, so that nobody need ask later where they go."""
    cluster_scoped = {(each.api_version, each.kind) for each in kinds if not each.namespaced}
    placed = []
    for document, home in zip(documents, homes, strict=True):
        content, meta = document.object, document.object["metadata"]
        if not meta.get("namespace") and (content["apiVersion"], content["kind"]) not in cluster_scoped:
            document = dataclasses.replace(document, object=content | {"metadata": meta | {"namespace": home}})
        placed.append(document)
    return placed
