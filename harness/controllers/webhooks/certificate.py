"""The certificate that the harness gives a host process which serves webhooks, or an API, and has none of its own."""

import re
from pathlib import Path, PurePosixPath

from harness.api.manifests import Document
from harness.clusters import cert_manager
from harness.clusters.running import RunningCluster
from harness.containers.environment import main_container
from harness.containers.sources import MountedSource, mounted_volumes, parts_of, source_of
from harness.controllers.deployment import pod_of
from harness.controllers.install.rendered import Program, RenderedRelease, namespace_of
from harness.controllers.webhooks.services import ServicePort, dns_names
from harness.host.ports import LOOPBACK

USUAL_FOLDER = "k8s-webhook-server/serving-certs"  # where controller-runtime looks, under TMPDIR


class ServingCertificate:
    """It lies in a temporary folder of the process's own, which keeps parallel runs apart."""

    def __init__(self, cluster: RunningCluster, program: Program, ports: list[ServicePort], temporary: Path) -> None:
        self.temporary = temporary
        self._files = _issue(cluster, ports)
        self._mount_paths = list(_certificate_mounts(program))

    def write(self) -> None:
        folder = self.temporary / USUAL_FOLDER
        folder.mkdir(parents=True, exist_ok=True)
        for name, pem in self._files.items():
            (folder / name).write_bytes(pem)

    def relocate(self, text: str) -> str:
        """Turn the path at which the Deployment mounts a certificate into the path of ours."""
        if not self._mount_paths:
            return text
        paths = "|".join(re.escape(path) for path in self._mount_paths)
        return re.sub(rf"(?<![^=])({paths})(?![^/])", lambda _: str(self.temporary / USUAL_FOLDER), text)


def mounts_its_own(program: Program) -> bool:
    """Whether its pod has a volume with a certificate, or one in which to put it."""
    usual = PurePosixPath("/tmp", USUAL_FOLDER)
    mounts = main_container(pod_of(program)).get("volumeMounts") or []
    return bool(_certificate_mounts(program)) or any(usual.is_relative_to(each["mountPath"]) for each in mounts)


def stand_in_for_job(cluster: RunningCluster, rendered: RenderedRelease, ports: list[ServicePort]) -> list[Document]:
    """The Secret that a chart's hook Job, or the platform, would make for the only program on real nodes."""
    if len(rendered.programs) > 1 or not ports or cluster.nodes.runs_images:
        return []
    brought = set()
    for document in rendered.documents:
        brought.add((document.object["kind"], namespace_of(document.object), document.object["metadata"].get("name")))
    secrets = []
    for source in set(_certificate_mounts(rendered.programs[0]).values()):
        stored = cluster.api.find(source.path)
        is_foreign = stored and stored["metadata"]["uid"] not in cluster.created
        if source.is_optional or is_foreign or (source.kind, source.namespace, source.name) in brought:
            continue
        files = _issue(cluster, ports)
        files |= {"cert": files["tls.crt"], "key": files["tls.key"], "ca": files["ca.crt"]}  # as such Jobs name them
        meta = {"namespace": source.namespace, "name": source.name}
        data = {name: cert_manager.encoded(pem) for name, pem in files.items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": meta, "data": data}
        secrets.append(Document(secret, "the certificate for the controller's webhooks"))
    return secrets


def _issue(cluster: RunningCluster, ports: list[ServicePort]) -> dict[str, bytes]:
    names = [cluster.backend.way_home.dial, LOOPBACK, "localhost"]
    for port in ports:
        names += dns_names(port.namespace, port.name)
    chain, key = cluster.backend.authority.issue(*names)
    return {"tls.crt": chain, "tls.key": key, "ca.crt": cluster.backend.authority.certificate}


def _certificate_mounts(program: Program) -> dict[str, MountedSource]:
    """The Secrets that seem to hold a certificate, by the path at which each is mounted."""
    if not program.deployment:
        return {}
    pod = pod_of(program)
    volumes = {each["name"]: each for each in mounted_volumes(pod)}
    mounts = {}
    for mount in main_container(pod).get("volumeMounts") or []:
        for part in parts_of(volumes.get(mount["name"], {})):
            source = source_of(part, pod)
            if source and source.kind == "Secret" and re.search("cert|tls", f"{mount['mountPath']} {source.name}"):
                mounts[mount["mountPath"].rstrip("/")] = source
    return mounts
