"""What a search says while it runs: a bar on a terminal, and a line now and then in a log."""

import time
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from harness.search.agenda import Agenda
from harness.search.exchange import Done
from harness.search.results import ERROR, FAILING, Results
from harness.search.summary import health_lines

_REDRAW_EVERY, _LOG_EVERY = 0.5, 30


class Display:
    """The lines that go to standard error."""

    def __init__(self, console: Console) -> None:
        self._console = console
        columns = BarColumn(bar_width=20), TextColumn("{task.description}")
        self._bar = Progress(
            *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("", total=None)
        self._every = _REDRAW_EVERY if console.is_terminal else _LOG_EVERY
        self._shown_at = time.monotonic()
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def announce(self, results: Results, done: Done) -> None:
        """Health is said first, and each object's once."""
        health = [each for each in results.health if each.subject not in self._told]
        self._told.update(each.subject for each in health)
        for line in health_lines(health):
            self._print(line)
        for result in done.results:
            if result.verdict in (*FAILING, ERROR):
                self._print(f"{result.verdict}: {result.test} {result.fault}".rstrip())

    def show(self, agenda: Agenda, width: int, deadline: float | None) -> None:
        now = time.monotonic()
        if now - self._shown_at < self._every:
            return
        self._shown_at = now
        text = status(agenda, width, deadline - now if deadline else None)
        if self._console.is_terminal:
            total = None if agenda.tests_to_learn else agenda.cases_done + agenda.cases_left()
            self._bar.update(self._task, description=text, total=total, completed=agenda.cases_done, refresh=True)
        else:
            self._print(text)

    def _print(self, line: str) -> None:
        self._console.print(line, markup=False, highlight=False, soft_wrap=True)


def status(agenda: Agenda, width: int, budget_left: float | None) -> str:
    seconds = agenda.seconds_of_a_job()
    if not agenda.results.plan.tests:
        return "starting"
    if agenda.tests_to_learn and not agenda.cases_done:
        learnt = len(agenda.outlines)
        return f"clean runs: {learnt} of {learnt + agenda.tests_to_learn} tests, {width} at once"
    if seconds is None:
        return "collecting the tests"
    left = agenda.cases_left()
    seconds_left = left * seconds / width
    if budget_left is not None:
        seconds_left = min(seconds_left, max(0, budget_left))
    done = agenda.cases_done
    return f"cases: {done} of {done + left}, {width} at once, about {duration(seconds_left)} left"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
