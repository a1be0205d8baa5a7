"""Runs a controller as a host process, with a kubeconfig that holds its ServiceAccount's token."""

import copy
import dataclasses
import uuid
from collections.abc import Callable

from harness.api.manifests import Document
from harness.clusters.kind.backend import KindBackend
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import RenderedRelease
from harness.controllers.processes import leader_election
from harness.controllers.processes.credentials import kubeconfig_for
from harness.controllers.processes.placeholders import Placeholders
from harness.controllers.processes.pod_environment import pod_environment
from harness.controllers.webhooks.on_host import HostWebhooks
from harness.host.fixed_ports import FixedPorts
from harness.host.ports import LOOPBACK
from harness.host.processes import Process, direct_environment
from harness.proxy.server import Proxy

_STOP_GRACE = 10


class HostRunner:
    def __init__(self, cluster: RunningCluster, proxy: Proxy, rendered: RenderedRelease) -> None:
        self._cluster, self._rendered = cluster, rendered
        self._url = f"https://{LOOPBACK}:{proxy.port(LOOPBACK, cluster.backend.authority)}"
        self._kubeconfig = cluster.ledger.folder / f"controller-{uuid.uuid4().hex[:8]}.kubeconfig"
        self._fill = Placeholders(str(self._kubeconfig)).fill
        self._process: Process | None = None
        self._launcher = leader_election.launcher(cluster.ledger, rendered)
        address = cluster.backend.way_home.dial if isinstance(cluster.backend, KindBackend) else LOOPBACK
        self._webhooks = HostWebhooks(cluster, rendered, address, self._fill)
        self._ports = FixedPorts(self._webhooks.fixed_ports, "Free it, or give the controller {port:webhook}.")
        self.has_fixed_ports = bool(self._webhooks.fixed_ports)

    def documents(self) -> list[Document]:
        deployment = self._rendered.deployment
        return [_at_zero(each) if each is deployment else each for each in self._webhooks.documents]

    def start(self, on_death: Callable[[str], None]) -> None:
        cluster, release = self._cluster, self._rendered.release
        cluster.ledger.write_private(self._kubeconfig.name, kubeconfig_for(cluster, self._rendered, self._url))
        self._ports.take()
        self._process = Process(
            cluster.ledger,
            [self._webhooks.relocate(self._fill(str(word))) for word in release.command or ()],
            output=lambda line: cluster.recorder.timeline.log(line),
            env=self._environment(),
            cwd=cluster.settings.root,
            on_exit=lambda process: on_death(leader_election.explain(process.obituary())),
            launcher=self._launcher,
        )

    def await_ready(self) -> None:
        pass

    def stop(self) -> None:
        if self._process:
            self._process.stop(_STOP_GRACE)
        self._ports.give_back()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        self._ports.give_back()

    def tail(self) -> str:
        return self._process.tail() if self._process else ""

    def _environment(self) -> dict[str, str]:
        deployment = self._rendered.deployment
        own = pod_environment(deployment.object, self._cluster.api.find) if deployment else {}
        own |= {name: self._fill(value) for name, value in self._rendered.release.env.items()}
        own = {name: self._webhooks.relocate(value) for name, value in own.items()}
        defaults = direct_environment() | {"PYTHONUNBUFFERED": "1"} | self._webhooks.env
        return defaults | own | self._cluster.ledger.brand | {"KUBECONFIG": str(self._kubeconfig)}


def _at_zero(deployment: Document) -> Document:
    content = copy.deepcopy(deployment.object)
    content.setdefault("spec", {})["replicas"] = 0
    return dataclasses.replace(deployment, object=content)
