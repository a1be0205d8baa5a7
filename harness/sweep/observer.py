"""Reads one run off its timeline: which objects are the test's, when they last moved, and what became of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from harness.api.discovery import EVENTS, LEASES, NAMESPACES, NODES, PODS
from harness.faults.windows import Census
from harness.proxy.on import On
from harness.run.testrun import TestRun
from harness.sweep.baseline import Observation
from harness.sweep.facts import Facts, Mask, state_of
from harness.sweep.ignoring import Ignored
from harness.timeline.entries import TEST, Disturbance, Entry, Request, Step, Version

_FURNITURE = ("ConfigMap/kube-root-ca.crt", "ServiceAccount/default")
# The control plane derives these from Services and nodes. They count only if the controller writes them.
_DERIVED = {"endpoints", "endpointslices", "ipaddresses", "csinodes", "certificatesigningrequests"}


class Observer:
    def __init__(self, test_run: TestRun, ignored: Sequence[Ignored] = ()) -> None:
        self._ignored = ignored
        self._test_run, self._timeline, self._namespace = (
            test_run,
            test_run.recording.timeline,
            test_run.recording.namespace,
        )
        self._before = {version.uid for version in self._timeline.live() if version.namespace != self._namespace}
        self._old_namespaces = {version.name for version in self._timeline.live(NAMESPACES)} - {self._namespace}
        self._start = self._position = len(self._timeline.entries)
        self._began = self._last_move = self._timeline.now()
        self._written: set[str] = set()
        self.census = Census(title="census", on=On(("watch",), "*", None, ""), timeline=self._timeline)

    def last_move(self) -> float:
        """When the test, a fault, the controller or one of the objects last did something."""
        entries = self._timeline.entries[self._position :]
        self._position += len(entries)
        self._written.update(each.resource for each in entries if isinstance(each, Request) and self._is_write(each))
        self._last_move = max([self._last_move, *(entry.at for entry in entries if self._is_move(entry))])
        return self._last_move

    def mask(self) -> Mask:
        return Mask(self._namespace, self._timeline.latest(), self._ignored)

    def observe(self) -> Observation:
        self.last_move()
        mask = self.mask()
        objects = {version.uid: version for version in self._timeline.latest() if self._is_ours(version)}.values()
        churn: Facts = defaultdict(list)
        for version in objects:
            churn[mask.title(version)] += ["created"] * (version.uid not in self._before)
            churn[mask.title(version)] += ["deleted"] * version.deleted
        state = state_of((version for version in objects if not version.deleted), mask)
        return Observation(state, dict(churn), self._actions(), self._timeline.now() - self._began)

    def _actions(self) -> dict[str, int]:
        requests = self._timeline.of(Request, self._start)
        counts = Counter((r.verb, r.resource, r.group) for r in requests if self._is_write(r) and 200 <= r.code < 300)
        counts.update({key: len(events) for key, events in self.census.met.copy().items()})
        served = self._test_run.cluster.recorder.discovery.served
        named: Counter[str] = Counter()
        for (action, resource, group), count in counts.items():
            plural, slash, sub = resource.partition("/")
            has_namesakes = any(each.plural == plural and each.group != group for each in served)
            named[f"{action} {plural}{f'.{group}' if group and has_namesakes else ''}{slash}{sub}"] += count
        return dict(named)

    def _is_write(self, request: Request) -> bool:
        return request.is_write and request.namespace in self._timeline.scope

    def _is_move(self, entry: Entry) -> bool:
        match entry:
            case Version():
                return entry.resource != NODES and self._is_ours(entry)  # nodes have a heartbeat
            case Request():
                return self._is_write(entry) or (entry.verb == "watch" and entry.code == 200)
        return isinstance(entry, Disturbance) or (isinstance(entry, Step) and entry.role == "act")

    def _is_ours(self, version: Version) -> bool:
        resource = version.resource
        if resource in (EVENTS, LEASES) or version.title in _FURNITURE:
            return False
        if resource.plural in _DERIVED and resource.plural not in self._written:
            return False
        if version.uid in self._before:  # a restart may rewrite what the controller keeps for itself
            return resource == NODES or TEST in self._timeline.provenance.writers(version)
        if version.namespace in self._old_namespaces:  # a controller in the cluster is a pod there
            return resource != PODS and version.at >= self._began
        return version.namespace == self._namespace or version.at >= self._began
