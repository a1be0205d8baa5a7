"""A release's admission configurations, which are in place only while a test has the controller.

With nobody to answer them they would refuse the next installation, and the clean-up after a test.
"""

from harness.api.manifests import Document
from harness.clusters.applying import Applied, apply_all
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import client_configs, is_admission
from harness.controllers.install.rendered import DEFAULT_NAMESPACE
from harness.controllers.webhooks.probe import WebhookProbe

__tracebackhide__ = True


class Webhooks:
    def __init__(self, cluster: RunningCluster, documents: list[Document]) -> None:
        self._cluster = cluster
        self.probe = WebhookProbe(cluster, documents)
        self.other_documents = [each for each in documents if not is_admission(each.object)]
        self.converts = any(client_configs(each.object) for each in self.other_documents)
        self._documents = [each for each in documents if is_admission(each.object)] + self.probe.documents()
        self._applied: list[Applied] = []

    def put_in_place(self, into: list[Applied]) -> None:
        if len(self._own()) < len(self._documents):
            self._applied = apply_all(self._cluster, self._documents, DEFAULT_NAMESPACE, into)

    def lift(self) -> None:
        if own := self._own():
            remove(self._cluster, own, patience=0)
            self.probe.await_removal()

    def _own(self) -> list[Applied]:
        return [each for each in self._applied if each.uid in self._cluster.created]
