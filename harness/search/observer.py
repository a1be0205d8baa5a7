"""Reads snapshots off one run's timeline: which objects are the test's, what became of them, and what went wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from harness.api.discovery import EVENTS, NODES, PODS
from harness.api.states import state_in
from harness.faults.world import World
from harness.oracle import snapshot
from harness.oracle.snapshot import Recorded, Snapshot, UserRules
from harness.search.troubles import troubles
from harness.timeline.entries import CLUSTER, CONTROLLER, TEST, Command, NetworkCall, Request, Version

_AFTER_A_RACE = 1  # seconds within which a Warning may be about a conflict


class Observer:
    """Takes the snapshots of one run."""

    def __init__(self, world: World, rules: UserRules) -> None:
        self._world, self._rules = world, rules
        self._timeline, self._objects = world.timeline, world.objects

    def snapshot(self, *, since: int = 0, mark: int = 0, at: int | None = None) -> Snapshot:
        """The arguments are positions in the timeline.

        It has the objects as they were `at` one, or are now. Warnings and troubles are those `since` another. What was
        live at the `mark` is what can be removed or made again.
        """
        since, mark = since or self._world.start, mark or self._world.start
        versions = self._latest(at)
        at_the_mark = [each for each in self._latest(mark) if not each.is_going and self._counts(each)]
        kept, roles = {each.uid for each in at_the_mark}, set(map(self._objects.role, at_the_mark))
        subjects = {each.uid for each in self._objects.subjects(also_gone=True)}
        recorded = []
        for version in filter(self._counts, versions):
            made_by = self._made_by(version)
            acts = self._acts_on(version, was_kept=version.uid in kept)
            is_new = made_by == CONTROLLER and version.uid not in kept and not self._was_there(version, mark)
            if is_new and self._objects.role(version) in roles:
                acts.append(snapshot.REMADE)
            roots = [each for each in self._objects.ancestors(version) if each.uid in subjects]
            titles = tuple(map(self.title_of, roots))
            recorded.append(
                Recorded(version.object, made_by, titles, version.uid in subjects, version.deleted, tuple(acts))
            )
        if at is None and not self._world.has_outside_leftovers:
            recorded += [snapshot.outside(*each) for each in self._world.cluster.network.states().items()]
        entries = self._timeline.entries[since:at]
        return Snapshot(
            namespace=self._world.recording.namespace,
            objects=tuple(recorded),
            surroundings=self._surroundings(versions),
            counts={snapshot.AT_ONCE: self._peaks(mark), snapshot.ENTERED: self._states(subjects, mark)},
            warnings=self._warnings(subjects, since, at),
            troubles=tuple(each.what for each in troubles(self._world, since, at)),
            writes=sum(
                isinstance(each, Request) and each.is_write for each in self._timeline.entries[self._world.start : at]
            ),
            calls=sum(
                isinstance(each, Command) or (isinstance(each, NetworkCall) and each.actor != CLUSTER)
                for each in entries
            ),
            rules=self._rules,
        )

    def title_of(self, version: Version) -> str:
        is_elsewhere = version.namespace not in ("", self._world.recording.namespace)
        return f"{version.resource.kind}/{version.namespace}/{version.name}" if is_elsewhere else version.title

    def _latest(self, at: int | None) -> list[Version]:
        now = self._timeline.latest()
        if at is None:
            return now
        preferred = {each.uid: each.resource for each in now}
        found = {}
        for entry in [*self._timeline.baseline, *self._timeline.entries[:at]]:
            if isinstance(entry, Version) and preferred.get(entry.uid) == entry.resource:
                found[entry.uid] = entry
        return list(found.values())

    def _was_there(self, version: Version, position: int) -> bool:
        creation = self._timeline.provenance.creation_of(version.uid)
        return bool(creation) and creation in self._timeline.entries[:position]

    def _counts(self, version: Version) -> bool:
        provenance = self._timeline.provenance
        if version.namespace not in self._timeline.scope or version.is_chatter:
            return False
        if version.is_noise:
            return provenance.is_the_controllers(version.uid)
        if self._objects.is_older(version.uid):  # a restart may rewrite what the controller keeps for itself
            return version.resource == NODES or TEST in provenance.writers(version)
        ancestors = self._objects.ancestors(version) if version.resource == PODS else []
        is_the_releases = any(self._objects.is_older(each.uid) and each.resource != NODES for each in ancestors)
        return not is_the_releases  # a controller in the cluster is a pod there

    def _made_by(self, version: Version) -> str:
        provenance = self._timeline.provenance
        if provenance.is_the_controllers(version.uid) and not self._objects.is_older(version.uid):
            return CONTROLLER
        return TEST if provenance.creator(version.uid) == TEST else CLUSTER

    def _acts_on(self, version: Version, *, was_kept: bool) -> list[str]:
        """What built-in controllers make and delete on the way varies with their timing, and doesn't count."""
        acts = [snapshot.CREATED] if self._made_by(version) == CONTROLLER else []
        if version.is_going and self._timeline.provenance.was_deleted_by_controller(version):
            acts += [snapshot.DELETED, snapshot.REMOVED] if was_kept else [snapshot.DELETED]
        return acts

    def _surroundings(self, versions: Iterable[Version]) -> dict[str, str]:
        symbols = {}
        for version in versions:
            if version.resource == NODES:
                symbols[version.name] = "<node>"
                for address in version.object["status"].get("addresses", []):
                    symbols.setdefault(address["address"], "<address of a node>")
            elif self._objects.is_older(version.uid) and not version.is_chatter:
                is_own = version.name == self._world.recording.namespace
                symbols[version.uid] = f"<uid of {'the namespace' if is_own else version.title}>"
        return symbols

    def _peaks(self, mark: int) -> dict[str, int]:
        children = {each.uid for each in self._objects.children(also_gone=True)}
        live: dict[str, set[str]] = defaultdict(set)
        peaks: Counter[str] = Counter()
        for position, entry in enumerate(self._timeline.entries):
            if position == mark:
                peaks.clear()
                peaks.update({kind: len(uids) for kind, uids in live.items()})
            if isinstance(entry, Version) and entry.uid in children:
                kind = entry.resource.kind
                live[kind] = live[kind] - {entry.uid} if entry.is_going else live[kind] | {entry.uid}
                peaks[kind] = max(peaks[kind], len(live[kind]))
        return dict(peaks) if mark < len(self._timeline.entries) else {kind: len(uids) for kind, uids in live.items()}

    def _states(self, subjects: set[str], mark: int) -> dict[str, int]:
        states = {}
        for version in self._timeline.of(Version, mark):
            if version.uid in subjects:
                for name, value in state_in(version.object, with_reasons=True).items():
                    states[f"{version.resource.kind} {name} {value}"] = 1
        return states

    def _warnings(self, subjects: set[str], since: int, at: int | None) -> dict[str, str]:
        """Less those that follow a conflict or a fault, which any controller meets now and then."""
        warnings = {}
        recent: list[Request] = []
        for entry in self._timeline.entries[since:at]:
            if isinstance(entry, Request) and entry.is_write:
                recent = [*recent[-1:], entry]
            if not isinstance(entry, Version) or entry.resource != EVENTS:
                continue
            event = entry.object
            is_about_it = event.get("involvedObject", {}).get("uid") in subjects and event.get("type") != "Normal"
            lost = [each for each in recent if each.code == 409 or each.fault]
            follows_a_race = any(entry.at - each.at < _AFTER_A_RACE for each in lost)
            if is_about_it and self._timeline.provenance.is_the_controllers(entry.uid) and not follows_a_race:
                warnings[str(event.get("reason"))] = str(event.get("message"))
        return warnings
