"""Chooses the samples to explore: it tries the candidates, the likeliest first, until each kind has a healthy one."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.errors import ControllerDied, HarnessError
from harness.oracle.snapshot import UserRules
from harness.project.objects import dig, name_of, title
from harness.run.testrun import TestRun
from harness.search import companions, diagnosis, samples
from harness.search.companions import Companion
from harness.search.edits import STOPS_PODS, KubernetesTypes
from harness.search.samples import OWN_NAMESPACE, Candidate
from harness.search.trying import Sample, SampleRefused, SampleTrial, Unfit
from harness.timeline.entries import Request

__tracebackhide__ = True

# Runs a function as a test, with a new namespace, and raises what it raised.
RunTest = Callable[[Callable[[TestRun], None]], None]

_MOST_TRIED, _MOST_KEPT = 5, 2  # of the project's examples of one kind
_INERT = ("Secret", "ConfigMap", "ServiceAccount", "PriorityClass", "StorageClass")  # no controller acts on these
_START_UP = 8  # seconds that a controller gets to open its watches


@dataclass(frozen=True)
class Wanted:
    """Where samples are to come from."""

    root: Path
    paths: tuple[Path, ...]  # with none, the project's own examples serve
    seed: int
    seconds: float  # after so many it looks for no more, if it has a healthy one to work with


@dataclass
class Chosen:
    """The samples, the main kind's first."""

    samples: list[Sample] = field(default_factory=list)
    crds: list[Object] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    error: str = ""  # why there is none


class Chooser:
    """Tries candidates, each in a test of its own."""

    def __init__(self, run_test: RunTest, wanted: Wanted, rules: UserRules, recovery: float) -> None:
        self._run_test, self._wanted, self._rules, self._recovery = run_test, wanted, rules, recovery
        self._deadline = math.inf
        self._crds: dict[tuple[str, str], Object] = {}  # the controller's own
        self._installed: list[Object] = []
        self._present: set[str] = set()  # titles of what the cluster has, for which nothing need stand in
        self._only_in: dict[tuple[str, str], str] = {}  # for the kinds that it watches in one namespace
        self._watched: set[tuple[str, str]] = set()
        self._examples: list[Object] = []
        self._chosen = Chosen()
        self._refusals: list[str] = []

    def choose(self) -> Chosen:
        chosen = self._chosen
        try:
            self._run_test(self._look_around)
            self._deadline = time.monotonic() + self._wanted.seconds
            for candidate in samples.given(self._wanted.paths, set(self._crds)):
                chosen.samples.append(self._try(candidate))
            if not self._wanted.paths:
                self._try_the_projects()
        except HarnessError as error:
            return Chosen(error=str(error))
        if not chosen.samples:
            reasons = "".join(f"\n- {each}" for each in chosen.remarks)
            return Chosen(error=f"No sample could be used. Name a file with one that works.{reasons}")
        self._put_the_main_kind_first()
        return chosen

    def _look_around(self, test_run: TestRun) -> None:
        """The controller's CRDs are those that come with its release or that it makes. Failing those, any it reads."""
        test_run.checks = frozenset()
        timeline, rendered = test_run.recording.timeline, test_run.supervisor.rendered
        assert rendered
        definitions: Object = {}
        for path in KubernetesTypes.PATHS:
            definitions |= test_run.cluster.api.call("GET", path)["components"]["schemas"]
        self._types = KubernetesTypes(definitions)
        test_run.evidence.rest(1).wait(_START_UP)
        test_run.cluster.catch_up()
        self._present = {each.title for each in timeline.live() if not each.namespace}
        self._present |= {"ServiceAccount/default", "ConfigMap/kube-root-ca.crt"}  # which every namespace has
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
        self._chosen.crds = list(self._crds.values())

    def _try_the_projects(self) -> None:
        if not self._crds:
            raise HarnessError(
                "The release has no CRD, and the controller makes and watches none, so there is no schema to explore. "
                "Add the CRDs to the release, or name a file with an object that the controller acts on."
            )
        chosen = self._chosen
        found = samples.found_in(self._wanted.root, chosen.crds, self._installed)
        self._examples = [each.main for each in found]
        kinds = [kind for kind in self._crds if kind in self._watched] or list(self._crds)
        for _, name in sorted(self._crds.keys() - set(kinds)):
            chosen.remarks.append(f"The controller doesn't watch the kind {name}, so that was left out.")
        # Until they are tried, the size of a schema is the best sign of which kind has the most children.
        has_example = {each.kind for each in found}
        kinds.sort(key=lambda kind: (kind not in has_example, -len(json.dumps(self._crds[kind]["spec"]["versions"]))))
        left_out = []
        for kind in kinds:
            if self._is_late() and chosen.samples:
                left_out.append(kind[1])
                continue
            self._try_examples([each for each in found if each.kind == kind], _MOST_KEPT if len(kinds) < 4 else 1)
            known = [each for each in chosen.samples if each.candidate.kind == kind]
            if self._refusals and not chosen.samples and len(kinds) == 1:
                raise HarnessError(f"{self._refusals[0]}\nMend that sample, or name another.")
            if not any(each.is_lively and not each.candidate.is_placeholder for each in known):
                self._try_made_up(self._crds[kind], known)
        if left_out:
            chosen.remarks.append(
                f"Left out for lack of time: {', '.join(left_out)}. Name their samples, or raise --budget."
            )

    def _is_late(self, besides: Sequence[Sample] = ()) -> bool:
        """With nothing healthy in hand, it looks for twice as long."""
        has_one = any(each.health.is_healthy and each.children for each in [*self._chosen.samples, *besides])
        return time.monotonic() > self._deadline + (0 if has_one else self._wanted.seconds)

    def _try_examples(self, candidates: list[Candidate], most: int) -> None:
        """The plainest, and then the fullest, which has the most to take away. A stuck one gives way to the next."""
        pending, tried = list(candidates), list[Sample]()
        for _ in range(_MOST_TRIED):
            healthy = [each for each in tried if each.health.is_healthy]
            is_hopeless = len(tried) >= 2 and len({each.health.cure for each in tried}) == 1 and tried[0].health.cure
            if not pending or len(healthy) == most or (tried and self._is_late(tried)) or (is_hopeless and not healthy):
                break
            if healthy:
                pending.sort(key=lambda each: (bool(each.companions), -len(json.dumps(each.main.get("spec")))))
            candidate = pending.pop(0)
            try:
                tried.append(self._try(candidate))
            except Unfit as why:
                self._chosen.remarks.append(f"Passed over: {why}")
                is_official = Path(candidate.origin).parent.name == "samples" and not candidate.is_placeholder
                if isinstance(why, SampleRefused) and is_official:
                    self._refusals.append(str(why))
        kept = [each for each in tried if each.health.is_healthy] or sorted(tried, key=lambda each: -each.children)[:1]
        self._chosen.samples += kept + [each for each in tried if each.fatal and each not in kept]
        for each in tried:
            if each not in self._chosen.samples:
                self._chosen.remarks.append(
                    f"Passed over: {each.candidate} is stuck: {'; '.join(each.health.reasons[:2])}"
                )
        if pending:
            self._chosen.remarks.append(
                f"Left out: {len(pending)} more of the kind {pending[0].main['kind']}, such as {pending[0].origin}. "
                "Name a file to explore it."
            )

    def _try_made_up(self, crd: Object, known: list[Sample]) -> None:
        tried: list[Sample] = []
        for candidate in samples.from_schema(crd):
            try:
                tried.append(self._try(candidate))
            except Unfit as why:
                self._chosen.remarks.append(f"Passed over: {why}")
            if self._is_late(tried) or any(each.children and each.health.is_healthy for each in tried):
                break
        lively = [each for each in tried if each.is_lively and not (known and each.candidate.is_placeholder)]
        lively.sort(key=lambda each: (not each.health.is_healthy, not each.children))
        fatal = [each for each in tried if each.fatal and not any(other.fatal for other in known)]
        self._chosen.samples += [*fatal[:1], *lively[:1]] or ([] if known else tried[:1])

    def _try(self, candidate: Candidate) -> Sample:
        """In the test's namespace if that will do. Some controllers watch them all, and heed only one."""
        sample = self._supply(candidate.placed(self._only_in.get(candidate.kind, OWN_NAMESPACE)))
        written = dig(candidate.main, "metadata", "namespace")
        if sample.is_served or sample.fatal or not written or candidate.kind in self._only_in:
            return sample
        as_written = self._supply(candidate.placed(written))
        return as_written if as_written.is_served else sample

    def _supply(self, candidate: Candidate) -> Sample:
        """With what it names and the controller doesn't make, and with Jobs that finish if that gets it further."""
        crds = self._chosen.crds
        if candidate.with_stand_ins(crds, self._present, self._examples) != candidate:
            # A name may say where to put something, as a certificate's `secretName` does.
            bare = SampleTrial(candidate, self._rules, self._recovery)
            with contextlib.suppress(ControllerDied, Unfit):  # for lack of them, it may be
                self._run_test(bare.look_briefly)
            candidate = candidate.with_stand_ins(crds, self._present | bare.sample.made, self._examples)
        sample = self._run(SampleTrial(candidate, self._rules, self._recovery))
        if sample.has_running_jobs and not sample.fatal:
            with contextlib.suppress(HarnessError):
                further = self._run(SampleTrial(candidate, self._rules, self._recovery, finishes_jobs=True))
                if further.children > sample.children or further.health.is_healthy > sample.health.is_healthy:
                    sample = further
        return self._with_what_edits_name(sample)

    def _with_what_edits_name(self, sample: Sample) -> Sample:
        """Without its Secret, an edit that turns TLS on only shows how the controller bears the lack."""
        candidate, naming, stand_ins = sample.candidate, [], dict[str, Companion]()
        there = {*self._present, *sample.made, *(title(each.content) for each in candidate.companions)}
        for planned in sample.edits:
            if planned.risk != STOPS_PODS or planned.is_late:
                continue
            with contextlib.suppress(LookupError):  # its place is one that the server fills in
                found = companions.stand_ins(planned.edit.applied_to(candidate.main), self._chosen.crds, there)
                found = [each for each in found if each.content["kind"] in _INERT]
                naming += [planned] * bool(found)
                for each in found:
                    stand_ins[title(each.content)] = each.with_keys_of(stand_ins.get(title(each.content), each))
        return replace(sample, naming_edits=tuple(naming), named_by_edits=tuple(stand_ins.values()))

    def _run(self, trial: SampleTrial) -> Sample:
        def task(test_run: TestRun) -> None:
            try:
                trial.run(test_run, self._crds.get(trial.sample.candidate.kind), self._types, self._wanted.seed)
            except ControllerDied as death:
                if trial.has_applied:
                    stuck = replace(trial.sample.health, reasons=("the controller ends when it is made",))
                    fatal = diagnosis.exit_of(test_run.recording.timeline, str(death))
                    trial.sample = replace(trial.sample, health=stuck, fatal=fatal)
                raise

        try:
            self._run_test(task)
        except ControllerDied:
            if not trial.sample.fatal:
                raise
        return trial.sample

    def _put_the_main_kind_first(self) -> None:
        """That is the kind with the most children. If none of its samples is healthy, the search can't be green."""
        chosen = self._chosen.samples
        most: dict[tuple[str, str], int] = {}
        for each in chosen:
            most[each.candidate.kind] = max(most.get(each.candidate.kind, 0), each.children)
        chosen.sort(key=lambda each: (-most[each.candidate.kind], not each.health.is_healthy))
        main = chosen[0]
        chosen[0] = replace(main, health=replace(main.health, is_main=True))
