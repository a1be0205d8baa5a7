"""What the rest of the harness needs from a cluster, whichever kind it is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.api.client import Api, Object
from harness.host.certificates import Authority
from harness.nodes.addons import AddOns
from harness.nodes.protocol import Nodes
from harness.nodes.real.machines import WayHome
from harness.timeline.recorder import Recorder
from harness.versions import DEFAULT_KUBERNETES


@dataclass(frozen=True)
class Settings:
    """The run's options."""

    root: Path
    cluster: str = "embedded"
    kubernetes: str = DEFAULT_KUBERNETES
    timeout: float = 30
    node_image: str | None = None
    kind_config: Path | None = None
    keep: bool = False
    kubeconfig: Path | None = None
    workers: int = 1
    cover: Path | None = None
    named_kubernetes: str | None = None  # None if `kubernetes` is only the default


# Given a Service and one of its ports, the port at `way_home` that serves it, or None. It is called on the loop.
Router = Callable[[Object, int], int | None]


class PodHost(Protocol):
    """What a cluster does for a controller that runs as an image."""

    def load_image(self, image: str) -> str:
        """Put one of this machine's images on the nodes, and return its name there."""

    def signal_pod(self, uid: str, signal: str) -> None:
        """Signal the containers of a pod on the control plane's node."""


class Backend(Protocol):
    """Made with (settings, config, ledger). What it starts goes in the ledger first."""

    @property
    def api(self) -> Api: ...

    @property
    def kubeconfig(self) -> Path: ...

    @property
    def authority(self) -> Authority:
        """Signs the proxy's certificate."""

    @property
    def add_ons(self) -> AddOns:
        """Storage and load balancers, which start with the nodes."""

    @property
    def way_home(self) -> WayHome:
        """How the API server, and any pod, reaches a server on this machine."""

    @property
    def on_create(self) -> Callable[[str], Awaitable[None]] | None:
        """Must hear the path of each object that a controller creates, where not all is the harness's own."""

    def require_own(self, what: str) -> None:
        """Raise Unsupported if other xdist workers share this cluster, and would fight over `what`."""

    def pod_host(self) -> PodHost:
        """Raises Unsupported, with the bare cause, if this cluster can't run an image of ours."""

    def route_services(self, router: Router) -> str | None:
        """Let Services lead to this machine. Returns the address for their endpoints, or None if they can't."""

    def export_logs(self, folder: Path) -> list[Path]:
        """Write what helps with a failed test under `folder`, and return the folders that it made."""

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        """Return once the API server is ready. `on_breakdown` hears if a part of the cluster dies later."""

    def start_nodes(self, recorder: Recorder) -> Nodes: ...

    def learn_kinds(self, *, admission_is_stale: bool) -> bool:
        """Make the control plane know every CRD now, instead of within 30 s.

        The garbage collector always needs telling. Owner admission does once a controller has used it.
        This is called at least once before the first test, and need not wait for the collector.
        Returns whether the API server was restarted.
        """

    def leave(self) -> Object:
        """Prepare to run on without us. A later backend finds the result in `ledger.inherited["backend"]`."""

    def close(self) -> None:
        """Let go of connections. The ledger removes the rest."""
