"""Runs a controller as a host process, with a kubeconfig that holds its ServiceAccount's token."""

import copy
import dataclasses
import uuid
from collections.abc import Callable

from harness.api.manifests import Document
from harness.clusters.kind import KindBackend
from harness.clusters.site import Site
from harness.controllers import leader_election
from harness.controllers.blueprint import Blueprint
from harness.controllers.credentials import kubeconfig_for
from harness.controllers.host_webhooks import HostWebhooks
from harness.controllers.placeholders import Placeholders
from harness.controllers.pod_environment import pod_environment
from harness.host.fixed_ports import FixedPorts
from harness.host.ports import LOOPBACK
from harness.host.processes import Process, direct_environment
from harness.proxy.server import Proxy

_STOP_GRACE = 10


class HostRunner:
    def __init__(self, site: Site, proxy: Proxy, blueprint: Blueprint) -> None:
        self._site, self._blueprint = site, blueprint
        self._url = f"https://{LOOPBACK}:{proxy.port(LOOPBACK, site.backend.authority)}"
        self._kubeconfig = site.ledger.folder / f"controller-{uuid.uuid4().hex[:8]}.kubeconfig"
        self._fill = Placeholders(str(self._kubeconfig)).fill
        self._process: Process | None = None
        self._launcher = leader_election.launcher(site.ledger, blueprint)
        address = site.backend.way_home.dial if isinstance(site.backend, KindBackend) else LOOPBACK
        self._webhooks = HostWebhooks(site, blueprint, address, self._fill)
        self._ports = FixedPorts(self._webhooks.fixed_ports, "Free it, or give the controller {port:webhook}.")
        self.has_fixed_ports = bool(self._webhooks.fixed_ports)

    def documents(self) -> list[Document]:
        deployment = self._blueprint.deployment
        return [_at_zero(each) if each is deployment else each for each in self._webhooks.documents]

    def start(self, on_death: Callable[[str], None]) -> None:
        site, release = self._site, self._blueprint.release
        site.ledger.write_private(self._kubeconfig.name, kubeconfig_for(site, self._blueprint, self._url))
        self._ports.take()
        self._process = Process(
            site.ledger,
            [self._webhooks.relocate(self._fill(str(word))) for word in release.command or ()],
            output=lambda line: site.recorder.timeline.log(line),
            env=self._environment(),
            cwd=site.settings.root,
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
        deployment = self._blueprint.deployment
        own = pod_environment(deployment.object, self._site.api.find) if deployment else {}
        own |= {name: self._fill(value) for name, value in self._blueprint.release.env.items()}
        own = {name: self._webhooks.relocate(value) for name, value in own.items()}
        defaults = direct_environment() | {"PYTHONUNBUFFERED": "1"} | self._webhooks.env
        return defaults | own | self._site.ledger.brand | {"KUBECONFIG": str(self._kubeconfig)}


def _at_zero(deployment: Document) -> Document:
    content = copy.deepcopy(deployment.object)
    content.setdefault("spec", {})["replicas"] = 0
    return dataclasses.replace(deployment, object=content)
