"""How a run ended, in a form that two runs can share: no UIDs, times, addresses, generated names or order.

A fact has a key, such as "Pod/web-* status.phase", and the sorted values that the objects of that name have there.
The key of an object alone, "Pod/web-*", has one value for each such object.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from harness.api.client import Object
from harness.api.discovery import NODES
from harness.api.noise import CONFLICT_ANNOTATION, RIVAL_CONDITION, RIVAL_FINALIZER
from harness.timeline.entries import Version

if TYPE_CHECKING:
    from harness.sweep.ignoring import Ignored

Facts = dict[str, list[str]]

SECRET = "secret:"  # marks a digest, which is compared and never shown

# Counters of writes, and what the sweep itself put there.
_IGNORED = {"resourceVersion", "managedFields", "generation", "observedGeneration", CONFLICT_ANNOTATION}
_ALLOCATED = {"nodePort", "healthCheckNodePort", "containerID", "imageID", "providerID"}
# A node's describes the machine. The others' follow the clock, so they tell only how long the run has taken.
_STATUS_IS_NO_OUTCOME = (NODES.name, "horizontalpodautoscalers.autoscaling", "cronjobs.batch")
_CONTROL_PLANE = "-control-plane"
_SUFFIX = re.compile(r"[bcdfghjklmnpqrstvwxz2456789]{5}(?![a-z0-9])")
_SHAPES = {
    "<uid>": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "<time>": re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?"),
    "<ip>": re.compile(r"(?<![\w.])(\d{1,3}\.){3}\d{1,3}(?![\w.])|\bfd[0-9a-f]{2}(:[0-9a-f]{0,4}){2,7}"),
}


class Mask:
    """Takes out of a text what is particular to one run."""

    def __init__(self, namespace: str, versions: Iterable[Version], ignored: Sequence["Ignored"] = ()) -> None:
        self.ignored = ignored
        self._namespace = namespace
        self._suffixes: set[str] = set()
        nodes = set()
        for version in versions:
            if version.resource == NODES:
                nodes.add(version.name)
            elif _SUFFIX.fullmatch(version.name[-5:]):
                stem = version.object["metadata"].get("generateName")
                if stem and version.name[:-5] == stem[:58]:  # the server cuts a long stem
                    self._suffixes.add(version.name[-5:])
        choices = "|".join(map(re.escape, sorted(nodes, key=len, reverse=True))) or "(?!)"
        # Only where it stands whole. The pod job-worker-1 has nothing to do with the node worker-1.
        self._nodes = re.compile(rf"(?<![\w-])({choices})(?![\w-])")
        # kind begins each node's name with the cluster's, which is new each time wherever it stands.
        self._clusters = [name.removesuffix(_CONTROL_PLANE) for name in nodes if name.endswith(_CONTROL_PLANE)]

    def __call__(self, text: str) -> str:
        return self._but_for_nodes(self._nodes.sub("<node>", text))

    def _but_for_nodes(self, text: str) -> str:
        text = text.replace(self._namespace, "<namespace>")
        for cluster in self._clusters:
            text = text.replace(f"{cluster}-", "<cluster>-")
        for name, shape in _SHAPES.items():
            text = shape.sub(name, text)
        return _SUFFIX.sub(lambda found: "*" if found[0] in self._suffixes else found[0], text)

    def title(self, version: Version) -> str:
        elsewhere = f"{version.namespace}/" if version.namespace not in ("", self._namespace) else ""
        name = "<node>" if self._nodes.fullmatch(version.name) else version.name
        return self._but_for_nodes(f"{version.resource.kind}/{elsewhere}{name}").replace(" ", "_")


def end_state(versions: Iterable[Version], mask: Mask) -> Facts:
    return facts_of(((version, version.object) for version in versions), mask)


def facts_of(parts: Iterable[tuple[Version, Object]], mask: Mask) -> Facts:
    """Each version comes with the part of its object that counts."""
    facts: Facts = defaultdict(list)
    for version, content in parts:
        title = mask.title(version)
        facts[title].append("exists")
        if version.resource.name in _STATUS_IS_NO_OUTCOME:
            content.pop("status", None)
        for path, value in _leaves(content, ""):
            field = mask(path[1:])
            if any(each.covers(version.resource.kind, field) for each in mask.ignored):
                continue
            text = mask(json.dumps(value, ensure_ascii=False))
            if version.resource.name == "secrets" and path.startswith((".data", ".metadata.annotations")):
                text = SECRET + hashlib.sha256(text.encode()).hexdigest()
            facts[f"{title} {field}"].append(text)
    return {key: sorted(values) for key, values in facts.items()}


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Absent, null and empty are all the same, as they are to the API."""
    if isinstance(value, dict):
        for key, part in value.items():
            if key not in _IGNORED:
                yield from _leaves("<allocated>" if key in _ALLOCATED and part else part, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict) and item.get("type") == RIVAL_CONDITION:
                continue
            yield from _leaves(item, f"{path}[{_label(item) if isinstance(item, dict) else ''}]")
    elif value is not None and value != RIVAL_FINALIZER:
        yield path, value


def _label(item: Object) -> str:
    return str(item.get("type") or item.get("name") or item.get("key") or "")
