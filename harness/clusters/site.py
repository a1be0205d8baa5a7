"""A running cluster of any kind, with its recorder and nodes. An xdist worker keeps one from test to test."""

import functools
import json
import uuid
from collections.abc import Callable
from pathlib import Path

from harness.api.discovery import CRDS, NODES, Resource
from harness.api.schemas import Schemas
from harness.clusters.config import ClusterConfig
from harness.clusters.embedded import EmbeddedCluster
from harness.clusters.kind import KindBackend
from harness.clusters.protocol import Backend, Settings
from harness.errors import HarnessError
from harness.host import tools
from harness.host.ledger import Ledger
from harness.timeline.recorder import PATIENCE, Recorder

BACKENDS: dict[str, Callable[[Settings, ClusterConfig, Ledger], Backend]] = {
    "embedded": EmbeddedCluster,
    "kind": KindBackend,
}

_CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap", namespaced=True)
_COLLECTOR_NAMES = {"garbagecollector", "garbage-collector-controller"}


class Site:
    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger, backend: Backend) -> None:
        """Starts the cluster. The caller closes the backend and the ledger, also if this fails."""
        self.settings, self.config, self.ledger, self.backend = settings, config, ledger, backend
        self.api = backend.api
        self.recorder = Recorder(self.api)
        self.schemas = Schemas(self.api)
        self.created: set[str] = set()  # UIDs of what the harness made, and so may change or delete
        self.has_run_a_controller = False
        self._known_kinds: set[str] | None = None
        self._collector_is_up = False
        try:
            backend.start(self.recorder.break_down)
            self.recorder.discover()
            self.nodes = backend.start_nodes(self.recorder)
            self.recorder.catch_up(NODES)
        except BaseException:
            self.recorder.close()
            raise

    @functools.cached_property
    def version(self) -> str:
        return str(self.api.call("GET", "/version")["gitVersion"]).removeprefix("v")

    def tool(self, name: str) -> Path:
        return tools.find(name, self.settings.kubernetes)

    def close(self) -> None:
        self.nodes.close()
        self.recorder.close()

    def learn_kinds(self) -> None:
        """Tell the control plane of new CRDs, which it would otherwise take 30 s to notice."""
        self.recorder.catch_up(CRDS)
        kinds = {
            json.dumps([crd.uid, [version["name"] for version in crd.object["spec"]["versions"]]])
            for crd in self.recorder.timeline.live(CRDS)
        }
        if self._known_kinds is None or not kinds <= self._known_kinds:
            self._known_kinds, self._collector_is_up = kinds, False
            if self.backend.learn_kinds(admission_is_stale=self.has_run_a_controller):
                self.recorder.relist()

    def ready(self) -> None:
        """Return once the built-in controllers are at work. Put off until needed, so that CRDs can come first."""
        if self._known_kinds is None:
            self.learn_kinds()
        if not self._collector_is_up and not _COLLECTOR_NAMES & set(self.config.disable_controllers):
            self._await_collector()
        self._collector_is_up = True

    def _await_collector(self) -> None:
        """It removes an orphan only once it has read every kind, which no health check tells."""
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": str(uuid.uuid4())}
        orphan = {"metadata": {"generateName": "kube-harness-probe-", "ownerReferences": [owner]}}
        uid = self.api.call("POST", _CONFIG_MAPS.path("kube-system"), orphan)["metadata"]["uid"]
        timeline = self.recorder.timeline

        def is_collected() -> bool:
            if timeline.breakdown:
                raise HarnessError(timeline.breakdown)
            # The collector may be so quick that the watch begins after it.
            self.recorder.catch_up(_CONFIG_MAPS, "kube-system")
            version = timeline.find(uid, _CONFIG_MAPS)
            return version is None or version.deleted

        if not timeline.wait(is_collected, PATIENCE, checked=False):
            raise HarnessError(f"The cluster's garbage collector did not start within {PATIENCE} s.")
