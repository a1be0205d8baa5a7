"""One simulated node's own part: registration, status and the heartbeat Lease."""

import asyncio
import contextlib
import datetime
import time

from harness.api.client import APPLY, STRATEGIC, Api, ApiError, Object
from harness.api.discovery import LEASES, NODES
from harness.nodes.simulated.containers import timestamp
from harness.nodes.simulated.pod_status import KUBELET

HEARTBEAT_SECONDS = 2
KUBELET_PORT = 10250

_CAPACITY = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "1000"}
_CONDITIONS = [
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
]


class NodeAgent:
    """The part of a kubelet that is about the node, and not about a pod."""

    def __init__(self, api: Api, name: str, address: str, version: str) -> None:
        self.name, self.address = name, address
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
        """Say so if the control plane has given up on a node that is well, and offer what was added to its capacity."""
        if not self.is_up.is_set():
            return
        status = node["status"]
        with contextlib.suppress(ApiError):  # after a conflict, the node's next version is on its way
            if any(each["status"] == "Unknown" for each in status.get("conditions", [])):
                await self._report_ready()
            elif status.get("allocatable") != status.get("capacity"):
                corrected = node | {"status": status | {"allocatable": status.get("capacity")}}
                path = NODES.path(name=self.name, subresource="status")
                await self._api.request("PUT", path, corrected, fieldManager=KUBELET)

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
                {"type": "InternalIP", "address": self.address},
                {"type": "Hostname", "address": self.name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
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
