"""The Pod that a host process finds when it looks itself up, and the files that it sees.

The Pod names a scheduler that doesn't exist. So no node runs it, it takes no room, and it outlives any drain.
"""

import hashlib
import json
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import PODS
from harness.api.manifests import Document
from harness.clusters.applying import Applied, apply_all
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.containers.volumes import ACCOUNT_FOLDER, Mount, Volumes, token_audiences, write_atomically
from harness.controllers.deployment import pod_of
from harness.controllers.install.rendered import Program, namespace_of
from harness.controllers.processes.credentials import token_for
from harness.host.ports import LOOPBACK

_SCHEDULER = "kube-harness-host"
_LONGEST_PREFIX = 50  # the name is a host name too, which may have 63 characters
_HOSTS = Path("/etc/hosts")


class HostPod:
    def __init__(self, cluster: RunningCluster, program: Program, number: int) -> None:
        assert program.deployment
        self._cluster = cluster
        self._program = program
        self._volumes: Volumes | None = None
        self._applied: list[Applied] = []
        pod = pod_of(program)
        # A Pod can't be changed, so a changed template must give another name, as it does in a Deployment.
        digest = hashlib.sha256(json.dumps([pod, program.account], sort_keys=True).encode()).hexdigest()[:6]
        self.name = f"{pod['metadata']['name'][:_LONGEST_PREFIX].rstrip('.')}-{digest}-{number}"
        pod["metadata"]["name"] = self.name
        pod["spec"].pop("nodeName", None)
        pod["spec"]["schedulerName"] = _SCHEDULER
        if program.namespace == namespace_of(pod):
            pod["spec"].pop("serviceAccount", None)
            pod["spec"]["serviceAccountName"] = program.account
        self._document = Document(pod, f"{program.deployment.source}, as the controller's pod")
        self._path = PODS.path(namespace_of(pod), self.name)

    def put_in_place(self, into: list[Applied]) -> None:
        """Its ServiceAccount must exist by now."""
        if not self._cluster.api.find(self._path):
            self._applied = apply_all(self._cluster, [self._document], "", into)
            # With no address, it is left out of the endpoints of Services, which would refuse a loopback one.
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            self._cluster.api.call("PATCH", f"{self._path}/status", {"status": status})

    def remove(self) -> None:
        remove(self._cluster, self._applied, patience=0)

    def read(self) -> Object:
        """With the volumes of the template. Admission adds one for the ServiceAccount, which we replace."""
        stored = self._cluster.api.find(self._path) or self._document.object
        return self._document.object | {"metadata": stored["metadata"]}

    def mount(self, pod: Object, folder: Path, env: dict[str, str], token: str) -> list[Mount]:
        """Lay out its files in a new folder. They follow the cluster until `unmount`."""
        tokens = {each: token_for(self._cluster, self._program, each) for each in token_audiences(pod)}
        self._volumes = Volumes(self._cluster.recorder, pod, folder / "volumes", tokens)

        account = folder / "account"
        account.mkdir()
        files = {
            "token": token.encode(),
            "ca.crt": self._cluster.backend.authority.certificate,
            "namespace": namespace_of(pod).encode(),
        }
        write_atomically(account, {name: (content, 0o644) for name, content in files.items()})

        hosts = folder / "hosts"
        hosts.write_text((_HOSTS.read_text() + "\n" if _HOSTS.exists() else "") + f"{LOOPBACK} {self.name}\n")
        return [*self._volumes.mounts(env), Mount(str(account), ACCOUNT_FOLDER, True), Mount(str(hosts), str(_HOSTS))]

    def unmount(self) -> None:
        if self._volumes:
            self._volumes.close()
            self._volumes = None
