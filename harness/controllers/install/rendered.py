"""A release once its manifests are read: which Deployment is the controller's, and whom it runs as."""

from dataclasses import dataclass

from harness.api.client import Object
from harness.api.manifests import Document
from harness.controllers.install.release import Release
from harness.errors import HarnessError

DEFAULT_NAMESPACE = "default"  # for manifests that name none, as with kubectl


@dataclass(frozen=True)
class RenderedRelease:
    release: Release
    documents: list[Document]
    deployment: Document | None
    namespace: str  # the ServiceAccount's
    account: str

    @classmethod
    def of(cls, release: Release, documents: list[Document]) -> "RenderedRelease":
        deployment = _find_deployment(release, documents)
        return cls(release, documents, deployment, *_find_account(release, documents, deployment))

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"


def namespace_of(content: Object) -> str:
    return str(content["metadata"].get("namespace") or DEFAULT_NAMESPACE)


def _find_deployment(release: Release, documents: list[Document]) -> Document | None:
    def names(document: Document) -> tuple[str, str]:
        name = document.object["metadata"].get("name", "")
        return name, f"{namespace_of(document.object)}/{name}"

    deployments = [each for each in documents if each.object["kind"] == "Deployment"]
    listed = ", ".join(names(each)[0] for each in deployments) or "none"
    if release.deployment:
        deployments = [each for each in deployments if release.deployment in names(each)]
        if not deployments:
            raise HarnessError(f"Release(deployment={release.deployment!r}) is not among its Deployments: {listed}.")
    if len(deployments) > 1:
        raise HarnessError(f"The release has several Deployments: {listed}. Name the controller's with deployment=.")
    return deployments[0] if deployments else None


def _find_account(release: Release, documents: list[Document], deployment: Document | None) -> tuple[str, str]:
    if release.service_account:
        namespace, _, name = release.service_account.partition("/")
        return namespace, name
    if deployment:
        pod = deployment.object.get("spec", {}).get("template", {}).get("spec", {})
        return namespace_of(deployment.object), pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
    accounts = [each.object for each in documents if each.object["kind"] == "ServiceAccount"]
    if len(accounts) != 1:
        raise HarnessError(
            f"The release has no Deployment and {len(accounts)} ServiceAccounts, so it is unclear whom the "
            'controller runs as. Say so with Release(service_account="namespace/name").'
        )
    return namespace_of(accounts[0]), accounts[0]["metadata"]["name"]
