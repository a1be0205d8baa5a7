"""The one shape of a sweep's fault: where it can strike, how it is armed and ended, and how the run is judged."""

from collections.abc import Iterator
from typing import ClassVar

from harness.errors import HarnessError
from harness.faults.catalogue import FaultSpec
from harness.faults.world.stage import Stage


class NotReached(HarnessError):
    """The fault could not act in this run, which therefore proves nothing."""


class CaseOver(BaseException):
    """Leaves the test at a checkpoint, when the rest of it could only fail by design."""


class Alarm(Exception):
    """What a fault's own judge found."""

    def __init__(self, headline: str, details: list[str] | None = None) -> None:
        super().__init__(headline)
        self.headline = headline
        self.details = details or []


class CaseFault:
    """One fault in one run of one test. All its methods are called on the test's thread."""

    # The test must pass under this fault, and the run must end as the clean runs did.
    spares_the_test: ClassVar[bool] = True
    spares_the_ending: ClassVar[bool] = True
    spares_the_way: ClassVar[bool] = True  # with no more creates and deletes than they had
    spares_the_process: ClassVar[bool] = False  # if so, an exit is the alarm, and no restart follows
    idle_checks: frozenset[str] = frozenset()  # general checks that it may break by design; it may add more as it acts

    def __init__(self, spec: FaultSpec, stage: Stage) -> None:
        self.spec = spec
        self.stage = stage
        self.remark = ""
        self.cause = ""  # of its alarm, where the kind and the target don't tell one cause from another
        self.effect = ""  # one word for what it came to, for a summary to count

    @classmethod
    def openings(cls, kind: str, stage: Stage) -> Iterator[FaultSpec]:
        """At the end of a clean run: where this kind of fault could strike, the most promising place first."""
        return iter(())

    @property
    def has_fired(self) -> bool:
        raise NotImplementedError

    def arm(self) -> None:
        """Called once the controller is up."""

    def at_checkpoint(self, number: int) -> None:
        """Called at each checkpoint, and with END when the test's body has passed."""

    def while_waiting(self) -> None:
        """Called whenever the test waits for something."""

    def is_over(self) -> bool:
        """Whether the controller has been told all that it will be told, so that its silence means rest."""
        return True

    def complaints(self) -> list[str]:
        """At rest: harm that no end state shows, and that cannot heal."""
        return []

    def judge(self, *, test_has_passed: bool) -> None:
        """The last word, for a fault that doesn't spare the test. It raises Alarm."""

    def end(self) -> None:
        """It acts no more. This may be called more than once."""

    def disarm(self) -> None:
        """Take back whatever would be in the way of the clean-up."""
