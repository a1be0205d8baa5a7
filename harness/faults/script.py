"""A case as data: the steps that lead to a state, and the steps that lead to its reference.

Each kind of fault says where it fits, from the outline of a clean run, and gives the script for one such place. The
search's runner carries scripts out, and the oracle compares what they lead to.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Concatenate, Literal, ParamSpec, TypeVar

from harness.errors import HarnessError
from harness.faults.outline import Outline
from harness.faults.spec import END, FaultSpec
from harness.faults.world import World
from harness.oracle.comparison import Comparison

P = ParamSpec("P")
T = TypeVar("T")

_IN_THE_WORLD = re.compile(r"(?:(?P<target>[^\s#]+)(?: |$))?(?:#(?P<nth>[0-9]{1,9}))?")


@dataclass(frozen=True)
class Act:
    """A step that does something to the world."""

    action: Callable[..., None]
    arguments: tuple[object, ...] = ()


@dataclass(frozen=True)
class Look:
    """A step that waits for rest, and takes that state as "before" for the steps that follow."""


@dataclass(frozen=True)
class Glance:
    """A step that waits for rest. What the controller has said until then is no answer to the steps that follow."""


@dataclass(frozen=True)
class Expect:
    """A step that gives the controller time to reach the state of a reference, and records what it reached."""

    comparison: Comparison
    against: Literal["before", "reference", "clean runs"] = "before"
    spans_the_tests_edits: bool = False  # it asks whether one of those was declined, so "before" is from before them
    newest_of: str = ""  # a subject's role: the children of the newest object of its kind stand in for its own


Step = Act | Look | Glance | Expect


@dataclass(frozen=True)
class Script:
    """One run of a test. With nothing in it, that is a clean run."""

    on_start: tuple[Act, ...] = ()  # once the controller is up
    at_each_checkpoint: tuple[Act, ...] = ()
    checkpoint: int = END
    steps: tuple[Step, ...] = ()  # at that checkpoint
    reference: tuple[Act, ...] = ()  # after the steps; where they lead is the "reference"
    # What becomes of the rest of the test. It is left out, or must pass, or is run if the fault was declined.
    rest_of_test: Literal["left out", "must pass", "if declined"] = "left out"
    ending: Comparison | None = None  # of the test's end with that of the clean runs
    control: "Script | None" = None  # a further reference, with all that the fault brings along but the fault
    starts_on_previous_release: bool = False
    spares_the_process: bool = True  # the next case may use it. A broken watch's back-off would grow each time
    makes_up_a_spec: bool = False  # which may ask for things to outlast a delete


class Kind:
    """One kind of fault: its name, where it fits, and what it does."""

    name: ClassVar[str]
    example: ClassVar[str]  # of what follows the name
    group: ClassVar[Literal["api", "world", ""]] = "world"
    actions: ClassVar[tuple[str, ...]] = ("",)
    has_target: ClassVar[bool] = True

    def places(self, outline: Outline) -> Iterator[FaultSpec]:
        """The most promising first."""
        return iter(())

    def script(self, spec: FaultSpec, outline: Outline) -> Script:
        raise NotImplementedError

    def parse(self, text: str, rest: str) -> FaultSpec:
        """`rest` is what follows the name."""
        rest = " ".join(rest.split())
        action = rest.partition(" ")[0] if rest.partition(" ")[0] in self.actions else ""
        found = _IN_THE_WORLD.fullmatch(rest.removeprefix(action).strip())
        if not found or action not in self.actions or bool(found["target"]) != self.has_target:
            form = f"{self.name} {self.example}"
            raise HarnessError(f'{text!r} is not in the form of "{form}". Copy it from a sweep\'s replay.')
        return FaultSpec(self.name, action, found["target"] or "", int(found["nth"] or END))


def do(action: Callable[Concatenate[World, P], None], *arguments: P.args, **_: P.kwargs) -> Act:
    return Act(action, arguments)


def first_and_last(places: list[T]) -> list[T]:
    """The places between seldom show anything new."""
    return places[:1] + places[1:][-1:]
