"""Starts the embedded control plane's programs, and doesn't wait for them.

This imports no HTTP client and little else, so that `head_start` can use it before the rest of the harness is loaded.
"""

import functools
import json
import secrets

from harness.api.endpoint import kubeconfig_text
from harness.clusters.config import ClusterConfig
from harness.clusters.embedded import flags
from harness.clusters.embedded.parts import API_SERVER, ETCD, MANAGER, SCHEDULER, Parts
from harness.clusters.embedded.saved_etcd import SavedEtcd
from harness.host import tools
from harness.host.certificates import Authority
from harness.host.ledger import Ledger
from harness.host.ports import LOOPBACK, reserve_port


class ControlPlane:
    def __init__(self, kubernetes: str, config: ClusterConfig, ledger: Ledger) -> None:
        self.config, self.ledger = config, ledger
        found = tools.find_all(tools.FOR_CLUSTER["embedded"], kubernetes)
        self.programs = {name: tool.path for name, tool in found.items()}
        self.parts = Parts(ledger, self.programs)
        kept = ledger.inherited.get("backend", {})
        self.port: int = kept.get("port") or reserve_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.kubeconfig = ledger.folder / "kubeconfig"
        self.authority, self.token = self._read_credentials() if kept else self._write_credentials()
        self.is_launched = False
        self.is_from_copy = False  # whether etcd began with the saved data

    def launch(self) -> None:
        """Start etcd and the API server, unless that has been done."""
        if not self.is_launched:
            self.ledger.write_private(flags.EGRESS_CONFIG, json.dumps(flags.egress_selector()))
            self.is_from_copy = self._saved_etcd is not None and self._saved_etcd.restore()
            self.parts.spawn(ETCD, flags.etcd())
            self.spawn_api_server()
            self.is_launched = True

    def launch_without_copy(self) -> None:
        self.parts.close()
        self.parts = Parts(self.ledger, self.programs)
        for socket_file in flags.ETCD_SOCKETS:
            (self.ledger.folder / socket_file).unlink(missing_ok=True)
        if self._saved_etcd:
            self._saved_etcd.discard()
        self.parts.spawn(ETCD, flags.etcd())
        self.spawn_api_server()
        self.is_from_copy = False

    def save_copy(self) -> None:
        """Call it when the API server is first ready, before anything is written."""
        if self._saved_etcd:
            self._saved_etcd.save(self.parts.running[ETCD].pid)

    def spawn_api_server(self) -> None:
        self.parts.spawn(API_SERVER, flags.api_server(self.config, self.port, self._etcd_version))

    def spawn_scheduler(self) -> None:
        self.parts.spawn(SCHEDULER, flags.scheduler(self.config))

    def spawn_manager(self) -> None:
        self.parts.spawn(MANAGER, flags.controller_manager(self.config))

    @functools.cached_property
    def _etcd_version(self) -> str:
        return tools.version_of(self.programs[ETCD])

    @functools.cached_property
    def _saved_etcd(self) -> SavedEtcd | None:
        if self.config.api_server_flags:  # they may name files, whose contents decide what is stored
            return None
        with_any_port = flags.etcd() + flags.api_server(self.config, 0, self._etcd_version)
        programs = [self.programs[ETCD], self.programs[API_SERVER]]
        return SavedEtcd(programs, with_any_port, self.ledger.folder / flags.ETCD_DATA)

    def _read_credentials(self) -> tuple[Authority, str]:
        folder = self.ledger.folder
        authority = Authority((folder / "ca.crt").read_bytes(), (folder / "ca.key").read_bytes())
        return authority, (folder / "tokens.csv").read_text().partition(",")[0]

    def _write_credentials(self) -> tuple[Authority, str]:
        authority, token = Authority(), secrets.token_urlsafe(32)
        certificate, key = authority.issue(LOOPBACK, "localhost")
        front_proxy = Authority()  # its word for who is calling is believed, so it signs nothing else
        client_certificate, client_key = front_proxy.issue("front-proxy-client")
        files = {
            flags.FRONT_PROXY_AUTHORITY: front_proxy.certificate,
            "front-proxy.crt": client_certificate,
            "front-proxy.key": client_key,
            "ca.crt": authority.certificate,
            "ca.key": authority.key,
            "server.crt": certificate,
            "server.key": key,
            "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
            self.kubeconfig.name: kubeconfig_text(self.url, authority.certificate, token).encode(),
        }
        for name, content in files.items():
            self.ledger.write_private(name, content)
        return authority, token
