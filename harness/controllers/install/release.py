"""A release is a value: tests that name equal releases share one installation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType

from harness.clusters.helm import Helm
from harness.errors import HarnessError


@dataclass(frozen=True)
class Release:
    """One version of a controller. Relative paths start at pytest's rootdir.

    manifests: files, folders, kustomizations and Helm charts, with its CRDs, RBAC and Deployment.
    command: runs it on the host, where the Deployment is held at zero.
    image: runs it in the Deployment, on clusters with real nodes.
    env: more environment. Here and in `command`, {kubeconfig} and {port:NAME} are filled in.
    deployment: the Deployment's name, if there are several.
    service_account: "namespace/name"; by default the Deployment's.
    """

    manifests: Sequence[str | os.PathLike[str] | Helm]
    _: KW_ONLY
    command: Sequence[str | os.PathLike[str]] | None = None
    image: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    deployment: str | None = None
    service_account: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.manifests, list | tuple) or not self.manifests:
            raise HarnessError(
                f'Release takes a list of manifests, such as ["config/default"], not {self.manifests!r}.'
            )
        if not self.command and not self.image:
            raise HarnessError("Release needs command= to run on the host, image= to run in the cluster, or both.")
        if self.command is not None and not (
            isinstance(self.command, list | tuple) and all(isinstance(w, str | os.PathLike) for w in self.command)
        ):
            raise HarnessError(f'Release(command={self.command!r}) must be a list of strings, like ["go", "run", "."].')
        env = dict(self.env or {})
        for name, value in env.items():
            if not isinstance(value, str):
                raise HarnessError(f"Release(env=): {name} must be a string, not a {type(value).__name__}.")
        if self.service_account is not None and len([*filter(None, self.service_account.split("/"))]) != 2:
            raise HarnessError(f'Release(service_account={self.service_account!r}) must be "namespace/name".')
        object.__setattr__(self, "manifests", tuple(self.manifests))
        object.__setattr__(self, "command", tuple(map(os.fspath, self.command)) if self.command else None)
        object.__setattr__(self, "env", MappingProxyType(env))
