"""Lets a controller that elects a leader do so on the host, and at once after a restart.

controller-runtime learns where its Lease belongs from a file that only pods have, and no flag or variable of
a kubebuilder scaffold can say it instead. So the process gets a mount namespace in which that file exists.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
from pathlib import Path

from harness.api.client import ApiError
from harness.api.discovery import LEASES
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import RenderedRelease
from harness.host.ledger import Ledger

_NAMESPACE_FILE = "secrets/kubernetes.io/serviceaccount/namespace"  # under /var/run
_SYMPTOM = "not running in-cluster"
_CURE = (
    "\nLeader election on the host needs `unshare --map-root-user --mount` to work, and a role in the release "
    "that names leases. Turn leader election off in the command, or run the image on kind."
)

# /var/run is covered with links to what it held, so that the host's is neither hidden nor written to.
# They lead into the cover itself, because our own folder may be under /var/run too.
_COVER = 'mount -n --rbind /var/run/ "$0/.host" && mount -n --rbind "$0" /var/run/ && exec "$@"'


def launcher(ledger: Ledger, rendered: RenderedRelease) -> list[str]:
    """What to put before the command so that it finds its namespace; nothing, if it needn't or can't."""
    roles = (each.object for each in rendered.documents if each.object["kind"] in ("Role", "ClusterRole"))
    resources = {name for role in roles for rule in role.get("rules") or [] for name in rule.get("resources") or []}
    if not (resources & {"leases", "*"} and _unshare()):
        return []
    folder = Path(tempfile.mkdtemp(prefix="pod-", dir=ledger.folder))
    (folder / ".host").mkdir()
    file = folder / _NAMESPACE_FILE
    file.parent.mkdir(parents=True)
    file.write_text(rendered.namespace)
    for level in reversed(Path(_NAMESPACE_FILE).parents[1:]):
        with contextlib.suppress(OSError):
            for entry in Path("/var/run", level).iterdir():
                if not (link := folder / level / entry.name).exists():
                    link.symlink_to(Path("/var/run/.host", level, entry.name))
    return [*_unshare(), "/bin/sh", "-c", _COVER, str(folder)]


def explain(obituary: str) -> str:
    return obituary + _CURE if _SYMPTOM in obituary else obituary


def vacate(cluster: RunningCluster, rendered: RenderedRelease, written: dict[tuple[str, str], int]) -> None:
    """Give up the Leases that the last process held, as a clean exit would have.

    `written` has the revision of its last write to each. A Lease that anyone has changed since is left alone,
    and so is one in another namespace, which may be the controller's subject and not its lock.
    """
    while written:
        (namespace, name), revision = written.popitem()
        if namespace in (rendered.namespace, "default", "kube-system"):
            vacant = {"metadata": {"resourceVersion": str(revision)}, "spec": {"holderIdentity": ""}}
            with contextlib.suppress(ApiError):
                cluster.api.call("PATCH", LEASES.path(namespace, name), vacant)


@functools.cache
def _unshare() -> tuple[str, ...]:
    """macOS has no such thing, and some Linux systems and containers don't allow it."""
    command = ("unshare", "--mount", *(["--map-root-user"] if os.getuid() else []))
    with contextlib.suppress(OSError):
        trial = [*command, "mount", "-n", "--rbind", "/var/run/", "/var/run/"]
        if subprocess.run(trial, capture_output=True).returncode == 0:
            return command
    return ()
