"""One simulated node's own part: registration, status and the heartbeat Lease."""

import asyncio
import contextlib
import datetime
import time

from harness.api.client import APPLY, STRATEGIC, Api, ApiError, Object
from harness.api.discovery import LEASES, NODES
from harness.nodes.simulated.containers import timestamp
from harness.nodes.simulated.pod_status import HOST_IP, KUBELET

HEARTBEAT_SECONDS = 2
# Nothing listens on this port. With the usual one, a client that dials nodes would reach this machine's own kubelet.
_KUBELET_PORT = 1
KUBELET_ADDRESS = f"{HOST_IP}:{_KUBELET_PORT}"

_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "1000"}
_CONDITIONS = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
]


class NodeAgent:
    def __init__(self, api: Api, name: str, version: str) -> None:
        self.name = name
        self.is_up = asyncio.Event()
        self._api, self._version = api, version
        self._uid = ""

    async def come_up(self) -> None:
        """Register the node unless it exists, and report it Ready."""
        labels = {
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
        }
        node = {"metadata": {"name": self.name, "labels": labels}, "status": self._status()}
        try:
            stored = await self._api.request("POST", NODES.path(), node, fieldManager=KUBELET)
        except ApiError as error:
            if error.code != 409:
                raise
            stored = await self._report_ready()
        self._uid = stored["metadata"]["uid"]
        self.is_up.set()

    async def beat(self) -> None:
        while True:
            await self.is_up.wait()
            with contextlib.suppress(ApiError):  # the server may be restarting; the next beat will do
                await self._renew_lease()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def correct(self, node: Object) -> None:
        """Say so if the control plane has given up on a node that is well."""
        if self.is_up.is_set() and any(each["status"] == "Unknown" for each in node["status"]["conditions"]):
            with contextlib.suppress(ApiError):
                await self._report_ready()

    async def _report_ready(self) -> Object:
        path = NODES.path(name=self.name, subresource="status")
        patch = {"status": {"conditions": _conditions()}}
        return await self._api.request("PATCH", path, patch, STRATEGIC, fieldManager=KUBELET)

    async def _renew_lease(self) -> None:
        lease = {
            "apiVersion": LEASES.api_version,
            "kind": LEASES.kind,
            "metadata": {
                "name": self.name,
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": self._uid}],
            },
            "spec": {
                "holderIdentity": self.name,
                "leaseDurationSeconds": 40,
                "renewTime": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        path = LEASES.path("kube-node-lease", self.name)
        await self._api.exchange("PATCH", path, lease, APPLY, fieldManager=KUBELET, force="true")

    def _status(self) -> Object:
        return {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": _conditions(),
            "addresses": [
                {"type": "InternalIP", "address": HOST_IP},
                {"type": "Hostname", "address": self.name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": _KUBELET_PORT}},
            "nodeInfo": {
                "kubeletVersion": f"v{self._version}",
                "operatingSystem": "linux",
                "architecture": "amd64",
                "containerRuntimeVersion": "simulated://1",
            },
        }


def _conditions() -> list[Object]:
    times = dict.fromkeys(["lastHeartbeatTime", "lastTransitionTime"], timestamp(time.time()))
    return [dict(zip(("type", "status", "reason", "message"), row, strict=True)) | times for row in _CONDITIONS]
