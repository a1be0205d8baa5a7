"""The ways in which a project can be installed: its kustomizations, its charts, and its plain files taken together."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness.api import manifests
from harness.api.client import Object
from harness.errors import HarnessError
from harness.project import objects
from harness.project.objects import BINDINGS, ROLES, WORKLOADS, dig, name_of, of_kind, title
from harness.project.pairing import Matchmaker
from harness.project.project import Filled, Manifest, fill
from harness.project.tree import Tree, remoteness
from harness.rendering.renderer import DEFAULT_NAMESPACE, KUSTOMIZATIONS, Renderer
from harness.rendering.sources import Helm, Source

SCAFFOLD = Path("config/default")
NAMESPACE = "operator-system"  # in place of a placeholder
IMAGE = "controller:latest"  # it is never pulled

_MOST_TRIED = 12  # of each sort
_VARIANT = re.compile(
    r"openshift|ocp\b|olm|bundle|\bdev|debug|local|\bci\b|\bha\b|legacy|\bold|\bui\b|namespaced?-|\d\.\d"
)
_USUAL = re.compile(r"default|install\w*|deploy\w*|release|standalone|prod\w*|manifests")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_NAMESPACE_LINE = re.compile(r"""^[ \t-]*namespace:[ \t]+["']?([^"'#\n]*[^"'#\s])""", re.MULTILINE)
_IMAGE_LINE = re.compile(
    r"""^[ \t-]*image:[ \t]+["']?([^"'#\n]*(?:\{\{|@\w+@|%\w+%)[^"'#\n]*?)["']?\s*$""", re.MULTILINE
)
_PLACE_IN_CHART = re.compile(r"\([^/()]+/([^():]+):(\d+):\d+\)")
_SUPPORTING = ("ServiceAccount", *ROLES, *BINDINGS, "ConfigMap", "Secret", "Service", "Certificate", "Namespace")
_CALLERS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService")


@dataclass
class Installer:
    """One way to install. `objects` is empty if it can't be rendered, and `error` says why."""

    summary: str
    path: Path
    manifests: list[Manifest]
    objects: list[Object] = field(default_factory=list)
    error: str = ""
    notes: list[str] = field(default_factory=list)


def oddness(path: Path) -> int:
    """Whether its name says that it is for a special setting."""
    return int(bool(_VARIANT.search(path.as_posix().lower().replace("_", "-"))))


class Installers:
    def __init__(self, tree: Tree, renderer: Renderer, matchmaker: Matchmaker) -> None:
        self._tree, self._renderer, self._matchmaker = tree, renderer, matchmaker
        self._errors: dict[Path, str] = {}

    def __iter__(self) -> Iterator[Installer]:
        """The likeliest first. Each is rendered only when its turn comes."""
        kustomizations = self._kustomizations()
        if SCAFFOLD in kustomizations:
            kustomizations.remove(SCAFFOLD)
            yield self._rendered(Installer(f"a kustomization in {SCAFFOLD}", SCAFFOLD, [SCAFFOLD]))
        for chart in self.charts()[:_MOST_TRIED]:
            yield self.chart(chart)
        for folder in kustomizations[:_MOST_TRIED]:
            yield self._rendered(Installer(f"a kustomization in {folder}", folder, [folder]))
        yield from self._plain()

    def read(self, listed: list[Manifest], namespace: str = DEFAULT_NAMESPACE) -> list[Object]:
        sources: list[Source] = []
        for each in listed:
            if isinstance(each, Filled):
                sources += self.objects_in(each.file)
            elif isinstance(each, Path | Helm | dict):
                sources.append(each)
        return objects.checked(self._renderer.read(sources, namespace))

    def failures(self) -> list[str]:
        """Why each of the project's own ways to install, of those tried so far, could not be read."""
        found = []
        for path, error in self._errors.items():
            is_usual = path == SCAFFOLD or self._tree.has(path / "Chart.yaml")
            if error and is_usual and not remoteness(path / "file"):
                found.append(error)
        for file, error in list(self._tree.unreadable.items()):
            is_a_part = any(self._tree.nearest(file.parent, name) for name in KUSTOMIZATIONS)
            is_a_manifest = "apiVersion" in self._tree.text(file) and not self.objects_in(file)
            if is_a_manifest and not is_a_part and not remoteness(file):
                found.append(error)
        return found

    def charts(self) -> list[Path]:
        files = self._tree.named(r"Chart\.yaml")
        folders = [file.parent for file in files if dig(_load(self._tree.text(file)), "type") != "library"]
        own = [each for each in folders if not (each.parent.name == "charts" and each.parent.parent in folders)]
        return sorted(own, key=lambda folder: (remoteness(folder / "file"), oddness(folder)))

    def chart(self, folder: Path) -> Installer:
        """With its CRDs switched on, and a stand-in for each value that it insists on."""
        values = _switches(_load(self._tree.text(folder / "values.yaml")))
        notes: list[str] = []
        while True:
            source = Helm(folder, values=values or None)
            installer = self._rendered(Installer(f"a Helm chart in {folder}", folder, [source], notes=notes))
            keys = self._required_value(folder, installer.error)
            if not keys or dig(values, *keys) is not None:
                return installer
            _put(values, keys, "placeholder")
            notes.append(f'The chart needs the value {".".join(keys)}, and was given "placeholder". Check that.')

    def objects_in(self, file: Path) -> list[Object]:
        """With its placeholders filled in."""
        listed = self.entry(file)
        if not isinstance(listed, Filled):
            return self._tree.objects(file)
        try:
            return objects.checked(manifests.parse(fill(self._tree.text(file), listed.replacements), str(file)))
        except HarnessError:
            return []

    def entry(self, file: Path) -> Path | Filled:
        """How a plain file is listed."""
        as_it_is = self._tree.objects(file)
        if as_it_is and all(_DNS_LABEL.fullmatch(each) for each in _namespaces_in(as_it_is)):
            return file
        text = self._tree.text(file)
        replacements = {each: NAMESPACE for each in _NAMESPACE_LINE.findall(text) if not _DNS_LABEL.fullmatch(each)}
        replacements |= dict.fromkeys(_IMAGE_LINE.findall(text), IMAGE)
        return Filled(file, replacements) if replacements else file

    def _rendered(self, installer: Installer) -> Installer:
        try:
            installer.objects = self.read(installer.manifests)
        except HarnessError as error:
            installer.error = str(error)
        self._errors[installer.path] = installer.error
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
        folders = [file.parent for file in files if not re.search(r"^kind: *Component", self._tree.text(file), re.M)]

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
            paired = [pair.workload for pair in self._matchmaker.pairs(self._objects_of(chosen)) if pair.workload]
            if paired:  # the other workloads of a folder are examples, or what the controller works on
                chosen = self._gather([file for file in here if any(each in paired for each in self.objects_in(file))])
            summary = f"manifests in {folder}" if len(chosen) > 1 else f"manifests in {chosen[0]}"
            yield self._rendered(Installer(summary, chosen[0], [self.entry(file) for file in chosen]))

    def _gather(self, seeds: list[Path]) -> list[Path]:
        """These files, and the nearest ones that have what they refer to."""
        home = seeds[0].parent
        chosen: list[Path] = []
        for file in seeds:
            if not self._repeats(file, chosen):
                chosen.append(file)
        pool = self._tree.manifests_with("|".join(_SUPPORTING + _CALLERS))
        pool = [file for file in pool if remoteness(file) <= remoteness(seeds[0])]
        pool = [file for file in pool if self.objects_in(file) and not objects.workloads(self.objects_in(file))]
        pool.sort(key=lambda file: (_distance(home, file.parent), oddness(file)))
        while True:
            have = self._objects_of(chosen)
            is_bound = any(objects.bindings_of(account, have) for account in _accounts(have))
            for file in pool:
                is_near = any(file.parent == each.parent for each in chosen) or home in file.parents
                may_add = not is_bound or (is_near and not oddness(file))
                is_wanted = any(_is_wanted(each, have, may_add=may_add) for each in self.objects_in(file))
                if is_wanted and not self._repeats(file, chosen):
                    chosen.append(file)
                    break
            else:
                return chosen

    def _objects_of(self, files: list[Path]) -> list[Object]:
        return [each for file in files for each in self.objects_in(file)]

    def _repeats(self, file: Path, chosen: list[Path]) -> bool:
        """A file that repeats an object is another way to install."""
        have = {title(each) for each in self._objects_of(chosen) if each["kind"] != "Namespace"}
        return file in chosen or any(title(each) in have for each in self.objects_in(file))


def _accounts(have: list[Object]) -> set[str]:
    named = {objects.account_of(each) for each in objects.workloads(have)}
    return named or {name_of(each) for each in of_kind(have, "ServiceAccount")}


def _is_wanted(content: Object, have: list[Object], *, may_add: bool) -> bool:
    """Whether these objects refer to it or, if more than the necessary may be added, it refers to them."""
    kind, name = content["kind"], name_of(content)
    workloads = objects.workloads(have)
    if kind in BINDINGS:
        return may_add and any(objects.subjects_named(content, account) for account in _accounts(have))
    if kind in _CALLERS:
        return may_add and bool(workloads and objects.services_called_by(content))
    if kind in ROLES:
        is_bound = any((dig(each, "roleRef", "kind"), dig(each, "roleRef", "name")) == (kind, name) for each in have)
        return is_bound or _is_aggregated(content, have)
    home = content["metadata"].get("namespace", DEFAULT_NAMESPACE)
    is_at_home = home != DEFAULT_NAMESPACE and any(home == each["metadata"].get("namespace") for each in workloads)
    if kind in ("ConfigMap", "Secret") and may_add and is_at_home:  # settings that it may read through the API
        return True
    if kind == "Service":
        is_called = any(name == each.get("name") for caller in have for each in objects.services_called_by(caller))
        return is_called or (may_add and any(objects.serves_https(each, [content]) for each in workloads))
    if kind == "ServiceAccount":
        return name in _accounts(have)
    if kind in ("ConfigMap", "Secret", "Certificate"):
        name = dig(content, "spec", "secretName") or name
        pods = [objects.pod_of(each) for each in workloads]
        uses = [
            [pod.get("volumes"), *([each.get("env"), each.get("envFrom")] for each in pod["containers"])]
            for pod in pods
        ]
        return json.dumps(name) in json.dumps(uses)
    return False


def _is_aggregated(role: Object, have: list[Object]) -> bool:
    labels = dig(role, "metadata", "labels")
    for selector in (
        each for other in have for each in objects.items(other, "aggregationRule", "clusterRoleSelectors")
    ):
        wanted = selector.get("matchLabels")
        if isinstance(wanted, dict) and all(dig(labels, key) == value for key, value in wanted.items()):
            return True
    return False


def _distance(one: Path, other: Path) -> int:
    return len({one, *one.parents} ^ {other, *other.parents})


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


def _load(text: str) -> object:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
