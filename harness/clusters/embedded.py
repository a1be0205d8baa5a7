"""A real control plane as four processes on loopback, with simulated nodes."""

import secrets
from collections.abc import Callable
from pathlib import Path

from harness.api.client import Api, ApiError
from harness.api.endpoint import Endpoint, kubeconfig_text
from harness.clusters import embedded_flags as flags
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Settings
from harness.errors import HarnessError
from harness.host import loop, tools
from harness.host.certificates import Authority
from harness.host.ledger import Ledger
from harness.host.ports import LOOPBACK, reserve_port
from harness.host.processes import Process, direct_environment
from harness.nodes.protocol import Nodes
from harness.nodes.simulated import SimulatedNodes
from harness.timeline.recorder import PATIENCE, Recorder
from harness.timeline.waiting import wait_until

_API_SERVER, _MANAGER, _SCHEDULER = "kube-apiserver", "kube-controller-manager", "kube-scheduler"


class EmbeddedCluster:
    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger) -> None:
        self._config, self._ledger = config, ledger
        names = (_API_SERVER, _MANAGER, _SCHEDULER, "etcd")
        self._binaries = {name: tools.find(name, settings.kubernetes) for name in names}
        self._running: dict[str, Process] = {}
        self._on_breakdown: Callable[[str], None] = lambda _: None
        self._port = reserve_port()
        self.authority = Authority()
        url, token = f"https://{LOOPBACK}:{self._port}", secrets.token_urlsafe(32)
        self.kubeconfig = self._write_credentials(url, token)
        self.api = Api(Endpoint.with_token(url, self.authority.certificate, token))

    def start(self, on_breakdown: Callable[[str], None]) -> None:
        self._on_breakdown = on_breakdown
        self._spawn("etcd", flags.etcd())
        self._start_api_server()
        self._spawn(_SCHEDULER, flags.scheduler(self._config))

    def start_nodes(self, recorder: Recorder) -> Nodes:
        version = self.api.call("GET", "/version")["gitVersion"].removeprefix("v")
        return SimulatedNodes(recorder, self._config.nodes, version)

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

    def close(self) -> None:
        self.api.close()
        for name in list(self._running):
            self._kill(name)

    def _write_credentials(self, url: str, token: str) -> Path:
        certificate, key = self.authority.issue(LOOPBACK, "localhost")
        for name, content in {
            "ca.crt": self.authority.certificate,
            "ca.key": self.authority.key,
            "server.crt": certificate,
            "server.key": key,
            "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
        }.items():
            self._ledger.write_private(name, content)
        return self._ledger.write_private("kubeconfig", kubeconfig_text(url, self.authority.certificate, token))

    def _start_api_server(self) -> None:
        self._spawn(_API_SERVER, flags.api_server(self._config, self._port))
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
            [self._binaries[name], *arguments],
            output=self._ledger.folder / f"{name}.log",
            env={key: value for key, value in direct_environment().items() if not key.startswith("ETCD_")},
            cwd=self._ledger.folder,
            on_exit=lambda process: self._on_breakdown(f"{name} {process.obituary()}"),
        )

    def _kill(self, name: str) -> None:
        if process := self._running.pop(name, None):
            process.kill()
