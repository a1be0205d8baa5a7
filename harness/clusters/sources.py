"""Turns the entries of `manifests=` into documents. Kustomize and Helm are run, never imitated."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.api import manifests
from harness.api.manifests import Document
from harness.clusters import helm
from harness.clusters.running import RunningCluster
from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read(cluster: RunningCluster, sources: Iterable[str | os.PathLike[str] | helm.Helm], start: Path) -> list[Document]:
    return [document for source in sources for document in _read_one(cluster, source, start)]


def kustomize(folder: Path, ledger: Ledger, program: Path) -> list[Document]:
    built = processes.run(ledger, [program, "build", folder])
    return manifests.parse(built, f"the output of kustomize for {folder}")


def _read_one(cluster: RunningCluster, source: str | os.PathLike[str] | helm.Helm, start: Path) -> list[Document]:
    if isinstance(source, helm.Helm):
        served = cluster.recorder.discovery.served
        apis = {api for each in served for api in (each.api_version, f"{each.api_version}/{each.kind}")}
        return helm.render(source, start, cluster.ledger, cluster.tool("helm"), cluster.version, sorted(apis))
    if not isinstance(source, str | os.PathLike):
        raise HarnessError(f"A manifest here is a path or a Helm(chart), not a {type(source).__name__}.")
    path = start / source
    folder = path.parent if path.name in KUSTOMIZATIONS and path.is_file() else path
    if any((folder / name).is_file() for name in KUSTOMIZATIONS):
        return kustomize(folder, cluster.ledger, cluster.tool("kustomize"))
    if (path / "Chart.yaml").is_file():
        raise HarnessError(f"{path} is a Helm chart. Write Helm({os.fspath(source)!r}).")
    return manifests.load(path)
