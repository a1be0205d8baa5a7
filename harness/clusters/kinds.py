"""The kinds of cluster, by the name that --harness-cluster gives. Nothing else asks which one it has."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.clusters.config import ClusterConfig
from harness.clusters.embedded.backend import EmbeddedBackend
from harness.clusters.existing.backend import ExistingBackend
from harness.clusters.existing.running import ExistingCluster
from harness.clusters.kind.backend import KindBackend
from harness.clusters.protocol import Backend, Settings
from harness.clusters.running import RunningCluster
from harness.host.ledger import Ledger


@dataclass(frozen=True)
class ClusterKind:
    backend: Callable[[Settings, ClusterConfig, Ledger], Backend]
    running: type[RunningCluster] = RunningCluster
    is_light: bool = False  # a machine can run several at once


CLUSTERS = {
    "embedded": ClusterKind(EmbeddedBackend, is_light=True),
    "kind": ClusterKind(KindBackend),
    "existing": ClusterKind(ExistingBackend, ExistingCluster),
}
