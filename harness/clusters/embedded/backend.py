"""A real control plane as four processes on loopback, with simulated nodes."""

import asyncio
import functools
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import NODES, PODS
from harness.api.endpoint import Endpoint, kubeconfig_text
from harness.clusters.config import ClusterConfig
from harness.clusters.embedded import flags
from harness.clusters.embedded.egress import Egress
from harness.clusters.protocol import Router, Settings
from harness.errors import HarnessError, Unsupported
from harness.host import killing, loop, tools
from harness.host.certificates import Authority
from harness.host.ledger import Ledger
from harness.host.ports import LOOPBACK, reserve_port
from harness.host.processes import Process, direct_environment
from harness.host.survivor import Survivor
from harness.nodes.addons import AddOns
from harness.nodes.protocol import Nodes
from harness.nodes.real.machines import WayHome
from harness.nodes.simulated.nodes import SimulatedNodes
from harness.timeline.recorder import PATIENCE, Recorder
from harness.timeline.waiting import wait_until
from harness.versions import require_kubernetes

_API_SERVER, _MANAGER, _SCHEDULER = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
_ANSWER_PATIENCE = 10
_HOST_ENDPOINT = "192.0.2.1"  # endpoints may not be on loopback; this one is kept for examples, and never dialled


class EmbeddedBackend:
    way_home = WayHome()
    on_create = None

    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        self._config, self._ledger = config, ledger
        self._wanted = settings.kubernetes
        self._tools = tools.find_all(tools.FOR_CLUSTER["embedded"], settings.kubernetes)
        self._running: dict[str, Process] = {}
        self._on_breakdown: Callable[[str], None] = lambda _: None
        self._survivors: dict[str, Survivor] = {}  # the parts that an earlier run started
        self._kept: Object = ledger.inherited.get("backend", {})
        self._port: int = self._kept.get("port") or reserve_port()
        self.kubeconfig, url = ledger.folder / "kubeconfig", f"https://{LOOPBACK}:{self._port}"
        self.authority, token = self._read_credentials() if self._kept else self._write_credentials(url)
        self.api = Api(Endpoint.with_token(url, self.authority.certificate, token))
        self.egress = Egress(self.api, ledger)
        self.add_ons = AddOns(storage=config.storage, load_balancers=config.load_balancers)

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        self._on_breakdown = on_breakdown
        self.egress.open(on_breakdown)
        if self._kept:
            self._resume()
        else:
            self._spawn("etcd", flags.etcd())
            self._start_api_server()
            self._spawn(_SCHEDULER, flags.scheduler(self._config))

    def start_nodes(self, recorder: Recorder) -> Nodes:
        version = self.api.call("GET", "/version")["gitVersion"].removeprefix("v")
        require_kubernetes(self._wanted, version, str(self._tools[_API_SERVER].path))
        nodes = SimulatedNodes(recorder, self._config.nodes, version, self.authority.server_context(LOOPBACK))
        self.egress.kubelet = nodes.kubelet.serve
        self.add_ons.start(recorder)
        return nodes

    def learn_kinds(self, *, admission_is_stale: bool) -> bool:
        # Both read discovery when they start, and then only every 30 s.
        self._kill(_MANAGER)
        restart = admission_is_stale and self._config.strict_owners
        if restart:
            self._kill(_SCHEDULER)  # or it would back off for seconds before it watched again
            self._kill(_API_SERVER)
            self._start_api_server()
            self._spawn(_SCHEDULER, flags.scheduler(self._config))
        self._spawn(_MANAGER, flags.controller_manager(self._config))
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
        parts = {name: killing.identify(process.pid) for name, process in self._running.items()}
        parts |= {name: survivor.identity for name, survivor in self._survivors.items()}
        self._running.clear()
        return {"port": self._port, "parts": parts}

    def close(self) -> None:
        self.egress.close()
        self.api.close()
        for survivor in self._survivors.values():
            survivor.let_go()
        for name in list(self._running):
            self._kill(name)

    def _resume(self) -> None:
        for name, identity in self._kept["parts"].items():
            if not killing.is_running(identity):
                raise HarnessError(f"its {name} had ended")
            log = self._ledger.folder / f"{name}.log"
            self._survivors[name] = Survivor(
                identity, functools.partial(self._on_breakdown, f"{name} ended: see {log}")
            )
        try:
            loop.run(asyncio.wait_for(self.api.exchange("GET", "/readyz"), _ANSWER_PATIENCE))
        except (ApiError, TimeoutError):
            raise HarnessError(f"its {_API_SERVER} was not ready") from None

    def _read_credentials(self) -> tuple[Authority, str]:
        certificate, key, tokens = ((self._ledger.folder / n).read_bytes() for n in ("ca.crt", "ca.key", "tokens.csv"))
        return Authority(certificate, key), tokens.decode().partition(",")[0]

    def _write_credentials(self, url: str) -> tuple[Authority, str]:
        authority, token = Authority(), secrets.token_urlsafe(32)
        certificate, key = authority.issue(LOOPBACK, "localhost")
        front_proxy = Authority()  # its word for who is calling is believed, so it signs nothing else
        client_certificate, client_key = front_proxy.issue("front-proxy-client")
        for name, content in {
            "front-proxy-ca.crt": front_proxy.certificate,
            "front-proxy.crt": client_certificate,
            "front-proxy.key": client_key,
            "ca.crt": authority.certificate,
            "ca.key": authority.key,
            "server.crt": certificate,
            "server.key": key,
            "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
        }.items():
            self._ledger.write_private(name, content)
        self._ledger.write_private(self.kubeconfig.name, kubeconfig_text(url, authority.certificate, token))
        return authority, token

    def _start_api_server(self) -> None:
        etcd_version = tools.version_of(self._tools["etcd"].path)
        self._spawn(_API_SERVER, flags.api_server(self._config, self._port, etcd_version))
        if not wait_until(self._is_ready, PATIENCE):
            raise HarnessError(f"{_API_SERVER} was not ready in {PATIENCE} s. {self._running[_API_SERVER].tail()}")

    def _is_ready(self) -> bool:
        for name, process in self._running.items():
            if process.exit_code is not None:
                raise HarnessError(f"{name} {process.obituary()}")
        try:
            loop.run(self.api.exchange("GET", "/readyz"))
        except ApiError:
            return False
        return True

    def _spawn(self, name: str, arguments: list[str]) -> None:
        self._running[name] = Process(
            self._ledger,
            [self._tools[name].path, *arguments],
            output=self._ledger.folder / f"{name}.log",
            env=_environment(),
            cwd=self._ledger.folder,
            on_exit=lambda process: self._on_breakdown(f"{name} {process.obituary()}"),
        )

    def _kill(self, name: str) -> None:
        if process := self._running.pop(name, None) or self._survivors.pop(name, None):
            process.kill()


def _environment() -> dict[str, str]:
    """etcd would dial even its own socket file through a web proxy, whatever NO_PROXY says."""
    names = (name for name in direct_environment() if not name.startswith("ETCD_"))
    return {name: os.environ[name] for name in names if not name.upper().endswith("_PROXY")}
