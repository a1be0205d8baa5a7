"""What a test of either program offers, and what it is given for one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Setting:
    """What is particular to one run of a test."""

    scratch: Path  # an empty folder, which is removed afterwards
    namespace: str
    allowance: Callable[[float], float]  # the time that a wait gets, from its own timeout
    slack: float  # how much longer a write may take, since a sweep holds writes while it disturbs the cluster

    @property
    def report(self) -> Path:
        """Where the program is to write its JUnit report."""
        return self.scratch / "report.xml"

    def timeout(self, own: float, *, covers_writes: bool) -> float:
        return self.allowance(own) + (self.slack if covers_writes else 0)


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]
    cwd: Path
    may_be_filtered: bool = False  # the project's configuration chooses among the tests
    remarks: list[str] = field(default_factory=list)  # what was left out


class SuiteTest(Protocol):
    @property
    def program(self) -> str:
        """Its name on PATH."""

    @property
    def file(self) -> Path:
        """With `name`, it makes pytest's ID of the test."""

    @property
    def name(self) -> str: ...

    def prepare(self, setting: Setting) -> Invocation: ...
