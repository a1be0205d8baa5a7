"""Runs `kustomize build`, also on the kustomizations that only kustomize 3 and 4 can read."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.api import manifests
from harness.api.yaml_loader import read_documents
from harness.errors import HarnessError
from harness.host import processes
from harness.host.ledger import Ledger
from harness.host.shadow import Shadow
from harness.rendering import charts

__tracebackhide__ = True

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_HAS_BARE_PATCHES = "Kustomization.patches"  # in kustomize 5's complaint of a string there


def file_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).is_file()), None)


def build(ledger: Ledger, kustomize: Path, folder: Path, flags: Sequence[str]) -> str:
    try:
        return _run(ledger, [kustomize, "build", folder, *flags], folder)
    except HarnessError as error:
        if _HAS_BARE_PATCHES not in str(error):
            raise
    with tempfile.TemporaryDirectory(dir=ledger.folder) as scratch:
        root = Path(scratch, "root").resolve()
        shadow = Shadow(root)
        _modernize(folder.resolve(), shadow, set())
        # The shadow's files are links to the project's, and kustomize follows no link out of a folder.
        command = [kustomize, "build", shadow.of(folder.resolve()), *flags, "--load-restrictor=LoadRestrictionsNone"]
        try:
            return _run(ledger, [str(word) for word in command], folder)
        except HarnessError as error:
            raise HarnessError(str(error).replace(str(root), "")) from None


def _run(ledger: Ledger, command: processes.Command, folder: Path) -> str:
    try:
        return processes.run(ledger, command, env=charts.environment())
    except HarnessError as error:  # its first line is the command, which may have every API in it
        cause = str(error).split("\n", 1)[-1]
        raise HarnessError(f"kustomize could not build {folder}: {cause}") from None


def _modernize(folder: Path, shadow: Shadow, done: set[Path]) -> None:
    """Moves the bare paths in `patches` to `patchesStrategicMerge`, as kustomize 4 did, here and in each base."""
    file = file_in(folder)
    if not file or folder in done:
        return
    done.add(folder)
    copy = shadow.make_real(folder) / file.name
    documents = read_documents(manifests.read_text(file), str(file))
    if not documents or not isinstance(documents[0].value, dict):
        return  # kustomize will say what is wrong with it
    content = documents[0].value
    for key in ("resources", "bases", "components"):
        for entry in _items(content, key):
            _modernize((folder / str(entry)).resolve(), shadow, done)
    bare = [each for each in _items(content, "patches") if isinstance(each, str)]
    if bare:
        content["patches"] = [each for each in content["patches"] if each not in bare]
        content["patchesStrategicMerge"] = [*_items(content, "patchesStrategicMerge"), *bare]
        copy.unlink()  # it is a link to the original
        copy.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")


def _items(kustomization: dict[str, Any], key: str) -> list[Any]:
    value = kustomization.get(key)
    return value if isinstance(value, list) else []
