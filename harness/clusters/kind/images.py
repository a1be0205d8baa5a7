"""Puts images on kind's nodes. That takes seconds, so it is begun while kind is still at work, and not repeated."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.api.client import Object
from harness.errors import HarnessError
from harness.host import engine
from harness.nodes.real import stand_in_image
from harness.nodes.real.machines import Machines

_LOOK_EVERY = 0.5


class NodeImages:
    def __init__(self, machines: Machines, load_archive: Callable[[Path], None], earlier: Object) -> None:
        """`earlier` is the `record` of the run that kept this cluster."""
        self._machines, self._engine, self._load_archive = machines, machines.engine, load_archive
        # By image: the engine's ID for it, its name on the nodes, and what they listed under that name.
        self.record = dict(earlier)
        self._in_use: dict[str, str] = {}
        self._has_stand_in = False

    def load(self, image: str) -> str:
        """Put one of the engine's images on every node, and return its name there."""
        if image not in self._in_use:
            self._engine.require_image(image)
            self._in_use[image] = self._refresh(image)
        return self._in_use[image]

    def load_stand_in(self) -> None:
        if not self._has_stand_in:
            with self._archive() as archive:
                stand_in_image.write_archive(self._machines, archive)
                self._load_archive(archive)
            self._has_stand_in = True

    @contextlib.contextmanager
    def loading_meanwhile(self) -> Iterator[None]:
        """Load what will probably be wanted while the block creates the cluster, which is mostly waiting."""
        is_over = threading.Event()
        thread = threading.Thread(target=self._load_early, args=[is_over], daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def _load_early(self, is_over: threading.Event) -> None:
        while not self._takes_images():
            if is_over.wait(_LOOK_EVERY):
                return
        with contextlib.suppress(HarnessError, OSError):  # what fails is tried again when it is needed, and said then
            self.load_stand_in()
            for image in list(engine.expected_images):
                if not is_over.is_set():
                    self._refresh(image)

    def _takes_images(self) -> bool:
        """kind writes this file once all the nodes' containers are up."""
        try:
            self._engine.shell(self._machines.control_plane, "test -e /kind/kubeadm.conf && ctr version")
        except HarnessError:
            return False
        return True

    def _refresh(self, image: str) -> str:
        """Load an image, unless the nodes have this very build of it."""
        identity = self._engine.run("image", "inspect", "--format={{.Id}}", image).strip()
        known = self.record.get(image)
        if known and known["id"] == identity and known["listed"] == self._listed(known["name"]):
            return str(known["name"])
        with self._archive() as archive:
            name = self._engine.save(image, archive)
            self._load_archive(archive)
        self.record[image] = {"id": identity, "name": name, "listed": self._listed(name)}
        return name

    def _listed(self, name: str) -> list[str]:
        """The digest that each node has under a name. Somebody may have loaded another image over ours."""

        def ask(node: str) -> str:
            script = 'ctr -n k8s.io images list | grep -F -- "$1 " | grep -o "sha256:[0-9a-f]*" || true'
            return self._engine.shell(node, script, name)

        with ThreadPoolExecutor() as threads:
            return list(threads.map(ask, [self._machines.control_plane, *self._machines.workers]))

    @contextlib.contextmanager
    def _archive(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._engine.ledger.folder) as scratch:
            yield Path(scratch, "image.tar")
