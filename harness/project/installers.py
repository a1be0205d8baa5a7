"""The ways in which a project can be installed: its kustomizations, its charts, and its plain files taken together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.api.client import Object
from harness.errors import HarnessError
from harness.project import objects
from harness.project.objects import BINDINGS, ROLES, WORKLOADS, dig, name_of, of_kind, title
from harness.project.pairing import ProjectPrograms
from harness.project.proposal import Entry
from harness.project.settings import source_of
from harness.project.tree import Tree, distance, oddness, remoteness
from harness.rendering.renderer import DEFAULT_NAMESPACE, KUSTOMIZATIONS, Renderer

SCAFFOLD = Path("config/default")
NAMESPACE = "operator-system"  # in place of a placeholder
IMAGE = "controller:latest"  # it is never pulled

_MOST_TRIED = 12  # of each sort
_USUAL = re.compile(r"default|install\w*|deploy\w*|release|standalone|prod\w*|manifests")
_NAMESPACE_LINE = re.compile(r"""^[ \t-]*namespace:[ \t]+["']?([^"'#\n]*[^"'#\s])""", re.MULTILINE)
_IMAGE_LINE = re.compile(
    r"""^[ \t-]*image:[ \t]+["']?([^"'#\n]*(?:\{\{|@\w+@|%\w+%)[^"'#\n]*?)["']?\s*$""", re.MULTILINE
)
_PLACE_IN_CHART = re.compile(r"\([^/()]+/([^():]+):(\d+):\d+\)")
_SUPPORTING = (
    *("ServiceAccount", *ROLES, *BINDINGS, "ConfigMap", "Secret", "Service", "Certificate", "Issuer", "Namespace"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"),
)


@dataclass
class Installer:
    """One way to install. If it can't be rendered, it has no objects, and its doubts say why."""

    summary: str
    path: Path
    manifests: list[Entry]
    objects: list[Object] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        return [each if isinstance(each, str) else each.get("helm") or each["file"] for each in self.manifests]


class Installers:
    """Finds a project's installers, and renders them."""

    def __init__(self, tree: Tree, renderer: Renderer, programs: ProjectPrograms) -> None:
        self._tree, self._renderer, self._programs = tree, renderer, programs
        self._errors: dict[Path, str] = {}

    def __iter__(self) -> Iterator[Installer]:
        """The likeliest first. Each is rendered only when its turn comes. The last is for a project with none."""
        kustomizations = self._kustomizations()
        if SCAFFOLD in kustomizations:
            kustomizations.remove(SCAFFOLD)
            yield self._kustomization(SCAFFOLD)
        yield from map(self.chart, self.charts()[:_MOST_TRIED])
        yield from map(self._kustomization, kustomizations[:_MOST_TRIED])
        yield from self._plain()
        yield Installer("no Deployment", Path(), [])

    def given(self, paths: list[Path]) -> Installer:
        whole = Installer(f"manifests in {', '.join(map(str, paths))}", paths[0], [])
        for path in paths:
            if (self._tree.root / path / "Chart.yaml").is_file() or path.suffix == ".tgz":
                chart = self.chart(path)
                whole.manifests += chart.manifests
                whole.notes += chart.notes
            else:
                whole.manifests.append(self.entry(path))
        whole.objects = self.read(whole.manifests)
        return whole

    def read(self, listed: list[Entry], namespace: str = DEFAULT_NAMESPACE) -> list[Object]:
        sources = [source for entry in listed for source in source_of(entry, self._tree.root)]
        return [document.object for document in self._renderer.read(sources, namespace)]

    def failures(self) -> list[str]:
        """Why each of the project's own ways to install, of those tried so far, could not be read."""
        found = [error for path, error in self._errors.items() if error and not remoteness(path / "file")]
        for file, error in list(self._tree.unreadable.items()):
            is_a_part = any(self._tree.nearest(file.parent, name) for name in (*KUSTOMIZATIONS, "Chart.yaml"))
            is_a_manifest = "apiVersion" in self._tree.text(file) and not self.objects_in(file)
            if is_a_manifest and not is_a_part and not remoteness(file) and not oddness(file):
                found.append(error)
        return found

    def charts(self) -> list[Path]:
        files = self._tree.named(r"Chart\.yaml")
        folders = [file.parent for file in files if dig(self._tree.data(file), "type") != "library"]
        own = [each for each in folders if not (each.parent.name == "charts" and each.parent.parent in folders)]
        return sorted(own, key=lambda folder: (remoteness(folder / "file"), oddness(folder)))

    def chart(self, folder: Path) -> Installer:
        """With its CRDs switched on, and a stand-in for each value that it insists on."""
        values = _switches(self._tree.data(folder / "values.yaml"))
        notes: list[str] = []
        while True:
            source = {"helm": folder.as_posix()} | ({"values": values} if values else {})
            installer = self._rendered(Installer(f"a Helm chart in {folder}", folder, [source], notes=notes))
            keys = self._required_value(folder, "".join(installer.doubts))
            if not keys or dig(values, *keys) is not None:
                return installer
            _put(values, keys, "placeholder")
            notes.append(f'The chart needs the value {".".join(keys)}, and was given "placeholder". Check that.')

    def objects_in(self, file: Path) -> list[Object]:
        """With its placeholders filled in."""
        listed = self.entry(file)
        try:
            return self._tree.objects(file) if isinstance(listed, str) else self.read([listed])
        except HarnessError:
            return []

    def entry(self, file: Path) -> Entry:
        """How a plain file is listed."""
        text = self._tree.text(file)
        as_it_is = self._tree.objects(file) if text else []
        if as_it_is and all(map(objects.is_namespace, _namespaces_in(as_it_is))):
            return file.as_posix()
        replacements = {each: NAMESPACE for each in _NAMESPACE_LINE.findall(text) if not objects.is_namespace(each)}
        replacements |= dict.fromkeys(_IMAGE_LINE.findall(text), IMAGE)
        return {"file": file.as_posix(), "replace": replacements} if replacements else file.as_posix()

    def _kustomization(self, folder: Path) -> Installer:
        return self._rendered(Installer(f"a kustomization in {folder}", folder, [folder.as_posix()]))

    def _rendered(self, installer: Installer) -> Installer:
        try:
            installer.objects = self.read(installer.manifests)
        except HarnessError as error:
            installer.doubts.append(str(error))
        if _USUAL.fullmatch(installer.path.name) or self._tree.has(installer.path / "Chart.yaml"):
            self._errors[installer.path] = "".join(installer.doubts)
        return installer

    def _required_value(self, chart: Path, error: str) -> list[str]:
        """The keys of the value that `required` asks for on the line at which Helm stopped."""
        place = _PLACE_IN_CHART.search(error)
        if not place:
            return []
        line = "".join(self._tree.text(chart / place[1]).splitlines()[int(place[2]) - 1 :][:1])
        for action in re.findall(r"\{\{.*?\}\}", line):
            value = re.search(r"\.Values\.([\w.]+)", re.sub(r'"[^"]*"', "", action))
            if value and "required" in action:
                return value[1].split(".")
        return []

    def _kustomizations(self) -> list[Path]:
        files = self._tree.named(*map(re.escape, KUSTOMIZATIONS))
        folders = [file.parent for file in files if dig(self._tree.data(file), "kind") != "Component"]

        def rank(folder: Path) -> tuple[int, int, bool]:
            return remoteness(folder / "file"), oddness(folder), not _USUAL.fullmatch(folder.name)

        return sorted(dict.fromkeys(folders), key=rank)

    def _plain(self) -> Iterator[Installer]:
        """One for each folder with a workload or, if there is none, with an account."""
        files = self._tree.manifests_with("|".join(WORKLOADS))
        seeds = [file for file in files if objects.workloads(self.objects_in(file))]
        if all(remoteness(file) for file in seeds):
            files = self._tree.manifests_with("ServiceAccount")
            seeds += [file for file in files if of_kind(self.objects_in(file), "ServiceAccount")]
        folders = sorted(dict.fromkeys(file.parent for file in seeds), key=lambda each: remoteness(each / "file"))
        for folder in folders[:_MOST_TRIED]:
            here = [file for file in dict.fromkeys(seeds) if file.parent == folder]
            here.sort(key=lambda file: (oddness(file), -len(self.objects_in(file)), len(file.name)))
            chosen = self._gather(here)
            paired = [pair.workload for pair in self._programs.pairs(self._objects_of(chosen)) if pair.workload]
            if paired:  # the other workloads of a folder are examples, or what the controller works on
                chosen = self._gather([file for file in here if any(each in paired for each in self.objects_in(file))])
            summary = f"manifests in {folder}" if len(chosen) > 1 else f"manifests in {chosen[0]}"
            installer = self._rendered(Installer(summary, chosen[0], [self.entry(file) for file in chosen]))
            if any(self._errors.values()) and any(self._tree.has(folder / name) for name in KUSTOMIZATIONS):
                installer.doubts.append("These files are parts of a kustomization, which may rename or patch them.")
            yield installer

    def _gather(self, seeds: list[Path]) -> list[Path]:
        """These files, what `kubectl apply` of their folder would bring, and the nearest with the rights they lack."""
        home = seeds[0].parent
        pool = self._tree.manifests_with("|".join(_SUPPORTING), farthest=remoteness(seeds[0]))
        pool = [file for file in pool if not objects.workloads(self.objects_in(file))]
        pool.sort(key=lambda file: (distance(home, file.parent), oddness(file)))
        chosen: list[Path] = []
        for file in seeds:
            chosen += [] if self._repeats(file, chosen) else [file]
        for file in pool * 3:  # an account leads to its bindings, and those to their roles
            contents, have = self.objects_in(file), self._objects_of(chosen)
            is_near = (file.parent == home or (home != Path() and home in file.parents)) and not oddness(file)
            is_a_part = is_near and contents and all(each["kind"] in _SUPPORTING for each in contents)
            may_bind = any(file.parent == each.parent for each in chosen) and not oddness(file)
            is_wanted = is_a_part or any(_is_lacking(each, have, may_bind) for each in contents)
            if is_wanted and not self._repeats(file, chosen):
                chosen.append(file)
        return chosen

    def _objects_of(self, files: list[Path]) -> list[Object]:
        return [each for file in files for each in self.objects_in(file)]

    def _repeats(self, file: Path, chosen: list[Path]) -> bool:
        """A file that repeats an object is another way to install."""
        have = {title(each) for each in self._objects_of(chosen) if each["kind"] != "Namespace"}
        return file in chosen or any(title(each) in have for each in self.objects_in(file))


def _is_lacking(content: Object, have: list[Object], may_bind_more: bool) -> bool:
    """Whether it is the account of these objects, a binding for that, or a role that they bind."""
    accounts = {objects.account_of(each) for each in objects.workloads(have)}
    accounts = accounts or {name_of(each) for each in of_kind(have, "ServiceAccount")}
    if content["kind"] in BINDINGS:
        is_needed = may_bind_more or not any(objects.bindings_of(account, have) for account in accounts)
        return is_needed and any(objects.subjects_named(content, account) for account in accounts)
    if content["kind"] in ROLES:
        return any(objects.role_of(binding, [content]) for binding in of_kind(have, *BINDINGS))
    return content["kind"] == "ServiceAccount" and name_of(content) in accounts


def _namespaces_in(contents: list[Object]) -> list[str]:
    places: list[Any] = []
    for content in contents:
        places += [content["metadata"], *objects.items(content, "subjects"), *objects.services_called_by(content)]
    return [str(each["namespace"]) for each in places if each.get("namespace")]


def _switches(defaults: object) -> Object:
    """Values that turn on a chart's CRDs, and name an image where it leaves that to the user."""
    values: Object = {}
    for keys in (["installCRDs"], *([top, key] for top in ("crds", "crd") for key in ("enabled", "install", "create"))):
        if dig(defaults, *keys) is False:
            _put(values, keys, True)
    for keys in (["image"], ["image", "repository"]):
        if dig(defaults, *keys) == "":
            _put(values, keys, "controller")
    return values


def _put(values: Object, keys: list[str], value: object) -> None:
    for key in keys[:-1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    values[keys[-1]] = value
