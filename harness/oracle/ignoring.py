"""The fields that a search doesn't compare, each written "Kind status.path": Kubernetes' own, and the user's."""

import functools
import json
import re
from dataclasses import dataclass

from harness.api.client import Object
from harness.api.noise import CONFLICT_ANNOTATION, RIVAL_CONDITION, RIVAL_FINALIZER
from harness.errors import HarnessError

EXAMPLE = "Website status.attempts"

# By the reason. This is the only place where a field is excused, and `kube-harness sweep --list-ignored` prints it.
BUILT_IN = {
    "They count writes": (
        "* metadata.resourceVersion",
        "* metadata.managedFields",
        "* metadata.generation",
        "* status*.observedGeneration",
    ),
    "They count rollouts": (
        "* metadata.annotations.deployment.kubernetes.io/*",
        "* metadata.annotations.deprecated.daemonset.template.generation",
        "Pod metadata.labels.pod-template-generation",
        "* status.collisionCount",
        "ControllerRevision revision",
    ),
    "The server gives each pod a token volume with a random name": (
        "Pod spec.volumes[kube-api-access-*]",
        "Pod *.volumeMounts[kube-api-access-*]",
    ),
    "They are the node's choice": (
        "Pod status.*.containerID",
        "Pod status.*.imageID",
        "PersistentVolumeClaim metadata.annotations.volume.kubernetes.io/selected-node",
    ),
    "They describe the machine, or follow the clock": (
        "Node status",
        "Node spec.providerID",
        "HorizontalPodAutoscaler status",
        "CronJob status",
    ),
    "The search itself puts them there, in a `conflict`": (
        f"* *.{CONFLICT_ANNOTATION}",
        f"* metadata.finalizers[{RIVAL_FINALIZER}]",
        f"* status.conditions[{RIVAL_CONDITION}]",
    ),
}


@dataclass(frozen=True)
class Ignored:
    """A field, and all that is inside it. A star stands for any text, and `[]` for any item of a list."""

    kind: str
    path: str

    @classmethod
    def parse(cls, text: object) -> "Ignored":
        found = re.fullmatch(r"\s*([A-Z][A-Za-z0-9]*|\*)\s+(\S.*?)\s*", text) if isinstance(text, str) else None
        if not found or not found[2].strip("*."):
            raise HarnessError(f'{text!r} is not a kind and a field, such as "{EXAMPLE}".')
        return cls(found[1], found[2].removeprefix("."))

    @property
    def pattern(self) -> str:
        return re.escape(self.path).replace(r"\*", ".*").replace(r"\[\]", r"\[[^]]*\]")


@functools.lru_cache(maxsize=50_000)
def is_ignored(kind: str, path: str, users: tuple[str, ...] = ()) -> bool:
    return bool(_patterns(kind, users).fullmatch(path))


def is_revision(content: Object) -> bool:
    """A record of an earlier template. How many there are depends on the way to a spec."""
    is_scaled_down = content["kind"] == "ReplicaSet" and content.get("spec", {}).get("replicas") == 0
    return bool(is_scaled_down or content["kind"] == "ControllerRevision")


def marker_for(kind: str, path: str) -> str:
    field = json.dumps(f"{kind} {path}", ensure_ascii=False)
    return f'@pytest.mark.harness_ignore({field}, reason="...")'


def table() -> str:
    lines = []
    for reason, fields in BUILT_IN.items():
        lines += [f"# {reason}", *fields, ""]
    lines.append("# ControllerRevisions and ReplicaSets with no replicas count only against the clean runs,")
    lines.append("# and only if the controller itself made them.")
    return "\n".join(lines)


@functools.cache
def _patterns(kind: str, users: tuple[str, ...]) -> re.Pattern[str]:
    patterns = []
    for texts in [*BUILT_IN.values(), users]:
        for ignored in map(Ignored.parse, texts):
            if ignored.kind in (kind, "*"):
                patterns.append(ignored.pattern)
    return re.compile(rf"({'|'.join(patterns)})([.\[].*)?", re.DOTALL)
