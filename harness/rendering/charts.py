"""A chart's objects, in the order in which Helm installs them: `crds/`, pre hooks, the rest, post hooks.

Helm only renders. The objects are applied like any others, so that the harness knows what it made.
"""

import json
import os
import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.api import manifests
from harness.api.manifests import Document
from harness.api.yaml_loader import read_documents
from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.rendering.sources import Helm

__tracebackhide__ = True

_TEMPLATE_HEADING = re.compile(r"^---\n# Source: (.*)\n", re.MULTILINE)
_HAS_CONTENT = re.compile(r"^(?!---)\s*[^#\s]", re.MULTILINE)
_IN_CRDS_FOLDER = re.compile(r"[^/]+(/charts/[^/]+)*/crds/")


@dataclass(frozen=True)
class Templated(Document):
    """An object of a chart. Helm sends it with its nulls, so a Secret's key with no value is there and empty."""


@dataclass(frozen=True)
class Hook(Templated):
    """An object that Helm makes on its own, before or after the rest of its chart, and may then delete."""

    is_post: bool = False
    deletion_policies: frozenset[str] = frozenset()


def environment() -> dict[str, str]:
    """Ours, less whatever would lead Helm to a cluster."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    return env | {"KUBECONFIG": os.devnull}


class Chart:
    """A `Helm` entry whose path, name and namespace are worked out."""

    def __init__(self, source: Helm, root: Path, namespace: str, ledger: Ledger, helm: Path) -> None:
        self._source, self._root, self._ledger, self._helm = source, root, ledger, helm
        self.path = root / source.chart
        if not (self.path.is_file() or (self.path / "Chart.yaml").is_file()):
            raise HarnessError(f"{self.path} is not a chart. Give Helm() the folder that holds Chart.yaml.")
        self.namespace = source.namespace or namespace
        self.name = source.name or self._own_name()

    def render(self, version: str, apis: Collection[str], *, is_upgrade: bool) -> tuple[list[Document], list[Document]]:
        """What is in `crds/`, and what the templates give on a cluster with this version and these APIs."""
        words = ["template", self.name, str(self.path), "--include-crds", *self._values_flags()]
        words += [f"--namespace={self.namespace}", f"--kube-version={version}"]
        if apis:
            words.append(f"--api-versions={','.join(sorted(apis))}")
        if is_upgrade:
            words.append("--is-upgrade")

        crds: list[Document] = []
        templated: list[Document] = []
        _, *parts = _TEMPLATE_HEADING.split(self._run(words))
        for template, text in zip(parts[::2], parts[1::2], strict=True):
            if _HAS_CONTENT.search(text):
                origin = f"{template} as rendered"
                into = crds if _IN_CRDS_FOLDER.match(template) else templated
                into += [Templated(each.object, origin, each.lines) for each in manifests.parse(text, origin)]

        action = "upgrade" if is_upgrade else "install"
        ordinary = [each for each in templated if _listed(each, "helm.sh/hook") <= {"crd-install"}]
        templated = [*_hooks(templated, f"pre-{action}"), *ordinary, *_hooks(templated, f"post-{action}")]
        if not crds and not templated:
            raise HarnessError(f"The chart {self.path} renders no objects. Check its values.")
        return crds, templated

    def _own_name(self) -> str:
        shown = self._run(["show", "chart", str(self.path)])
        name = read_documents(shown, str(self.path))[0].value["name"]
        return re.sub(r"[^a-z0-9.]+", "-", str(name).lower())

    def _values_flags(self) -> list[str]:
        values = self._source.values
        flags = []
        for layer in values if isinstance(values, tuple) else [values]:
            if isinstance(layer, Mapping):  # in a file, because a command line is shown to other users
                file = self._ledger.write_private(f"values-{uuid.uuid4().hex[:8]}.json", json.dumps(layer))
            elif isinstance(layer, str | os.PathLike):
                file = self._root / layer
                if not file.is_file():
                    raise HarnessError(f"Helm(values=) names {file}, which is not a file. Check the path.")
            else:
                continue
            quoted = str(file).replace('"', '""')  # Helm reads the flag as CSV, and would split the path at a comma
            flags.append(f'--values="{quoted}"')
        return flags

    def _run(self, words: list[str]) -> str:
        try:
            return processes.run(self._ledger, [self._helm, *words], env=environment())
        except HarnessError as error:  # its first line is the command, with every API in it
            cause = str(error).split("\n", 1)[-1]
            raise HarnessError(f"Helm could not render {self.path}: {cause}") from None


def annotation(document: Document, name: str) -> str:
    return str((document.object["metadata"].get("annotations") or {}).get(name) or "")


def _listed(document: Document, name: str) -> frozenset[str]:
    """The words of an annotation that holds a list."""
    return frozenset(annotation(document, name).lower().replace(",", " ").split())


def _hooks(documents: list[Document], event: str) -> list[Hook]:
    """By weight and then by name. Among equals, Helm's output is in the order of kinds already."""
    hooks = []
    for each in documents:
        if event in _listed(each, "helm.sh/hook"):
            policies = _listed(each, "helm.sh/hook-delete-policy") or frozenset({"before-hook-creation"})
            is_post = event.startswith("post-")
            hooks.append(Hook(each.object, each.source, each.lines, is_post=is_post, deletion_policies=policies))
    return sorted(hooks, key=lambda hook: (_weight(hook), hook.object["metadata"].get("name", "")))


def _weight(hook: Hook) -> int:
    try:
        return int(annotation(hook, "helm.sh/hook-weight"))
    except ValueError:  # as in Helm
        return 0
