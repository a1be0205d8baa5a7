"""The Secrets and ConfigMaps that a pod's main container mounts."""

from dataclasses import dataclass

from harness.api.client import Object
from harness.containers.environment import main_container


@dataclass(frozen=True)
class MountedSource:
    kind: str
    namespace: str
    name: str
    is_optional: bool

    @property
    def collection(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/{self.kind.lower()}s"

    @property
    def path(self) -> str:
        return f"{self.collection}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def mounted_volumes(pod: Object) -> list[Object]:
    names = {mount["name"] for mount in main_container(pod).get("volumeMounts") or []}
    return [volume for volume in pod["spec"].get("volumes") or [] if volume["name"] in names]


def parts_of(volume: Object) -> list[Object]:
    """Any volume, in the form that the sources of a projected one have."""
    if "projected" in volume:
        return list(volume["projected"].get("sources") or [])
    return [{key: volume[key]} for key in ("secret", "configMap", "downwardAPI") if key in volume]


def source_of(part: Object, pod: Object) -> MountedSource | None:
    for key, kind in [("secret", "Secret"), ("configMap", "ConfigMap")]:
        if key in part:
            name = part[key].get("secretName") or part[key].get("name", "")
            return MountedSource(kind, pod["metadata"]["namespace"], name, bool(part[key].get("optional")))
    return None


def mounted_sources(pod: Object) -> list[MountedSource]:
    sources = []
    for volume in mounted_volumes(pod):
        for part in parts_of(volume):
            source = source_of(part, pod)
            if source:
                sources.append(source)
    return sources
