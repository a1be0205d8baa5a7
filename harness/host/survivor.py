"""A process that an earlier run started and kept. It is not our child, so only looking tells that it has ended."""

import threading
import time
from collections.abc import Callable
from typing import Any

from harness.host import killing

_LOOK_EVERY = 0.5


class Survivor:
    def __init__(self, identity: dict[str, Any], on_exit: Callable[[], None]) -> None:
        self.identity = identity | {"is_alone": True}
        self._is_let_go = threading.Event()
        threading.Thread(target=self._watch, args=[on_exit], daemon=True).start()

    def let_go(self) -> None:
        self._is_let_go.set()

    def kill(self) -> None:
        self.let_go()
        killing.kill_recorded(self.identity)
        while killing.is_running(self.identity):
            time.sleep(0.005)

    def _watch(self, on_exit: Callable[[], None]) -> None:
        while not self._is_let_go.wait(_LOOK_EVERY):
            if not killing.is_running(self.identity) and not self._is_let_go.is_set():
                self.let_go()
                on_exit()
