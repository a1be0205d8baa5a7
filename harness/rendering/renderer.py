"""Reads a list of manifests as the tool for each would, for a cluster with a given version and kinds."""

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
from harness.host import processes
from harness.host.ledger import Ledger
from harness.rendering import charts, omitting
from harness.rendering.charts import Chart
from harness.rendering.sources import Helm, Inline, Kustomize, Source

__tracebackhide__ = True

DEFAULT_NAMESPACE = "default"  # for manifests that name none, as with kubectl
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_ENABLE_HELM = "--enable-helm"

HelmRelease = tuple[str, str]  # its namespace and its name


@dataclass(frozen=True)
class Renderer:
    root: Path  # where relative paths start
    ledger: Ledger
    tool: Callable[[str], Path]
    version: str
    served: Sequence[Resource] = ()

    def read(
        self,
        sources: Sequence[Source],
        namespace: str = DEFAULT_NAMESPACE,
        omit: Sequence[str] = (),
        upgrading: Sequence[HelmRelease] = (),
    ) -> list[Document]:
        """The objects in order, each in its namespace. A chart among `upgrading` is rendered as an upgrade."""
        documents = self._read_all(sources, namespace, upgrading)
        try:
            omitting.require_matches(documents, omit)
        except HarnessError:  # a chart has some objects only when it is installed, and others only when upgraded
            others = [each for each in self.helm_releases(sources, namespace) if each not in upgrading]
            omitting.require_matches(documents + self._read_all(sources, namespace, others), omit)
        return omitting.without(documents, omit)

    def helm_releases(self, sources: Sequence[Source], namespace: str) -> list[HelmRelease]:
        found = [self._chart(source, namespace) for source in sources if isinstance(source, Helm)]
        return [(chart.namespace, chart.name) for chart in found]

    def _read_all(self, sources: Sequence[Source], namespace: str, upgrading: Sequence[HelmRelease]) -> list[Document]:
        documents: list[Document] = []
        homes: list[str] = []
        for source in sources:
            kinds = [*self.served, *kinds_defined_by(documents)]
            if isinstance(source, Helm):
                chart = self._chart(source, namespace)
                part = self._render(chart, kinds, is_upgrade=(chart.namespace, chart.name) in upgrading)
                homes += [chart.namespace] * len(part)
            else:
                part = self._read_plain(source, kinds)
                homes += [namespace] * len(part)
            documents += part
        kinds = [*self.served, *kinds_defined_by(documents)]
        cluster_scoped = {(each.api_version, each.kind) for each in kinds if not each.namespaced}
        return [_placed(document, home, cluster_scoped) for document, home in zip(documents, homes, strict=True)]

    def _read_plain(self, source: Source, kinds: list[Resource]) -> list[Document]:
        if isinstance(source, Inline):
            return manifests.from_dict(json.loads(source.text), source.origin)
        if isinstance(source, Mapping):
            return manifests.from_dict(dict(source), "the dict")
        if isinstance(source, Kustomize):
            return self._build(source, kinds)
        assert not isinstance(source, Helm)
        path = self.root / source
        if _kustomization_folder(path):
            return self._build(Kustomize(source), kinds)
        if (path / "Chart.yaml").is_file():
            raise HarnessError(f"{path} is a Helm chart. Write Helm({os.fspath(source)!r}).")
        return manifests.load(path)

    def _chart(self, source: Helm, namespace: str) -> Chart:
        return Chart(source, self.root, namespace, self.ledger, self.tool("helm"))

    def _render(self, chart: Chart, kinds: list[Resource], *, is_upgrade: bool) -> list[Document]:
        crds, templated = chart.render(self.version, _apis(kinds), is_upgrade=is_upgrade)
        with_its_own = _apis([*kinds, *kinds_defined_by(crds)])
        if with_its_own != _apis(kinds):  # `helm install` creates `crds/` before it renders, so templates see them
            crds, templated = chart.render(self.version, with_its_own, is_upgrade=is_upgrade)
        return crds + templated

    def _build(self, source: Kustomize, kinds: list[Resource]) -> list[Document]:
        folder = _kustomization_folder(self.root / source.folder)
        if not folder:
            raise HarnessError(f"{self.root / source.folder} has no kustomization.yaml. Check the path.")
        try:
            built = self._run_kustomize(folder, [flag for flag in source.flags if flag != _ENABLE_HELM])
        except HarnessError as error:
            # Any base may hold a chart. Waiting until kustomize asks for Helm spares most users its download.
            if _ENABLE_HELM not in str(error):
                raise
            for_helm = [_ENABLE_HELM, f"--helm-command={self.tool('helm')}", f"--helm-kube-version={self.version}"]
            for_helm += [f"--helm-api-versions={api}" for api in sorted(_apis(kinds))]
            built = self._run_kustomize(folder, [*for_helm, *source.flags])
        return manifests.parse(built, f"the output of kustomize for {folder}")

    def _run_kustomize(self, folder: Path, flags: Sequence[str]) -> str:
        command: list[str | Path] = [self.tool("kustomize"), "build", folder, *flags]
        try:
            return processes.run(self.ledger, command, env=charts.environment())
        except HarnessError as error:  # its first line is the command, which may have every API in it
            cause = str(error).split("\n", 1)[-1]
            raise HarnessError(f"kustomize could not build {folder}: {cause}") from None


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


def _apis(kinds: list[Resource]) -> set[str]:
    """As `.Capabilities.APIVersions` has them."""
    return {each.api_version for each in kinds} | {f"{each.api_version}/{each.kind}" for each in kinds}


def _kustomization_folder(path: Path) -> Path | None:
    folder = path.parent if path.name in KUSTOMIZATIONS else path
    is_one = any((folder / name).is_file() for name in KUSTOMIZATIONS)
    return folder if is_one else None


def _placed(document: Document, namespace: str, cluster_scoped: set[tuple[str, str]]) -> Document:
    """The object with its namespace written in, so that nobody need ask later where it goes."""
    content = document.object
    if content["metadata"].get("namespace") or (content["apiVersion"], content["kind"]) in cluster_scoped:
        return document
    return dataclasses.replace(document, object=content | {"metadata": content["metadata"] | {"namespace": namespace}})
