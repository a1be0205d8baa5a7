"""Everything that an xdist worker keeps for one ClusterConfig, and how it is brought up and down."""

import contextlib

from harness.api.discovery import NODES
from harness.clusters import cert_manager, sources
from harness.clusters.applying import apply_all
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Settings
from harness.clusters.site import BACKENDS, Site
from harness.clusters.webhook_configs import with_no_server
from harness.controllers.blueprint import DEFAULT_NAMESPACE
from harness.controllers.supervisor import Supervisor
from harness.host.ledger import Ledger

__tracebackhide__ = True


class Rig:
    def __init__(self, settings: Settings, config: ClusterConfig) -> None:
        with contextlib.ExitStack() as undo:
            ledger = Ledger()
            undo.callback(ledger.close)
            backend = BACKENDS[settings.cluster](settings, config, ledger)
            undo.callback(backend.close)
            self.site = Site(settings, config, ledger, backend)
            undo.callback(self.site.close)
            self.supervisor = Supervisor(self.site)
            undo.callback(self.supervisor.close)
            prerequisites = cert_manager.stand_in(self.site, sources.read(self.site, config.manifests, settings.root))
            if settings.cluster == "embedded":
                prerequisites = [with_no_server(each) for each in prerequisites]
            apply_all(self.site, prerequisites, DEFAULT_NAMESPACE, [])
            self.site.created.clear()  # they last as long as the cluster, so no release may prune them
            self.pristine_nodes = {node.name: node.object for node in self.site.recorder.timeline.live(NODES)}
            self._undo = undo.pop_all()

    @property
    def is_broken(self) -> bool:
        return bool(self.site.recorder.timeline.breakdown)

    def close(self) -> None:
        self._undo.close()
