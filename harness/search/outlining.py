"""Makes the outline of a clean run: its checkpoints, and the writes and events at which a fault could act."""

import itertools
import json
from collections import Counter, defaultdict
from dataclasses import replace

from harness.api.discovery import PODS
from harness.api.states import has_finished
from harness.api.times import has_times
from harness.faults.kinds.requests import METHODS, READS
from harness.faults.kinds.restarts import revisions_before
from harness.faults.objects import editable, merge_patch
from harness.faults.outline import OWN_NAMESPACE, Checkpoint, Outline, Patch
from harness.faults.windows import Census
from harness.faults.world import World
from harness.host import loop
from harness.oracle.snapshot import role_of
from harness.proxy.on import On
from harness.timeline.diffs import version_changes, with_previous
from harness.timeline.entries import CLUSTER, TEST, Lifecycle, LogLine, NetworkCall, Request, Step, Version, Write


class Outliner:
    """Follows one clean run."""

    def __init__(self, world: World) -> None:
        self._world, self._timeline, self._objects = world, world.timeline, world.objects
        self._began = world.timeline.now()
        self._checkpoints: list[tuple[Checkpoint, bool]] = []  # each with whether all was calm
        self._census = Census(title="census", on=On(("watch",), "*", None, ""), timeline=self._timeline)
        loop.call(world.supervisor.proxy.add, self._census)

    def note_checkpoint(self, number: int) -> None:
        objects = self._objects
        subjects, children = objects.subjects(), objects.children()
        needed = [each for each in children if self._is_needed(each)]
        jobs = [each for each in children if each.resource.name == "jobs.batch" and has_finished(each.object)]
        pods = [
            each
            for each in objects.ready_pods()
            if not any(has_finished(one.object) for one in objects.ancestors(each))
        ]
        specs = json.dumps([editable(each.object) for each in subjects])
        stores = [
            each for each in objects.own() if each.resource.name in ("secrets", "configmaps") and each not in subjects
        ]
        watches = [each.call for each in loop.call(self._world.supervisor.proxy.watches) if not each.call.namespace]
        seen_anywhere = {(each.group, each.plural) for each in watches}
        checkpoint = Checkpoint(
            number,
            inputs=len(self._world.inputs()),
            can_replay=self._can_replay(),
            subjects=self._roles(subjects),
            held=self._roles([each for each in subjects if each.object["metadata"].get("finalizers")]),
            namespaced=self._roles([each for each in subjects if each.namespace and each.address[:2] in seen_anywhere]),
            named=self._roles([each for each in stores if json.dumps(each.name) in specs and each.object.get("data")]),
            children=self._roles(needed),
            finished_jobs=self._roles(jobs),
            ready_pods=tuple(role.removeprefix(f"{PODS.kind}/") for role in self._roles(pods)),
            has_times=any(has_times(each.object.get("status")) for each in subjects),
            has_claims=any(
                each.resource.name == "persistentvolumeclaims" and each.at for each in self._timeline.live()
            ),
        )
        self._checkpoints.append((checkpoint, self._world.is_calm))

    def pauses(self) -> list[tuple[Checkpoint, int]]:
        """The checkpoints that an outline has, each with its position in the timeline."""
        positions, pauses = self._world.checkpoints, []
        for index, (checkpoint, is_calm) in enumerate(self._checkpoints):
            is_last = index == len(self._checkpoints) - 1
            if is_calm and (is_last or self._has_act(positions[index], positions[index + 1])):
                pauses.append((checkpoint, positions[index]))
        return pauses

    def outline(self) -> Outline:
        requests = self._requests()
        actions = Counter({name: len(of_one_name) for name, of_one_name in requests.items()})
        for (event, resource, group), met in self._census.met.copy().items():
            actions[self._name(event, resource, group)] += len(met)
        calls = [each for each in self._timeline.of(NetworkCall, self._world.start) if each.actor != CLUSTER]
        actions.update(
            self._name_of_call(each) for each in calls if each.was_answered and each.method in ("", *METHODS)
        )
        called = filter(None, (self._timeline.find(each.uid, PODS) for each in calls if each.uid))
        writes = {name: each for name, each in requests.items() if each[0].is_write}
        idle, repeats = self._dull_writes(writes)
        edits = self._edits()
        checkpoints = []
        for checkpoint, position in self.pauses():
            following = edits[checkpoint.inputs :] if self._comes_next(checkpoint, position) else []
            checkpoints.append(replace(checkpoint, next_edits=tuple(itertools.takewhile(bool, following))))
        allows_stale = any(each.allows_stale for each in self._timeline.of(Request))
        upgrades_itself = any(each.event == "upgrade" for each in self._timeline.of(Lifecycle))
        return Outline(
            checkpoints=tuple(checkpoints),
            actions=dict(actions),
            idle=idle,
            repeats=repeats,
            states={name: [each.states for each in writes[name]] for name in writes if name.endswith("/status")},
            rewinds={each: len(revisions_before(self._world, each)) for each in ("delete", "edit") if allows_stale},
            called_pods=tuple(role.removeprefix(f"{PODS.kind}/") for role in self._roles(list(called))),
            lasting_states=frozenset(self._world.lasting_states),
            has_previous_release=self._world.next_release is not None and not upgrades_itself,
            ends_unanswered=self._ends_unanswered(),
            polls=self._world.polls,
            pause=self._longest_pause(),
            seconds=self._timeline.now() - self._began,
        )

    def _roles(self, versions: list[Version]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._objects.role, versions)))

    def _is_needed(self, child: Version) -> bool:
        """What has run to its end need not be made again, nor its children, nor what is kept as history."""
        content = child.object
        is_scaled_down = child.resource.name == "replicasets.apps" and content["spec"].get("replicas") == 0
        if is_scaled_down or child.resource.name in ("controllerrevisions.apps", "persistentvolumeclaims"):
            return False
        return not any(has_finished(each.object) for each in [child, *self._objects.ancestors(child)])

    def _can_replay(self) -> bool:
        provenance = self._timeline.provenance
        own = {creation.address for creation in provenance.creations(TEST)}
        first_input_ends = [*self._world.inputs(), (0, 0)][0][1]
        for position, entry in enumerate(self._timeline.entries):
            if isinstance(entry, Step) and entry.steers:
                return False
            if isinstance(entry, Write) and entry.actor == TEST and entry.is_write:
                is_older = self._objects.is_older(entry.uid) and provenance.creator(entry.uid) == CLUSTER
                sets_the_scene = is_older and position < first_input_ends  # such as a label on a node
                if entry.subresource not in ("", "scale") or not (entry.address in own or sets_the_scene):
                    return False
        return True

    def _has_act(self, begin: int, end: int) -> bool:
        for entry in self._timeline.entries[begin:end]:
            is_act = isinstance(entry, Write) or (isinstance(entry, Step) and entry.role == "act")
            if is_act and isinstance(entry, Write | Step) and entry.actor == TEST:
                return True
        return False

    def _comes_next(self, checkpoint: Checkpoint, position: int) -> bool:
        """Whether the test's next input follows this checkpoint with no other between."""
        later = [each for each in self._world.checkpoints if each > position]
        inputs = self._world.inputs()[checkpoint.inputs :]
        return bool(later and inputs) and inputs[0][0] < later[0]

    def _edits(self) -> list[tuple[Patch, ...]]:
        """For each input. It is empty for one that does more than edit the test's own objects."""
        roles = {each.address: self._objects.role(each) for each in self._objects.own(also_gone=True)}
        edits = []
        for begin, end in self._world.inputs():
            before, after = self._objects.manifests(begin), self._objects.manifests(end)
            changes = []
            for address in before if before.keys() == after.keys() else ():
                patches = [merge_patch(before[address], after[address]), merge_patch(after[address], before[address])]
                text = json.dumps(patches).replace(self._world.recording.namespace, OWN_NAMESPACE)
                if patches[0]:
                    changes.append(Patch(roles[address], *json.loads(text)))
            edits.append(tuple(changes))
        return edits

    def _requests(self) -> dict[str, list[Request]]:
        """By the name that a fault aims at, such as "create pods". A read that a watch follows only fills a cache."""
        requests = self._timeline.of(Request, self._world.start)
        watched = {(each.group, each.resource) for each in requests if each.verb == "watch"}
        named = defaultdict(list)
        for request in requests:
            is_read = request.verb in READS and bool(request.plural) and not request.is_chatter
            is_read = is_read and not (request.lists and (request.group, request.resource) in watched)
            if request.namespace in self._timeline.scope and (is_read or (request.is_write and request.has_succeeded)):
                named[self._name(request.verb, request.resource, request.group)].append(request)
        return named

    def _dull_writes(self, writes: dict[str, list[Request]]) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """By their counts: those that changed nothing after one that didn't either, and those like an earlier one."""
        idle: dict[str, list[int]] = defaultdict(list)
        repeats: dict[str, list[int]] = defaultdict(list)
        seen = {(each.uid, each.revision): each.at for each in [*self._timeline.baseline, *self._timeline.of(Version)]}
        results = {}
        for entry, previous in with_previous(self._timeline):
            if isinstance(entry, Version):
                results[entry.uid, entry.revision] = previous, entry
        for name, requests in writes.items():
            was_idle, known = False, []
            for nth, request in enumerate(requests, 1):
                is_idle = self._changed_nothing(request, seen)
                if is_idle and was_idle:
                    idle[name].append(nth)
                was_idle = is_idle
                previous, result = results.get((request.uid, request.revision), (None, None))
                effect = [self._objects.role(result) if result else request.name]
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

    def _ends_unanswered(self) -> bool:
        writes = [each.sent_at for each in self._timeline.of(Request) if each.is_write and not each.is_chatter]
        return any(pod.at > max(writes, default=0) for pod in self._timeline.live(PODS))

    def _longest_pause(self) -> float:
        """A write that only repeats an earlier one is a heartbeat, and nobody need wait for it."""
        longest, last, known = 0.0, None, set()
        for entry in self._timeline.entries[self._world.start :]:
            is_chatter = isinstance(entry, Request | Version) and entry.is_chatter
            if (
                is_chatter
                or isinstance(entry, LogLine)
                or (isinstance(entry, Request | NetworkCall) and not entry.is_write)
            ):
                continue
            if isinstance(entry, Request) and last is not None:
                likeness = entry.verb, entry.address, entry.resource, entry.states
                longest = longest if likeness in known else max(longest, entry.sent_at - last)
                known.add(likeness)
            if last is not None or isinstance(entry, Write):
                last = entry.at
        return longest

    def _name_of_call(self, call: NetworkCall) -> str:
        """With a star for each part that another run may have otherwise."""
        method, _, target = call.target.replace(self._world.recording.namespace, "*").partition(" ")
        place, slash, path = target.partition("/")
        if call.pod and not call.service:
            name, colon, port = place.partition(":")
            place = f"{role_of(name)}{colon}{port}"
        return f"{method} {place}{slash}{role_of(path)}"

    def _name(self, action: str, resource: str, group: str) -> str:
        plural, slash, sub = resource.partition("/")
        served = self._world.recording.recorder.discovery.served
        if group and any(each.plural == plural and each.group != group for each in served):
            plural += f".{group}"
        return f"{action} {plural}{slash}{sub}"
