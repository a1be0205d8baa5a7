"""What the test's rules have put at each pod and each outside host."""

import fnmatch
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.network.programs import PlayedProgram
from harness.network.serving import ServeRule


@dataclass(eq=False)
class Site:
    """One pod, or one `kube.outside(host)`. The newest rule is first."""

    name: str  # the pod's UID, or the host as the test wrote it
    rules: list[ServeRule] = field(default_factory=list)
    programs: list[PlayedProgram] = field(default_factory=list)
    is_reachable: Callable[[], bool] = lambda: True
    dials: int = 0
    state: dict[Any, Any] | None = None
    state_as_given: dict[Any, Any] | None = None

    @property
    def is_empty(self) -> bool:
        return not self.rules and not self.programs

    def rules_for(self, port: int) -> list[ServeRule]:
        return [rule for rule in self.rules if rule.port == port]

    def real_port(self, port: int, address: str) -> int | None:
        """Where one of its programs really listens for a port."""
        for program in self.programs:
            if real := program.ports.find(port, address):
                return real
        return None


class Sites:
    """All of one test's. They change on the loop."""

    def __init__(self) -> None:
        self.pods: dict[str, Site] = {}  # by UID
        self.hosts: dict[str, Site] = {}

    def of_pod(self, uid: str) -> Site:
        return self.pods.setdefault(uid, Site(uid))

    def of_host(self, host: str) -> Site:
        return self.hosts.setdefault(host, Site(host))

    def outside(self, host: str) -> Site | None:
        """The site that takes the dials to a name or an address. An exact name goes before a glob."""
        for pattern in sorted(self.hosts, key=lambda each: ("*" in each, -len(each))):
            if fnmatch.fnmatchcase(host, pattern) and not self.hosts[pattern].is_empty:
                return self.hosts[pattern]
        return None
