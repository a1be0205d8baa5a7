"""A release once its manifests are read: which Deployments are the controller's, and whom each runs as."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.api.client import Object
from harness.api.manifests import Document
from harness.controllers.install.release import Release
from harness.errors import HarnessError
from harness.rendering.renderer import HelmRelease

DEFAULT_NAMESPACE = "default"  # for manifests that name none, as with kubectl


@dataclass(frozen=True, eq=False)
class Program:
    """One thing that a release runs: a command or an image, in place of one Deployment's main container."""

    name: str  # as the Release names it; otherwise the Deployment's, or empty if there is none
    deployment: Document | None
    namespace: str  # the ServiceAccount's
    account: str
    command: tuple[str, ...]
    image: str | None

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"

    def is_called(self, name: str) -> bool:
        return bool(self.deployment and name in _names(self.deployment))


@dataclass(frozen=True)
class RenderedRelease:
    release: Release
    documents: list[Document]
    programs: list[Program]
    revisions: Mapping[HelmRelease, int]  # of the charts that are upgraded

    @classmethod
    def of(
        cls, release: Release, documents: list[Document], revisions: Mapping[HelmRelease, int] | None = None
    ) -> "RenderedRelease":
        return cls(release, documents, _find_programs(release, documents), revisions or {})

    @property
    def namespaces(self) -> set[str]:
        """Those of the accounts that its programs run as."""
        return {each.namespace for each in self.programs}


def namespace_of(content: Object) -> str:
    return str(content["metadata"].get("namespace") or DEFAULT_NAMESPACE)


def _find_programs(release: Release, documents: list[Document]) -> list[Program]:
    deployments = [each for each in documents if each.object["kind"] == "Deployment"]
    named: dict[str, Document] = {}
    for argument, value in [("command", release.command), ("image", release.image)]:
        for name in value if isinstance(value, Mapping) else ():
            deployment = _deployment_called(name, deployments, f"Release({argument}={{{name!r}: ...}})")
            if name not in named and any(deployment is each for each in named.values()):
                raise HarnessError(f"Release({argument}=) names the Deployment {name} in two ways. Keep to one.")
            named[name] = deployment
    if named:
        return [_program(release, name, deployment, documents) for name, deployment in named.items()]
    if release.deployment:
        argument = f"Release(deployment={release.deployment!r})"
        deployments = [_deployment_called(release.deployment, deployments, argument)]
    if len(deployments) > 1:
        raise HarnessError(
            f"The release has several Deployments: {_listed(deployments)}. Name the controller's with deployment=, "
            "or run several with command={name: [...]}."
        )
    if deployments:
        return [_program(release, _names(deployments[0])[0], deployments[0], documents)]
    if release.as_pod:
        raise HarnessError("Release(as_pod=True) copies a Deployment's pod, and the manifests have no Deployment.")
    return [_program(release, "", None, documents)]


def _program(release: Release, name: str, deployment: Document | None, documents: list[Document]) -> Program:
    command = release.command.get(name) if isinstance(release.command, Mapping) else release.command
    image = release.image.get(name) if isinstance(release.image, Mapping) else release.image
    if deployment:
        _require_containers(deployment)
    namespace, account = _find_account(release, documents, deployment)
    return Program(name, deployment, namespace, account, tuple(str(word) for word in command or ()), image)


def _require_containers(deployment: Document) -> None:
    """The harness reads its pod before the server has had a chance to refuse it."""
    part: object = deployment.object
    for key in ("spec", "template", "spec", "containers"):
        part = part.get(key) if isinstance(part, dict) else None
    if not (part and isinstance(part, list) and all(isinstance(each, dict) and each.get("name") for each in part)):
        raise HarnessError(
            f"{deployment.source}: Deployment/{_names(deployment)[0]} needs a list of named containers in "
            "spec.template.spec.containers. If it is a patch, list its kustomization instead."
        )


def _deployment_called(name: str, deployments: list[Document], argument: str) -> Document:
    found = [each for each in deployments if name in _names(each)]
    if not found:
        raise HarnessError(f"{argument} is not among its Deployments: {_listed(deployments)}.")
    if len(found) > 1:
        in_full = ", ".join(_names(each)[1] for each in found)
        raise HarnessError(f"{argument} fits several Deployments. Name one of them in full: {in_full}.")
    return found[0]


def _names(deployment: Document) -> tuple[str, str]:
    name = deployment.object["metadata"].get("name", "")
    return name, f"{namespace_of(deployment.object)}/{name}"


def _listed(deployments: list[Document]) -> str:
    return ", ".join(_names(each)[0] for each in deployments) or "none"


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
