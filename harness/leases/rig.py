"""Everything that an xdist worker keeps for one ClusterConfig, and how it is brought up and down."""

import contextlib
import sys

from harness.api.client import Object
from harness.api.discovery import NODES
from harness.clusters import cert_manager, sources
from harness.clusters.applying import apply_all
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Settings
from harness.clusters.shared_site import SharedSite
from harness.clusters.site import BACKENDS, Site
from harness.clusters.webhook_configs import with_no_server
from harness.controllers.blueprint import DEFAULT_NAMESPACE
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host.ledger import Ledger
from harness.leases import keeping
from harness.leases.cleanup import restore_nodes

__tracebackhide__ = True


class Rig:
    def __init__(self, settings: Settings, config: ClusterConfig) -> None:
        self.is_in_use = False  # from the start of a test until it has been cleaned up after
        self.keeper: keeping.Keeper | None = None
        self._key = keeping.key(settings, config) if settings.keep else None
        self._note: Object | None = None
        self._replaced = ""  # why the kept cluster would not do
        while True:
            ledger = Ledger(kept_as=self._key)
            try:
                return self._bring_up(settings, config, ledger)
            except (HarnessError, OSError) as error:
                if not ledger.inherited:
                    raise
                self._replaced = str(error).partition("\n")[0].rstrip(".:")

    @property
    def is_broken(self) -> bool:
        return bool(self.site.recorder.timeline.breakdown)

    def close(self, *, keep: bool = False) -> None:
        """`keep` spares the cluster if the run asked for that, and it is in good order."""
        with self._undo:
            if keep and self.keeper and not self.is_broken and not self.is_in_use:
                try:
                    self._note = self.keeper.pack_up(self.supervisor, self._replaced)
                except HarnessError as error:
                    print(f"\nkube-harness: the cluster is not kept. {error}", file=sys.stderr)

    def _bring_up(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        with contextlib.ExitStack() as undo:
            undo.callback(lambda: ledger.keep(self._key, self._note) if self._key and self._note else ledger.close())
            backend = BACKENDS[settings.cluster](settings, config, ledger)
            undo.callback(backend.close)
            self.site = (SharedSite if settings.cluster == "existing" else Site)(settings, config, ledger, backend)
            undo.callback(self.site.close)
            self.supervisor = Supervisor(self.site)
            undo.callback(self.supervisor.close)
            asked_for = sources.read(self.site, config.manifests, settings.root)
            if not ledger.inherited:
                prerequisites = cert_manager.stand_in(self.site, asked_for)
                if settings.cluster == "embedded":
                    prerequisites = [with_no_server(each) for each in prerequisites]
                apply_all(self.site, prerequisites, DEFAULT_NAMESPACE, [])
                self.site.created.clear()  # they last as long as the cluster, so no release may prune them
            self.pristine_nodes = {node.name: node.object for node in self.site.recorder.timeline.live(NODES)}
            if settings.keep:
                self.keeper = keeping.Keeper(self.site, asked_for)
                self.pristine_nodes = self.keeper.nodes
                restore_nodes(self.site, self.pristine_nodes)
            self._undo = undo.pop_all()
