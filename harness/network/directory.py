"""Finds the pod behind a name or an address, as a cluster's DNS and kube-proxy would.

It reads from the API server each time, and goes by the pods themselves and not by their EndpointSlices. So the answer
is never older than what the controller or the test has just seen.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.api.client import ApiError, Object
from harness.api.discovery import PODS, Resource
from harness.api.pods import has_ended
from harness.host.ports import LOOPBACK
from harness.timeline.recorder import Recorder

SERVICES = Resource("", "v1", "services", "Service", namespaced=True)
_SLICES = Resource("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice", namespaced=True)
DOMAIN = "cluster.local"

# Given a Service's namespace, name and port: where the controller's host processes listen for it.
# None if it is not their Service.
HostServices = Callable[[str, str, int], list[int] | None]


@dataclass(frozen=True)
class ClusterName:
    """What a name of the cluster's stands for. With no addresses, it is only another name for `canonical`."""

    canonical: str
    addresses: list[str]


class Directory:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.host_services: HostServices = lambda namespace, name, port: None

    async def look_up(self, name: str, namespace: str) -> ClusterName | None:
        """`namespace` is the caller's."""
        if name.endswith((".pod", f".pod.{DOMAIN}")):
            address = name.partition(".")[0].replace("-", ".")
            return ClusterName(name, [address]) if await self.pods_at(address) else None
        for labels in _readings(name, namespace):
            service = await self._service(labels[-1], labels[-2]) if len(labels) in (2, 3) else None
            if not service:
                continue
            spec, canonical = service["spec"], ".".join([*labels, "svc", DOMAIN])
            if len(labels) == 2 and spec.get("type") == "ExternalName":
                return ClusterName(spec["externalName"].rstrip(".").lower(), [])
            if len(labels) == 2 and spec.get("clusterIP") != "None":
                return ClusterName(canonical, [spec["clusterIP"]])
            if len(labels) == 2 and self.host_services(labels[1], labels[0], 0) is not None:
                return ClusterName(canonical, [LOOPBACK])
            addresses = []
            for pod in await self._members(service):
                if len(labels) == 2 or labels[0] == _host_name(pod, service):
                    addresses.append(address_of(pod))
            if addresses:
                return ClusterName(canonical, addresses)
        return None

    async def targets_of(self, name: str, namespace: str) -> list[tuple[str, int]]:
        """The SRV records of _PORT._PROTOCOL.SERVICE."""
        port_name, _, rest = name.partition("._")
        for labels in _readings(rest.partition(".")[2], namespace):
            service = await self._service(labels[1], labels[0]) if len(labels) == 2 else None
            ports = service["spec"].get("ports", []) if service else []
            wanted = [port for port in ports if f"_{port.get('name')}" == port_name]
            if service and wanted:
                canonical = ".".join([*labels, "svc", DOMAIN])
                if service["spec"].get("clusterIP") != "None":
                    return [(canonical, wanted[0]["port"])]
                members = await self._members(service)
                return [(f"{_host_name(pod, service)}.{canonical}", _target(wanted[0], pod)) for pod in members]
        return []

    async def pods_at(self, address: str) -> list[Object]:
        """Several have one address if they use their node's network."""
        listed = await self._list(PODS.path(), fieldSelector=f"status.podIP={address}")
        return [pod for pod in listed if not has_ended(pod)]

    async def service_at(self, address: str) -> Object | None:
        for service in await self._list(SERVICES.path()):
            if address in addresses_of_service(service):
                return service
        return None

    async def endpoints(self, service: Object, port: int) -> list[tuple[Object, int]] | None:
        """The ready pods behind a port of a Service, each with its own port. None if there is no such port."""
        for declared in service["spec"].get("ports", []):
            if declared["port"] == port and declared.get("protocol", "TCP") == "TCP":
                if not service["spec"].get("selector"):
                    return await self._written_endpoints(service, declared.get("name", ""))
                members = await self._members(service)
                return [(pod, _target(declared, pod)) for pod in members if _target(declared, pod)]
        return None

    async def _members(self, service: Object) -> list[Object]:
        spec = service["spec"]
        if not spec.get("selector"):
            return [pod for pod, _ in await self._written_endpoints(service, None)]
        selector = ",".join(f"{key}={value}" for key, value in spec["selector"].items())
        members = []
        for pod in await self._list(PODS.path(service["metadata"]["namespace"]), labelSelector=selector):
            if address_of(pod) and not has_ended(pod) and (_is_ready(pod) or spec.get("publishNotReadyAddresses")):
                members.append(pod)
        return members

    async def _written_endpoints(self, service: Object, port_name: str | None) -> list[tuple[Object, int]]:
        """Those of a Service with no selector, which somebody keeps by hand."""
        meta, found = service["metadata"], []
        selector = f"kubernetes.io/service-name={meta['name']}"
        for each in await self._list(_SLICES.path(meta["namespace"]), labelSelector=selector):
            ports = [port["port"] for port in each.get("ports") or [] if port_name in (None, port.get("name", ""))]
            for endpoint in each.get("endpoints") or []:
                if ports and endpoint.get("conditions", {}).get("ready") is not False:
                    found += [(pod, ports[0]) for pod in await self.pods_at(endpoint["addresses"][0])]
        return found

    async def _service(self, namespace: str, name: str) -> Object | None:
        if not f"{namespace}{name}".replace("-", "").isalnum() or not (namespace and name):
            return None
        found = await self._list(SERVICES.path(namespace), fieldSelector=f"metadata.name={name}")
        return found[0] if found else None

    async def _list(self, path: str, **query: str) -> list[Object]:
        """A server that is restarting knows of nothing, and neither does one that keeps a namespace from us."""
        try:
            listing = await self._recorder.api.request("GET", path, None, "", **query)
        except ApiError:
            return []
        items: list[Object] = listing["items"] or []
        return items


def is_cluster_name(name: str) -> bool:
    return name.endswith((".svc", f".{DOMAIN}"))


def address_of(pod: Object) -> str:
    return str(pod.get("status", {}).get("podIP", ""))


def addresses_of_service(service: Object) -> list[str]:
    balancers = service.get("status", {}).get("loadBalancer", {}).get("ingress", [])
    return [*service["spec"].get("clusterIPs", []), *(each["ip"] for each in balancers if "ip" in each)]


def _readings(name: str, namespace: str) -> list[list[str]]:
    """The labels before `.svc` that a name may stand for, by a pod's search path."""
    for suffix in (f".svc.{DOMAIN}", ".svc"):
        if name.endswith(suffix):
            return [name.removesuffix(suffix).split(".")]
    return [[*name.split("."), namespace], name.split(".")]


def _host_name(pod: Object, service: Object) -> str:
    spec = pod["spec"]
    if spec.get("hostname") and spec.get("subdomain") == service["metadata"]["name"]:
        return str(spec["hostname"])
    return address_of(pod).replace(".", "-")


def _is_ready(pod: Object) -> bool:
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def _target(declared: Object, pod: Object) -> int:
    """0 if the Service names a port that the pod lacks."""
    target = declared.get("targetPort") or declared["port"]
    if isinstance(target, int):
        return target
    for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
        for port in container.get("ports", []):
            if port.get("name") == target:
                return int(port["containerPort"])
    return 0
