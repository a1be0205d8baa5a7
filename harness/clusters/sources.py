"""Turns the entries of `manifests=` into documents. Kustomize is run, never imitated."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.api import manifests
from harness.api.manifests import Document
from harness.clusters.site import Site
from harness.host import processes

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read(site: Site, sources: Iterable[str | os.PathLike[str]], start: Path) -> list[Document]:
    return [document for source in sources for document in _read_one(site, start / source)]


def _read_one(site: Site, path: Path) -> list[Document]:
    folder = path.parent if path.name in _KUSTOMIZATIONS and path.is_file() else path
    if any((folder / name).is_file() for name in _KUSTOMIZATIONS):
        built = processes.run(site.ledger, [site.tool("kustomize"), "build", folder])
        return manifests.parse(built, f"the output of kustomize for {folder}")
    return manifests.load(path)
