"""A release is a value: tests that name equal releases share one installation."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import PurePosixPath
from types import MappingProxyType

from harness.arguments import require, whole_number
from harness.errors import HarnessError
from harness.host import engine
from harness.network.allowed import Allowed
from harness.rendering import omitting
from harness.rendering.sources import Source, check_namespace, frozen_sources

Words = Sequence[str | os.PathLike[str]]
_WORDS = list[str | os.PathLike[str]]  # the same, as `require` takes it


@dataclass(frozen=True)
class Release:
    """One version of a controller. Relative paths start at `root`.

    manifests: files, folders, kustomizations, Helm charts and dicts, with its CRDs, RBAC and Deployment.
    namespace: for the objects and charts that name none. By default it is `default`.
    omit: objects to leave out, as in ["ServiceMonitor", "Deployment/scheduler"].
    command: runs it on the host, where the Deployment is held at zero. A dict has a command for each Deployment.
    image: runs it in the Deployment, on clusters with real nodes. A dict has an image for each Deployment.
    env: more environment. Here and in `command`, {kubeconfig} and {port:NAME} are filled in.
    deployment: the Deployment's name, if there are several and only one is to run.
    service_account: "namespace/name"; by default the Deployment's.
    replicas: how many copies of each process run.
    as_pod: gives a host process its Deployment's args and volumes, in-cluster configuration and a Pod.
    allow: the real hosts that a host process may reach, as in ["api.example.com:443"], or "*" for all.
    files: what a host process opens in its image: for each path there, a file or a folder of the project.
    root: the folder in which the command runs. By default it is pytest's rootdir.
    """

    manifests: Sequence[Source]
    _: KW_ONLY
    namespace: str | None = None
    omit: Sequence[str] = ()
    command: Words | Mapping[str, Words] | None = field(default=None, hash=False)
    image: str | Mapping[str, str] | None = field(default=None, hash=False)
    env: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    deployment: str | None = None
    service_account: str | None = None
    replicas: int = 1
    as_pod: bool = False
    allow: str | Sequence[str] = ()
    files: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict, hash=False)
    root: str | os.PathLike[str] = ""

    def __post_init__(self) -> None:
        if not isinstance(self.manifests, list | tuple) or not self.manifests:
            raise HarnessError(
                f'Release takes a list of manifests, such as ["config/default"], not {self.manifests!r}.'
            )
        object.__setattr__(self, "manifests", frozen_sources("Release's manifests", self.manifests))
        object.__setattr__(self, "omit", omitting.frozen_entries("Release(omit=)", self.omit))
        check_namespace("Release(namespace=)", self.namespace)
        self._check_types()
        object.__setattr__(self, "command", _frozen_command(self.command))
        if isinstance(self.image, Mapping):
            object.__setattr__(self, "image", MappingProxyType(dict(self.image)) or None)
        object.__setattr__(self, "env", MappingProxyType(dict(self.env or {})))
        object.__setattr__(self, "allow", ("*",) if self.allow == "*" else tuple(self.allow))
        object.__setattr__(self, "files", MappingProxyType(dict(self.files)))
        self._check_processes()
        if self.image:
            engine.expected_images[:] = [self.image] if isinstance(self.image, str) else self.image.values()

    def _check_types(self) -> None:
        require("Release(command=)", self.command, _WORDS | dict[str, _WORDS] | None, '["go", "run", "."]')
        require("Release(image=)", self.image, str | dict[str, str] | None, '"shop/manager:dev"')
        require("Release(env=)", self.env, dict[str, str] | None, '{"LOG_LEVEL": "debug"}')
        require("Release(deployment=)", self.deployment, str | None, '"manager"; to run several, give command= a dict')
        require("Release(service_account=)", self.service_account, str | None, '"namespace/name"')
        require("Release(as_pod=)", self.as_pod, bool)
        require("Release(root=)", self.root, str | os.PathLike)
        require("Release(files=)", self.files, dict[str, str | os.PathLike[str]], '{"bin/agent": "build/agent"}')
        for path in self.files:
            if ".." in PurePosixPath(path).parts or not PurePosixPath(path).name:
                raise HarnessError(f"Release(files=) has {path!r}, which must name a file or a folder, with no `..`.")
        Allowed(self.allow)
        whole_number("replicas", self.replicas, least=1)

    def _check_processes(self) -> None:
        if not self.command and not self.image:
            raise HarnessError("Release needs command= to run on the host, image= to run in the cluster, or both.")
        if self.service_account is not None and not re.fullmatch("[^/]+/[^/]+", self.service_account):
            raise HarnessError(f'Release(service_account={self.service_account!r}) must be "namespace/name".')
        for name in self.env:
            if not name or "=" in name:
                raise HarnessError("Release(env=): each key must be a variable's name, with no = in it.")
        if isinstance(self.image, Mapping) and isinstance(self.command, tuple):
            raise HarnessError("Release(image=) names Deployments, so command= must too: command={name: [...]}.")
        for argument, value in [("command", self.command), ("image", self.image)]:
            if isinstance(value, Mapping):
                self._check_by_deployment(argument, value)

    def _check_by_deployment(self, argument: str, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            if not value:
                raise HarnessError(f"Release({argument}=) has nothing for {name}. Fill it in, or leave it out.")
        for other in ("deployment", "service_account"):
            if getattr(self, other):
                raise HarnessError(
                    f"Release({other}=) is for a single {argument}. With a dict, each key names a Deployment, "
                    f"which runs as its own ServiceAccount. Leave {other}= out."
                )


def _frozen_command(command: Words | Mapping[str, Words] | None) -> Words | Mapping[str, Words] | None:
    if not command:
        return None
    if isinstance(command, Mapping):
        return MappingProxyType({name: _as_text(words) for name, words in command.items()})
    return _as_text(command)


def _as_text(words: Words) -> tuple[str, ...]:
    return tuple(os.fspath(word) for word in words)
