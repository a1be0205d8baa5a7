"""Digests of what a search tested, so that one build's results are never taken for another's.

They must be the same on each machine that runs a shard of one commit, so no path and no port goes into them.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from harness.controllers.install.rendered import RenderedRelease
from harness.project.tree import Tree
from harness.search.known import NAME as KNOWN_FINDINGS

_SOURCES = r".*\.(py|go|mod|rs|java|kt|cs|[cm]?[jt]s|sh|rb|exs?|ya?ml|tpl|toml|ini)"
_WRITTEN_BY_US = {"artifacts", "explored"}
# A chart may put a new certificate into the others each time that it is rendered.
_TELLING_KINDS = ("CustomResourceDefinition", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "ConfigMap")


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()[:16]


def of_sources(root: Path) -> str:
    """A command may name only a module or a folder, and the tests are a part of what was tested too."""
    files = [each for each in Tree(root).named(_SOURCES) if each.name != KNOWN_FINDINGS]
    return digest(f"{each} {_of_file(root / each)}" for each in sorted(files) if _WRITTEN_BY_US.isdisjoint(each.parts))


def of_programs(rendered: RenderedRelease, root: Path) -> str:
    """Each file in a command by its content, and the other words and the environment as they are."""
    release = rendered.release
    words = [str(release.image), *(word for program in rendered.programs for word in program.command)]
    parts = []
    for word in [*words, *(f"{name}={value}" for name, value in sorted(release.env.items()))]:
        path = root / release.root / word
        is_particular = word.partition("=")[2].startswith(os.sep) or "127.0.0.1:" in word or os.path.isdir(path)  # noqa: PTH112
        parts.append(_of_file(path) if os.path.isfile(path) else "" if is_particular else word)  # noqa: PTH113
    return digest(parts)


def of_manifests(rendered: RenderedRelease) -> str:
    parts = []
    for document in rendered.documents:
        content = document.object
        if content["kind"] in _TELLING_KINDS:
            parts.append(json.dumps(content.get("spec", {}).get("versions") or content, sort_keys=True))
    return digest(parts)


def _of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
