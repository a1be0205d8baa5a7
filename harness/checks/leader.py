"""`leader`: only the holder of the leader lock writes. Two that reconcile at once make things twice.

A holder's identity is the controller's own invention, so a process is taken to hold a lock from its own successful
write to it. The server lets only one of two rivals through.
"""

import math

from harness.api.calls import Address
from harness.api.discovery import LEASES
from harness.checks.evidence import Evidence, Finding
from harness.controllers.processes.replica import Replica
from harness.timeline.entries import Entry, Lifecycle, Request, Write

__tracebackhide__ = True

_IN_FLIGHT = 1  # seconds for a write that was on its way when the lock was lost
_TIME_TO_NOTICE = 15  # client-go's usual lease duration, within which a holder must find that its renewals fail
# Each replica serves webhooks, so each may see to their certificate.
_PLUMBING = {"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}


class Terms:
    """Until when each process may write, as the timeline is read in order."""

    def __init__(self, first_holders: frozenset[str]) -> None:
        self._ends: dict[str, dict[Address | None, float]] = {each: {None: math.inf} for each in first_holders}

    def may_write(self, actor: str, at: float) -> bool:
        return any(at <= end for end in self._ends.get(actor, {}).values())

    def note(self, entry: Entry) -> None:
        if isinstance(entry, Lifecycle) and entry.event == "start":
            self._ends.pop(entry.actor, None)
        elif isinstance(entry, Request) and _takes_a_lock(entry):
            self._end_all(entry.address, entry.at + _IN_FLIGHT)
            ends = self._ends.setdefault(entry.actor, {})
            ends.pop(None, None)  # the lock that it held from an earlier test is known by now
            ends[entry.address] = math.inf
        elif isinstance(entry, Write) and entry.stores and entry.has_succeeded:
            self._end_all(entry.address, entry.at + _TIME_TO_NOTICE)

    def _end_all(self, lock: Address, at: float) -> None:
        for ends in self._ends.values():
            if lock in ends:
                ends[lock] = min(ends[lock], at)


def check(evidence: Evidence) -> list[Finding]:
    electing = _electing(evidence)
    terms = Terms(evidence.first_holders)
    since = evidence.last_upgrade()
    unlawful: dict[str, list[Request]] = {}
    for entry in list(evidence.timeline.entries):
        terms.note(entry)
        if not (isinstance(entry, Request) and entry.is_write and entry.actor in electing):
            continue
        is_ours = evidence.timeline.scope.admits(entry.namespace) and entry.at >= since
        if is_ours and not terms.may_write(entry.actor, entry.at) and not _is_plumbing(entry, electing[entry.actor]):
            unlawful.setdefault(entry.actor, []).append(entry)
    findings = []
    for actor, writes in unlawful.items():
        headline = f"{electing[actor].title} writes while it holds no leader lock"
        findings.append(Finding(headline, [str(write) for write in writes[:3]], writes[0].at))
    return findings


def _electing(evidence: Evidence) -> dict[str, Replica]:
    """The processes that need a lock: those that have a twin, and those that take one where locks are kept."""
    replicas = evidence.supervisor.replicas
    locked_in = {(each.actor, each.namespace) for each in evidence.requests() if _takes_a_lock(each)}
    electing = {}
    for replica in replicas:
        has_twin = any(other is not replica and other.program is replica.program for other in replicas)
        homes = (replica.program.namespace, "default", "kube-system")
        if has_twin or any((replica.actor, home) in locked_in for home in homes):
            electing[replica.actor] = replica
    return electing


def _takes_a_lock(request: Request) -> bool:
    is_lock = request.is_lock or request.address[:2] == (LEASES.group, LEASES.plural)
    return is_lock and request.stores and request.has_succeeded and request.verb != "delete"


def _is_plumbing(write: Request, replica: Replica) -> bool:
    return write.group in _PLUMBING or write.address[:3] == ("", "secrets", replica.program.namespace)
