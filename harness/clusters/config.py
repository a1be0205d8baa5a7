"""What a test asks of its cluster. It is a value: tests that ask for the same share one cluster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.clusters.helm import Helm
from harness.errors import HarnessError


@dataclass(frozen=True, kw_only=True)
class ClusterConfig:
    """
    nodes: how many workers.
    manifests: prerequisites, installed once: files, folders, kustomizations and charts.
    disable_controllers: built-in controllers to turn off, by kube-controller-manager's names.
    feature_gates: for every component, as in {"InPlacePodVerticalScaling": True}.
    strict_owners: turns on OwnerReferencesPermissionEnforcement, as OpenShift does.
    """

    nodes: int = 1
    manifests: Sequence[str | os.PathLike[str] | Helm] = ()
    disable_controllers: Sequence[str] = ()
    feature_gates: Mapping[str, bool] = field(default_factory=dict, hash=False)
    strict_owners: bool = True

    def __post_init__(self) -> None:
        if type(self.nodes) is not int or self.nodes < 0:
            raise HarnessError(f"ClusterConfig(nodes={self.nodes!r}) must be a whole number, 0 or more.")
        for name in ("manifests", "disable_controllers"):
            value = getattr(self, name)
            if not isinstance(value, list | tuple):
                raise HarnessError(f"ClusterConfig({name}=) takes a list. Write {name}=[{value!r}].")
            object.__setattr__(self, name, tuple(value))
        gates = self.feature_gates
        if not isinstance(gates, Mapping) or not all(isinstance(on, bool) for on in gates.values()):
            raise HarnessError(f"ClusterConfig(feature_gates={gates!r}) must map each name to True or False.")
        object.__setattr__(self, "feature_gates", dict(gates))
