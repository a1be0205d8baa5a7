"""Shows a controller that has just started the cluster as it was, as a lagging API server would.

Only a list that allows stale data (resourceVersion=0) is answered so, or the fault would invent bugs. The watch
that follows it begins at that earlier version, and its events are kept back until the fault ends.
"""

from dataclasses import dataclass, field

from harness.api.calls import Call
from harness.api.discovery import Resource
from harness.proxy.on import On
from harness.proxy.rules import DelayWatch
from harness.proxy.watches import Watch
from harness.proxy.wire import Gist

STALE_READS = On(("list", "watch"), "*", None, "")
NO_STALE_READ = "the controller made no list that allows stale data (resourceVersion=0)"


@dataclass(eq=False, kw_only=True)
class StaleView(DelayWatch):
    revision: int
    on: On = STALE_READS
    times: int | None = None
    seconds: float = 24 * 3600
    is_cut_short: bool = True
    _stale: set[tuple[str, str]] = field(default_factory=set)

    def covers(self, namespace: str, name: str) -> bool:
        return True

    def matches(self, call: Call) -> bool:
        return self.on.matches(call)

    def rewrite(self, call: Call) -> dict[str, str]:
        if not call.allows_stale:
            return {}
        self._stale.add((call.group, call.resource))
        self.fire(call)
        return {"resourceVersion": str(self.revision), "resourceVersionMatch": "Exact"}

    def keep_only(self, resource: Resource, watches: list[Watch]) -> None:
        """Let the watches of all other kinds catch up."""
        self._stale &= {(resource.group, resource.plural)}
        for watch in watches:
            if (watch.call.group, watch.call.resource) not in self._stale:
                watch.hurry()

    def takes(self, call: Call, event: str, about: Gist) -> bool:
        return (call.group, call.resource) in self._stale
