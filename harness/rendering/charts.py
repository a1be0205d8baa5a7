"""A chart's objects, in the order in which Helm installs them: `crds/`, pre hooks, the rest, post hooks.

Helm only renders. The objects are applied like any others, so that the harness knows what it made. It renders in a
dry run against a `ClusterView`, with its own record of releases in memory. That is the one way in which it has
`lookup` and the right revision, and yet doesn't refuse a kind that `omit=` will leave out.
"""

import dataclasses
import json
import os
import re
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.api import manifests
from harness.api.manifests import Document
from harness.api.yaml_loader import read_documents
from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.rendering.cluster_view import ClusterView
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

    def possible_crds(self) -> list[Document]:
        """All that is in `crds/`, even of subcharts that the values turn off. It takes no rendering."""
        try:
            return _parse(self._run(["show", "crds", str(self.path)]), f"the crds of {self.path}")
        except HarnessError:  # if the file is one that counts, the rendering will name it
            return []

    def render(self, view: ClusterView, revision: int) -> tuple[list[Document], list[Document]]:
        """What is in `crds/`, and what the templates give. Any revision after the first is an upgrade."""
        is_upgrade = revision > 1
        words = [self.name, str(self.path), f"--namespace={self.namespace}", *self._values_flags()]
        template = ["template", *words, "--include-crds", f"--is-upgrade={is_upgrade}"]
        if view.lookups:
            crds, templated = _split(self._dry_run(template, view, revision))
        else:
            template += [f"--kube-version={view.version}", *(f"--api-versions={api}" for api in view.apis)]
            crds, templated = _split(self._run(template))
        if view.lookups and is_upgrade:  # `template` knows only the first revision, and `upgrade` shows no `crds/`
            release = json.loads(self._dry_run(["upgrade", *words, "--output=json"], view, revision))
            hooks = [f"\n---\n# Source: {hook['path']}\n{hook['manifest']}" for hook in release.get("hooks") or []]
            _, templated = _split("".join([release.get("manifest", ""), *hooks]))

        action = "upgrade" if is_upgrade else "install"
        ordinary = [self._marked(each) for each in templated if _listed(each, "helm.sh/hook") <= {"crd-install"}]
        templated = [*_hooks(templated, f"pre-{action}"), *ordinary, *_hooks(templated, f"post-{action}")]
        if not crds and not templated:
            raise HarnessError(f"The chart {self.path} renders no objects. Check its values.")
        return crds, templated

    def _dry_run(self, words: list[str], view: ClusterView, revision: int) -> str:
        last = {"name": self.name, "namespace": self.namespace, "version": revision - 1}
        last |= {"info": {"status": "deployed"}, "chart": {"metadata": {"name": self.name}}}
        with tempfile.TemporaryDirectory(dir=self._ledger.folder) as scratch, view.served() as kubeconfig:
            Path(scratch, "kubeconfig").write_text(kubeconfig)
            Path(scratch, "releases").write_text(json.dumps([last] if revision > 1 else []))
            env = {"KUBECONFIG": f"{scratch}/kubeconfig", "KUBECACHEDIR": f"{scratch}/cache"}
            env |= {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": f"{scratch}/releases"}
            return self._run([*words, "--dry-run=server", "--burst-limit=1000"], env)

    def _marked(self, document: Document) -> Document:
        """With what Helm adds to all but hooks and `crds/`, by which a controller may tell what is Helm's."""
        meta = dict(document.object["metadata"])
        release = {"meta.helm.sh/release-name": self.name, "meta.helm.sh/release-namespace": self.namespace}
        for key, own in [("labels", {"app.kubernetes.io/managed-by": "Helm"}), ("annotations", release)]:
            if isinstance(meta.get(key) or {}, dict):  # or else the server will say what is wrong with it
                meta[key] = (meta.get(key) or {}) | own
        return dataclasses.replace(document, object=document.object | {"metadata": meta})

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

    def _run(self, words: list[str], env: Mapping[str, str] | None = None) -> str:
        try:
            return processes.run(self._ledger, [self._helm, *words], env=environment() | dict(env or {}))
        except HarnessError as error:  # the command and Helm's warnings come first
            said = str(error).split("\n", 1)[-1]
            raise HarnessError(f"Helm could not render {self.path}: {said[max(0, said.find('Error: ')) :]}") from None


def _split(output: str) -> tuple[list[Document], list[Document]]:
    """Helm's output, as the objects of `crds/` and those of the templates."""
    crds: list[Document] = []
    templated: list[Document] = []
    _, *parts = _TEMPLATE_HEADING.split(output)
    for template, text in zip(parts[::2], parts[1::2], strict=True):
        into = crds if _IN_CRDS_FOLDER.match(template) else templated
        into += _parse(text, f"{template} as rendered")
    return crds, templated


def _parse(text: str, origin: str) -> list[Document]:
    if not _HAS_CONTENT.search(text):
        return []
    return [Templated(each.object, origin, each.lines) for each in manifests.parse(text, origin)]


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
