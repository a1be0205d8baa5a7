"""One candidate is made on a real cluster, comes to rest and is checked. That shows what a test of it must look like.

What is wrong with no fault at all is found here, once. A general check that fails on a sample is reported and then
waived in its tests, so that one bad habit doesn't hide everything else.
"""

import itertools
import json
import math
import re
from dataclasses import dataclass, field, replace

from harness.api.client import ApiError, Object
from harness.api.discovery import NAMESPACES
from harness.checks import examination, quiet
from harness.errors import Breakdown, CheckFailed, ControllerDied, HarnessError
from harness.faults.editing import editable
from harness.faults.world.inputs import reverse_patch
from harness.faults.world.survey import Survey
from harness.objects.handle import Handle
from harness.project.objects import dig
from harness.run.testrun import TestRun
from harness.search import samples
from harness.search.companions import Companion
from harness.search.edits import planning as edits
from harness.search.edits import shapes
from harness.search.edits.planning import PlannedEdit
from harness.search.samples import OWN_NAMESPACE, Candidate
from harness.timeline.entries import Request, Version

__tracebackhide__ = True

_QUIET = 2.5  # longer than a test's, to learn of a controller that pauses between its steps
_FIRST_STEP, _SHORT_LOOK, FIRST_LOOK = 4, 4, 8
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


class Unfit(HarnessError):
    """This candidate can't serve, through no fault of the controller's."""


class SampleRefused(Unfit):
    pass


class Visit:
    def __init__(self, candidate: Candidate, crd: Object | None, seed: int, *, is_watched: bool) -> None:
        self._is_watched = is_watched
        self.subject = Specimen(candidate)
        self.has_applied = False
        self.made: set[str] = set()  # the titles of what the controller made
        self._crd, self._seed = crd, seed

    def see_what_is_made(self, test_run: TestRun) -> None:
        test_run.checks = frozenset()
        test_run.supervisor.was_disturbed = True  # it may be left backing off
        survey = Survey(test_run.recording)
        self._apply_and_wait(test_run, _SHORT_LOOK)
        self.made = {each.title for each in survey.children()}

    def run(self, test_run: TestRun) -> None:
        checks, test_run.checks = set(test_run.checks), frozenset()
        timeline, survey = test_run.recording.timeline, Survey(test_run.recording)
        position = len(timeline.entries)
        handle, has_rested = self._apply_and_wait(test_run, FIRST_LOOK)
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
            raise Unfit(f"{self.subject.candidate}: it is deleted as soon as it is made")
        self._learn_ways(test_run, survey, version, writes)
        self._plan(test_run, version)
        self._examine(test_run, checks - {"quiet"})

    def _apply_and_wait(self, test_run: TestRun, patience: float) -> tuple[Handle, bool]:
        """With whether rest came."""
        timeline, nodes = test_run.recording.timeline, test_run.cluster.nodes
        if not nodes.runs_images and not any(rule.effect == "answer" for rule in nodes.rules()):  # a fixture's stand
            test_run.kube.pods().will_answer("")
            self.subject = replace(self.subject, answers_any_exec=True)
        position = len(timeline.entries)
        handle = self._apply(test_run)
        if self._is_watched:  # on a busy machine, its first step may take longer than any pause after it
            timeline.wait(
                lambda: any(each.creates and each.is_write for each in timeline.of(Request, position)), _FIRST_STEP
            )
        return handle, test_run.evidence.rest(_QUIET).from_now().wait(patience)

    def _apply(self, test_run: TestRun) -> Handle:
        candidate, kube = self.subject.candidate, test_run.kube
        existing = {each.name for each in test_run.recording.timeline.live(NAMESPACES)}
        missing = [name for name in candidate.namespaces() if name not in existing]
        namespaces = [{"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": name}} for name in missing]
        accepted = []
        for content in [*namespaces, *candidate.objects[:-1]]:
            try:
                kube.apply(samples.in_namespace(content, kube.namespace))
                accepted.append(Companion(content))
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
            raise SampleRefused(f"The server refuses {candidate}: {why}") from None

    def _require_workable(self, writes: list[Request]) -> None:
        """An object that only fits the schema may lack what its children need. That is not held against anybody."""
        candidate = self.subject.candidate
        last = {each.series: each for each in writes}
        for write in last.values() if candidate.source == "schema" or candidate.is_placeholder else ():
            if write.code in (400, 422) and candidate.source != "given":
                raise Unfit(f"{candidate}: the server refuses what the controller makes of it: {write.message}")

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
        if not last_child:  # no wait then bridges the time to its first step
            creates.insert(0, first_seen[version.uid])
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
        schema = shapes.schema_of(editable(content))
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
                failures[failure.check] = gist(failure)
                checks.remove(failure.check)
                test_run.supervisor.was_disturbed = True
        self.subject = replace(self.subject, failures=failures)


def _is_accepted(test_run: TestRun, version: Version, patch: Object) -> bool:
    try:
        test_run.cluster.api.call("PATCH", version.path, patch, dryRun="All")
    except ApiError:
        return False
    return True


def gist(error: Exception) -> str:
    """Up to the excerpt of the timeline."""
    return "\n".join(str(error).strip().partition("\n\n")[0].splitlines()[:14])
