"""A real control plane as four processes on loopback, with simulated nodes."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import NODES, PODS
from harness.api.endpoint import Endpoint
from harness.clusters.config import ClusterConfig
from harness.clusters.embedded import flags, head_start
from harness.clusters.embedded.control_plane import ControlPlane
from harness.clusters.embedded.egress import Egress
from harness.clusters.embedded.parts import API_SERVER, MANAGER, SCHEDULER
from harness.clusters.protocol import Router, Settings
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.host.ledger import Ledger
from harness.host.waiting import wait_until
from harness.nodes.addons import AddOns
from harness.nodes.protocol import Nodes
from harness.nodes.real.machines import WayHome
from harness.nodes.simulated.nodes import SimulatedNodes
from harness.timeline.recorder import PATIENCE, Recorder
from harness.versions import require_kubernetes

_ANSWER_PATIENCE = 10
_HOST_ENDPOINT = "192.0.2.1"  # endpoints may not be on loopback; this one is kept for examples, and never dialled
_READY = "/readyz"
# Two of the server's last steps begin by waiting a second. On saved data they then find nothing to do.
_READY_ON_SAVED_DATA = (
    "/readyz?exclude=poststarthook/rbac/bootstrap-roles"
    "&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"
)


class EmbeddedBackend:
    way_home = WayHome()
    on_create = None

    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        self._config, self._wanted = config, settings.named_kubernetes
        self._kept: Object = ledger.inherited.get("backend", {})
        self.plane = head_start.take(ledger) or ControlPlane(settings.kubernetes, config, ledger)
        self.kubeconfig, self.authority = self.plane.kubeconfig, self.plane.authority
        endpoint = Endpoint.with_token(self.plane.url, self.authority.certificate, self.plane.token)
        self.api = Api(endpoint, why_down=lambda: self.plane.parts.death)
        self.egress = Egress(self.api, ledger)
        self.add_ons = AddOns(storage=config.storage, load_balancers=config.load_balancers)

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        self.egress.open(on_breakdown)
        if self._kept:
            self._resume()
        else:
            self._boot()
            self.plane.spawn_scheduler()
        self.plane.parts.on_death = on_breakdown
        self.plane.parts.require_alive()

    def start_nodes(self, recorder: Recorder) -> Nodes:
        version = self.api.call("GET", "/version")["gitVersion"].removeprefix("v")
        require_kubernetes(self._wanted, version, str(self.plane.programs[API_SERVER]))
        nodes = SimulatedNodes(recorder, self._config.nodes, version, self.authority)
        self.egress.nodes = nodes
        self.add_ons.start(recorder)
        return nodes

    def learn_kinds(self, *, admission_is_stale: bool) -> bool:
        # Both read discovery when they start, and then only every 30 s.
        parts = self.plane.parts
        parts.kill(MANAGER)
        restart = admission_is_stale and self._config.strict_owners
        if restart:
            parts.kill(SCHEDULER)  # or it would back off for seconds before it watched again
            parts.kill(API_SERVER)
            self.plane.spawn_api_server()
        self._await(_READY)  # a controller manager that finds the server not quite ready waits a whole second
        if restart:
            self.plane.spawn_scheduler()
        self.plane.spawn_manager()
        return restart

    def require_own(self, what: str) -> None:
        pass

    def pod_host(self) -> NoReturn:
        raise Unsupported("simulated nodes run no images")

    def route_services(self, router: Router) -> str:
        self.egress.routers[:] = [router]
        return _HOST_ENDPOINT

    def export_logs(self, folder: Path) -> list[Path]:
        return []

    def leave(self) -> Object:
        # Simulated nodes end with this process. Left registered, they would turn NotReady and be tainted.
        self.api.call("DELETE", NODES.path())
        for namespace in {pod["metadata"]["namespace"] for pod in self.api.call("GET", PODS.path())["items"]}:
            self.api.call("DELETE", PODS.path(namespace), {"gracePeriodSeconds": 0})
        return {"port": self.plane.port, "parts": self.plane.parts.leave()}

    def close(self) -> None:
        self.egress.close()
        self.api.close()
        self.plane.parts.close()

    def _boot(self) -> None:
        self.plane.launch()
        if self.plane.is_from_copy:
            try:
                self._await(_READY_ON_SAVED_DATA)
                self._make_copy_our_own()
                return
            except HarnessError:  # if the copy is not at fault, the same goes wrong again
                self.plane.launch_without_copy()
        self._await(_READY)
        self.plane.save_copy()

    def _make_copy_our_own(self) -> None:
        # The server publishes the front proxy's authority. It would add ours to the saved one, and trust both.
        authority = (self.plane.ledger.folder / flags.FRONT_PROXY_AUTHORITY).read_text()
        path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
        self.api.call("PATCH", path, {"data": {"requestheader-client-ca-file": authority}}, fieldManager=API_SERVER)
        # It makes this Service just as it turns ready, so the copy may have one, with another server's port.
        service = "/api/v1/namespaces/default/services/kubernetes"
        if self.api.find(service):
            ports = [{"name": "https", "port": 443, "targetPort": self.plane.port}]
            self.api.call("PATCH", service, {"spec": {"ports": ports}}, fieldManager=API_SERVER)

    def _resume(self) -> None:
        self.plane.parts.adopt(self._kept["parts"])
        try:
            loop.run(asyncio.wait_for(self.api.exchange("GET", _READY), _ANSWER_PATIENCE))
        except (ApiError, TimeoutError):
            raise HarnessError(f"its {API_SERVER} was not ready") from None

    def _await(self, health_check: str) -> None:
        def passes() -> bool:
            self.plane.parts.require_alive()
            try:
                loop.run(self.api.exchange("GET", health_check))
            except ApiError:
                return False
            return True

        if not wait_until(passes, PATIENCE):
            raise HarnessError(f"{API_SERVER} was not ready in {PATIENCE} s. {self.plane.parts.tail(API_SERVER)}")
