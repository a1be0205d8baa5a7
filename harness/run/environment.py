"""Everything that an xdist worker keeps for one ClusterConfig, and how it is brought up and down."""

import contextlib
import functools
import sys
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import NODES
from harness.api.endpoint import kubeconfig_text
from harness.clusters import installing
from harness.clusters.config import ClusterConfig
from harness.clusters.embedded import head_start
from harness.clusters.kinds import CLUSTERS
from harness.clusters.protocol import Settings
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.host.ledger import Ledger
from harness.host.ports import LOOPBACK
from harness.run import keeping
from harness.run.nodes import restore_nodes
from harness.run.pristine import Pristine
from harness.timeline.entries import TEST

__tracebackhide__ = True


class Environment:
    def __init__(self, settings: Settings, config: ClusterConfig) -> None:
        self.is_in_use = False  # from the start of a test until it has been cleaned up after
        self.judged_by: frozenset[str] = frozenset()  # the checks that the running controller has passed in every test
        self.keeper: keeping.Keeper | None = None
        self._key = keeping.key(settings, config) if settings.keep else None
        self._note: Object | None = None
        self._replaced = ""  # why the kept cluster would not do
        while True:
            ledger = head_start.ledger_for(config) or Ledger(kept_as=self._key)
            try:
                return self._bring_up(settings, config, ledger)
            except (HarnessError, OSError) as error:
                if not ledger.inherited:
                    raise
                self._replaced = str(error).partition("\n")[0].rstrip(".:")

    @property
    def is_broken(self) -> bool:
        return bool(self.cluster.recorder.timeline.breakdown)

    @functools.cached_property
    def test_kubeconfig(self) -> Path:
        """An administrator's way in through the proxy, so that what a program writes is known as the test's."""
        proxy, authority = self.supervisor.proxy, self.cluster.backend.authority
        url = f"https://{LOOPBACK}:{proxy.gate(TEST).port(LOOPBACK, authority)}"
        text = kubeconfig_text(url, authority.certificate, proxy.test_token)
        return self.cluster.ledger.write_private("test.kubeconfig", text)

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
            kind = CLUSTERS[settings.cluster]
            backend = kind.backend(settings, config, ledger)
            undo.callback(backend.close)
            self.cluster = kind.running(settings, config, ledger, backend)
            undo.callback(self.cluster.close)
            self.supervisor = Supervisor(self.cluster)
            undo.callback(self.supervisor.close)
            asked_for = installing.read_prerequisites(self.cluster)
            installing.explain_unserved_webhooks(self.cluster, asked_for)
            if not ledger.inherited:
                installing.install_prerequisites(self.cluster, asked_for)
                self.cluster.created.clear()  # they last as long as the cluster, so no release may prune them
            self.pristine_nodes = {node.name: node.object for node in self.cluster.recorder.timeline.live(NODES)}
            if settings.keep:
                self.keeper = keeping.Keeper(self.cluster, asked_for)
                self.pristine_nodes = self.keeper.nodes
                restore_nodes(self.cluster, self.pristine_nodes)
            self.pristine = Pristine(self.cluster)
            self.supervisor.installation.first_uids = self.pristine.uids()
            self._undo = undo.pop_all()
