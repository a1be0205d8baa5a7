"""A pod's volumes as folders on the host, laid out as a kubelet does and kept up to date.

A change writes a new folder of files and swaps the link `..data` over to it. Programs that reload their settings
watch for just that.
"""

import asyncio
import contextlib
import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.api.client import ApiError, Object
from harness.api.discovery import PODS
from harness.containers.environment import content_of, downward, expand, main_container
from harness.containers.sources import mounted_sources, mounted_volumes, parts_of, source_of
from harness.errors import HarnessError
from harness.host import loop
from harness.timeline.recorder import Recorder

ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"

Files = dict[str, tuple[bytes, int]]  # content and mode, by relative path

_DATA = "..data"
_DEFAULT_MODE = 0o644
_REWATCH_PAUSE = 0.2


@dataclass(frozen=True)
class Mount:
    """A file or a folder of the host's, and the path that it has in the container."""

    source: str
    target: str
    is_read_only: bool = False


class Volumes:
    """For one run of a process. `tokens` has one for each audience that a projected volume asks for."""

    def __init__(self, recorder: Recorder, pod: Object, folder: Path, tokens: dict[str, str]) -> None:
        self._recorder = recorder
        self._pod = pod
        self._folder = folder
        self._tokens = tokens
        self._sources = {each.path: recorder.api.find(each.path) for each in mounted_sources(pod)}
        self._written: dict[str, Files] = {}
        self._watches: list[asyncio.Task[None]] = []
        for volume in mounted_volumes(pod):
            (folder / volume["name"]).mkdir(parents=True, exist_ok=True)
            self._write(volume)
        loop.call(self._begin_watching)

    def mounts(self, env: dict[str, str]) -> list[Mount]:
        """A `subPath` is bound as it is now, so as in a pod it gets no updates."""
        mounts = []
        for mount in main_container(self._pod).get("volumeMounts") or []:
            part = mount.get("subPath") or expand(mount.get("subPathExpr") or "", env)
            source = _inside(self._folder / mount["name"], part)
            if not source.exists():
                source.mkdir(parents=True)
            is_read_only = bool(mount.get("readOnly")) or mount["name"] in self._written
            mounts.append(Mount(str(source.resolve()), "/" + mount["mountPath"].strip("/"), is_read_only))
        return mounts

    def close(self) -> None:
        for watch in self._watches:
            loop.call(watch.cancel)

    def _begin_watching(self) -> None:
        watched = set(self._sources)
        for volume in mounted_volumes(self._pod):
            if any("downwardAPI" in part for part in parts_of(volume)):
                watched.add(PODS.path(self._pod["metadata"]["namespace"], self._pod["metadata"]["name"]))
        self._watches = [self._recorder.tasks.spawn(self._watch(path)) for path in watched]

    async def _watch(self, path: str) -> None:
        """Not through the recorder, which on an existing cluster watches only the test's namespace."""
        collection, _, name = path.rpartition("/")
        api = self._recorder.api
        while True:
            with contextlib.suppress(ApiError):
                async for line in api.lines(collection, watch="1", fieldSelector=f"metadata.name={name}"):
                    self._see(path, json.loads(line))
            await asyncio.sleep(_REWATCH_PAUSE)

    def _see(self, path: str, event: Object) -> None:
        if event["type"] not in ("ADDED", "MODIFIED", "DELETED"):
            return
        if path in self._sources:
            self._sources[path] = None if event["type"] == "DELETED" else event["object"]
        else:
            self._pod = self._pod | {"metadata": event["object"]["metadata"]}
        for volume in mounted_volumes(self._pod):
            if volume["name"] in self._written:
                with contextlib.suppress(HarnessError):  # a kubelet keeps the old files when it can't make new ones
                    self._write(volume)

    def _write(self, volume: Object) -> None:
        parts = parts_of(volume)
        if not parts:
            return
        settings = volume.get("projected") or next(iter(parts[0].values()))
        files: Files = {}
        for part in parts:
            files |= self._files_of(part, settings.get("defaultMode", _DEFAULT_MODE))
        if files != self._written.get(volume["name"]):
            write_atomically(self._folder / volume["name"], files)
            self._written[volume["name"]] = files

    def _files_of(self, part: Object, mode: int) -> Files:
        if "serviceAccountToken" in part:
            token = part["serviceAccountToken"]
            return {token["path"]: (self._tokens[token.get("audience", "")].encode(), mode)}
        files: Files = {}
        for item in (part.get("downwardAPI") or {}).get("items") or []:
            files[item["path"]] = ((downward(item, self._pod) or "").encode(), item.get("mode", mode))
        source = source_of(part, self._pod)
        if not source:
            return files
        stored = self._sources.get(source.path)
        if stored is None and not source.is_optional:
            raise HarnessError(f"The controller's pod mounts the {source}, which does not exist.")
        content = content_of(stored or {})
        items = (part.get("secret") or part["configMap"]).get("items")
        for item in items or [{"key": key, "path": key} for key in content]:
            if item["key"] in content:
                files[item["path"]] = (content[item["key"]], item.get("mode", mode))
            elif not source.is_optional:
                raise HarnessError(
                    f"The controller's pod mounts the key {item['key']} of the {source}, which has no such key. "
                    "Add it in the manifests, or make the volume optional."
                )
        return files


def token_audiences(pod: Object) -> set[str]:
    audiences = set()
    for volume in mounted_volumes(pod):
        for part in parts_of(volume):
            if "serviceAccountToken" in part:
                audiences.add(part["serviceAccountToken"].get("audience", ""))
    return audiences


def write_atomically(folder: Path, files: Files) -> None:
    link = folder / _DATA
    old = link.resolve() if link.is_symlink() else None
    new = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, (content, mode) in files.items():
        file = _inside(new, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(mode | 0o400)  # its owner is not the one that fsGroup would have let read it
    (folder / f"{_DATA}_tmp").symlink_to(new.name)
    (folder / f"{_DATA}_tmp").replace(link)
    for entry in new.iterdir():
        if not (folder / entry.name).is_symlink() and not (folder / entry.name).exists():
            (folder / entry.name).symlink_to(f"{_DATA}/{entry.name}")
    for entry in folder.iterdir():
        if entry.is_symlink() and not entry.exists():
            entry.unlink()
    if old:
        shutil.rmtree(old)


def _inside(folder: Path, relative: str) -> Path:
    if Path(relative).is_absolute() or ".." in Path(relative).parts:
        raise HarnessError(f"The controller's pod has the path {relative!r} in a volume. It must stay inside it.")
    return folder / relative
