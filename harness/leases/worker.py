"""The clusters that one pytest process keeps, by the value of their configuration."""

from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Settings
from harness.errors import HarnessError
from harness.leases.rig import Rig

__tracebackhide__ = True


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rigs: dict[ClusterConfig, Rig] = {}  # the most recently used is last
        # Two spare a suite that alternates between configurations; real nodes are too heavy for that.
        self._room = 2 if settings.cluster == "embedded" else 1

    def rig(self, config: ClusterConfig) -> Rig:
        if not isinstance(config, ClusterConfig):
            raise HarnessError(f"The cluster_config fixture must give a harness.ClusterConfig, not {config!r}.")
        rig = self._rigs.pop(config, None)
        if rig and rig.is_broken:
            rig.close()
            rig = None
        if rig is None and len(self._rigs) >= self._room:
            self._rigs.pop(next(iter(self._rigs))).close()
        self._rigs[config] = rig or Rig(self._settings, config)
        return self._rigs[config]

    def close(self) -> None:
        while self._rigs:
            self._rigs.popitem()[1].close(keep=True)
