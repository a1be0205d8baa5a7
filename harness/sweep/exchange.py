"""The folder through which a sweep talks to its pytest sessions: one order in, and a file for each finding out.

Files need no connection to keep alive, and work alike with and without xdist.
"""

import dataclasses
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.sweep import store
from harness.sweep.baseline import Observation
from harness.sweep.plan import Case
from harness.sweep.results import Result


@dataclass(frozen=True)
class Order:
    """With no cases, it asks for the clean runs."""

    cases: list[Case] = field(default_factory=list)
    runs: dict[str, list[Observation]] = field(default_factory=dict)
    deadline: float | None = None  # by the wall clock, which processes share


@dataclass(frozen=True)
class Chosen:
    tests: list[str]
    without_controller: int


@dataclass(frozen=True)
class Learnt:
    """A test that failed has a result and no runs, an unstable one has both, and one that was skipped has neither."""

    test: str
    runs: list[Observation]
    result: Result | None


Note = Chosen | Learnt | Result


class Exchange:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def place(self, order: Order) -> None:
        store.write(self.folder / "order.json", **dataclasses.asdict(order))

    def order(self) -> Order:
        content = store.read(self.folder / "order.json")
        runs = {test: _observations(rows) for test, rows in content["runs"].items()}
        return Order([Case(**row) for row in content["cases"]], runs, content["deadline"])

    def call_off(self) -> None:
        """Cases that have begun may finish."""
        store.write(self.folder / "called-off.json")

    @property
    def is_called_off(self) -> bool:
        return (self.folder / "called-off.json").exists()

    def post(self, note: Note) -> None:
        path = self.folder / f"note-{time.time_ns()}-{os.getpid()}.json"
        store.write(path, kind=type(note).__name__, note=dataclasses.asdict(note))

    def take(self) -> Iterator[Note]:
        for path in sorted(self.folder.glob("note-*.json")):
            content = store.read(path)
            note = content["note"]
            match content["kind"]:
                case "Chosen":
                    yield Chosen(**note)
                case "Learnt":
                    yield Learnt(note["test"], _observations(note["runs"]), note["result"] and Result(**note["result"]))
                case _:
                    yield Result(**note)
            path.unlink()


def _observations(rows: list[dict[str, Any]]) -> list[Observation]:
    return [Observation(**row) for row in rows]
