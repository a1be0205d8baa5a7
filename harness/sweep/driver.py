"""Runs a sweep: a pytest session that learns, a plan, and a session for all the cases, since clusters are costly."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from harness.errors import HarnessError
from harness.faults.catalogue import KINDS
from harness.host.ledger import Ledger
from harness.host.processes import Process
from harness.sweep import results, store
from harness.sweep.baseline import Observation
from harness.sweep.commands import PLUGIN
from harness.sweep.exchange import Chosen, Exchange, Learnt, Note, Order
from harness.sweep.plan import Case, plan
from harness.sweep.results import Result

_GRACE = 30  # for pytest to remove its clusters after Ctrl-C
_LAST_LINES = 40
_FAILED = "since pytest failed"


@dataclass
class Sweep:
    arguments: Sequence[str]  # for pytest
    faults: Collection[str] = tuple(KINDS)
    budget: float | None = None
    shard: tuple[int, int] = (1, 1)
    file: Path | None = None
    exit_first: bool = False
    results: dict[Case, Result] = field(default_factory=dict)  # given, they are not run again
    runs: dict[str, list[Observation]] = field(default_factory=dict)
    left_out: dict[str, list[Case]] = field(default_factory=dict)  # by the reason
    passed_over: dict[str, int] = field(default_factory=dict)  # numbers of tests, by the reason

    def run(self, console: Console) -> None:
        """If it is interrupted, what it has found so far is still here, and in the file."""
        deadline = self.budget and time.time() + self.budget
        self.results = {case: result for case, result in self.results.items() if case.fault}
        if self.file:
            store.require_writable(self.file)
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with contextlib.closing(Ledger()) as self._ledger, Progress(*columns, console=console) as self._progress:
            self._exchange = Exchange(self._ledger.folder)
            self._learn()
            self._save()
            if cases := self._plan():
                self._try(cases, deadline)

    def _learn(self) -> None:
        task, chosen, heard = self._progress.add_task("clean runs", total=None), set[str](), set[str]()

        def hear(note: Note) -> None:
            if isinstance(note, Chosen):
                chosen.update(note.tests)
                self.passed_over["without the `controller` fixture"] = note.without_controller
            elif isinstance(note, Learnt):
                heard.add(note.test)
                self.runs |= {note.test: note.runs} if note.runs else {}
                if note.result:
                    self._keep(note.result)
                elif not note.runs:
                    self.passed_over["skipped"] = self.passed_over.get("skipped", 0) + 1
            self._progress.update(task, total=len(chosen), completed=len(heard))

        code, output = self._pytest(Order(), self.arguments, hear)
        if code not in (0, 1, 5) or (chosen - heard and not self.results):
            raise HarnessError(f"pytest could not make the clean runs. It said:\n{output}")
        self.passed_over["not run, since pytest stopped early"] = len(chosen - heard)
        if not self.runs and results.exit_code(self.results.values()) != 2:
            raise HarnessError("No test that uses the `controller` fixture was run, so there is nothing to sweep.")
        self.runs = dict(sorted(self.runs.items()))

    def _plan(self) -> list[Case]:
        cases = plan(self.runs)
        if self.runs and not cases:
            raise HarnessError("The controller wrote nothing and heard of nothing in these tests, so no fault applies.")
        wanted = set(plan(self.runs, self.faults))
        self.left_out["by --faults"] = [case for case in cases if case not in wanted]
        cases = [case for case in cases if case in wanted]
        self.left_out["for other shards"] = [case for case in cases if not case.is_in_shard(*self.shard)]
        return [case for case in cases if case.is_in_shard(*self.shard) and case not in self.results]

    def _try(self, cases: list[Case], deadline: float | None) -> None:
        task = self._progress.add_task("cases", total=len(cases))

        def hear(note: Note) -> None:
            assert isinstance(note, Result)
            self._keep(note)
            self._progress.advance(task, bool(note.fault))
            if self.exit_first and note.verdict == results.ALARM:
                self._exchange.call_off()

        arguments = [word for word in self.arguments if word != "--clean-alluredir"]
        reason = "by the interruption"
        try:
            code, output = self._pytest(Order(cases, self.runs, deadline), arguments, hear)
            is_spent = bool(deadline and time.time() > deadline and any(case in self.results for case in cases))
            reason = "by -x" if self._exchange.is_called_off else "by --budget" if is_spent else _FAILED
            reason = reason if code in (0, 1) else _FAILED
        finally:
            self.left_out[reason] = [case for case in cases if case not in self.results]
        if reason == _FAILED and self.left_out[reason]:
            raise HarnessError(f"pytest did not run every case. It said:\n{output}")

    def _keep(self, result: Result) -> None:
        self.results[result.case] = result
        self._save()
        if result.verdict not in (results.PASS, results.NOT_REACHED):
            line = f"{result.verdict}: {result.test} {result.fault}"
            self._progress.console.print(line.rstrip(), markup=False, highlight=False, soft_wrap=True)

    def _save(self) -> None:
        if self.file:
            results.save(self.file, self.results.values())

    def _pytest(self, order: Order, arguments: Sequence[str], hear: Callable[[Note], None]) -> tuple[int, str]:
        """Its exit code and its last lines."""
        exchange, log = self._exchange, self._ledger.write_private("pytest.log", "")
        exchange.place(order)
        ours = [f"-p{PLUGIN}", f"--harness-sweep-folder={exchange.folder}"]
        pytest = [sys.executable, "-P", "-m", "pytest"]  # -P gives the import path that a replay with `pytest` has
        process = Process(self._ledger, [*pytest, *ours, *arguments], output=log)
        try:
            while not process.wait(0.1):
                for note in exchange.take():
                    hear(note)
        finally:
            if process.exit_code is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
                process.wait(_GRACE)
            process.kill()
            for note in exchange.take():
                hear(note)
        lines = log.read_text(errors="replace").strip().splitlines()
        return process.exit_code or 0, "\n".join(lines[-_LAST_LINES:])
