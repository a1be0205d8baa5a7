"""Does cert-manager's part for manifests that count on it, on a cluster that doesn't have it.

kubebuilder's scaffold and many charts need it only for a webhook's certificate: a Secret for each Certificate,
and the authority in each configuration that asks for it.
"""

import base64
import copy
import dataclasses

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.api.manifests import Document
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import client_configs
from harness.host.certificates import Authority

GROUP = "cert-manager.io"
INJECT = f"{GROUP}/inject-ca-from"


def stand_in(cluster: RunningCluster, documents: list[Document]) -> list[Document]:
    crds = (each.object for each in documents if each.object["kind"] == CRDS.kind)
    groups = {(crd.get("spec") or {}).get("group") for crd in crds}
    if GROUP in groups | {resource.group for resource in cluster.recorder.discovery.served}:
        return documents
    replaced = ((each, _replacement(each.object, cluster.backend.authority)) for each in documents)
    return [dataclasses.replace(each, object=content) for each, content in replaced if content]


def encoded(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


def _replacement(content: Object, authority: Authority) -> Object | None:
    if content["apiVersion"].startswith(f"{GROUP}/"):
        return _secret(content, authority) if content["kind"] == "Certificate" else None
    if INJECT in (content["metadata"].get("annotations") or {}):
        content = copy.deepcopy(content)
        for config in client_configs(content):
            config["caBundle"] = encoded(authority.certificate)
    return content


def _secret(certificate: Object, authority: Authority) -> Object:
    spec, meta = certificate.get("spec") or {}, certificate["metadata"]
    # A scaffold leaves placeholders such as SERVICE_NAME in the certificates that it doesn't use.
    names = [name for name in spec.get("dnsNames") or [] if name.islower() and "_" not in name]
    chain, key = authority.issue(*names or ["localhost"])
    files = {"tls.crt": chain, "tls.key": key, "ca.crt": authority.certificate}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": spec.get("secretName") or meta["name"], "namespace": meta.get("namespace", "")},
        "type": "kubernetes.io/tls",
        "data": {name: encoded(pem) for name, pem in files.items()},
    }
