"""What a clean run shows of a test, as plain data. The kinds of fault find their places in it."""

from dataclasses import dataclass, field

from harness.api.client import Object
from harness.faults.spec import END

OWN_NAMESPACE = "<the test's namespace>"


class NotReached(Exception):
    """The fault could not act in this run, which therefore proves nothing."""


@dataclass(frozen=True)
class Patch:
    """One edit that the test made to an object of its own, as merge patches."""

    role: str
    patch: Object
    undoing: Object


@dataclass(frozen=True)
class Checkpoint:
    """A moment at which one of the test's waits had just passed, or the test's end. Objects go by their roles."""

    number: int
    inputs: int = 0  # how many the test had made; its writes with no checkpoint between them are one input
    can_replay: bool = True  # the inputs alone led here: the test steered no pod, and wrote to no child or status
    subjects: tuple[str, ...] = ()  # the test's objects that the controller works on
    held: tuple[str, ...] = ()  # those that have a finalizer
    namespaced: tuple[str, ...] = ()  # those that the controller would see in another namespace too
    named: tuple[str, ...] = ()  # the test's Secrets and ConfigMaps that a subject's spec names
    children: tuple[str, ...] = ()  # that are still needed
    finished_jobs: tuple[str, ...] = ()
    ready_pods: tuple[str, ...] = ()
    has_times: bool = False  # in a subject's status
    has_claims: bool = False
    # The edits that the test goes on with, for each of its next inputs that is nothing but edits.
    next_edits: tuple[tuple[Patch, ...], ...] = ()


@dataclass(frozen=True)
class Outline:
    """One clean run."""

    # Of each series of checkpoints with no act of the test between them, the last, where most has come about. Those at
    # which the controller is down, or under a fault of the test's own, are left out.
    checkpoints: tuple[Checkpoint, ...] = ()
    actions: dict[str, int] = field(default_factory=dict)  # how often, as in "create pods" or "added pods"
    idle: dict[str, list[int]] = field(default_factory=dict)  # of those, the writes that are not worth a fault
    repeats: dict[str, list[int]] = field(default_factory=dict)  # and those that are much like an earlier one
    states: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)  # what each write of a status said
    rewinds: dict[str, int] = field(default_factory=dict)  # how many moments a stale view could show, by their sort
    called_pods: tuple[str, ...] = ()  # that the controller dials
    lasting_states: frozenset[str] = frozenset()  # that a subject has both passed through and stayed in
    has_previous_release: bool = False
    ends_unanswered: bool = False  # a pod changed after the last write of the controller
    polls: bool = False  # the controller catches up only on a timer
    pause: float = 0  # the longest that the controller waited, with nothing to wait for, before a write
    seconds: float = 0  # from the test's first step until the cluster was at rest

    @property
    def with_subjects(self) -> list[Checkpoint]:
        return [each for each in self.checkpoints if each.subjects]

    @property
    def replayable(self) -> list[Checkpoint]:
        return [each for each in self.with_subjects if each.can_replay]

    def at(self, number: int) -> Checkpoint:
        for checkpoint in self.checkpoints:
            if checkpoint.number == number or (number != END and not 0 < checkpoint.number < number):
                return checkpoint
        raise NotReached("the clean runs had no such checkpoint")
