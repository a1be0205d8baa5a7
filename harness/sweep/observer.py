"""Reads one run off its timeline: which objects are the test's, what became of them, and where a fault could act."""

from collections import Counter, defaultdict

from harness.api.discovery import NODES, PODS
from harness.faults.windows import Census
from harness.faults.world.stage import Stage
from harness.faults.world.survey import is_history, state_of
from harness.proxy.on import On
from harness.sweep.baseline import Observation
from harness.timeline.diffs import version_changes, with_previous
from harness.timeline.entries import TEST, Request, Version
from harness.timeline.facts import Facts, end_state


class Observer:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._survey = stage.survey
        self._timeline = stage.timeline
        self._began = stage.timeline.now()
        self.census = Census(title="census", on=On(("watch",), "*", None, ""), timeline=self._timeline)

    def observe(self) -> Observation:
        mask, provenance = self._survey.mask(), self._timeline.provenance
        objects = [version for version in self._timeline.latest() if self._counts(version)]
        # What built-in controllers make and delete on the way varies with their timing, and is not this one's doing.
        churn: Facts = defaultdict(list)
        for version in objects:
            acts = churn[mask.title(version)]
            if provenance.is_the_controllers(version.uid) and not self._survey.was_there(version.uid):
                acts.append("created")
            if version.deleted and isinstance(provenance.deletion(version), Request):
                acts.append("deleted")
        writes = self._writes()
        actions = Counter({name: len(of_one_name) for name, of_one_name in writes.items()})
        for (event, resource, group), met in self.census.met.copy().items():
            actions[self._name(event, resource, group)] += len(met)
        idle, repeats = ({}, {}) if self._stage.clean_runs else self._dull_writes(writes)  # only the plan needs them
        return Observation(
            state=end_state((version for version in objects if not version.deleted), mask),
            churn=dict(churn),
            actions=dict(actions),
            idle=idle,
            repeats=repeats,
            states={name: [each.states for each in writes[name]] for name in writes if name.endswith("/status")},
            seconds=self._timeline.now() - self._began,
            asked=self._survey.asked(also_gone=True),
            endings=self._endings(),
            peaks=self._peaks(),
        )

    def _counts(self, version: Version) -> bool:
        provenance = self._timeline.provenance
        if version.is_chatter or version.namespace not in self._timeline.scope:
            return False
        if version.is_noise or (is_history(version) and version.resource.plural != "persistentvolumeclaims"):
            return provenance.is_the_controllers(version.uid)
        if self._survey.was_there(version.uid):  # a restart may rewrite what the controller keeps for itself
            return version.resource == NODES or TEST in provenance.writers(version)
        ancestors = self._survey.ancestors(version) if version.resource == PODS else []
        is_the_releases = any(self._survey.was_there(each.uid) and each.resource != NODES for each in ancestors)
        return not is_the_releases  # a controller in the cluster is a pod there

    def _writes(self) -> dict[str, list[Request]]:
        """By the name that a fault aims at, such as "create pods"."""
        writes = defaultdict(list)
        for request in self._timeline.of(Request, self._stage.start):
            if request.is_write and request.has_succeeded and request.namespace in self._timeline.scope:
                writes[self._name(request.verb, request.resource, request.group)].append(request)
        return writes

    def _dull_writes(self, writes: dict[str, list[Request]]) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """By their counts: those that changed nothing after one that didn't either, and those like an earlier one."""
        idle: dict[str, list[int]] = defaultdict(list)
        repeats: dict[str, list[int]] = defaultdict(list)
        seen = {(each.uid, each.revision): each.at for each in [*self._timeline.baseline, *self._timeline.of(Version)]}
        results = {
            (entry.uid, entry.revision): (previous, entry)
            for entry, previous in with_previous(self._timeline)
            if isinstance(entry, Version)
        }
        for name, requests in writes.items():
            was_idle, known = False, []
            for nth, request in enumerate(requests, 1):
                is_idle = self._changed_nothing(request, seen)
                if is_idle and was_idle:
                    idle[name].append(nth)
                was_idle = is_idle
                previous, result = results.get((request.uid, request.revision), (None, None))
                effect = [self._survey.role(result) if result else request.name]
                if previous and result:
                    effect += sorted({change.path for change in version_changes(previous, result)})
                if is_idle or effect in known:
                    repeats[name].append(nth)
                known.append(effect)
        return dict(idle), dict(repeats)

    def _changed_nothing(self, write: Request, seen: dict[tuple[str, int], float]) -> bool:
        """Such a write returns the revision that the object had already."""
        if not write.revision:
            return False
        is_older = seen.get((write.uid, write.revision), write.at) < write.sent_at
        return is_older or self._timeline.provenance.author_of(write.uid, write.revision) is not write

    def _name(self, action: str, resource: str, group: str) -> str:
        plural, slash, sub = resource.partition("/")
        served = self._stage.recording.recorder.discovery.served
        if group and any(each.plural == plural and each.group != group for each in served):
            plural += f".{group}"
        return f"{action} {plural}{slash}{sub}"

    def _endings(self) -> dict[str, dict[str, str]]:
        endings = {}
        for creation in self._timeline.provenance.creations(TEST):
            version = self._timeline.find(creation.uid)
            if version:
                endings[self._survey.role(version)] = state_of(version)
        return endings

    def _peaks(self) -> dict[str, int]:
        children = {each.uid for each in self._survey.children(also_gone=True)}
        live: dict[str, set[str]] = defaultdict(set)
        peaks: Counter[str] = Counter()
        for version in self._timeline.of(Version, self._stage.start):
            if version.uid in children:
                kind = version.resource.kind
                live[kind] = live[kind] - {version.uid} if version.is_going else live[kind] | {version.uid}
                peaks[kind] = max(peaks[kind], len(live[kind]))
        return dict(peaks)
