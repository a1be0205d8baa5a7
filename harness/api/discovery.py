"""Which kinds the server has, and the names that people call them by."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from harness.api.client import Api, Object
from harness.errors import HarnessError

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = ",".join(_AGGREGATED.format(version) for version in ("v2", "v2beta1"))


@dataclass(frozen=True)
class Resource:
    """One version of one kind."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    verbs: frozenset[str] = field(default=frozenset(), compare=False)
    subresources: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def name(self) -> str:
        """As in `deployments.apps`, which is also the name of a custom kind's CRD."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = f"namespaces/{namespace}" if self.namespaced and namespace else ""
        return "/".join(filter(None, [self.root, scope, self.plural, quote(name, safe=":@"), subresource]))


PODS = Resource("", "v1", "pods", "Pod", namespaced=True)
NODES = Resource("", "v1", "nodes", "Node", namespaced=False)
SECRETS = Resource("", "v1", "secrets", "Secret", namespaced=True)
EVENTS = Resource("", "v1", "events", "Event", namespaced=True)
NAMESPACES = Resource("", "v1", "namespaces", "Namespace", namespaced=False)
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease", namespaced=True)
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False)


class UnknownKind(HarnessError):
    pass


class Discovery:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.served: list[Resource] = []

    async def refresh(self) -> None:
        lists = [await self._api.request("GET", root, media=_ACCEPT) for root in ("/api", "/apis")]
        self.served = [each for groups in lists for group in groups["items"] for each in _resources(group)]

    def preferred(self) -> list[Resource]:
        """One version of each kind. The server lists the version that it prefers first."""
        by_name: dict[str, Resource] = {}
        for resource in self.served:
            by_name.setdefault(resource.name, resource)
        return list(by_name.values())

    def of(self, api_version: str, kind: str) -> Resource:
        """The resource for a manifest's `apiVersion` and `kind`."""
        namesakes = [resource for resource in self.served if resource.kind == kind]
        for resource in namesakes:
            if resource.api_version == api_version:
                return resource
        if namesakes:
            versions = " or ".join(resource.api_version for resource in namesakes)
            raise UnknownKind(f"The cluster has no {kind} in {api_version}. Use apiVersion {versions}.")
        raise self._unknown(kind)

    def named(self, name: str) -> Resource:
        """The resource for `Kind` or `Kind.group`. A core kind wins over its namesakes, as in kubectl."""
        kind, _, group = name.partition(".")
        found = [each for each in self.preferred() if each.kind == kind and group in ("", each.group)]
        found = [each for each in found if not each.group] or found
        if not found:
            raise self._unknown(name)
        if len(found) > 1:
            choices = " or ".join(f"{kind}.{each.group}" for each in found)
            raise HarnessError(f"The cluster has several kinds named {kind}. Write {choices}.")
        return found[0]

    def _unknown(self, kind: str) -> UnknownKind:
        hint = suggest(kind, (resource.kind for resource in self.served))
        cure = "If it is a custom kind, put its CRD in the Release, and ask for the `controller` fixture first."
        return UnknownKind(f"The cluster has no kind {kind!r}.{hint or ' ' + cure}")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the likely spelling, or nothing."""
    by_lowercase = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.75)
    return f" Did you mean {by_lowercase[close[0]]!r}?" if close else ""


def _resources(group: Object) -> Iterator[Resource]:
    for version in group.get("versions", []):
        for resource in version.get("resources", []):
            yield Resource(
                group=group["metadata"].get("name", ""),
                version=version["version"],
                plural=resource["resource"],
                kind=(resource.get("responseKind") or {}).get("kind", ""),
                namespaced=resource["scope"] == "Namespaced",
                verbs=frozenset(resource.get("verbs") or ()),
                subresources=frozenset(each["subresource"] for each in resource.get("subresources", [])),
            )
