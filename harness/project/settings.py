"""kube-harness.toml: all that a project tells the harness, with no Python.

The whole file is checked when it is read, so that a mistake costs no cluster. Its paths start at its own folder.
"""

import contextlib
import difflib
import json
import os
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.api import manifests
from harness.api.toml_files import FieldPath, Table, TomlFile
from harness.clusters.config import ClusterConfig
from harness.controllers.install.release import Release
from harness.errors import HarnessError
from harness.network.allowed import is_host
from harness.network.routes import check_routes
from harness.project.building import SCHEMA, Build
from harness.rendering.sources import Helm, Kustomize, Source

NAME = "kube-harness.toml"

_NOT_OF_THE_RELEASE = {"version", "samples", "ignore", "previous_release", "cluster", "kinds", "pods", "outside"}


@dataclass(frozen=True)
class KindSettings:
    """What the project says of a kind: patterns for a healthy and a declined object, and whether it runs only once."""

    healthy: Table | None = None
    declined: Table | None = None
    runs_once: bool = False


@dataclass(frozen=True)
class ProjectSettings:
    """The content of a kube-harness.toml. A project that has none gets the defaults."""

    file: Path | None = None
    release: Release | None = None
    build: Build | None = None
    previous_release: Release | None = None
    previous_build: Build | None = None
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    samples: tuple[Path, ...] = ()
    ignore: tuple[str, ...] = ()
    kinds: Mapping[str, KindSettings] = field(default_factory=dict)
    pods: tuple[Table, ...] = ()
    outside: tuple[Table, ...] = ()

    def kind(self, name: str) -> KindSettings:
        return self.kinds.get(name, KindSettings())

    def require_kinds(self, served: Collection[str]) -> None:
        """What is said of a misspelt kind would hold for nothing, and a stuck sample might pass for healthy."""
        for name in self.kinds:
            if self.file and name not in served:
                nearest = difflib.get_close_matches(name, served, n=1)
                cure = f"Did you mean `{nearest[0]}`?" if nearest else "Add its CRD to the manifests."
                file = TomlFile(self.file, json.loads(SCHEMA.read_bytes()))
                raise file.mistake(("kinds", name), f"The cluster has no kind `{name}`. {cure}")


def find(start: Path) -> Path | None:
    """The nearest file at or above a path."""
    for folder in [start, *start.parents]:
        if (folder / NAME).is_file():
            return folder / NAME
    return None


def read(path: Path) -> ProjectSettings:
    file = TomlFile(path, json.loads(SCHEMA.read_bytes()))
    content, folder = file.content, path.absolute().parent
    current = {key: value for key, value in content.items() if key not in _NOT_OF_THE_RELEASE}
    release, build = _release(file, current, folder, ())
    previous, previous_build = _release(file, content.get("previous_release", {}), folder, ("previous_release",))
    _check_entries(file, folder)
    return ProjectSettings(
        file=folder / path.name,
        release=release,
        build=build,
        previous_release=previous,
        previous_build=previous_build,
        cluster=_cluster(file, folder),
        samples=tuple(folder / each for each in content.get("samples", ())),
        ignore=tuple(content.get("ignore", ())),
        kinds={name: KindSettings(**table) for name, table in content.get("kinds", {}).items()},
        pods=tuple(content.get("pods", ())),
        outside=tuple(content.get("outside", ())),
    )


def source_of(entry: str | Table, folder: Path) -> list[Source]:
    """What an entry of `manifests` stands for."""
    if isinstance(entry, str):
        return [folder / entry]
    if "apiVersion" in entry:
        return [entry]
    if "kustomize" in entry:
        return [Kustomize(folder / entry["kustomize"], flags=entry.get("flags", ()))]
    if "helm" in entry:
        given = entry.get("values", [])
        layers = given if isinstance(given, list) else [given]
        values = [folder / each if isinstance(each, str) else each for each in layers]
        return [Helm(folder / entry["helm"], values=values, namespace=entry.get("namespace"), name=entry.get("name"))]
    path = folder / entry["file"]
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
    for placeholder, value in entry["replace"].items():
        text = text.replace(placeholder, value)
    return [document.object for document in manifests.parse(text, str(path))]


def routes_of(served: Table) -> Table:
    """TOML has no tuple, so a list of a status and a body stands for one."""
    routes = {}
    for route, reply in served["routes"].items():
        has_status = isinstance(reply, list) and len(reply) == 2 and reply[0] in range(100, 600)
        routes[route] = tuple(reply) if has_status else reply
    return routes


def _release(file: TomlFile, table: Table, folder: Path, place: FieldPath) -> tuple[Release | None, Build | None]:
    if not table:
        return None, None
    if "manifests" not in table:
        raise file.mistake(place, 'The key `manifests` is missing. Add one such as `manifests = ["config/default"]`.')
    if "command" not in table and "image" not in table:
        raise file.mistake(place, 'The key `command` is missing. Add one such as `command = ["bin/manager"]`.')
    arguments = dict(table)
    root = arguments["root"] = (folder / table.get("root", "")).resolve()
    script = arguments.pop("build", "")
    if isinstance(script, list) and " " in script[0] and not (root / script[0]).exists():
        raise file.mistake((*place, "build"), "A list has the words of one command. Write a script as one text.")
    if any("=" in name for name in table.get("pass_env", ())):
        raise file.mistake((*place, "pass_env"), "`pass_env` takes names alone. Give a value in `env`.")
    passed_on = {name: os.environ[name] for name in arguments.pop("pass_env", ()) if name in os.environ}
    arguments["env"] = table.get("env", {}) | passed_on
    arguments["manifests"] = _sources(file, table, root, place)
    with _blaming(file, place, table):
        release = Release(**arguments)
    return release, Build(script if isinstance(script, str) else shlex.join(script), root) if script else None


def _cluster(file: TomlFile, folder: Path) -> ClusterConfig:
    table = file.content.get("cluster", {})
    arguments = table | {"manifests": _sources(file, table, folder, ("cluster",))}
    with _blaming(file, ("cluster",), table):
        return ClusterConfig(**arguments)


def _sources(file: TomlFile, table: Table, folder: Path, place: FieldPath) -> list[Source]:
    sources = []
    for index, entry in enumerate(table.get("manifests", ())):
        with _blaming(file, (*place, "manifests", index), {}):
            sources += source_of(entry, folder)
    return sources


def _check_entries(file: TomlFile, folder: Path) -> None:
    """What a schema cannot say."""
    for index, sample in enumerate(file.content.get("samples", ())):
        if not (folder / sample).exists():
            raise file.mistake(("samples", index), f"There is no {folder / sample}. Paths start at this file's folder.")
    for index, text in enumerate(file.content.get("ignore", ())):
        kind, _, path = text.strip().partition(" ")
        if not (kind == "*" or (kind.isalnum() and kind[0].isupper())) or not path.strip("*. "):
            raise file.mistake(("ignore", index), f'{text!r} is not a kind and a field, as in "Website status.age".')
    for name in file.content.get("kinds", ()):
        if not (name.isalnum() and name[0].isupper()):
            raise file.mistake(("kinds", name), f"{name!r} is not a kind. Write it as a manifest does: Website.")
    for key in ("pods", "outside"):
        for index, rule in enumerate(file.content.get(key, ())):
            if not rule.keys() - {"labels", "name", "host", "container"}:
                raise file.mistake((key, index), "This rule does nothing. Add a key such as `run` or `serve`.")
            if not is_host(rule.get("host", "*").strip().lower().rstrip(".")):
                raise file.mistake((key, index, "host"), 'A host has no scheme, port or path, as in "api.example.com".')
            for number, served in enumerate(rule.get("serve", ())):
                with _blaming(file, (key, index, "serve", number, "routes"), {}):
                    check_routes(routes_of(served))


@contextlib.contextmanager
def _blaming(file: TomlFile, place: FieldPath, table: Table) -> Iterator[None]:
    """Gives a line to the complaint of a class that the file's keys are handed to. It names an argument as `key=`."""
    try:
        yield
    except HarnessError as error:
        named = [key for key in table if f"({key}=" in str(error) or str(error).startswith(key)]
        raise file.mistake((*place, *named[:1]), str(error)) from None
