"""Launches a run's first control plane before the rest of the harness is imported, so that the two overlap.

It is only ever a saving. Whatever goes wrong here is met again, and explained, when the cluster is started as usual.
"""

import contextlib

from harness.clusters.config import ClusterConfig
from harness.clusters.embedded.control_plane import ControlPlane
from harness.errors import HarnessError
from harness.host import tools
from harness.host.ledger import Ledger

_waiting: list[ControlPlane] = []  # at most one


def begin(kubernetes: str, config: object) -> None:
    with contextlib.suppress(HarnessError, OSError), contextlib.ExitStack() as on_failure:
        if _waiting or not isinstance(config, ClusterConfig):
            return
        if not all(tools.at_hand(name, kubernetes) for name in tools.FOR_CLUSTER["embedded"]):
            return  # a download shows its progress, which takes the plugin's help
        ledger = Ledger()
        on_failure.callback(ledger.close)
        plane = ControlPlane(kubernetes, config, ledger)
        plane.launch()
        _waiting.append(plane)
        on_failure.pop_all()


def ledger_for(config: ClusterConfig) -> Ledger | None:
    """The ledger of the control plane that was launched for this configuration, if one was."""
    return _waiting[0].ledger if _waiting and _waiting[0].config == config else None


def take(ledger: Ledger) -> ControlPlane | None:
    return _waiting.pop() if _waiting and _waiting[0].ledger is ledger else None


def abandon() -> None:
    """End a control plane that nobody took."""
    while _waiting:
        plane = _waiting.pop()
        plane.parts.close()
        plane.ledger.close()
