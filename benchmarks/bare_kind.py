"""kind by itself, as a baseline, with the node image and configuration file that pytest would be given."""

import argparse
import contextlib
import os
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.common import KUBERNETES, timed
from harness.clusters.kind.config import stock_image
from harness.host import processes, tools
from harness.host.engine import PROVIDER, find_engine
from harness.host.ledger import Ledger

_STRICT_OWNERS = """
kind: ClusterConfiguration
apiServer: {extraArgs: {enable-admission-plugins: "NodeRestriction,OwnerReferencesPermissionEnforcement"}}
"""


class BareKind:
    def __init__(self, ledger: Ledger, workers: int, strict_owners: bool) -> None:
        parser = argparse.ArgumentParser(allow_abbrev=False)
        parser.add_argument("--harness-node-image", dest="image", default=stock_image(KUBERNETES))
        parser.add_argument("--harness-kind-config", dest="config", type=Path)
        options, _ = parser.parse_known_args(shlex.split(os.environ.get("PYTEST_ADDOPTS", "")))
        config = yaml.safe_load(options.config.read_text()) if options.config else {}
        config |= {"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4"}
        config["nodes"] = [{"role": role} for role in ["control-plane", *["worker"] * workers]]
        config.setdefault("kubeadmConfigPatches", []).extend([_STRICT_OWNERS] if strict_owners else [])
        self._config, self._image = ledger.write_private("kind.yaml", yaml.safe_dump(config)), options.image
        self._ledger, self._name = ledger, f"--name=bench-{secrets.token_hex(4)}"
        self.kubeconfig = ledger.folder / "kubeconfig"
        self._program = tools.find("kind", KUBERNETES)
        self._env = {PROVIDER: find_engine(), "KUBECONFIG": str(self.kubeconfig)}
        ledger.record_command([self._program, "delete", "cluster", self._name], self._env)

    def create(self) -> None:
        self.kind("create", "cluster", f"--image={self._image}", f"--config={self._config}")

    def kind(self, *arguments: str) -> None:
        processes.run(self._ledger, [self._program, *arguments, self._name], env=os.environ | self._env, timeout=900)


@contextlib.contextmanager
def bare_kind(workers: int, strict_owners: bool = False) -> Iterator[BareKind]:
    with contextlib.closing(Ledger()) as ledger:
        yield BareKind(ledger, workers, strict_owners)


def time_create(workers: int) -> float:
    with bare_kind(workers) as cluster:
        return timed(cluster.create)
