"""Runs `kind create cluster`, and turns a failure's pages of output into a cause and a cure."""

import importlib.util
import re
import sys
from pathlib import Path

from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.host.tools import table

_CREATE_SECONDS = 900  # the first run pulls a gigabyte
_CHATTER = re.compile(r"[IW]\d{4} |\[[\w-]+\] (Generating|Using|Writing|Creating)")


def require_pytest_kind() -> None:
    if not importlib.util.find_spec("pytest_kind"):
        raise HarnessError(
            "The kind cluster needs pytest-kind, which the harness's extra `kind` brings. "
            "Install the harness again with [kind] after its name or path, or run `pip install pytest-kind==22.11.1`."
        )


def create(ledger: Ledger, name: str, image: str, kind: Path, kubectl: Path, env: dict[str, str]) -> None:
    """Reads kind.yaml in the ledger's folder, and writes kubeconfig there."""
    ledger.record_command(
        [kind, "delete", "cluster", f"--name={name}", f"--kubeconfig={ledger.folder}/kubeconfig"], env
    )
    log = ledger.folder / "create.log"
    driver = processes.Process(
        ledger,
        [sys.executable, "-m", "harness.clusters.kind.driver", name, image, kind, kubectl],
        output=log,
        env=processes.direct_environment() | env,
        cwd=ledger.folder,
    )
    if not driver.wait(_CREATE_SECONDS):
        raise HarnessError(f"kind had not created a cluster after {_CREATE_SECONDS} s. {driver.tail()}")
    if driver.exit_code:
        raise HarnessError(_explain(log.read_text(errors="replace"), image))


def _explain(log: str, image: str) -> str:
    """kind's own words for a failed create, less kubeadm's chatter, and the likely cure."""
    said = log[max(0, log.find("ERROR:")) :].partition("\ngithub.com/")[0].partition("\nk8s.io/")[0]
    lines = [line[:300] for line in said.splitlines() if line.strip() and not _CHATTER.match(line)]
    words = "\n".join(f"  {line}" for line in (lines if len(lines) < 12 else [lines[0], "...", *lines[-10:]]))
    if "failed to pull image" in log:
        cure = (
            "Check the network. kind publishes images for only some patch releases: choose one of those with "
            "--harness-kubernetes, or name an image that the engine has with --harness-node-image."
        )
        return f"The node image {image} is not here and could not be pulled:\n{words}\n{cure}"
    return (
        f"kind could not create a cluster from {image}:\n{words}\n"
        "Check --harness-kind-config, the names in ClusterConfig, and the engine's memory and inotify limits "
        f"(`kube-harness doctor`). A Kubernetes after {table.NEWEST_KUBERNETES} may need a newer kind on PATH."
    )
