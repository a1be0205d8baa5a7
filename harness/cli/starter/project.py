"""Works out what installs a project's controller and what runs it, from its files alone."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.api import manifests
from harness.api.client import Object
from harness.api.manifests import Document
from harness.clusters.protocol import Settings
from harness.clusters.webhook_configs import is_admission
from harness.errors import HarnessError
from harness.host import tools
from harness.host.ledger import Ledger
from harness.rendering.renderer import KUSTOMIZATIONS, Renderer
from harness.rendering.sources import Helm

_DEEPEST = 4
_ELSEWHERE = re.compile(
    r"\..*|vendor|node_modules|venv|site-packages|third_party|hack|docs?|e2e|tests?|testdata|(ex|s)amples?"
)
_INSTALLATION = {"CustomResourceDefinition", "Deployment", "ServiceAccount", "Namespace"}
_INSTALLATION |= {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}


@dataclass
class Project:
    """Paths are relative to the root."""

    root: Path
    summary: str = "no manifests"
    chart: str = ""
    manifests: list[str] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)
    go_main: Path | None = None
    kopf_file: str = ""
    sample: str = ""
    notes: list[str] = field(default_factory=list)

    def named(self, kind: str) -> list[Object]:
        return [each for each in self.objects if each["kind"] == kind and each["metadata"].get("name")]

    @property
    def runs(self) -> bool:
        return bool(self.go_main or self.kopf_file)

    @property
    def is_installable(self) -> bool:
        """With nobody to answer it, a webhook for other kinds than the project's own would block the cluster."""
        own = {crd["spec"]["group"] for crd in self.named("CustomResourceDefinition")}
        hooks = (hook for each in self.objects if is_admission(each) for hook in each.get("webhooks") or [])
        guarded = {group for hook in hooks for rule in hook.get("rules") or [] for group in rule.get("apiGroups", [])}
        return self.runs or guarded <= own


def recognise(root: Path) -> Project:
    project, files = Project(root), _files(root)
    charts = [file.parent for file in files if file.name == "Chart.yaml"]
    is_scaffold = Path("config/default/kustomization.yaml") in files
    kustomized = [file.parent for file in files if file.name in KUSTOMIZATIONS]
    if is_scaffold or (kustomized and not charts):
        project.manifests = ["config/default" if is_scaffold else kustomized[0].as_posix()]
        project.summary = f"a kustomization in {project.manifests[0]}"
    elif charts:
        project.chart, project.summary = charts[0].as_posix(), f"a Helm chart in {charts[0]}"
    else:
        _gather_plain_manifests(project, files)
    if project.chart or kustomized:
        _render(project)
    mains = (file for file in files if file.name == "main.go")
    if is_scaffold and (main := next((each for each in mains if "NewManager(" in _text(root / each)), None)):
        project.go_main, project.summary = main, f"a kubebuilder project, with its manager in {main}"
    elif project.named("Deployment") or project.named("ServiceAccount"):
        handlers = (file for file in files if file.suffix == ".py" and "@kopf.on." in _text(root / file))
        project.kopf_file = next((file.as_posix() for file in handlers), "")
        project.summary += f", and a kopf operator in {project.kopf_file}" if project.kopf_file else ""
    project.sample = _sample(project)
    if not project.is_installable:
        project.notes.append("Its webhooks need the controller, so nothing is installed until e2e/conftest.py runs it.")
    return project


def _files(root: Path) -> list[Path]:
    """The project's own files, the shallowest first."""
    found = []
    for folder, subfolders, names in os.walk(root):
        here = Path(folder).relative_to(root)
        is_last = len(here.parts) >= _DEEPEST or "pyvenv.cfg" in names
        subfolders[:] = [] if is_last else [name for name in subfolders if not _ELSEWHERE.fullmatch(name)]
        found += [here / name for name in names if Path(folder, name).is_file()]
    return sorted(found, key=lambda file: (len(file.parts), file))


def _gather_plain_manifests(project: Project, files: list[Path]) -> None:
    """Files that install something. One that repeats an earlier one's object is another way to install."""

    def identities(objects: list[Object]) -> set[tuple[str, str]]:
        return {(each["kind"], each["metadata"].get("name", "")) for each in objects}

    for file in (file for file in files if file.suffix in manifests.SUFFIXES):
        objects = [document.object for document in _documents(project.root / file)]
        installs = any(each["kind"] in _INSTALLATION for each in objects)
        if installs and not identities(objects) & identities(project.objects):
            project.manifests.append(file.as_posix())
            project.objects += objects
            project.summary = f"manifests in {', '.join(project.manifests)}"


def _render(project: Project) -> None:
    version = Settings(project.root).kubernetes
    with contextlib.closing(Ledger()) as ledger:
        try:
            renderer = Renderer(project.root, ledger, lambda name: tools.find(name, version), version)
            documents = renderer.read([Helm(project.chart)] if project.chart else project.manifests)
        except HarnessError as error:
            cure = "If the chart needs values, give them with Helm(values=)." if project.chart else ""
            project.notes.append(f"The first test will fail until this is fixed. {cure}\n{error}")
        else:
            project.objects = [document.object for document in documents]


def _sample(project: Project) -> str:
    """A kubebuilder sample that someone has filled in. The scaffold's own has no spec, and is refused."""
    kinds = {crd["spec"]["names"]["kind"] for crd in project.named("CustomResourceDefinition")}
    for file in sorted(project.root.glob("config/samples/*.yaml")):
        match [document.object for document in _documents(file)]:
            case [only] if only["kind"] in kinds and only.get("spec") and "namespace" not in only["metadata"]:
                return file.relative_to(project.root).as_posix()
    return ""


def _documents(file: Path) -> list[Document]:
    try:
        return manifests.load(file)
    except HarnessError:  # a project has YAML and JSON for much else
        return []


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace")
    return ""
