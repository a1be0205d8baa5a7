"""How one of a controller's processes is run: on the host, or in a Deployment."""

from collections.abc import Callable
from typing import Protocol

from harness.api.manifests import Document
from harness.clusters.applying import Applied
from harness.containers.sources import MountedSource


class Runner(Protocol):
    """Made for one replica of one program. Log lines go to the recorder's current timeline."""

    ports: dict[str, int]  # what each {port:NAME} stands for

    @property
    def pid(self) -> int | None:
        """Of its process, while that runs on the host."""

    def rig(self, documents: list[Document]) -> list[Document]:
        """The release's manifests as they are to be applied, which must not start the process."""

    def prepare(self, into: list[Applied]) -> None:
        """Called before each start, and before the release's webhooks are put in place."""

    def missing_sources(self) -> list[MountedSource]:
        """What must exist before it can be started."""

    def start(self, on_death: Callable[[str], None]) -> None:
        """Set it going. `on_death` hears, on any thread, how it ended if it does so unasked."""

    def is_observed(self) -> bool:
        """Whether its log is being followed."""

    def is_listening(self) -> bool:
        """Whether it takes connections on the ports that the API server calls."""

    def real_port(self, port: int) -> int | None:
        """Where on loopback it listens for a port that it has bound."""

    def stop(self) -> None:
        """Ask it to end, and return when it has."""

    def kill(self) -> None:
        """End it with no warning, and return when it has. May be called on any thread but the loop's."""

    def withdraw(self) -> None:
        """Remove what `prepare` made. Another release is taking its place."""

    def tail(self) -> str:
        """Its last log lines, for an error message."""
