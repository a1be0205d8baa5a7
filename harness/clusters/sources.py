"""Turns the entries of `manifests=` into documents."""

from collections.abc import Sequence
from pathlib import Path

from harness.api.manifests import Document
from harness.clusters import installing
from harness.clusters.running import RunningCluster
from harness.rendering.sources import Source


def read(cluster: RunningCluster, sources: Sequence[Source], start: Path) -> list[Document]:
    omit = cluster.config.omit if sources is cluster.config.manifests else ()
    return installing.renderer_for(cluster, start).read(sources, omit=omit)
