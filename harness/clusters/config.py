"""What a test asks of its cluster. It is a value: tests that ask for the same share one cluster."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.arguments import require
from harness.errors import HarnessError
from harness.rendering import omitting
from harness.rendering.sources import Source, frozen_sources

# Shortened from 50 s and 300 s, so that a test can afford to lose a node.
NODE_GRACE_SECONDS = 8
TOLERATION_SECONDS = 10

# The harness finds the API server, logs in to it and keeps it off the network by these.
_RESERVED_FLAGS = (
    "--advertise-address",
    "--bind-address",
    "--egress-selector-config-file",
    "--enable-aggregator-routing",
    "--etcd-servers",
    "--secure-port",
    "--tls-cert-file",
    "--tls-private-key-file",
    "--token-auth-file",
)


@dataclass(frozen=True, kw_only=True)
class ClusterConfig:
    """
    nodes: how many workers.
    manifests: prerequisites, installed once: files, folders, kustomizations, charts and dicts.
    omit: objects of those to leave out, as in ["ServiceMonitor", "Deployment/scheduler"].
    disable_controllers: built-in controllers to turn off, by kube-controller-manager's names.
    feature_gates: for every component, as in {"InPlacePodVerticalScaling": True}.
    strict_owners: turns on OwnerReferencesPermissionEnforcement, as OpenShift does.
    storage: a default StorageClass, `standard`, whose claims bind, grow and go.
    load_balancers: each Service of type LoadBalancer gets an address.
    api_server_flags: more flags for kube-apiserver, as in ["--runtime-config=api/all=true"].
    """

    nodes: int = 1
    manifests: Sequence[Source] = ()
    omit: Sequence[str] = ()
    disable_controllers: Sequence[str] = ()
    feature_gates: Mapping[str, bool] = field(default_factory=dict, hash=False)
    strict_owners: bool = True
    storage: bool = True
    load_balancers: bool = False
    api_server_flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if type(self.nodes) is not int or self.nodes < 0:
            raise HarnessError(f"ClusterConfig(nodes={self.nodes!r}) must be a whole number, 0 or more.")
        for name in ("manifests", "disable_controllers", "api_server_flags"):
            value = getattr(self, name)
            if not isinstance(value, list | tuple):
                raise HarnessError(f"ClusterConfig({name}=) takes a list. Write {name}=[{value!r}].")
            object.__setattr__(self, name, tuple(value))
        object.__setattr__(self, "manifests", frozen_sources("ClusterConfig(manifests=)", self.manifests))
        object.__setattr__(self, "omit", omitting.frozen_entries("ClusterConfig(omit=)", self.omit))
        gates = self.feature_gates
        if not isinstance(gates, Mapping) or not all(isinstance(on, bool) for on in gates.values()):
            raise HarnessError(f"ClusterConfig(feature_gates={gates!r}) must map each name to True or False.")
        object.__setattr__(self, "feature_gates", dict(gates))
        for name in ("strict_owners", "storage", "load_balancers"):
            require(f"ClusterConfig({name}=)", getattr(self, name), bool)
        for name in ("disable_controllers", "api_server_flags"):
            require(f"ClusterConfig({name}=)", getattr(self, name), list[str])
        for flag in self.api_server_flags:
            _check_flag(flag)


def _check_flag(flag: str) -> None:
    name = flag.partition("=")[0]
    if not re.fullmatch(r"--[a-z][a-z0-9-]*", name):
        raise HarnessError(
            f"ClusterConfig(api_server_flags=) has {name!r}, which is not a flag. "
            'Write each as one word, as in "--runtime-config=api/all=true".'
        )
    if name in _RESERVED_FLAGS:
        raise HarnessError(f"ClusterConfig(api_server_flags=) has {name}, which the harness must set. Leave it out.")
