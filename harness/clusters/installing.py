"""Puts rendered manifests on a cluster as an installer would: namespaces made as needed, and charts' hooks run."""

import itertools
from pathlib import Path

from harness.api import manifests
from harness.api.client import Api
from harness.api.discovery import CRDS, NAMESPACES
from harness.api.manifests import Document
from harness.clusters import cert_manager, hooks
from harness.clusters.applying import LAST_KINDS, Applied, apply_all
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import API_SERVICES, callers, is_admission
from harness.rendering.charts import Hook
from harness.rendering.cluster_view import Lookups
from harness.rendering.renderer import DEFAULT_NAMESPACE, Renderer, kinds_defined_by

__tracebackhide__ = True


def renderer_for(cluster: RunningCluster, root: Path) -> Renderer:
    served = cluster.recorder.discovery.served
    return Renderer(root, cluster.ledger, cluster.tool, cluster.version, served, Lookups(cluster.api))


def read_prerequisites(cluster: RunningCluster) -> list[Document]:
    return renderer_for(cluster, cluster.settings.root).read(cluster.config.manifests, omit=cluster.config.omit)


def explain_unserved_webhooks(cluster: RunningCluster, prerequisites: list[Document]) -> None:
    """A policy engine's webhooks guard namespaces and pods, so with nobody to answer them nothing can be made."""
    for document in prerequisites:
        content = document.object
        title = f"{content['kind']}/{content['metadata'].get('name')}"
        if not any(caller.get("service") for caller in callers(content)):
            continue
        if is_admission(content):
            cure = f'That webhook is a prerequisite\'s, and nothing answers it. Leave it out with omit=["{title}"]'
            for hook in content["webhooks"]:
                cluster.api.cures[f'failed calling webhook "{hook.get("name")}"'] = f"{cure} in the ClusterConfig."
        for kind in kinds_defined_by([document]):
            cluster.api.cures[f"conversion webhook for {kind.api_version}, Kind={kind.kind} failed"] = (
                f"The prerequisite {title} converts by a webhook that nothing answers. "
                "Use only its stored version, or take `spec.conversion` out of it."
            )


def install_prerequisites(cluster: RunningCluster, documents: list[Document]) -> None:
    documents = cert_manager.stand_in(cluster, documents)
    install(cluster, [each for each in documents if not _is_unserved_api(cluster, each, documents)], [])


def _is_unserved_api(cluster: RunningCluster, document: Document, documents: list[Document]) -> bool:
    """Whether it is an APIService that no pod can answer for. While there is one, no namespace can be deleted."""
    if document.object["kind"] != API_SERVICES.kind or not callers(document.object):
        return False
    if not cluster.nodes.runs_images:
        return True
    service = document.object["spec"]["service"]
    namespace, name = service.get("namespace"), service.get("name")
    for each in documents:
        meta = each.object["metadata"]
        if (each.object["kind"], meta.get("namespace"), meta.get("name")) == ("Service", namespace, name):
            return False
    return not cluster.api.find(f"/api/v1/namespaces/{namespace}/services/{name}")


def install(
    cluster: RunningCluster,
    documents: list[Document],
    into: list[Applied],
    namespace: str = DEFAULT_NAMESPACE,
    *,
    is_upgrade: bool = False,
    api: Api | None = None,
) -> list[Applied]:
    """Apply documents, and return them in their own order. `into` gains each that stays, in case a later one fails."""
    _create_namespaces(cluster, documents, into, api)
    applied: dict[int, Applied] = {}
    for stage in _stages(documents):
        batch = [documents[index] for index in stage]
        its_hooks = [each for each in batch if isinstance(each, Hook) and _is_run_as_hook(each)]
        if its_hooks:
            results = hooks.run(cluster, its_hooks, into, api, is_upgrade=is_upgrade)
        else:
            results = apply_all(cluster, batch, namespace, into, api)
        applied.update(zip(stage, results, strict=True))
    return [applied[index] for index in range(len(documents))]


def is_post_hook(document: Document) -> bool:
    return isinstance(document, Hook) and document.is_post and _is_run_as_hook(document)


def namespaces_used_by(documents: list[Document]) -> set[str]:
    return {each.object["metadata"].get("namespace") or "" for each in documents} - {""}


def _is_run_as_hook(document: Document) -> bool:
    """Namespaces and CRDs come first even as hooks, and deleting one would take all that it holds."""
    return isinstance(document, Hook) and not _comes_first(document)


def _comes_first(document: Document) -> bool:
    return document.object["kind"] in (NAMESPACES.kind, CRDS.kind)


def _stages(documents: list[Document]) -> list[list[int]]:
    """The documents' indexes in groups. A hook finds in place all that was listed before it."""

    def turn(index: int) -> int:
        document = documents[index]
        if _comes_first(document):
            return 0
        if is_post_hook(document):
            return 3
        return 2 if document.object["kind"] in LAST_KINDS and not _is_run_as_hook(document) else 1

    order = sorted(range(len(documents)), key=turn)
    return [list(stage) for _, stage in itertools.groupby(order, key=lambda index: _is_run_as_hook(documents[index]))]


def _create_namespaces(
    cluster: RunningCluster, documents: list[Document], into: list[Applied], api: Api | None
) -> None:
    declared = {each.object["metadata"].get("name") for each in documents if each.object["kind"] == NAMESPACES.kind}
    for name in sorted(namespaces_used_by(documents) - declared):
        if not cluster.api.find(NAMESPACES.path(name=name)):
            user = next(each for each in documents if each.object["metadata"].get("namespace") == name)
            namespace = {"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": name}}
            apply_all(cluster, manifests.from_dict(namespace, user.source), DEFAULT_NAMESPACE, into, api)
