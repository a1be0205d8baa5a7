"""A Helm chart as a source of manifests. Helm only renders it: the objects are applied like any others."""

import dataclasses
import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from harness.api import manifests
from harness.api.manifests import Document
from harness.api.yaml_loader import read_documents
from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger

_TEMPLATE_HEADING = re.compile(r"^---\n# Source: (.*)\n", re.MULTILINE)
_INSTALL_HOOKS = re.compile(r"(pre|post|crd)-install")


@dataclass(frozen=True)
class Helm:
    """A chart's folder or archive. The release is named after the chart, in the namespace `default`.

    values: a dict, or the path of a values file, over the chart's own.
    """

    chart: str | os.PathLike[str]
    _: KW_ONLY
    values: Mapping[str, Any] | str | os.PathLike[str] | None = field(default=None, hash=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.chart, str | os.PathLike):
            raise HarnessError(f"Helm takes the path of a chart, not {self.chart!r}.")
        if not isinstance(self.values, str | os.PathLike | None):
            try:
                object.__setattr__(self, "values", json.loads(json.dumps({**self.values})))
            except (TypeError, ValueError) as error:
                raise HarnessError(f"Helm(values=) takes a dict of plain values, or a path: {error}.") from None


def render(
    source: Helm, start: Path, ledger: Ledger, helm: Path, version: str, apis: Sequence[str] = ()
) -> list[Document]:
    """What `helm install` would create on a cluster with this version and these APIs, CRDs included."""
    chart = start / source.chart
    if not (chart.is_file() or (chart / "Chart.yaml").is_file()):
        raise HarnessError(f"{chart} is not a chart. Give Helm() the folder that holds Chart.yaml.")
    if isinstance(source.values, str | os.PathLike):
        values = start / source.values
    else:  # in a file, because a command line is shown in errors and to other users
        values = ledger.write_private(f"values-{uuid.uuid4().hex[:8]}.json", json.dumps(source.values or {}))
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    env |= {"KUBECONFIG": os.devnull}
    name = read_documents(processes.run(ledger, [helm, "show", "chart", chart], env=env), str(chart))[0]
    command: list[str | Path] = [helm, "template", name.value["name"], chart, "--values", values]
    command += ["--include-crds", "--namespace=default", f"--kube-version={version}"]
    command += [f"--api-versions={','.join(apis)}"] if apis else []
    try:
        rendered = processes.run(ledger, command, env=env)
    except HarnessError as error:  # its first line is the command, with every API in it
        cause = str(error).split("\n", 1)[-1]
        raise HarnessError(f"Helm could not render {chart}: {cause}") from None
    documents = [document for document in _by_template(rendered) if _is_installed(document)]
    if not documents:
        raise HarnessError(f"The chart {chart} renders no objects. Check its values.")
    return documents


def _by_template(rendered: str) -> Iterator[Document]:
    _, *parts = _TEMPLATE_HEADING.split(rendered)
    for template, text in zip(parts[::2], parts[1::2], strict=True):
        origin = f"{template} as rendered"
        if re.search(r"^(?!---)\s*[^#\s]", text, re.MULTILINE):
            for document in manifests.parse(text, origin):
                yield dataclasses.replace(document, source=origin)


def _is_installed(document: Document) -> bool:
    """Tests, and hooks for upgrades and removal, are no part of an installation."""
    hook = (document.object["metadata"].get("annotations") or {}).get("helm.sh/hook")
    return not hook or bool(_INSTALL_HOOKS.search(str(hook)))
