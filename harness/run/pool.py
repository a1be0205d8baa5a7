"""The clusters that one pytest process keeps, by the value of their configuration."""

from harness.clusters.config import ClusterConfig
from harness.clusters.kinds import CLUSTERS
from harness.clusters.protocol import Settings
from harness.errors import HarnessError
from harness.run.environment import Environment

__tracebackhide__ = True


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._environments: dict[ClusterConfig, Environment] = {}  # the most recently used is last
        # Two spare a suite that alternates between configurations; real nodes are too heavy for that.
        self._room = 2 if CLUSTERS[settings.cluster].is_light else 1

    def environment(self, config: ClusterConfig) -> Environment:
        if not isinstance(config, ClusterConfig):
            raise HarnessError(f"The cluster_config fixture must give a harness.ClusterConfig, not {config!r}.")
        environment = self._environments.pop(config, None)
        if environment and environment.is_broken:
            environment.close()
            environment = None
        if environment is None and len(self._environments) >= self._room:
            self._environments.pop(next(iter(self._environments))).close()
        self._environments[config] = environment or Environment(self._settings, config)
        return self._environments[config]

    def close(self) -> None:
        while self._environments:
            self._environments.popitem()[1].close(keep=True)
