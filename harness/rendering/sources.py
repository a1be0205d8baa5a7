"""What `manifests=` may list. Each entry is a hashable value, as the Release or ClusterConfig that holds it must be."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from harness.api import manifests
from harness.arguments import require
from harness.errors import HarnessError

__tracebackhide__ = True

AnyPath = str | os.PathLike[str]
Values = Mapping[str, Any] | AnyPath
_GivenValues = dict[Any, Any] | AnyPath

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RELEASE_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,51}[a-z0-9])?")


@dataclass(frozen=True)
class Helm:
    """A chart's folder or archive.

    values: a dict, the path of a values file, or a list of these in which a later one wins.
    namespace: the chart's namespace. By default it is the Release's, or the test's with `kube.apply_all`.
    name: the name of the Helm release. By default it is the chart's.
    """

    chart: AnyPath
    _: KW_ONLY
    values: Values | Sequence[Values] | None = field(default=None, hash=False, repr=False)
    namespace: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        require("Helm's chart", self.chart, str | os.PathLike, 'Helm("charts/shop")')
        require("Helm(values=)", self.values, _GivenValues | list[_GivenValues] | None)
        check_namespace("Helm(namespace=)", self.namespace)
        require("Helm(name=)", self.name, str | None)
        if self.name is not None and not _RELEASE_NAME.fullmatch(self.name):
            raise HarnessError(f"Helm(name={self.name!r}) must be up to 53 lower-case letters, digits, dashes or dots.")
        if isinstance(self.values, list | tuple):
            object.__setattr__(self, "values", tuple(_copy_values(each) for each in self.values))
        elif self.values is not None:
            object.__setattr__(self, "values", _copy_values(self.values))


@dataclass(frozen=True)
class Kustomize:
    """A folder with a kustomization. Its path alone will do, unless `kustomize build` needs flags.

    flags: such as ["--load-restrictor=LoadRestrictionsNone"].
    """

    folder: AnyPath
    _: KW_ONLY
    flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        require("Kustomize's folder", self.folder, str | os.PathLike, 'Kustomize("config/default")')
        require("Kustomize(flags=)", self.flags, list[str], 'flags=["--load-restrictor=LoadRestrictionsNone"]')
        object.__setattr__(self, "flags", tuple(self.flags))


@dataclass(frozen=True)
class Inline:
    """An object that was given as a dict. As text it can be hashed, and nobody can change it."""

    origin: str = field(compare=False)
    text: str = field(repr=False)  # it may be a Secret


Source = AnyPath | Helm | Kustomize | Inline | Mapping[str, Any]


def frozen_sources(argument: str, sources: Sequence[Source]) -> tuple[Source, ...]:
    """The checked entries of `manifests=`, with each dict made a value."""
    require(argument, sources, list, '["config/default"]')
    frozen: list[Source] = []
    for index, source in enumerate(sources):
        origin = f"{argument}[{index}]"
        if not isinstance(source, Inline):
            require(origin, source, str | os.PathLike | dict | Helm | Kustomize)
        if isinstance(source, Mapping):
            manifests.from_dict(dict(source), origin)  # refuses what is not an object
            source = Inline(origin, json.dumps(source, sort_keys=True, default=dict))
        elif isinstance(source, str) and "\n" in source:
            raise HarnessError(f"{origin} has several lines, so it is not a path. Give a file or a dict.")
        frozen.append(source)
    return tuple(frozen)


def check_namespace(argument: str, namespace: str | None) -> None:
    require(argument, namespace, str | None)
    if namespace is not None and not _NAMESPACE.fullmatch(namespace):
        raise HarnessError(f"{argument} must be up to 63 lower-case letters, digits or dashes, not {namespace!r}.")


def _copy_values(values: object) -> Any:
    if not isinstance(values, Mapping):
        return values
    try:
        return json.loads(json.dumps(dict(values), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise HarnessError(f"Helm(values=) takes a dict of plain values, or a path: {error}.") from None
