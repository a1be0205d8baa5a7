"""How a controller is run: as a process on the host, or in its own Deployment."""

from collections.abc import Callable
from typing import Protocol

from harness.api.manifests import Document


class Runner(Protocol):
    """Made for one release, with (cluster, proxy, rendered). Log lines go to the recorder's current timeline."""

    def documents(self) -> list[Document]:
        """The release's manifests as they are to be applied, which must not start the controller."""

    def start(self, on_death: Callable[[str], None]) -> None:
        """Set it going. `on_death` hears, on any thread, how it ended if it does so unasked."""

    def await_ready(self) -> None:
        """Called once its requests arrive, to wait for whatever else it must serve."""

    def stop(self) -> None:
        """Ask it to end, and return when it has."""

    def kill(self) -> None:
        """End it with no warning, and return when it has. May be called on any thread but the loop's."""

    def tail(self) -> str:
        """Its last log lines, for an error message."""
