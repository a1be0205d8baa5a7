"""Leads the API server's calls to host processes.

Webhook configurations and APIServices go on naming their Service, and TLS passes through untouched. So a
certificate that the controller issues for that Service is checked as in production. The Service loses its selector,
and gets endpoints that lead to a relay of ours, which picks a running replica.

Where no Service can lead here, as on an existing cluster, a webhook gets the relay's URL instead.
"""

import base64
import binascii
import copy
import dataclasses
import functools
from collections.abc import Callable

from harness.api.client import MANAGER, Object
from harness.api.manifests import Document
from harness.clusters import cert_manager
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import API_SERVICES, callers
from harness.controllers.install.rendered import Program
from harness.controllers.webhooks.services import ServicePort, key_of
from harness.errors import Unsupported
from harness.host.relay import Relay

_ENDPOINT_LABELS = {"endpointslice.kubernetes.io/skip-mirror": "true"}


class Routes:
    def __init__(
        self,
        cluster: RunningCluster,
        ports: list[ServicePort],
        targets: Callable[[ServicePort], list[int]],
        self_certified: list[Program],
    ) -> None:
        """`ports` lead to host processes, and `targets` tells where the running ones listen for one.

        Callers are told to trust our authority, but for those of the `self_certified` programs.
        """
        self._cluster = cluster
        self._self_certified = self_certified
        self._ports = {each.key: each for each in ports}
        listen = cluster.backend.way_home.listen
        self._relays = {each.key: Relay(listen, functools.partial(targets, each)) for each in ports}
        self._address = cluster.backend.route_services(self._relay_port)

    def hang_up(self) -> None:
        for relay in self._relays.values():
            relay.hang_up()

    def close(self) -> None:
        for relay in self._relays.values():
            relay.close()
        self._relays = {}

    def url_of(self, port: ServicePort) -> str:
        return f"https://{self._cluster.backend.way_home.dial}:{self._relays[port.key].port}"

    def rig(self, documents: list[Document]) -> list[Document]:
        rigged = []
        for document in documents:
            ports = [each for each in self._ports.values() if each.service is document and self._has_endpoints(each)]
            if ports:
                rigged += self._with_endpoints(document, ports)
            else:
                rigged.append(self._redirected(document, documents))
        return rigged

    def _relay_port(self, service: Object, port: int) -> int | None:
        relay = self._relays.get((service["metadata"]["namespace"], service["metadata"]["name"], port))
        return relay.port if relay else None

    def _has_endpoints(self, port: ServicePort) -> bool:
        spec = (port.service.object.get("spec") or {}) if port.service else {}
        has_address = spec.get("clusterIP") != "None" and spec.get("type") != "ExternalName"
        is_declared = any(each.get("port") == port.port for each in spec.get("ports") or [])
        return bool(self._address) and has_address and is_declared

    def _with_endpoints(self, service: Document, ports: list[ServicePort]) -> list[Document]:
        """Both kinds, since the API server read Endpoints before 1.34 and reads EndpointSlices since."""
        content = copy.deepcopy(service.object)
        content["spec"].pop("selector", None)
        names = {each["port"]: each.get("name", "") for each in content["spec"]["ports"]}
        relays = [{"name": names[each.port], "port": self._relays[each.key].port} for each in ports]
        namespace, name = ports[0].namespace, ports[0].name
        endpoints = {
            "apiVersion": "v1",
            "kind": "Endpoints",
            "metadata": {"namespace": namespace, "name": name, "labels": _ENDPOINT_LABELS},
            "subsets": [{"addresses": [{"ip": self._address}], "ports": relays}],
        }
        labels = {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": MANAGER}
        endpoint_slice = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": namespace, "name": f"{name}-host", "labels": labels},
            "addressType": "IPv4",
            "endpoints": [{"addresses": [self._address], "conditions": {"ready": True}}],
            "ports": relays,
        }
        origin = f"the way to the host for {service.source}"
        return [
            dataclasses.replace(service, object=content),
            Document(endpoints, origin),
            Document(endpoint_slice, origin),
        ]

    def _redirected(self, document: Document, documents: list[Document]) -> Document:
        if not any(self._port_of(caller) for caller in callers(document.object)):
            return document
        content = copy.deepcopy(document.object)
        for caller in callers(content):
            port = self._port_of(caller)
            if not port:
                continue
            has_own_certificate = port.program in self._self_certified
            if not self._has_endpoints(port):
                if has_own_certificate or content["kind"] == API_SERVICES.kind:
                    raise Unsupported(
                        f"{document.source}: here the Service {port.name} cannot lead to a host process. That takes "
                        "a Service with a cluster IP in the manifests, and --harness-cluster=embedded or kind."
                    )
                caller["url"] = self.url_of(port) + (caller.pop("service").get("path") or "")
            if not has_own_certificate and not caller.get("insecureSkipTLSVerify"):
                cert_manager.require_injection(self._cluster, document, documents)
                caller["caBundle"] = self._with_our_authority(caller.get("caBundle") or "")
                # A real cert-manager would put its own authority back.
                for annotation in (cert_manager.INJECT, cert_manager.INJECT_FROM_SECRET):
                    (content["metadata"].get("annotations") or {}).pop(annotation, None)
        return dataclasses.replace(document, object=content)

    def _port_of(self, caller: Object) -> ServicePort | None:
        return self._ports.get(key_of(caller["service"])) if caller.get("service") else None

    def _with_our_authority(self, bundle: str) -> str:
        """The manifest's own stays too, for a process that serves the certificate which goes with it."""
        ours = self._cluster.backend.authority.certificate
        try:
            theirs = base64.b64decode(bundle)
        except (binascii.Error, ValueError):
            theirs = b""
        if b"BEGIN CERTIFICATE" not in theirs or ours in theirs:
            theirs = b""
        return cert_manager.encoded(ours + theirs)
