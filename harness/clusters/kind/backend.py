"""A kind cluster of our own: real kubelets in containers, under a name that nobody else's cluster has."""

import contextlib
import os
import secrets
import shutil
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path

import yaml

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import CRDS, NODES
from harness.api.endpoint import Endpoint
from harness.clusters.config import ClusterConfig
from harness.clusters.kind.config import kind_config, stock_image, version_in
from harness.clusters.kind.creation import create, require_pytest_kind
from harness.clusters.kind.images import NodeImages
from harness.clusters.protocol import PodHost, Router, Settings
from harness.errors import HarnessError
from harness.host import inotify, loop, processes, tools
from harness.host.certificates import Authority
from harness.host.engine import PROVIDER, Engine, find_engine
from harness.host.ledger import Ledger
from harness.host.tools.progress import say
from harness.host.waiting import wait_until
from harness.nodes.addons import AddOns, default_class
from harness.nodes.protocol import Nodes
from harness.nodes.real.disks import NodeDisks
from harness.nodes.real.machines import Machines
from harness.nodes.real.nodes import RealNodes
from harness.timeline.recorder import PATIENCE, Recorder
from harness.versions import require_kubernetes

_API_SERVER, _MANAGER = "kube-apiserver", "kube-controller-manager"
_NO_WORKLOADS = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


class KindBackend:
    on_create = None

    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        require_pytest_kind()
        self._config, self._ledger = config, ledger
        image = settings.node_image or stock_image(settings.kubernetes)
        ledger.write_private("kind.yaml", yaml.safe_dump(kind_config(config, settings.kind_config)))
        self._engine = Engine(find_engine(), ledger)
        self._wanted, self._image = settings.named_kubernetes, image
        self._kind = tools.find("kind", version_in(image) or settings.kubernetes)
        kubectl = tools.find("kubectl", settings.kubernetes)
        self._kept: Object = ledger.inherited.get("backend", {})
        self._name: str = self._kept.get("name") or f"harness-{secrets.token_hex(4)}"
        self._env = {PROVIDER: self._engine.program}
        self._to_close = contextlib.ExitStack()
        self.kubeconfig = ledger.folder / "kubeconfig"
        workers = (f"{self._name}-worker{n if n > 1 else ''}" for n in range(1, config.nodes + 1))
        self.machines = Machines(self._engine, f"{self._name}-control-plane", tuple(workers))
        self._images = NodeImages(self.machines, self._load_archive, self._kept.get("images", {}))
        self.add_ons = AddOns(storage=config.storage, load_balancers=config.load_balancers)
        if self._kept:
            self._require_running()
        else:
            shortage = inotify.shortage(nodes=settings.workers * (config.nodes + 1))
            if shortage:
                with tools.uncaptured():
                    say(shortage)
            # kind chooses the address and the credentials, so there is no `api` before this.
            with self._images.loading_meanwhile():
                create(ledger, self._name, image, self._kind, kubectl, self._env)
        self.api = Api(self._endpoint())
        self._to_close.callback(self.api.close)

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        require_kubernetes(self._wanted, self.api.call("GET", "/version")["gitVersion"], self._image)
        self.way_home = self.machines.way_home()
        # Signed by the cluster's own authority, the proxy is trusted by any pod as it stands.
        pem = (self._read(f"/etc/kubernetes/pki/ca.{part}") for part in ("crt", "key"))
        self.authority = Authority(*pem)
        watcher = processes.Process(
            self._ledger,
            [self._engine.program, "wait", self.machines.control_plane],
            output=lambda _: None,
            on_exit=lambda _: on_breakdown(f"kind's container {self.machines.control_plane} has stopped."),
        )
        self._to_close.callback(watcher.kill)

    def start_nodes(self, recorder: Recorder) -> Nodes:
        if not self._kept:
            self._prepare_nodes()
        nodes = RealNodes(recorder, self.machines, self.way_home)
        self._to_close.callback(nodes.close)
        self.add_ons.start(recorder, NodeDisks(self.machines))
        self._await_nodes()
        return nodes

    def learn_kinds(self, *, admission_is_stale: bool) -> bool:
        if not self.api.call("GET", CRDS.path(), limit="1")["items"]:
            return False
        # Both read discovery when they start, and then only every 30 s.
        self.machines.stop_component(_MANAGER)
        restart = admission_is_stale and self._config.strict_owners
        if restart:
            self.machines.stop_component(_API_SERVER)
            self.machines.start_component(_API_SERVER)
            if not wait_until(self._is_ready, PATIENCE):
                raise HarnessError(f"{_API_SERVER} was not ready {PATIENCE} s after a restart.")
        self.machines.start_component(_MANAGER)
        return restart

    def load_image(self, image: str) -> str:
        return self._images.load(image)

    def signal_pod(self, uid: str, signal: str) -> None:
        self.machines.signal_pod(self.machines.control_plane, uid, signal)

    def pod_host(self) -> PodHost:
        return self

    def require_own(self, what: str) -> None:
        pass

    def route_services(self, router: Router) -> str:
        return self.way_home.dial  # kube-proxy follows the endpoints

    def export_logs(self, folder: Path) -> list[Path]:
        with contextlib.suppress(HarnessError):  # kind writes what it can, then fails over the rest
            self._run_kind("export", "logs", folder / "kind")
        for binary_journal in folder.glob("kind/*/journal"):  # journal.log has the same as text
            shutil.rmtree(binary_journal, ignore_errors=True)
        return [folder / "kind"]

    def leave(self) -> Object:
        return {"name": self._name, "images": self._images.record}

    def close(self) -> None:
        self._to_close.close()

    def _endpoint(self) -> Endpoint:
        """kind's kubeconfig always has one form, and the official client would take a second to import."""
        try:
            content = yaml.safe_load(self.kubeconfig.read_bytes())
            cluster = {each["name"]: each["cluster"] for each in content["clusters"]}[f"kind-{self._name}"]
            user = {each["name"]: each["user"] for each in content["users"]}[f"kind-{self._name}"]
            url, authority = cluster["server"], b64decode(cluster["certificate-authority-data"])
            login = b64decode(user["client-certificate-data"]) + b64decode(user["client-key-data"])
        except (yaml.YAMLError, KeyError, TypeError, ValueError):  # somebody has edited a kept cluster's
            raise HarnessError(f"{self.kubeconfig} is not as kind wrote it.") from None
        return Endpoint.with_certificate(url, authority, self._ledger.write_private("admin.pem", login))

    def _require_running(self) -> None:
        nodes = [self.machines.control_plane, *self.machines.workers]
        states = ""
        with contextlib.suppress(HarnessError):
            states = self._engine.run("inspect", "--format={{.State.Status}}", *nodes)
        if states.split() != ["running"] * len(nodes):
            raise HarnessError("one of its containers was not running")

    def _prepare_nodes(self) -> None:
        # The claims of stock kind's own class can't grow or be shared. Its provisioner stays, for other classes.
        self.api.call("DELETE", default_class.CLASSES.path(), fieldSelector=f"metadata.name={default_class.NAME}")
        path = NODES.path(name=self.machines.control_plane)
        if not self.machines.workers:  # kind opens a lone node to all pods
            self.api.call("PATCH", path, {"spec": {"taints": [_NO_WORKLOADS]}})
        self._images.load_stand_in()

    def _await_nodes(self) -> None:
        expected = {self.machines.control_plane, *self.machines.workers}

        def unready() -> set[str]:
            nodes = self.api.call("GET", NODES.path())["items"]
            return expected - {node["metadata"]["name"] for node in nodes if _takes_pods(node)}

        if not wait_until(lambda: not unready(), 2 * PATIENCE, poll=0.1):
            raise HarnessError(
                f"{', '.join(sorted(unready()))} did not turn Ready in {2 * PATIENCE} s. "
                "If --harness-kind-config turns off kind's network plugin, leave it on."
            )

    def _is_ready(self) -> bool:
        try:
            loop.run(self.api.exchange("GET", "/readyz"))
        except ApiError:
            return False
        return True

    def _read(self, path: str) -> bytes:
        return self._engine.run("exec", self.machines.control_plane, "cat", path).encode()

    def _load_archive(self, archive: Path) -> None:
        self._run_kind("load", "image-archive", archive)

    def _run_kind(self, *args: str | Path) -> None:
        command = [self._kind, *args, f"--name={self._name}"]
        processes.run(self._ledger, command, env=os.environ | self._env, timeout=600)


def _takes_pods(node: Object) -> bool:
    is_ready = any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
    # A kept cluster's node may have been cordoned by hand, which is undone later.
    taints = {taint["key"] for taint in node["spec"].get("taints", [])} - {"node.kubernetes.io/unschedulable"}
    return is_ready and not any(key.startswith("node.kubernetes.io/") for key in taints)
