"""Tries the candidates on a real cluster, and learns what a test of each must look like.

What is wrong with no fault at all is found here, once. A general check that fails on a sample is reported and then
waived in its tests, so that one bad habit doesn't hide everything else.
"""

import itertools
import json
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.api.client import ApiError, Object
from harness.api.discovery import CRDS, NAMESPACES
from harness.checks import examination, quiet
from harness.errors import Breakdown, CheckFailed, ControllerDied, HarnessError
from harness.explore import edits, samples, values
from harness.explore.edits import PlannedEdit
from harness.explore.samples import OWN_NAMESPACE, Candidate
from harness.faults.editing import editable
from harness.faults.world.inputs import reverse_patch
from harness.faults.world.survey import Survey
from harness.objects.handle import Handle
from harness.projects.objects import dig, name_of
from harness.run.testrun import TestRun
from harness.timeline.entries import Request, Version

__tracebackhide__ = True

PLUGIN = "harness.plugin.scouting"
REQUEST, ANSWER = "request", "answer"  # files: the scout's arguments, and its result or the text of an error

# Runs a function as a test, with a new namespace, and raises what it raised.
RunTest = Callable[[Callable[[TestRun], None]], None]

_QUIET = 2.5  # longer than a test's, to learn of a controller that pauses between its steps
_FIRST_STEP, _FIRST_LOOK = 4, 8
_MOST_TRIED, _MOST_KEPT = 5, 2  # of the project's examples of one kind
# The edits under which faults are tried: one that rolls pods, and one that scales. Failing those, any other.
_STORIES = (r"(image|imagename|version|tag)$", r"(replicas|replicacount|size|instances|count|members|nodes)$")


@dataclass(frozen=True)
class Specimen:
    """A sample that the controller has been seen with."""

    candidate: Candidate
    role: str = ""
    is_served: bool = False  # the controller wrote something for it
    has_children: bool = False
    answers_any_exec: bool = False
    last_child: tuple[str, str, str] | None = None  # the kind, name and namespace of one to wait for
    quiet: float = 1
    failures: dict[str, str] = field(default_factory=dict)  # by the check's name, or by "" if the controller ended
    stories: dict[str, Object] = field(default_factory=dict)  # merge patches, by the field's name
    edits: list[PlannedEdit] = field(default_factory=list)
    fields: frozenset[str] = frozenset()

    @property
    def is_fatal(self) -> bool:
        """Whether nothing more can be learnt from it."""
        return bool({"", "calm", "quiet"} & self.failures.keys())


@dataclass
class Scouted:
    subjects: list[Specimen] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class _Unfit(HarnessError):
    """This candidate can't serve, through no fault of the controller's."""


class _SampleRefused(_Unfit):
    pass


class Scout:
    def __init__(self, run_test: RunTest, root: Path, paths: Sequence[Path], seed: int, seconds: float) -> None:
        """After so many `seconds` it looks for no more samples, if it has one to work with."""
        self._run_test, self._root, self._paths, self._seed = run_test, root, paths, seed
        self._seconds, self._deadline = seconds, math.inf
        self._crds: dict[tuple[str, str], Object] = {}  # the controller's own
        self._installed: list[Object] = []
        self._only_in: dict[tuple[str, str], str] = {}  # for the kinds that it watches in one namespace
        self._watched: set[tuple[str, str]] = set()
        self._scouted = Scouted()
        self._refusals: list[str] = []

    def scout(self) -> Scouted:
        self._run_test(self._look_around)
        self._deadline = time.monotonic() + self._seconds
        if self._paths:
            self._try_given()
        else:
            self._try_the_projects()
        subjects = self._scouted.subjects
        restless = [each for each in subjects if "quiet" in each.failures]
        if restless and all(each in restless or not each.is_served for each in subjects):
            raise HarnessError(
                f"The controller never comes to rest after {restless[0].candidate} is made, so no edit can be judged."
                f"\n{restless[0].failures['quiet']}\nMend that, or name a sample with which it does come to rest."
            )
        if not subjects:
            reasons = "".join(f"\n- {each}" for each in self._scouted.remarks)
            raise HarnessError(f"No sample could be used. Name a file with one that works.{reasons}")
        return self._scouted

    def _look_around(self, test_run: TestRun) -> None:
        """The controller's CRDs are those that come with its release or that it makes. Failing those, any it reads."""
        test_run.checks = frozenset()
        timeline, rendered = test_run.recording.timeline, test_run.supervisor.rendered
        assert rendered
        test_run.evidence.rest(1).from_now().wait(_FIRST_LOOK)
        test_run.cluster.catch_up()
        self._installed = [each.object for each in rendered.documents if each.object["kind"] != CRDS.kind]
        released = {name_of(each.object) for each in rendered.documents if each.object["kind"] == CRDS.kind}
        reads = [each for each in timeline.of(Request) if each.verb in ("list", "watch")]
        crds = sorted(timeline.live(CRDS), key=lambda each: each.name)
        for crd in crds:
            kind = samples.kind_of_crd(crd.object)
            namespaces = {each.namespace for each in reads if f"{each.plural}.{each.group}" == crd.name}
            if namespaces:
                self._watched.add(kind)
            if namespaces and "" not in namespaces:
                self._only_in[kind] = min(namespaces)
        own = [each for each in crds if each.name in released or timeline.provenance.is_the_controllers(each.uid)]
        own = own or [each for each in crds if samples.kind_of_crd(each.object) in self._watched]
        self._crds = {samples.kind_of_crd(each.object): each.object for each in own}

    def _try_given(self) -> None:
        for candidate in samples.given(self._paths, set(self._crds)):
            self._scouted.subjects.append(self._try(candidate))

    def _try_the_projects(self) -> None:
        if not self._crds:
            raise HarnessError(
                "The release has no CRD, and the controller makes and watches none, so there is no schema to explore. "
                "Add the CRDs to the release, or name a file with an object that the controller acts on."
            )
        found = samples.found_in(self._root, list(self._crds.values()), self._installed)
        kinds = [kind for kind in self._crds if kind in self._watched] or list(self._crds)
        for _, name in self._crds.keys() - set(kinds):
            self._scouted.remarks.append(f"The controller doesn't watch the kind {name}, so that was left out.")
        order = [each.kind for each in found]
        kinds.sort(key=lambda kind: order.index(kind) if kind in order else len(order))
        left_out = set()
        for kind in kinds:
            if self._is_late():
                left_out.add(kind[1])
            else:
                self._try_examples([each for each in found if each.kind == kind], _MOST_KEPT if len(kinds) < 4 else 1)
        if self._refusals and not self._scouted.subjects:
            raise HarnessError(f"{self._refusals[0]}\nMend that sample, or name another.")
        for kind in kinds:
            known = [each for each in self._scouted.subjects if each.candidate.kind == kind]
            if any(_is_real(each) or "quiet" in each.failures for each in known):
                continue
            if not self._is_late():
                self._try_made_up(self._crds[kind])
            elif not known:
                left_out.add(kind[1])
        if left_out:
            self._scouted.remarks.append(
                f"Left out for lack of time: {', '.join(sorted(left_out))}. Name their samples, or raise --budget."
            )

    def _is_late(self, besides: Sequence[Specimen] = ()) -> bool:
        return time.monotonic() > self._deadline and any(map(_is_lively, [*self._scouted.subjects, *besides]))

    def _try_examples(self, candidates: list[Candidate], most: int) -> None:
        """The plainest, and then the fullest, which has the most to take away."""
        pending, kept = list(candidates), list[Specimen]()
        for _ in range(_MOST_TRIED):
            is_enough = sum(map(_is_lively, kept)) == most or sum(not _is_lively(each) for each in kept) == _MOST_KEPT
            if not pending or is_enough or self._is_late(kept) or any("quiet" in each.failures for each in kept):
                break
            if any(map(_is_lively, kept)):
                pending.sort(key=lambda each: (bool(each.companions), -len(json.dumps(each.main.get("spec")))))
            candidate = pending.pop(0)
            try:
                kept.append(self._try(candidate))
            except _Unfit as why:
                self._scouted.remarks.append(f"Passed over: {why}")
                is_official = Path(candidate.origin).parent.name == "samples" and not candidate.is_placeholder
                if isinstance(why, _SampleRefused) and is_official:
                    self._refusals.append(str(why))
        self._scouted.subjects += [each for each in kept if each.is_served or each.is_fatal] or kept[:1]
        if pending:
            self._scouted.remarks.append(
                f"Left out: {len(pending)} more of the kind {pending[0].main['kind']}, such as {pending[0].origin}. "
                "Name a file to explore it."
            )

    def _try_made_up(self, crd: Object) -> None:
        kept: list[Specimen] = []
        problem = None
        for candidate in samples.from_schema(crd):
            try:
                kept.append(self._try(candidate))
            except _Unfit as why:
                problem = why
            if any("quiet" in each.failures or (each.has_children and _is_real(each)) for each in kept):
                break
        earlier = [each for each in self._scouted.subjects if each.candidate.kind == samples.kind_of_crd(crd)]
        lively = sorted(filter(_is_lively, kept), key=lambda each: (not each.has_children, not _is_real(each)))
        if any(map(_is_lively, earlier)):
            lively = list(filter(_is_real, lively))
        fatal = [each for each in kept if each.is_fatal and not any(other.is_fatal for other in earlier)]
        chosen = [*fatal[:1], *lively[:1]] or ([] if earlier else kept[:1])
        self._scouted.subjects += chosen
        if problem and not chosen and not earlier:
            self._scouted.remarks.append(f"Passed over: {problem}")

    def _try(self, candidate: Candidate) -> Specimen:
        """In the test's namespace if that will do. Some controllers watch them all, and heed only one."""
        subject = self._visit(candidate.placed(self._only_in.get(candidate.kind, OWN_NAMESPACE)))
        written = dig(candidate.main, "metadata", "namespace")
        if subject.is_served or subject.is_fatal or not written or candidate.kind in self._only_in:
            return subject
        as_written = self._visit(candidate.placed(written))
        return as_written if as_written.is_served else subject

    def _visit(self, candidate: Candidate) -> Specimen:
        crd = self._crds.get(candidate.kind)
        visit = _Visit(
            candidate.with_stand_ins(), crd, self._seed, is_watched=candidate.kind in self._watched or not crd
        )
        try:
            self._run_test(visit.run)
        except ControllerDied as death:
            if not visit.has_applied:
                raise
            return replace(visit.subject, failures={"": _gist(death)})
        return visit.subject


class _Visit:
    """One candidate is made, comes to rest and is checked."""

    def __init__(self, candidate: Candidate, crd: Object | None, seed: int, *, is_watched: bool) -> None:
        self._is_watched = is_watched
        self.subject = Specimen(candidate)
        self.has_applied = False
        self._crd, self._seed = crd, seed

    def run(self, test_run: TestRun) -> None:
        checks, test_run.checks = set(test_run.checks), frozenset()
        timeline, survey = test_run.recording.timeline, Survey(test_run.recording)
        nodes = test_run.cluster.nodes
        if not nodes.runs_images and not any(rule.effect == "answer" for rule in nodes.rules()):  # a fixture's stand
            test_run.kube.pods().will_answer("")
            self.subject = replace(self.subject, answers_any_exec=True)
        position = len(timeline.entries)
        handle = self._apply(test_run)
        if self._is_watched:  # on a busy machine, its first step may take longer than any pause after it
            timeline.wait(
                lambda: any(each.creates and each.is_write for each in timeline.of(Request, position)), _FIRST_STEP
            )
        has_rested = test_run.evidence.rest(_QUIET).from_now().wait(_FIRST_LOOK)
        writes = [each for each in timeline.of(Request, position) if each.is_write]
        self._require_workable(writes)
        restless = [] if has_rested else quiet.check(test_run.evidence)
        if restless:
            lines = [f"Check `quiet` failed: {restless[0].headline}", *restless[0].details]
            self.subject = replace(self.subject, is_served=True, failures={"quiet": "\n  ".join(lines)})
            return
        test_run.cluster.catch_up()
        version = timeline.find(handle.uid)
        if not version or version.deleted:
            raise _Unfit(f"{self.subject.candidate}: it is deleted as soon as it is made")
        self._learn_ways(test_run, survey, version, writes)
        self._plan(test_run, version)
        self._examine(test_run, checks - {"quiet"})

    def _apply(self, test_run: TestRun) -> Handle:
        candidate, kube = self.subject.candidate, test_run.kube
        existing = {each.name for each in test_run.recording.timeline.live(NAMESPACES)}
        missing = [name for name in candidate.namespaces() if name not in existing]
        namespaces = [{"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": name}} for name in missing]
        accepted = []
        for content in [*namespaces, *candidate.companions]:
            try:
                kube.apply(samples.in_namespace(content, kube.namespace))
                accepted.append(content)
            except (Breakdown, ControllerDied):
                raise
            except HarnessError:  # such as one of another project's kinds; the sample may well do without it
                continue
        self.subject = replace(self.subject, candidate=replace(candidate, companions=tuple(accepted)))
        self.has_applied = True
        try:
            return kube.apply(samples.in_namespace(candidate.main, kube.namespace))
        except (Breakdown, ControllerDied):
            raise
        except HarnessError as error:
            why = error.message if isinstance(error, ApiError) else str(error)
            raise _SampleRefused(f"The server refuses {candidate}: {why}") from None

    def _require_workable(self, writes: list[Request]) -> None:
        """An object that only fits the schema may lack what its children need. That is not held against anybody."""
        candidate = self.subject.candidate
        last = {each.series: each for each in writes}
        for write in last.values() if candidate.source == "schema" or candidate.is_placeholder else ():
            if write.code in (400, 422) and candidate.source != "given":
                raise _Unfit(f"{candidate}: the server refuses what the controller makes of it: {write.message}")

    def _learn_ways(self, test_run: TestRun, survey: Survey, version: Version, writes: list[Request]) -> None:
        children, own = survey.children(), test_run.recording.namespace
        first_seen = {each.uid: each.at for each in reversed(test_run.recording.timeline.of(Version))}
        children.sort(key=lambda each: first_seen.get(each.uid, 0))
        last_child = None
        for child in children:
            if survey.role(child).endswith(f"/{child.name}") and "generateName" not in child.object["metadata"]:
                group = f".{child.resource.group}" if "." in child.resource.group else ""
                last_child = child.resource.kind + group, child.name, "" if child.namespace == own else child.namespace
        creates = [each.at for each in writes if each.creates and each.has_succeeded]
        pause = max((later - earlier for earlier, later in itertools.pairwise(creates)), default=0)
        self.subject = replace(
            self.subject,
            role=survey.role(version),
            is_served=bool(writes),
            has_children=bool(children),
            last_child=last_child,
            quiet=1 if pause < 0.8 else min(5, math.ceil(pause + 0.5)),
        )

    def _plan(self, test_run: TestRun, version: Version) -> None:
        content = version.object
        schema = values.schema_of(editable(content))
        for each in self._crd["spec"]["versions"] if self._crd else []:
            if each["name"] == content["apiVersion"].rpartition("/")[2]:
                schema = dig(each, "schema", "openAPIV3Schema") or schema
        planned = edits.plan(content, schema, self._seed)
        plain = [each for each in planned if isinstance(each.edit.value, str | int) and each.edit.value]
        plain.sort(key=lambda each: (each.distance, len(each.edit.path)))
        stories: dict[str, Object] = {}
        for pattern in (*_STORIES, ""):
            fitting = [each for each in plain if re.search(pattern, each.field, re.IGNORECASE)]
            for each in [] if stories and not pattern else fitting[:4]:
                patch = reverse_patch(editable(content), each.edit.applied_to(editable(content)))
                if (pattern or not each.distance) and _is_accepted(test_run, version, patch):
                    text = json.dumps(patch).replace(test_run.recording.namespace, OWN_NAMESPACE)
                    stories[each.field.rpartition(".")[2]] = json.loads(text)
                    break
        fields = frozenset(edits.fields_of(content, schema))
        self.subject = replace(self.subject, edits=planned, fields=fields, stories=stories)

    def _examine(self, test_run: TestRun, checks: set[str]) -> None:
        """Each run of the checks ends at the first that fails."""
        failures = {}
        while "calm" not in failures:
            try:
                examination.examine(test_run.evidence, checks)
                break
            except CheckFailed as failure:
                failures[failure.check] = _gist(failure)
                checks.remove(failure.check)
                test_run.supervisor.was_disturbed = True
        self.subject = replace(self.subject, failures=failures)


def _is_lively(subject: Specimen) -> bool:
    return subject.is_served and not subject.is_fatal


def _is_real(subject: Specimen) -> bool:
    """An empty spec shows little, even if the controller acts on it."""
    return _is_lively(subject) and not subject.candidate.is_placeholder


def _is_accepted(test_run: TestRun, version: Version, patch: Object) -> bool:
    try:
        test_run.cluster.api.call("PATCH", version.path, patch, dryRun="All")
    except ApiError:
        return False
    return True


def _gist(error: Exception) -> str:
    """Up to the excerpt of the timeline."""
    return "\n".join(str(error).strip().partition("\n\n")[0].splitlines()[:14])
