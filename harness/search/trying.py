"""One candidate is made on a real cluster, and comes to rest. That shows its health, and how to test it."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.api.client import ApiError, Object
from harness.api.discovery import NAMESPACES, PODS
from harness.api.states import has_finished, state_in
from harness.checks import quiet
from harness.errors import Breakdown, ControllerDied, HarnessError
from harness.faults.edit import Edit
from harness.faults.objects import editable, merge_patch
from harness.faults.spec import END
from harness.faults.world import World
from harness.objects.pods import Pods
from harness.oracle import health
from harness.oracle.findings import Finding
from harness.oracle.snapshot import UserRules
from harness.run.testrun import TestRun
from harness.search import diagnosis, edits, samples
from harness.search.companions import Companion
from harness.search.edits import KubernetesTypes, PlannedEdit
from harness.search.observer import Observer
from harness.search.outlining import Outliner
from harness.search.results import Health
from harness.search.samples import OWN_NAMESPACE, Candidate
from harness.timeline.deadline import Deadline
from harness.timeline.entries import Command, Request, Version

__tracebackhide__ = True

FINISHING_JOBS = 'kube.pods().where({"metadata": {"ownerReferences": [{"kind": "Job"}]}}).will_exit(0, after=0.2)'

_QUIET = 2.5  # longer than a test's, to learn of a controller that pauses between its steps
_FIRST_STEP, _SHORT_LOOK = 4, 4
_MOST_REPAIRED = 100  # edits that are put to the server's rules in CEL beforehand
_MOST_CHOICES = 4  # of the edits for one story, that are offered to the server


@dataclass(frozen=True)
class Story:
    """Edits that a test makes in turn, each followed by rest."""

    name: str
    patches: tuple[Object, ...]
    edits: tuple[Edit, ...]  # those of the patches that are edits of the sample


@dataclass(frozen=True)
class Sample:
    """A candidate that the controller has been seen with."""

    candidate: Candidate
    health: Health
    role: str = ""
    is_served: bool = False  # the controller wrote something for it
    children: int = 0
    made: frozenset[str] = frozenset()  # the titles of what the controller made
    answers_any_exec: bool = False
    finishes_jobs: bool = False
    has_running_jobs: bool = False
    last_child: tuple[str, str, str] | None = None  # the kind, name and namespace of one to wait for
    healthy_status: Object | None = None  # a pattern to wait for
    quiet: float = 1
    fatal: Finding | None = None  # the controller ended or never came to rest, so no more can be learnt
    runs_once: bool = False
    stories: tuple[Story, ...] = ()
    edits: list[PlannedEdit] = field(default_factory=list)
    # Those of the edits that name an object which isn't there, and a stand-in for each such object.
    naming_edits: tuple[PlannedEdit, ...] = ()
    named_by_edits: tuple[Companion, ...] = ()

    @property
    def is_lively(self) -> bool:
        return self.is_served and not self.fatal


class Unfit(HarnessError):
    """This candidate can't serve, through no fault of the controller's."""


class SampleRefused(Unfit):
    """The server doesn't take it."""


class SampleTrial:
    """One test in which a candidate is made. `sample` has what is known so far, even if the controller dies."""

    def __init__(self, candidate: Candidate, rules: UserRules, recovery: float, *, finishes_jobs: bool = False) -> None:
        health = Health(str(candidate), "", is_healthy=False)
        self.sample = Sample(candidate, health, finishes_jobs=finishes_jobs)
        self.has_applied = False
        self._rules, self._recovery = rules, recovery

    def look_briefly(self, test_run: TestRun) -> None:
        """Only to see what the controller makes."""
        test_run.supervisor.was_disturbed = True  # it may be left backing off
        world = self._world_of(test_run)
        self._apply(world)
        world.rest(_SHORT_LOOK)
        self.sample = replace(self.sample, made=frozenset(each.title for each in world.objects.children()))

    def run(self, test_run: TestRun, crd: Object | None, types: KubernetesTypes, seed: int) -> None:
        world = self._world_of(test_run)
        observer, outliner = Observer(world, self._rules), Outliner(world)
        version = self._apply(world)
        has_rested = self._await_health(world, observer)
        writes = [each for each in world.timeline.of(Request, world.start) if each.is_write]
        self._require_workable(writes)
        version = world.latest(version)
        if version.deleted:
            raise Unfit(f"{self.sample.candidate}: it is deleted as soon as it is made")
        world.checkpoints.append(len(world.timeline.entries))
        outliner.note_checkpoint(END)
        found = diagnosis.health_in(world, observer, [])
        told = next((each for each in found if each.subject == observer.title_of(version)), None)
        told = told or Health("", "", bool(writes), () if writes else ("the controller has not acted on it",))
        test_run.supervisor.was_disturbed = not told.is_healthy
        self._learn_ways(world, version, bool(writes), outliner.outline().pause, told)
        restless = [] if has_rested else quiet.check(replace(test_run.evidence, patience=_SHORT_LOOK))
        if restless and told.is_healthy:
            stuck = replace(self.sample.health, is_healthy=False, reasons=("the controller never comes to rest",))
            self.sample = replace(self.sample, fatal=diagnosis.finding_of("quiet", restless[0]), health=stuck)
        else:
            self._plan(world, version, edits.schema_for(version.object, crd, types), types, seed)

    def _world_of(self, test_run: TestRun) -> World:
        assert test_run.controller
        test_run.checks = frozenset()
        return World(
            test_run.recording, test_run.supervisor, test_run.controller, test_run.kube, self._recovery, _QUIET
        )

    def _apply(self, world: World) -> Version:
        candidate, kube, nodes = self.sample.candidate, world.kube, world.cluster.nodes
        if not nodes.runs_images and not any(rule.effect == "answer" for rule in nodes.rules()):  # the user's stand
            kube.pods().will_answer("")
            self.sample = replace(self.sample, answers_any_exec=True)
        if self.sample.finishes_jobs:
            pods = kube.pods().where({"metadata": {"ownerReferences": [{"kind": "Job"}]}})
            assert isinstance(pods, Pods)
            pods.will_exit(0, after=0.2)
        existing = {each.name for each in world.timeline.live(NAMESPACES)}
        namespaces = []
        for name in candidate.namespaces():
            if name not in existing:
                namespaces.append(Companion({"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": name}}))
        accepted = []
        for companion in [*namespaces, *candidate.companions]:
            try:
                kube.apply(samples.in_namespace(companion.content, kube.namespace))
                accepted.append(companion)
            except (Breakdown, ControllerDied):
                raise
            except HarnessError:  # such as one of another project's kinds; the sample may well do without it
                continue
        self.sample = replace(self.sample, candidate=replace(candidate, companions=tuple(accepted)))
        self.has_applied = True
        position = len(world.timeline.entries)
        try:
            handle = kube.apply(samples.in_namespace(candidate.main, kube.namespace))
        except (Breakdown, ControllerDied):
            raise
        except HarnessError as error:
            why = error.message if isinstance(error, ApiError) else str(error)
            raise SampleRefused(f"The server refuses {candidate}: {why}") from None
        # On a busy machine, its first step may take longer than any pause after it.
        world.timeline.wait(lambda: any(each.is_write for each in world.timeline.of(Request, position)), _FIRST_STEP)
        version = world.timeline.find(handle.uid)
        assert version
        return version

    def _await_health(self, world: World, observer: Observer) -> bool:
        """Whether rest came. One that is not healthy then, with nothing in its way, may be waiting for a timer."""
        deadline = Deadline(world.timeline, world.recovery)
        while has_rested := world.rest():
            snapshot, stir = observer.snapshot(), world.last_stir
            is_ailing = any(health.ailments(snapshot, each) for each in snapshot.subjects)
            patience = min(world.recovery - _QUIET, deadline.left())
            if not is_ailing or snapshot.troubles or not snapshot.writes or not world.stirs_after(stir, patience):
                break
        return has_rested

    def _require_workable(self, writes: list[Request]) -> None:
        """An object that only fits the schema may lack what its children need. That is not held against anybody."""
        candidate = self.sample.candidate
        last = {each.series: each for each in writes}
        for write in last.values() if candidate.source == "schema" or candidate.is_placeholder else ():
            if write.code in (400, 422) and candidate.source != "given":
                raise Unfit(f"{candidate}: the server refuses what the controller makes of it: {write.message}")

    def _learn_ways(self, world: World, version: Version, is_served: bool, pause: float, told: Health) -> None:
        children, own = world.objects.children(), world.recording.namespace
        first_seen = {each.uid: each.at for each in reversed(world.timeline.of(Version))}
        last_child = None
        for child in sorted(children, key=lambda each: first_seen.get(each.uid, 0)):
            if world.objects.role(child) == child.title and "generateName" not in child.object["metadata"]:
                group = f".{child.resource.group}" if "." in child.resource.group else ""
                last_child = child.resource.kind + group, child.name, "" if child.namespace == own else child.namespace
        supplied = [each.supplied for each in self.sample.candidate.companions if each.supplied]
        if world.timeline.of(Command) and self.sample.answers_any_exec:
            supplied.append("Each command in a pod succeeded, with no output.")
        supplied += ["The pods of its Jobs succeeded at once."] * self.sample.finishes_jobs
        running = [each for each in world.timeline.live(PODS) if each.at and not has_finished(each.object)]
        self.sample = replace(
            self.sample,
            health=replace(told, subject=str(self.sample.candidate), supplied=tuple(supplied)),
            role=world.objects.role(version),
            is_served=is_served,
            children=len(children),
            made=frozenset(each.title for each in children),
            has_running_jobs=any(owner.kind == "Job" for pod in running for owner in pod.owners),
            last_child=last_child,
            healthy_status=self._pattern_of(version) if told.is_healthy else None,
            quiet=1 if pause < 0.8 else min(10, math.ceil(pause + 0.5)),
            runs_once=version.resource.kind in self._rules.runs_once or has_finished(version.object),
        )

    def _pattern_of(self, version: Version) -> Object | None:
        """What a test can wait for, to know that the sample has come up."""
        state = state_in(version.object)
        if version.resource.kind in self._rules.healthy:
            return self._rules.healthy[version.resource.kind]
        for name in health.READY_CONDITIONS:
            if state.get(name) == "True":
                return {"status": {"conditions": [{"type": name.removeprefix("condition "), "status": "True"}]}}
        return next(({"status": {name: state[name]}} for name in ("phase", "state") if name in state), None)

    def _plan(self, world: World, version: Version, schema: Object, types: KubernetesTypes, seed: int) -> None:
        content, namespace = version.object, world.recording.namespace

        def refusal(edited: Object) -> str:
            try:
                world.cluster.api.call(
                    "PATCH", version.path, merge_patch(editable(content), editable(edited)), dryRun="All"
                )
            except ApiError as error:
                return error.message
            return ""

        def story(name: str, choices: Sequence[Sequence[Edit | None]]) -> list[Story]:
            """The first choice that the server takes. None is the sample as it was."""
            for choice in choices[:_MOST_CHOICES]:
                states = [content, *(each.applied_to(content) if each else content for each in choice)]
                if not any(map(refusal, states[1:])):
                    patches = [merge_patch(editable(one), editable(other)) for one, other in itertools.pairwise(states)]
                    text = json.dumps([each for each in patches if each]).replace(namespace, OWN_NAMESPACE)
                    first = next(each for each in choice if each)
                    field = [part for part in first.path if isinstance(part, str)][-1]
                    return [Story(name.format(field), tuple(json.loads(text)), tuple(filter(None, choice)))]
            return []

        planned = edits.plan(content, schema, seed, types)
        if "x-kubernetes-validations" in json.dumps(schema):
            for place, each in enumerate(planned[:_MOST_REPAIRED]):
                planned[place] = edits.accepted(each, content, schema, refusal) or replace(each, risk=edits.REFUSED)
        choices = edits.stories(planned, content)
        others = [[each.edit] for each in planned if not each.risk and isinstance(each.edit.value, str | int)]
        stories = story("with_new_{}", [[each.edit] for each in choices.roll])
        stories += story("with_more_{}", [[high] for _, high, _ in choices.counts])
        stories += story("with_larger_{}", [[each.edit] for each in choices.growth])
        stories = stories or story("with_new_{}", others)
        stories += story("with_{}_up_and_down", choices.counts)
        stories += story("with_{}_on_and_off", [[each.edit, None] for each in choices.switches])
        self.sample = replace(self.sample, edits=planned, stories=() if self.sample.runs_once else tuple(stories))
