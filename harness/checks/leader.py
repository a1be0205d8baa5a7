"""`leader`: only the holder of the leader lock writes. Two that reconcile at once make things twice.

A holder's identity is the controller's own invention, so a process is taken to hold a lock from its own successful
write to it. The server lets only one of two rivals through.
"""

import math

from harness.api.calls import Address, Call
from harness.api.discovery import LEASES
from harness.checks.evidence import Evidence, Violation
from harness.controllers.install.rendered import Program
from harness.controllers.processes.replica import Replica
from harness.timeline.entries import Entry, Lifecycle, Request, Write

__tracebackhide__ = True

_IN_FLIGHT = 1  # seconds for a write that was on its way when the lock was lost
_TIME_TO_NOTICE = 15  # client-go's usual lease duration, within which a holder must find that its renewals fail
# Each replica serves webhooks, so each may see to their certificate.
_PLUMBING = {"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}


class Terms:
    """Until when each process may write, as the timeline is read in order."""

    def __init__(self, first_locks: dict[str, list[str]]) -> None:
        self._ends: dict[str, dict[Address, float]] = {}
        for actor, paths in first_locks.items():
            self._ends[actor] = {Call.parse("GET", path, {}).address: math.inf for path in paths}

    def held_by(self, actor: str) -> set[Address]:
        """The locks that nobody has taken from it."""
        return {lock for lock, end in self._ends.get(actor, {}).items() if end == math.inf}

    def may_write(self, actor: str, at: float) -> bool:
        return any(at <= end for end in self._ends.get(actor, {}).values())

    def note(self, entry: Entry) -> None:
        if isinstance(entry, Lifecycle) and entry.event == "start":
            self._ends.pop(entry.actor, None)
        elif isinstance(entry, Lifecycle) and entry.event in ("stop", "kill", "crash", "death"):
            ends = self._ends.get(entry.actor, {})
            ends |= {lock: min(end, entry.at + _TIME_TO_NOTICE) for lock, end in ends.items()}
        elif isinstance(entry, Request) and _takes_a_lock(entry):
            self._end_all(entry.address, entry.at + _IN_FLIGHT)
            self._ends.setdefault(entry.actor, {})[entry.address] = math.inf
        elif isinstance(entry, Write) and entry.stores and entry.has_succeeded:
            self._end_all(entry.address, entry.at + _TIME_TO_NOTICE)

    def _end_all(self, lock: Address, at: float) -> None:
        for ends in self._ends.values():
            if lock in ends:
                ends[lock] = min(ends[lock], at)


def check(evidence: Evidence) -> list[Violation]:
    electing = _electing(evidence)
    terms = Terms(evidence.first_locks)
    since = evidence.last_upgrade()
    unlawful: dict[str, list[Request]] = {}
    last_writers: dict[tuple[Program, Address], tuple[str, set[Address]]] = {}  # each with the locks that it had then
    shared: list[Violation] = []
    for entry in list(evidence.timeline.entries):
        terms.note(entry)
        if not (isinstance(entry, Request) and entry.is_write and entry.actor in electing):
            continue
        replica = electing[entry.actor]
        if not evidence.timeline.scope.admits(entry.namespace) or entry.at < since or _is_plumbing(entry, replica):
            continue
        if not terms.may_write(entry.actor, entry.at):
            unlawful.setdefault(entry.actor, []).append(entry)
        elif entry.name and entry.has_succeeded and terms.held_by(entry.actor):
            # Replicas with a lock each may share out the work, but no one object.
            twin, locks = last_writers.get((replica.program, entry.address), (entry.actor, set()))
            if twin != entry.actor and locks <= terms.held_by(twin):
                headline = f"{twin} and {entry.actor} hold different leader locks, and both write one object"
                shared.append(
                    Violation(headline, [str(entry), "replicas must ask for a lock of the same name"], entry.at)
                )
            last_writers[replica.program, entry.address] = entry.actor, terms.held_by(entry.actor)
    findings = []
    for actor, writes in unlawful.items():
        headline = f"{electing[actor].title} writes while it holds no leader lock"
        findings.append(Violation(headline, [str(write) for write in writes[:3]], writes[0].at))
    return findings + shared[:1]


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
