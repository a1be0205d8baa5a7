"""Runs a search: hands the agenda's jobs to workers, as many at once as the machine has room for.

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
from harness.search import load, results, workers
from harness.search.agenda import Agenda
from harness.search.exchange import POLL, Collected, Done, Eased, EaseTheLoad, Message, WarmedUp
from harness.search.progress import Display
from harness.search.results import ALARM, ERROR, Result
from harness.search.workers import Worker

_SAVE_EVERY = 1
_MOST_DEATHS = 3  # in a row
_TO_WIND_UP, _TO_CONFIRM = 0.03, 0.05  # shares of a budget: kept for the end, and added for a confirmation under way


class Driver:
    """One search, from the first worker's start to the last one's end."""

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
        self.most_at_once = 0
        self.has_collected = False
        self._agenda, self._arguments, self._file, self._exit_first = agenda, arguments, file, exit_first
        self._budget = budget or 0
        self._deadline = time.monotonic() + budget * (1 - _TO_WIND_UP) if budget else None
        self._machine = load.Machine()
        self._governor = load.Governor(self._machine)
        self._workers: list[Worker] = []
        self._started = 0
        self._deaths = 0
        self._warm_up_seconds: float | None = None  # of the quickest worker so far
        self._memory_of_one = 0
        self._has_begun_a_case = False
        self._is_called_off = False
        self._save_at: float | None = None

    def run(self, console: Console) -> None:
        """If it is interrupted, what it has found so far is still in the agenda, and in the file."""
        why_unfinished = "by the interruption"
        with contextlib.closing(Ledger()) as self._ledger, Display(console) as self._display:
            try:
                self._start_worker()
                while self._step():
                    time.sleep(POLL)
                why_unfinished = "by -x" if self._is_called_off else "by --budget"
                self._agenda.results.is_finished = True
            except HarnessError:
                why_unfinished = "since pytest failed"
                raise
            finally:
                try:
                    self._close(why_unfinished)
                finally:
                    workers.dismiss(self._workers)
                workers.join_junit_reports(self._ledger.folder)

    def _step(self) -> bool:
        """Whether there is more to do."""
        self._machine.sample()
        for worker in list(self._workers):
            has_ended = worker.process.exit_code is not None
            for message in worker.news():
                self._hear(worker, message)
            if has_ended:
                self._bury(worker)
        self._free_memory()
        self._hand_out()
        self._govern()
        if self._save_at and time.monotonic() > self._save_at:
            self._save()
        self._display.show(self._agenda, self._governor.width, self._deadline)
        return not self.has_collected or bool(self._waiting()) or any(map(self._is_waited_for, self._workers))

    def _seconds_left(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def _waiting(self) -> int:
        """One case is run whatever the budget, with the clean runs that it needs."""
        left = self._seconds_left()
        if left is not None and left < 0:
            is_on_its_way = self._has_begun_a_case or any(worker.job for worker in self._workers)
            return 0 if is_on_its_way else min(1, self._agenda.waiting())
        return 0 if self._is_called_off else self._agenda.waiting()

    def _is_waited_for(self, worker: Worker) -> bool:
        left = self._seconds_left()
        if not worker.job or (self._is_called_off and not worker.unconfirmed):
            return False
        grace = self._budget * _TO_CONFIRM if worker.is_confirming else 0
        return left is None or left + grace > 0 or not self._agenda.cases_done

    def _running(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.job and not worker.awaits_ease]

    def _hear(self, worker: Worker, message: Message) -> None:
        match message:
            case Collected():
                worker.has_collected = True
                if not self.has_collected:
                    self._begin(message)
            case WarmedUp():
                worker.is_warm = True
                took = time.monotonic() - worker.began
                self._warm_up_seconds = min(took, self._warm_up_seconds or took)
                self._memory_of_one = max(self._memory_of_one, load.memory_of(worker.process.pid))
                worker.began = time.monotonic()
                self._agenda.identify(message)
            case EaseTheLoad(only_if_crowded=True) if not worker.was_crowded:
                worker.tell(Eased(was_crowded=False))
            case EaseTheLoad():
                worker.awaits_ease = worker.is_confirming = True
                worker.unconfirmed = message.unconfirmed or worker.unconfirmed
            case Done():
                self._deaths = 0
                self._finish(worker, message)
                self._memory_of_one = max(self._memory_of_one, load.memory_of(worker.process.pid))

    def _begin(self, collected: Collected) -> None:
        self.has_collected = True
        self._agenda.begin(collected)
        if collected.at_once:
            self._governor.fix(collected.at_once)
        elif not collected.is_cluster_light:
            self._governor.limit(1)

    def _finish(self, worker: Worker, done: Done) -> None:
        assert worker.job
        job, worker.job, worker.unconfirmed = worker.job, None, None
        worker.is_confirming = worker.was_crowded = False
        self._agenda.finish(job, done, time.monotonic() - worker.began)
        self._save_at = self._save_at or time.monotonic() + _SAVE_EVERY
        self._display.announce(self._agenda.results, done)
        for result in done.results:
            if self._exit_first and result.verdict == ALARM and result.findings:
                self._is_called_off = True

    def _bury(self, worker: Worker) -> None:
        """A worker ends by itself if pytest refuses its arguments, its cluster can't start, or it crashes."""
        self._workers.remove(worker)
        self._deaths += 1
        said = redact(worker.last_lines())
        if not self.has_collected or (not worker.is_warm and self._warm_up_seconds is None):
            raise HarnessError(f"pytest could not make the clean runs. It said:\n{said}")
        if worker.job and worker.job.wanted:
            raise HarnessError(f"pytest could not try the samples. It said:\n{said}")
        if worker.job and worker.is_warm:
            reason = f"Its pytest process {redact(worker.process.obituary())}"
            failed = [Result(worker.job.test, fault, ERROR, reason) for fault in worker.job.faults or [""]]
            self._finish(worker, Done(failed))
        elif worker.job:
            self._agenda.put_back(worker.job)
        if not worker.is_warm and self._workers:
            self._governor.fix(min(self._governor.width, len(self._workers)))
            remark = f"A further worker could not start, so the search went on without it:\n{said}"
            self._agenda.results.remarks.append(remark)
        elif self._deaths >= _MOST_DEATHS:
            raise HarnessError(f"{_MOST_DEATHS} pytest processes in a row ended early. The last one said:\n{said}")

    def _free_memory(self) -> None:
        idle = [worker for worker in self._workers if worker.is_warm and not worker.job]
        if idle and self._governor.sheds_one_of(len(self._workers)):
            workers.dismiss(idle[:1])
            self._workers.remove(idle[0])

    def _hand_out(self) -> None:
        """Those that wait to confirm something go first, and until they have begun no other job does."""
        for worker in self._workers:
            if worker.awaits_ease:
                if not self._governor.has_room(len(self._running()), is_easing=True):
                    return
                worker.awaits_ease = False
                worker.tell(Eased(worker.was_crowded))
        is_easing = any(worker.is_confirming for worker in self._workers)
        for worker in self._workers:
            is_idle = worker.has_collected and not worker.job
            if is_idle and self._waiting() and self._governor.has_room(len(self._running()), is_easing=is_easing):
                worker.job = self._agenda.take(self._seconds_left(), self._governor.width)
                if worker.is_warm:
                    worker.began = time.monotonic()
                worker.tell(worker.job)
                self._has_begun_a_case |= bool(worker.job.faults)

    def _govern(self) -> None:
        running = self._running()
        self.most_at_once = max(self.most_at_once, len(running))
        if len(running) > 1 and self._governor.is_crowded:
            for worker in running:
                worker.was_crowded = True
        waiting = self._waiting()
        if waiting and len(running) == self._governor.width and all(worker.is_warm for worker in running):
            self._governor.adjust(len(self._workers), self._memory_of_one)
        else:
            self._governor.disregard()
        idle = sum(not worker.job for worker in self._workers)
        if len(self._workers) < self._governor.width and waiting > idle and self._is_worth_a_worker(waiting):
            self._start_worker()

    def _is_worth_a_worker(self, waiting: int) -> bool:
        """Not if the others would be through before its cluster was up."""
        seconds = self._agenda.seconds_of_a_job()
        if not self._workers or seconds is None or self._warm_up_seconds is None:
            return True
        work_left = (waiting + 20 * self._agenda.tests_to_learn) * seconds / len(self._workers)
        return min(work_left, self._seconds_left() or work_left) > self._warm_up_seconds

    def _start_worker(self) -> None:
        self._workers.append(Worker(self._ledger, self._started, self._arguments))
        self._started += 1

    def _close(self, why_unfinished: str) -> None:
        for worker in self._workers:
            if worker.unconfirmed:  # or a search that ran out of time would be green with a failure in hand
                self._agenda.results.cases[worker.unconfirmed.case] = worker.unconfirmed
        self._agenda.close(why_unfinished)
        self._save()

    def _save(self) -> None:
        """A search that found nothing out leaves an earlier file as it is."""
        self._save_at = None
        if self._file and self._agenda.is_identified and (self._agenda.results.cases or self._agenda.outlines):
            results.save(self._file, self._agenda.results)
