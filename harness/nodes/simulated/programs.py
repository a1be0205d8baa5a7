"""Keeps the programs that rules give a simulated pod in step with its containers: one task for each run."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness.api.client import Object
from harness.host import loop
from harness.nodes.protocol import ContainerRun, PodRule
from harness.nodes.simulated.containers import Container
from harness.nodes.simulated.pod_run import Order, PodRun


@dataclass
class _Started:
    """One rule's program, for one run of one container."""

    rule: PodRule
    container: Container
    container_id: str
    is_up: asyncio.Event
    task: asyncio.Task[None] | None = None

    @property
    def is_current(self) -> bool:
        return self.container.is_running and self.container.id == self.container_id


class PodPrograms:
    """The programs of one pod."""

    def __init__(
        self, run: PodRun, tasks: loop.Tasks, order: Callable[[Order], None], is_reachable: Callable[[], bool]
    ) -> None:
        self._run, self._tasks, self._order, self._is_reachable = run, tasks, order, is_reachable
        self._started: list[_Started] = []

    def start_due(self, pod: Object) -> None:
        for container in self._run.containers:
            begun = [each.rule for each in self._started if each.container is container]
            for rule in self._run.programs_of(container):
                if container.is_running and rule not in begun:
                    rule.fired += 1
                    started = _Started(rule, container, container.id, asyncio.Event())
                    started.task = self._tasks.spawn(self._follow(started, pod))
                    self._started.append(started)

    async def stop_ended(self) -> None:
        """Returns once those whose container or rule has ended have cleaned up."""
        await self._stop(
            [each for each in self._started if not (each.is_current and each.rule in self._run.rules.since)]
        )

    async def stop_all(self) -> None:
        await self._stop(self._started[:])

    async def until_up(self, rule: PodRule) -> None:
        for each in self._started[:]:
            if each.rule is rule:
                await each.is_up.wait()

    async def _stop(self, ended: list[_Started]) -> None:
        for each in ended:
            assert each.task
            self._started.remove(each)
            each.is_up.set()
            if not each.task.cancelling():  # a second cancellation would cut its clean-up short
                each.task.cancel()
            await asyncio.wait([each.task])

    async def _follow(self, started: _Started, pod: Object) -> None:
        rule, container, log = started.rule, started.container, started.container.log

        def make_ready(run: PodRun, now: float) -> None:
            if started.is_current and rule in container.awaited:
                container.awaited.remove(rule)

        def is_up() -> None:
            started.is_up.set()
            self._order(make_ready)

        def add_to_log(piece: bytes) -> None:
            log.pieces.append((time.time(), piece))

        def end(run: PodRun, now: float) -> None:
            if started.is_current:
                container.exit(now, code)

        assert rule.program
        try:
            code = await rule.program(ContainerRun(pod, container.name, is_up, add_to_log, self._is_reachable))
        finally:
            started.is_up.set()
        self._order(end)
