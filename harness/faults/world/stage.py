"""One run of a test as a fault sees it: its checkpoints and inputs so far, and the means to wait and to compare."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from harness.api.times import has_times
from harness.controllers.controller import Controller
from harness.controllers.install.release import Release
from harness.controllers.supervisor import Supervisor
from harness.faults.catalogue import END
from harness.faults.world.survey import Picture, Survey, is_ready
from harness.host import loop
from harness.objects.kube import Kube
from harness.proxy.on import On
from harness.proxy.rules import MissEvents
from harness.timeline.entries import CLUSTER, FAULT, TEST, Disturbance, Request, Step, Write
from harness.timeline.facts import Facts
from harness.timeline.recording import Recording
from harness.timeline.rest import Rest

if TYPE_CHECKING:
    from harness.sweep.ignoring import Ignored

__tracebackhide__ = True

QUIET = 1  # it outwaits the one-second batches that controllers tend to have


class CleanRuns(Protocol):
    """What the clean runs of the test teach a fault's judge."""

    @property
    def endings(self) -> list[dict[str, dict[str, str]]]:
        """For each run, the last phase and conditions of each of the test's objects."""

    @property
    def peaks(self) -> dict[str, int]:
        """The most children of each kind that any run had at once, a control run included."""

    def between(self, wanted: Facts, found: Facts) -> list[str]:
        """How two sets of children differ, less what differs between any two runs."""


@dataclass(frozen=True)
class Checkpoint:
    """A moment at which one of the test's waits had just passed, or the test's end."""

    number: int
    position: int  # in the timeline
    is_calm: bool  # the controller runs, and no fault of the test's own is in force
    has_times: bool  # in the status of one of the subjects
    ready_pods: list[str]  # by role, as the rest
    subjects: list[str]
    held: list[str]  # the subjects that have a finalizer


@dataclass(eq=False)
class Stage:
    recording: Recording
    supervisor: Supervisor
    controller: Controller
    kube: Kube
    recovery: float  # seconds that the controller gets to come right
    clean_runs: CleanRuns | None = None
    next_release: Release | None = None  # if the test could start on an earlier release, the one to upgrade to
    ignored: Sequence["Ignored"] = ()
    checkpoints: list[Checkpoint] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.timeline = self.recording.timeline
        self.survey = Survey(self.recording, self.ignored)
        self.start = len(self.timeline.entries)

    @property
    def is_calm(self) -> bool:
        supervisor = self.supervisor
        has_own_faults = any(rule.is_the_tests for rule in supervisor.proxy.rules) or bool(supervisor.revoked)
        return supervisor.is_running and not has_own_faults

    def note_checkpoint(self, *, is_end: bool = False) -> Checkpoint:
        survey = self.survey
        subjects = survey.subjects()
        checkpoint = Checkpoint(
            number=END if is_end else len(self.checkpoints) + 1,
            position=len(self.timeline.entries),
            is_calm=self.is_calm,
            has_times=any(has_times(each.object.get("status")) for each in subjects),
            ready_pods=list(dict.fromkeys(survey.role(pod) for pod in survey.pods() if is_ready(pod))),
            subjects=list(dict.fromkeys(map(survey.role, subjects))),
            held=[survey.role(each) for each in subjects if each.object["metadata"].get("finalizers")],
        )
        self.checkpoints.append(checkpoint)
        return checkpoint

    def pauses(self) -> list[Checkpoint]:
        """Of each run of checkpoints with no act of the test between them, the last, where most has come about."""
        pauses = []
        for checkpoint, following in zip(self.checkpoints, [*self.checkpoints[1:], None], strict=True):
            if checkpoint.is_calm and (not following or self._has_act(checkpoint.position, following.position)):
                pauses.append(checkpoint)
        return pauses

    def inputs(self, until: Checkpoint | None = None) -> list[list[Write]]:
        """The test's own writes. Those with no checkpoint between them are one input."""
        bounds = [self.start, *(each.position for each in self.checkpoints), len(self.timeline.entries)]
        inputs = []
        for begin, end in itertools.pairwise(bounds):
            if until and end > until.position:
                break
            writes = [each for each in self.timeline.entries[begin:end] if isinstance(each, Write)]
            writes = [each for each in writes if each.actor == TEST and each.is_write]
            if writes:
                inputs.append(writes)
        return inputs

    def can_replay(self, until: Checkpoint) -> bool:
        """Whether the inputs alone led here. They did not if the test steered pods or wrote to a child or a status."""
        provenance = self.timeline.provenance
        own = {creation.address for creation in provenance.creations(TEST)}
        for entry in self.timeline.entries[self.start : until.position]:
            if isinstance(entry, Step) and entry.steers:
                return False
            if isinstance(entry, Write) and entry.actor == TEST and entry.is_write:
                is_older = self.survey.was_there(entry.uid) and provenance.creator(entry.uid) == CLUSTER
                if entry.subresource not in ("", "scale") or not (entry.address in own or is_older):
                    return False
        return True

    def tell(self, text: str) -> None:
        self.timeline.add(Disturbance(self.timeline.now(), text))

    def rest(self, patience: float | None = None) -> None:
        """Wait for rest, and no longer than the time for recovery. One that never rests is for `quiet` to report."""
        rest = Rest(self.timeline, self.supervisor.proxy.is_writing, QUIET)
        rest.wait(self.recovery if patience is None else patience)
        self.supervisor.reviver.wait()
        self.supervisor.cluster.catch_up()

    def at_rest(self) -> Picture:
        self.rest()
        return self.survey.picture()

    def until_right(self, problems: Callable[[], list[str]]) -> list[str]:
        """Give the controller its time to recover. Returns what is still wrong at rest, or when the time is up."""
        rest = Rest(self.timeline, self.supervisor.proxy.is_writing, QUIET)
        looked_at = -1.0

        def is_right() -> bool:
            nonlocal looked_at
            if not rest.has_come() or rest.last_stir == looked_at:
                return False
            looked_at = rest.last_stir
            return not problems()

        if self.timeline.wait(is_right, QUIET + self.recovery, poll=0.05):
            return []
        self.supervisor.cluster.catch_up()
        return problems()

    def differences(self, wanted: Picture, found: Picture) -> list[str]:
        """In what the controller asks for, and in the pods that are Ready."""
        assert self.clean_runs
        lines = self.clean_runs.between(wanted.asked, found.asked)
        for role in sorted(wanted.ready | found.ready):
            if wanted.ready[role] != found.ready[role]:
                lines.append(f"Pod/{role}: expected {wanted.ready[role]} Ready, got {found.ready[role]}")
        return lines

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        """A block whose events the controller never gets. It lists again afterwards, and its memory stays."""
        proxy = self.supervisor.proxy
        rule = MissEvents(title="unseen", on=On(("watch",), "*", None, ""), timeline=self.timeline, times=None)
        watched = {
            (watch.call.group, watch.call.resource) for watch in loop.call(proxy.watches) if rule.on.matches(watch.call)
        }
        loop.call(proxy.add, rule)
        try:
            yield
            self.supervisor.cluster.catch_up()
        finally:
            position = len(self.timeline.entries)
            loop.call(proxy.remove, rule)

        def watches_again() -> bool:
            requests = self.timeline.of(Request, position)
            return watched <= {(each.group, each.resource) for each in requests if each.verb == "watch"}

        self.timeline.wait(watches_again, self.recovery, poll=0.05)
        self.tell("the controller sees again")

    @contextlib.contextmanager
    def acting(self, text: str) -> Iterator[None]:
        """A block in which the steps are the fault's, and no wait is a checkpoint."""
        self.timeline.actor = FAULT
        try:
            with self.timeline.step(text, "check"):
                yield
        finally:
            self.timeline.actor = TEST

    def _has_act(self, begin: int, end: int) -> bool:
        for entry in self.timeline.entries[begin:end]:
            if isinstance(entry, Write) and entry.actor == TEST:
                return True
            if isinstance(entry, Step) and entry.role == "act" and entry.actor == TEST:
                return True
        return False
