"""Chooses the samples to explore: it tries the candidates, the likeliest first, until each kind has one that works."""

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
from harness.explore.visit import FIRST_LOOK, SampleRefused, Specimen, Unfit, Visit, gist
from harness.project.objects import dig, name_of
from harness.run.testrun import TestRun
from harness.search import samples
from harness.search.samples import OWN_NAMESPACE, Candidate
from harness.timeline.entries import Request

__tracebackhide__ = True

PLUGIN = "harness.plugin.scouting"
REQUEST, ANSWER = "request", "answer"  # files: the scout's arguments, and its result or the text of an error

# Runs a function as a test, with a new namespace, and raises what it raised.
RunTest = Callable[[Callable[[TestRun], None]], None]

_MOST_TRIED, _MOST_KEPT = 5, 2  # of the project's examples of one kind


@dataclass
class Scouted:
    subjects: list[Specimen] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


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
        test_run.evidence.rest(1).from_now().wait(FIRST_LOOK)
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
            except Unfit as why:
                self._scouted.remarks.append(f"Passed over: {why}")
                is_official = Path(candidate.origin).parent.name == "samples" and not candidate.is_placeholder
                if isinstance(why, SampleRefused) and is_official:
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
            except Unfit as why:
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
        is_watched = candidate.kind in self._watched or not crd
        if candidate.with_stand_ins([]) != candidate:
            # A name may say where to put something, as a certificate's `secretName` does.
            bare = Visit(candidate, crd, self._seed, is_watched=is_watched)
            with contextlib.suppress(ControllerDied, Unfit):  # for lack of them, it may be
                self._run_test(bare.see_what_is_made)
            candidate = candidate.with_stand_ins([], but=bare.made)
        visit = Visit(candidate, crd, self._seed, is_watched=is_watched)
        try:
            self._run_test(visit.run)
        except ControllerDied as death:
            if not visit.has_applied:
                raise
            return replace(visit.subject, failures={"": gist(death)})
        return visit.subject


def _is_lively(subject: Specimen) -> bool:
    return subject.is_served and not subject.is_fatal


def _is_real(subject: Specimen) -> bool:
    """An empty spec shows little, even if the controller acts on it."""
    return _is_lively(subject) and not subject.candidate.is_placeholder
