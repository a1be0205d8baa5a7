"""Runs a sweep: hands the agenda's jobs to workers, as many at once as the machine has room for.

It knows a test only by its node ID. So whatever pytest can collect goes through it alike: a test that the user
wrote, one of a Chainsaw suite, a whole command, or a generated one.
"""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from harness.errors import HarnessError
from harness.host.ledger import Ledger
from harness.host.redaction import redact
from harness.sweep import load, results, workers
from harness.sweep.agenda import Agenda
from harness.sweep.exchange import POLL, Collected, Done, Eased, EaseTheLoad, Message, SawPorts, WarmedUp
from harness.sweep.progress import Display
from harness.sweep.results import ALARM, ERROR, Result
from harness.sweep.workers import Worker

_SAVE_EVERY = 1
_MOST_DEATHS = 3  # in a row


class Sweep:
    def __init__(
        self,
        arguments: Sequence[str],
        agenda: Agenda,
        *,
        budget: float | None = None,
        file: Path | None = None,
        exit_first: bool = False,
    ) -> None:
        """The `arguments` are pytest's."""
        self.agenda = agenda
        self.root: Path | None = None  # pytest's rootdir
        self.why_unfinished = "by the interruption"
        self.most_at_once = 0
        self._arguments, self._file, self._exit_first = arguments, file, exit_first
        self._deadline = time.monotonic() + budget if budget else None
        self._machine = load.Machine()
        self._governor = load.Governor(self._machine)
        self._workers: list[Worker] = []
        self._started = 0
        self._deaths = 0
        self._warm_up_seconds: float | None = None  # of the quickest worker so far
        self._memory_of_one = 0
        self._knows_ports = False  # until then, a second worker might find one taken
        self._has_begun_a_case = False
        self._is_called_off = False
        self._save_at: float | None = None

    def run(self, console: Console) -> None:
        """If it is interrupted, what it has found so far is still in the agenda, and in the file."""
        if self._file:
            results.require_writable(self._file)
        with contextlib.closing(Ledger()) as self._ledger, Display(console) as self._display:
            try:
                self._start_worker()
                while self._step():
                    time.sleep(POLL)
                self.why_unfinished = "by -x" if self._is_called_off else "by --budget"
            except HarnessError:
                self.why_unfinished = "since pytest failed"
                raise
            finally:
                try:
                    self._save()
                finally:
                    workers.dismiss(self._workers)
                workers.join_junit_reports(self._ledger.folder)
        if not self.agenda.runs and not any(not case.fault for case in self.agenda.results):
            raise HarnessError("No test that uses the `controller` fixture was run, so there is nothing to sweep.")

    def _step(self) -> bool:
        """Whether there is more to do."""
        self._machine.sample()
        for worker in list(self._workers):
            has_ended = worker.process.exit_code is not None
            for message in worker.news():
                self._hear(worker, message)
            if has_ended:
                self._bury(worker)
        self._hand_out()
        self._govern()
        if self._save_at and time.monotonic() > self._save_at:
            self._save()
        self._display.show(self.agenda, self._governor.width, self._deadline)
        return not self.root or bool(self._waiting()) or any(worker.case for worker in self._workers)

    def _waiting(self) -> int:
        """The clean runs and the first case are made whatever the budget."""
        is_late = self._has_begun_a_case and self._deadline is not None and time.monotonic() > self._deadline
        return self.agenda.waiting(with_cases=not is_late and not self._is_called_off)

    def _running(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.is_running_a_case]

    def _hear(self, worker: Worker, message: Message) -> None:
        match message:
            case Collected():
                worker.has_collected = True
                if not self.root:
                    self._begin(message)
            case WarmedUp():
                worker.is_warm = True
                took = time.monotonic() - worker.began
                self._warm_up_seconds = min(took, self._warm_up_seconds or took)
                self._memory_of_one = max(self._memory_of_one, load.memory_of(worker.process.pid))
                worker.began = time.monotonic()
            case SawPorts():
                self._knows_ports = True
                if message.are_fixed:
                    self._governor.limit(1)
            case EaseTheLoad(only_if_crowded=True) if not worker.was_crowded:
                worker.tell(Eased(was_crowded=False))
            case EaseTheLoad():
                worker.awaits_ease = worker.is_confirming = True
            case Done():
                self._deaths = 0
                self._finish(worker, message)

    def _begin(self, collected: Collected) -> None:
        self.root = collected.root
        self.agenda.add_tests(collected.tests)
        self.agenda.passed_over["without the `controller` fixture"] = collected.without_controller
        if collected.at_once:
            self._governor.fix(collected.at_once)
        elif not collected.is_cluster_light:
            self._governor.limit(1)

    def _finish(self, worker: Worker, done: Done) -> None:
        assert worker.case
        self.agenda.finish(worker.case, done, time.monotonic() - worker.began)
        worker.case = None
        worker.is_confirming = worker.was_crowded = False
        self._save_at = self._save_at or time.monotonic() + _SAVE_EVERY
        for result in done.results:
            self._display.announce(result)
            if self._exit_first and result.fault and result.verdict == ALARM:
                self._is_called_off = True

    def _bury(self, worker: Worker) -> None:
        """A worker ends by itself if pytest refuses its arguments, its cluster can't start, or it crashes."""
        self._workers.remove(worker)
        self._deaths += 1
        said = redact(worker.last_lines())
        if not self.root or (not worker.is_warm and self._warm_up_seconds is None):
            raise HarnessError(f"pytest could not make the clean runs. It said:\n{said}")
        if worker.case and worker.is_warm:
            reason = f"Its pytest process {redact(worker.process.obituary())}"
            result = Result(worker.case.test, worker.case.fault, ERROR, reason, "", 0, cause="a worker ended")
            self._finish(worker, Done([result]))
        elif worker.case:
            self.agenda.put_back(worker.case)
        if not worker.is_warm and self._workers:
            self._governor.fix(min(self._governor.width, len(self._workers)))
            self.agenda.remarks.append(f"A further worker could not start, so the sweep went on without it:\n{said}")
        elif self._deaths >= _MOST_DEATHS:
            raise HarnessError(f"{_MOST_DEATHS} pytest processes in a row ended early. The last one said:\n{said}")

    def _hand_out(self) -> None:
        """Those that wait to confirm something go first, and until they are done the load is kept low."""
        is_easing = any(worker.is_confirming for worker in self._workers)
        for worker in self._workers:
            if worker.awaits_ease:
                if not self._governor.has_room(len(self._running()), is_easing=True):
                    return
                worker.awaits_ease = False
                worker.tell(Eased(worker.was_crowded))
        for worker in self._workers:
            is_idle = worker.has_collected and not worker.case
            if is_idle and self._waiting() and self._governor.has_room(len(self._running()), is_easing=is_easing):
                job = self.agenda.take()
                worker.case = job.case
                if worker.is_warm:
                    worker.began = time.monotonic()
                worker.tell(job)
                self._has_begun_a_case |= bool(job.case.fault)

    def _govern(self) -> None:
        running = self._running()
        self.most_at_once = max(self.most_at_once, len(running))
        if len(running) > 1 and self._governor.is_crowded:
            for worker in running:
                worker.was_crowded = True
        if any(worker.is_confirming for worker in self._workers):
            self._governor.disregard()
            return
        waiting = self._waiting()
        is_steady = self._knows_ports and all(worker.is_warm for worker in running)
        if waiting and len(running) == self._governor.width and is_steady:
            self._governor.adjust(len(self._workers), self._memory_of_one)
        else:
            self._governor.disregard()
        idle = sum(not worker.case for worker in self._workers)
        if len(self._workers) < self._governor.width and waiting > idle and self._is_worth_a_worker(waiting):
            self._start_worker()

    def _is_worth_a_worker(self, waiting: int) -> bool:
        """Not if the others would be through before its cluster was up."""
        seconds = self.agenda.seconds_of_a_job()
        if not self._workers or self.agenda.tests_to_learn or seconds is None or self._warm_up_seconds is None:
            return True
        work_left = waiting * seconds / len(self._workers)
        if self._deadline:
            work_left = min(work_left, self._deadline - time.monotonic())
        return work_left > self._warm_up_seconds

    def _start_worker(self) -> None:
        self._workers.append(Worker(self._ledger, self._started, self._arguments))
        self._started += 1

    def _save(self) -> None:
        """A sweep that found nothing out leaves an earlier file as it is."""
        if self._file and self._save_at:
            self._save_at = None
            results.save(self._file, self.agenda.results_in_order())
