"""Webhooks that a controller serves from the host: its certificate, its port, and the way to it.

No Service leads to a host process, so each configuration gets a URL instead.
"""

import copy
import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

from harness.api.client import Object
from harness.api.manifests import Document
from harness.clusters import cert_manager
from harness.clusters.kind.backend import KindBackend
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import client_configs
from harness.controllers.install.rendered import RenderedRelease, namespace_of
from harness.controllers.processes.pod_environment import main_container
from harness.errors import Unsupported
from harness.host.ports import LOOPBACK

_PLACEHOLDER = "{port:webhook}"

# Where controller-runtime listens and looks, unless told otherwise. The folder is under TMPDIR.
_USUAL_PORT = 9443
_USUAL_FOLDER = "k8s-webhook-server/serving-certs"


class HostWebhooks:
    def __init__(
        self, cluster: RunningCluster, rendered: RenderedRelease, address: str, fill: Callable[[str], str]
    ) -> None:
        """`address` is the host's, as the API server sees it. `fill` fills in placeholders."""
        self._cluster, self._rendered, self._address = cluster, rendered, address
        words = [*(rendered.release.command or ()), *rendered.release.env.values()]
        self._free_port = int(fill(_PLACEHOLDER)) if any(_PLACEHOLDER in str(word) for word in words) else None
        self._folder: Path | None = None
        self.fixed_ports: set[int] = set()
        self.documents = [self._redirected(each) for each in rendered.documents]

    @property
    def env(self) -> dict[str, str]:
        """A temporary folder of its own keeps parallel runs' certificates apart."""
        return {"TMPDIR": str(self._folder)} if self._folder else {}

    def relocate(self, text: str) -> str:
        """Turn the path at which the Deployment mounts a certificate into the path of ours."""
        mounts = self._certificate_mounts()
        if not (self._folder and mounts):
            return text
        ours = str(self._folder / _USUAL_FOLDER)
        return re.sub(rf"(?<![^=])({'|'.join(map(re.escape, mounts))})(?![^/])", lambda _: ours, text)

    def _redirected(self, document: Document) -> Document:
        if not any(config.get("service") for config in client_configs(document.object)):
            return document
        content = copy.deepcopy(document.object)
        for config in client_configs(content):
            if (service := config.get("service")) and (port := self._port_behind(service, document)):
                del config["service"]
                config["url"] = f"https://{self._address}:{self._exposed(port)}{service.get('path') or ''}"
                config["caBundle"] = cert_manager.encoded(self._cluster.backend.authority.certificate)
                # A real cert-manager would put its own authority back.
                (content["metadata"].get("annotations") or {}).pop(cert_manager.INJECT, None)
                self._folder = self._folder or self._write_certificate(port)
        return dataclasses.replace(document, object=content)

    def _exposed(self, port: int) -> int:
        backend = self._cluster.backend
        return backend.expose(port) if isinstance(backend, KindBackend) else port

    def _port_behind(self, reference: Object, document: Document) -> int | None:
        """Where the controller listens for this Service, or None if the Service leads to another program."""
        spec, deployment = self._service_spec(reference), self._rendered.deployment
        template = deployment.object["spec"]["template"] if deployment else {}
        labels = (template.get("metadata") or {}).get("labels") or {}
        if deployment and not (spec.get("selector") or {}).items() <= labels.items():
            if self._cluster.settings.cluster != "embedded":
                return None
            raise Unsupported(
                f"{document.source}: the Service {reference.get('name')} leads to other pods than the "
                "controller's, and simulated nodes run no images. Leave that webhook out of the release, "
                "or use --harness-cluster=kind."
            )
        if self._free_port:
            return self._free_port
        exposed = (each for each in spec.get("ports") or [] if each["port"] == reference.get("port", 443))
        target = next((each.get("targetPort", each["port"]) for each in exposed), _USUAL_PORT)
        if isinstance(target, str):
            declared = (main_container(deployment.object).get("ports") or []) if deployment else []
            target = next((each["containerPort"] for each in declared if each.get("name") == target), _USUAL_PORT)
        self.fixed_ports.add(target)
        return int(target)

    def _service_spec(self, reference: Object) -> Object:
        wanted = ("Service", reference.get("namespace"), reference.get("name"))
        for content in (each.object for each in self._rendered.documents):
            if (content["kind"], namespace_of(content), content["metadata"].get("name")) == wanted:
                return content.get("spec") or {}
        return {}

    def _write_certificate(self, port: int) -> Path:
        ledger, authority = self._cluster.ledger, self._cluster.backend.authority
        chain, key = authority.issue(self._address, LOOPBACK, "localhost")
        for name, pem in {"tls.crt": chain, "tls.key": key, "ca.crt": authority.certificate}.items():
            ledger.write_private(f"webhook-{port}/{_USUAL_FOLDER}/{name}", pem)
        return ledger.folder / f"webhook-{port}"

    def _certificate_mounts(self) -> list[str]:
        if not (deployment := self._rendered.deployment):
            return []
        volumes = deployment.object["spec"]["template"]["spec"].get("volumes") or []
        secrets = {each["name"]: each["secret"].get("secretName") for each in volumes if each.get("secret")}
        return [
            mount["mountPath"].rstrip("/")
            for mount in main_container(deployment.object).get("volumeMounts") or []
            if mount["name"] in secrets and re.search("cert|tls", f"{mount['mountPath']} {secrets[mount['name']]}")
        ]
