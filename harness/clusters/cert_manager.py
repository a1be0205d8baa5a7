"""Does cert-manager's part for manifests that count on it, on a cluster where it doesn't run.

kubebuilder's scaffold and many charts need it only for a server's certificate: a Secret for each Certificate,
and the authority in each webhook configuration, CRD or APIService that asks for it.
"""

import base64
import copy
import dataclasses
import ssl

from harness.api import names
from harness.api.client import Object
from harness.api.discovery import SECRETS
from harness.api.manifests import Document
from harness.api.yaml_loader import Lines
from harness.clusters import issuing
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import client_configs
from harness.errors import HarnessError
from harness.host.certificates import Authority
from harness.rendering.renderer import kinds_defined_by

GROUP = "cert-manager.io"
INJECT = f"{GROUP}/inject-ca-from"
INJECT_FROM_SECRET = f"{GROUP}/inject-ca-from-secret"
INJECT_API_SERVER = f"{GROUP}/inject-apiserver-ca"
_CERTIFICATE_NAME = f"{GROUP}/certificate-name"
_ALLOWS_INJECTION = f"{GROUP}/allow-direct-injection"


def stand_in(cluster: RunningCluster, documents: list[Document]) -> list[Document]:
    """The documents as they would be once cert-manager had seen to them."""
    is_served = _is_served(cluster, documents)
    if is_served and cluster.nodes.runs_images:
        return documents

    issued: list[Document] = []
    for document in documents:
        content = document.object
        is_its_own = content["apiVersion"].startswith(f"{GROUP}/")
        if is_served or not is_its_own:
            issued.append(document)
        if is_its_own and content["kind"] == "Certificate":
            secret = _secret(document, cluster.backend.authority)
            issued.append(dataclasses.replace(document, object=secret, lines=Lines()))
    return [_injected(cluster, document, issued) for document in issued]


def require_injection(cluster: RunningCluster, document: Document, documents: list[Document]) -> None:
    """Call it before a webhook is given the harness's own authority, which would hide that it gets no other."""
    reference = (document.object["metadata"].get("annotations") or {}).get(INJECT)
    if reference is None or (cluster.nodes.runs_images and _is_served(cluster, documents)):
        return
    # A scaffold puts a line break there, and any certificate in base64 begins with five dashes.
    if not any(str(target.get("caBundle")).startswith("LS0tLS") for target in _targets(document.object)):
        raise HarnessError(
            f"{document.source}: {INJECT} is {reference!r}, and there is no Certificate with that namespace/name. "
            "So cert-manager would inject nothing, and the API server could not call the webhook. "
            "Correct the annotation, or add the Certificate to the manifests."
        )


def encoded(pem: bytes) -> str:
    return base64.b64encode(pem).decode()


def _is_served(cluster: RunningCluster, documents: list[Document]) -> bool:
    return any(kind.group == GROUP for kind in [*kinds_defined_by(documents), *cluster.recorder.discovery.served])


def _secret(certificate: Document, authority: Authority) -> Object:
    spec, meta = certificate.object.get("spec") or {}, certificate.object["metadata"]
    try:
        chain, key = issuing.issue(authority, meta.get("namespace", ""), spec)
    except (ValueError, TypeError, AttributeError) as error:
        raise HarnessError(f"{certificate.source}: cert-manager would refuse this Certificate: {error}.") from None
    files = {"tls.crt": chain, "tls.key": key, "ca.crt": authority.certificate}
    template = spec.get("secretTemplate") or {}
    own = {"name": spec.get("secretName") or meta["name"], "namespace": meta.get("namespace", "")}
    own["annotations"] = (template.get("annotations") or {}) | {_CERTIFICATE_NAME: meta["name"]}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": template | own,
        "type": "kubernetes.io/tls",
        "data": {name: encoded(pem) for name, pem in files.items()},
    }


def _injected(cluster: RunningCluster, document: Document, documents: list[Document]) -> Document:
    if not _targets(document.object):
        return document
    annotations = document.object["metadata"].get("annotations") or {}
    bundle = ""
    if INJECT in annotations:
        if _is_issued(cluster, str(annotations[INJECT]), documents):
            bundle = encoded(cluster.backend.authority.certificate)
    elif INJECT_FROM_SECRET in annotations:
        bundle = _bundle_in_secret(cluster, document, documents)
    elif annotations.get(INJECT_API_SERVER) == "true":
        roots = cluster.api.endpoint.anonymous_tls.get_ca_certs(binary_form=True)
        bundle = encoded("".join(map(ssl.DER_cert_to_PEM_cert, roots)).encode())
    if not bundle:
        return document
    content = copy.deepcopy(document.object)
    for target in _targets(content):
        target["caBundle"] = bundle
    return dataclasses.replace(document, object=content)


def _is_issued(cluster: RunningCluster, reference: str, documents: list[Document]) -> bool:
    """Whether these documents or the prerequisites have the Certificate, which is known by its Secret."""
    namespace, _, name = reference.partition("/")
    secrets = [each.object for each in documents if each.object["kind"] == SECRETS.kind]
    if not name or names.namespace_problem(namespace):
        return False
    for stored in cluster.api.call("GET", SECRETS.path(namespace))["items"]:
        if stored["metadata"]["uid"] not in cluster.created:  # or it is an earlier release's
            secrets.append(stored)
    for secret in secrets:
        meta = secret["metadata"]
        if (meta.get("namespace"), (meta.get("annotations") or {}).get(_CERTIFICATE_NAME)) == (namespace, name):
            return True
    return False


def _targets(content: Object) -> list[Object]:
    """The parts of an object that take a `caBundle`."""
    if content["kind"] != "APIService":
        return client_configs(content)
    spec = content.get("spec") or {}
    return [spec] if spec.get("service") and not spec.get("insecureSkipTLSVerify") else []


def _bundle_in_secret(cluster: RunningCluster, document: Document, documents: list[Document]) -> str:
    """Empty if the Secret doesn't exist yet, as when the controller makes it."""
    reference = str(document.object["metadata"]["annotations"][INJECT_FROM_SECRET])
    namespace, _, name = reference.partition("/")
    if not namespace or not name:
        raise HarnessError(f"{document.source}: {INJECT_FROM_SECRET} is {reference!r}. Write it as namespace/name.")

    secret = None
    for each in documents:
        meta = each.object["metadata"]
        if (each.object["kind"], meta.get("namespace"), meta.get("name")) == (SECRETS.kind, namespace, name):
            secret = each.object
    secret = secret or cluster.api.find(SECRETS.path(namespace, name))
    if not secret:
        return ""
    if (secret["metadata"].get("annotations") or {}).get(_ALLOWS_INJECTION) != "true":
        raise HarnessError(
            f"{document.source}: cert-manager would inject nothing from the Secret {reference}. "
            f'Give that Secret the annotation {_ALLOWS_INJECTION}: "true".'
        )
    as_text = (secret.get("stringData") or {}).get("ca.crt")
    return encoded(as_text.encode()) if as_text else str((secret.get("data") or {}).get("ca.crt", ""))
