"""A search's workers: pytest processes that each keep a cluster, from the clean runs to the last case.

xdist can't serve here. It fixes the tests and the number of workers at the start, and a search knows neither then.
Fixtures that ask which xdist worker they are in get the answers that they would get from it.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from harness.host.ledger import Ledger
from harness.host.processes import Process
from harness.search import results
from harness.search.commands import PLUGIN
from harness.search.exchange import Dismissed, Exchange, Job, Message

JUNIT, JUNIT_TARGET = "junit.xml", "junit-target"  # in a worker's folder: its own report, and where the user wants it

_GRACE = 30  # for pytest to remove its clusters after Ctrl-C
_LONGEST_TEARDOWN = 600
_LAST_LINES = 40


class Worker:
    """One such process, as the search sees it."""

    def __init__(self, ledger: Ledger, number: int, arguments: Sequence[str]) -> None:
        self.folder = ledger.folder / f"gw{number}"
        self.job: Job | None = None  # what it is working on
        self.began = time.monotonic()  # when it got that job, or else when it was started
        self.has_collected = False
        self.is_warm = False
        self.was_crowded = False  # during this job
        self.awaits_ease = False
        self.is_confirming = False
        self.unconfirmed: results.Result | None = None  # what its job has shown once
        self._exchange = Exchange(self.folder)
        self._log = ledger.write_private(f"{self.folder.name}/pytest.log", "")
        if number:
            arguments = [word for word in arguments if word != "--clean-alluredir"]
        pytest = [sys.executable, "-P", "-m", "pytest"]  # -P gives the import path that a replay with `pytest` has
        ours = [f"-p{PLUGIN}", f"--harness-sweep-folder={self.folder}"]
        self.process = Process(ledger, [*pytest, *ours, *arguments], output=self._log)

    def tell(self, message: Message) -> None:
        self._exchange.to_worker.post(message)

    def news(self) -> Iterator[Message]:
        return iter(self._exchange.to_search.take, None)

    def last_lines(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").strip().splitlines()[-_LAST_LINES:])


def dismiss(workers: Sequence[Worker]) -> None:
    """Let the idle ones end their sessions, and interrupt the others."""
    try:
        for worker in workers:
            worker.tell(Dismissed())
            if worker.job and worker.process.exit_code is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(worker.process.pid, signal.SIGINT)
        began = time.monotonic()
        for worker in workers:
            patience = _GRACE if worker.job else _LONGEST_TEARDOWN
            worker.process.wait(max(0, began + patience - time.monotonic()))
    finally:
        for worker in workers:
            worker.process.kill()


def join_junit_reports(folder: Path) -> None:
    """Each worker writes its own, and the user asked for one."""
    joined = ElementTree.Element("testsuites")
    target = None
    for report in sorted(folder.glob(f"gw*/{JUNIT}")):
        with contextlib.suppress(ElementTree.ParseError):  # its worker was killed while writing it
            joined.extend(ElementTree.parse(report).getroot())
            target = Path(report.with_name(JUNIT_TARGET).read_text())
    if target:
        results.write_whole(target, ElementTree.tostring(joined, encoding="unicode"))
