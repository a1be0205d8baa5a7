"""One of a controller's processes: a runner, and a gate of its own into the proxy. It is an actor on the timeline."""

import threading
from collections.abc import Callable
from typing import Literal

from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import Program
from harness.controllers.processes import leader_election
from harness.controllers.processes.runner import Runner
from harness.host import loop
from harness.proxy.gate import Gate
from harness.timeline.entries import CONTROLLER, Lifecycle

Turn = Literal["start", "ready", "stop", "kill", "crash", "death"]


class Replica:
    def __init__(self, cluster: RunningCluster, program: Program, number: int, gate: Gate, runner: Runner) -> None:
        self.program = program
        self.number = number  # from 1
        self.gate = gate
        self.runner = runner
        self.is_running = False
        self.is_wanted = False  # what a test stopped on purpose is not revived
        self._cluster = cluster
        self._turn = threading.Lock()  # a crash fault kills from another thread

    @property
    def actor(self) -> str:
        return self.gate.actor

    @property
    def title(self) -> str:
        return "the controller" if self.actor == CONTROLLER else f"the process {self.actor}"

    @property
    def subject(self) -> str:
        """Its title, to begin a sentence with."""
        return f"T{self.title[1:]}"

    def is_up(self) -> bool:
        """As `is_running`, once a kill that is under way has ended."""
        with self._turn:
            return self.is_running

    def launch(self, on_death: Callable[[str], None]) -> None:
        with self._turn:
            self.vacate()
            self.is_running = self._cluster.has_run_a_controller = True
            self.note("start")
            loop.call(self.gate.open)
            try:
                self.runner.start(on_death)
            except BaseException:
                self.is_running = False
                raise

    def stop(self) -> None:
        self.is_wanted = False
        with self._turn:
            if self.is_running:
                self.note("stop")
                self.runner.stop()
            self.is_running = False
            loop.call(self.gate.shut)

    def condemn(self, turn: Turn) -> None:
        """Call this on the loop, ahead of `end_by_force`. From now on it gets no answers."""
        self.note(turn)
        self.gate.bar()

    def end_by_force(self) -> None:
        """Connections are cut last: a controller that lost them first might exit by itself."""
        with self._turn:
            self.runner.kill()
            self.is_running = False
            loop.call(self.gate.shut)

    def vacate(self) -> None:
        leader_election.vacate(self._cluster.api, self.gate.locks, self.program.namespace)

    def is_leader(self) -> bool:
        return self.is_running and leader_election.holds_one(self._cluster.api, self.gate.locks)

    def note(self, turn: Turn) -> None:
        if self.is_running:
            timeline = self._cluster.recorder.timeline
            timeline.add(Lifecycle(timeline.now(), turn, self.actor))
