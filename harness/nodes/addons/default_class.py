"""The default StorageClass, `standard`. It exists only while nobody else has a default class or one of that name."""

import asyncio
import contextlib
from collections.abc import Iterator

from harness.api.client import ApiError, Object
from harness.api.discovery import Resource
from harness.api.noise import BUILT_IN_LABEL
from harness.host import loop
from harness.nodes.addons.add_on import AddOn
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

CLASSES = Resource("storage.k8s.io", "v1", "storageclasses", "StorageClass", namespaced=False)
NAME = "standard"
PROVISIONER = "kube-harness.invalid/volumes"

_IS_DEFAULT = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_STANDARD = {
    "metadata": {"name": NAME, "labels": {BUILT_IN_LABEL: "true"}, "annotations": {_IS_DEFAULT[0]: "true"}},
    "provisioner": PROVISIONER,
    "allowVolumeExpansion": True,
}
_ON_FIRST_USE = "WaitForFirstConsumer"


class DefaultClass(AddOn):
    """Keeps our class in place, and out of the way of anybody else's."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder, CLASSES)
        self._rivals: set[str] = set()  # the UIDs of the classes that we have stood back for
        self._revision = 0  # of our class as we made it
        self._turn = asyncio.Lock()
        self._binding_mode = "Immediate"

    def start(self) -> None:
        self._recorder.catch_up(CLASSES)
        self.restore()
        super().start()

    def restore(self) -> None:
        """Put our class back as it was, if a test has changed or deleted it. The caller has caught up with classes."""
        for version in self._recorder.timeline.live(CLASSES):
            if version.revision == self._revision or _is_rival(version.object):
                return
        loop.run(self._withdraw())
        loop.run(self._settle())
        self._recorder.catch_up(CLASSES)

    def bind_on_first_use(self, is_wanted: bool) -> None:
        """A class's binding mode can't be changed, so ours is made again."""
        mode = _ON_FIRST_USE if is_wanted else "Immediate"
        if mode != self._binding_mode:
            self._binding_mode, self._revision = mode, 0
            self.restore()

    def as_applied(self, manifest: Object) -> Object:
        """While claims bind on first use, so do those of each class of our provisioner's that is applied."""
        is_ours = manifest["kind"] == CLASSES.kind and manifest.get("provisioner") == PROVISIONER
        if not is_ours or self._binding_mode != _ON_FIRST_USE:
            return manifest
        name = (manifest.get("metadata") or {}).get("name")
        stored = self._recorder.api.find(CLASSES.path(name=name)) if name and name != NAME else None
        return manifest | {"volumeBindingMode": stored["volumeBindingMode"] if stored else _ON_FIRST_USE}

    @contextlib.contextmanager
    def making_way_for(self, manifests: list[Object]) -> Iterator[None]:
        """A class's provisioner can't be changed, so ours has to be gone while a namesake is applied."""
        if not any(each["kind"] == CLASSES.kind and _is_rival(each) for each in manifests):
            yield
            return
        loop.run(self._turn.acquire())
        try:
            loop.run(self._withdraw())
            yield
        finally:
            loop.call(self._turn.release)
            loop.run(self._settle())  # the other may have been refused

    async def _reconcile(self, version: Version) -> None:
        if _is_rival(version.object):
            self._rivals.add(version.uid)
        if version.uid in self._rivals:
            await self._settle()

    async def _settle(self) -> None:
        async with self._turn:
            classes = (await self._recorder.api.request("GET", CLASSES.path()))["items"]
            if any(map(_is_rival, classes)):
                await self._withdraw()
            else:
                await self._offer()

    async def _offer(self) -> None:
        try:
            stored = await self._write("POST", CLASSES.path(), _STANDARD | {"volumeBindingMode": self._binding_mode})
            self._revision = int(stored["metadata"]["resourceVersion"])
        except ApiError as error:
            if error.code != 409:
                raise

    async def _withdraw(self) -> None:
        await self._recorder.api.request("DELETE", CLASSES.path(), labelSelector=BUILT_IN_LABEL)


def _is_rival(storage_class: Object) -> bool:
    meta = storage_class.get("metadata") or {}
    if BUILT_IN_LABEL in (meta.get("labels") or {}):
        return False
    annotations = meta.get("annotations") or {}
    return meta.get("name") == NAME or any(annotations.get(key) == "true" for key in _IS_DEFAULT)
