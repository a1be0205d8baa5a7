"""A cluster that the user names. It is not ours to configure, restart or throw away."""

from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from harness.api import kubeconfigs
from harness.api.client import ApiError
from harness.api.discovery import NODES
from harness.api.endpoint import Endpoint
from harness.clusters.config import ClusterConfig
from harness.clusters.existing.guarded_api import ELSEWHERE, GuardedApi
from harness.clusters.existing.inventory import Inventory
from harness.clusters.protocol import Router, Settings
from harness.errors import HarnessError, Unsupported
from harness.host.certificates import Authority
from harness.host.ledger import Ledger
from harness.nodes.addons import AddOns
from harness.nodes.foreign import ForeignNodes
from harness.nodes.protocol import Nodes
from harness.nodes.real.machines import WayHome
from harness.timeline.recorder import Recorder

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class ExistingBackend:
    way_home = WayHome()

    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        assert settings.kubeconfig
        self._workers = settings.workers
        self._option, self._config = f"--harness-kubeconfig={settings.kubeconfig}", config
        for name in ("disable_controllers", "feature_gates", "api_server_flags", "storage", "load_balancers"):
            if getattr(config, name) != getattr(ClusterConfig(), name):
                raise Unsupported(f"ClusterConfig({name}=) can't be set on an existing cluster. {ELSEWHERE}")
        if config.manifests:
            self.require_own("ClusterConfig(manifests=)")
        self.kubeconfig = ledger.write_private("kubeconfig", kubeconfigs.current_context(settings.kubeconfig))
        try:
            endpoint = Endpoint.from_kubeconfig(self.kubeconfig)
        except (HarnessError, OSError) as error:
            cause = str(error).removeprefix(f"{self.kubeconfig} is not a usable kubeconfig: ")
            raise HarnessError(f"{self._option} is not usable: {cause}") from None
        self.authority = Authority()
        self.add_ons = AddOns(storage=False, load_balancers=False)  # it has its own, or none
        self.api = GuardedApi(endpoint, Inventory(ledger, self.kubeconfig))
        self.on_create = self.api.adopt

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        everything = {"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}}
        try:
            is_admin = self.api.call("POST", _REVIEWS, everything)["status"]["allowed"]
        except ApiError as error:
            raise HarnessError(f"{self._option}: {error}\nCheck that kubectl works with that file.") from None
        if not is_admin:
            raise HarnessError(f"{self._option}: its user is not cluster-admin, which installing a release takes.")
        wanted = self._config.nodes
        if wanted != ClusterConfig.nodes:  # the default asks for nothing in particular
            workers = {"labelSelector": "!node-role.kubernetes.io/control-plane", "limit": str(wanted + 1)}
            if len(self.api.call("GET", NODES.path(), **workers)["items"]) != wanted:
                raise Unsupported(f"ClusterConfig(nodes={wanted}) is not this cluster's number of workers. {ELSEWHERE}")

    def start_nodes(self, recorder: Recorder) -> Nodes:
        return ForeignNodes(self.api)

    def learn_kinds(self, *, admission_is_stale: bool) -> bool:
        return False

    def leave(self) -> NoReturn:
        raise Unsupported("An existing cluster is not the harness's to keep.")

    def close(self) -> None:
        self.api.close()

    def require_own(self, what: str) -> None:
        if self._workers > 1:
            raise Unsupported(
                f"On an existing cluster, {self._workers} xdist workers would fight over {what}. "
                "Run with -n 0, or give each its own cluster with --harness-cluster=embedded or kind."
            )

    def pod_host(self) -> NoReturn:
        raise Unsupported("an existing cluster can't load it")

    def route_services(self, router: Router) -> None:
        return None

    def export_logs(self, folder: Path) -> list[Path]:
        return []
