"""The folders behind provisioned volumes on kind's nodes."""

import contextlib

from harness.api.client import Object
from harness.errors import HarnessError
from harness.nodes.real.machines import Machines
from harness.nodes.real.stand_in_image import IMAGE


class NodeDisks:
    def __init__(self, machines: Machines) -> None:
        self._machines = machines

    def make_folder(self, path: str) -> None:
        """The kubelet would make one that only root can write to."""
        self._on_each_node('mkdir -p -m 777 "$1"', path)

    def remove_folder(self, path: str) -> None:
        self._on_each_node('rm -rf "$1"', path)

    def can_write(self, pod: Object) -> bool:
        containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        return any(each["image"] != IMAGE for each in containers)

    def _on_each_node(self, script: str, path: str) -> None:
        for node in self._machines.workers or [self._machines.control_plane]:
            with contextlib.suppress(HarnessError):  # a failed node is frozen, and runs nothing
                self._machines.engine.shell(node, script, path)
