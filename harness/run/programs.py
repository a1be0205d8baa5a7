"""Runs any program as the test, with a kubeconfig through which its writes are recorded as the test's inputs.

The test's own thread watches over it. So a controller that dies or a cluster that breaks down ends the program at
once, and a sweep can disturb the cluster between the program's steps.
"""

import asyncio
import contextlib
import json
import math
import os
import queue
import tempfile
import textwrap
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.api.calls import Address, Call
from harness.api.discovery import CRDS, NAMESPACES
from harness.clusters.running import RunningCluster
from harness.host import killing, loop, processes
from harness.host.processes import Process
from harness.host.redaction import redact
from harness.proxy.on import On
from harness.proxy.rules import Forward, Reply, Rule
from harness.proxy.server import Proxy
from harness.timeline.entries import TEST
from harness.timeline.recording import Recording

__tracebackhide__ = True

_SLEEP = 1  # seconds without a write that count as a pause, although the program looked at nothing
_LAST_LINES = 25
_POLL = 0.03


@dataclass(frozen=True)
class Pause:
    """A program has waited for something, and is about to go on with a write."""

    write: Call
    writes_before: int  # of this test's programs


@dataclass(frozen=True)
class Ending:
    """How a program ended."""

    recording: Recording
    title: str
    code: int
    output: str  # its standard output
    last_lines: list[str]  # of both streams
    has_called: bool  # whether it read or wrote any object

    def require_success(self, complaints: Sequence[str] = ()) -> None:
        """Without `complaints`, its last lines have to tell why it failed."""
        if self.code:
            how = f"was killed by signal {-self.code}" if self.code < 0 else f"exited with status {self.code}"
            raise self.recording.failure(f"`{self.title}` {how}", complaints or self.last_lines)


class Programs:
    """Those of one test."""

    def __init__(self, cluster: RunningCluster, proxy: Proxy, recording: Recording, way_in: Callable[[], Path]) -> None:
        """`way_in` gives the kubeconfig through which writes are recorded as the test's."""
        self.on_pause: Callable[[Pause], None] | None = None  # called on the test's thread, while the write is held
        self._cluster, self._proxy, self._recording, self._way_in = cluster, proxy, recording, way_in
        self._pace = _Pace(title="pace", on=On((), "*", None, ""), timeline=recording.timeline)

    def output_of(self, command: processes.Command, env: Mapping[str, str], cwd: Path, timeout: float) -> str:
        """For `kube.run`."""
        title = " ".join([Path(command[0]).name, *map(str, command[1:3])])  # later words may hold a secret
        title = textwrap.shorten(title, 80, placeholder="…")
        ending = self.run(command, title=title, cwd=cwd, env=env, timeout=timeout)
        ending.require_success()
        return ending.output

    def run(
        self,
        command: processes.Command,
        *,
        title: str,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        timeout: float | None = math.inf,
        echo: bool = False,
    ) -> Ending:
        """Returns when the program has ended, and with it all that it started.

        A `timeout` of None is for a program whose steps have their own, so that not even a sweep sets it one.
        """
        timeline = self._recording.timeline
        self._recording.require_current()
        with self._folder() as folder, timeline.step(f"run {title}"):
            env = {**self._environment(folder), **(env or {}), killing.PROCESS_BRAND: str(folder)}
            output, calls_before = _Output(folder, self._recording, echo), self._pace.calls
            self._pace.holds_writes = self.on_pause is not None
            loop.call(self._proxy.add, self._pace)
            process = None
            try:
                process = Process(
                    self._cluster.ledger, command, output=output.out, errors=output.errors, env=env, cwd=cwd
                )
                is_in_time = self._watch_over(process, output, timeout)
            finally:
                if process:
                    process.kill()
                killing.kill_branded(str(folder), killing.PROCESS_BRAND)
                loop.call(self._proxy.remove, self._pace)
                loop.run(self._proxy.drain())
                output.read(to_the_end=True)
            if not is_in_time:
                raise self._recording.failure(f"`{title}` did not finish in time", output.last_lines)
            self._cluster.learn_kinds()  # it may have installed CRDs
            self._cluster.catch_up()
            printed = output.out.read_text(errors="replace")
        has_called = self._pace.calls > calls_before
        return Ending(self._recording, title, process.exit_code or 0, printed, list(output.last_lines), has_called)

    def kubeconfig(self, folder: Path) -> Path:
        """A copy that its user may change. Its namespace is the test's."""
        self._cluster.require_unguarded("a program")
        content = json.loads(self._way_in().read_text())
        self._cluster.ready()
        for context in content["contexts"]:
            context["context"]["namespace"] = self._recording.namespace
        name = str(folder.relative_to(self._cluster.ledger.folder) / "kubeconfig")
        return self._cluster.ledger.write_private(name, json.dumps(content, indent=2))

    def _environment(self, folder: Path) -> dict[str, str]:
        env = processes.direct_environment() | self._cluster.ledger.brand
        env["KUBECONFIG"] = str(self.kubeconfig(folder))
        env["KUBECACHEDIR"] = str(self._cluster.ledger.folder / "kubectl-cache")
        # `go test` would print an earlier run's result, and run nothing. Go's other commands pass over this flag.
        env["GOFLAGS"] = f"{env.get('GOFLAGS', '')} -count=1".strip()
        (folder / "bin").mkdir()
        (folder / "bin/kubectl").symlink_to(self._cluster.tool("kubectl"))
        env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), str(folder / "bin")])
        return env

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="program-", dir=self._cluster.ledger.folder) as folder:
            yield Path(folder)

    def _watch_over(self, process: Process, output: "_Output", timeout: float | None) -> bool:
        """Whether it ended in time. Under a sweep's fault, each of its steps gets the time that a wait would."""
        timeline = self._recording.timeline
        patience = math.inf if timeout is None else self._recording.pace.allowance(timeout)
        since = timeline.now()
        while not process.wait(_POLL):
            timeline.check()
            output.read()
            while not self._pace.held.empty():
                pause, go_on = self._pace.held.get()
                assert self.on_pause
                self.on_pause(pause)
                since = timeline.now()
                loop.call(go_on.set)
            if patience != timeout:
                since = max(since, self._pace.last_write_at)
            if timeline.now() - since > patience:
                return False
        timeline.check()
        return True


@dataclass(eq=False, kw_only=True)
class _Pace(Rule):
    """Disturbs nothing. It tells where a program has paused, and holds the next write there.

    A pause is known by the program's reads, since its timing differs from run to run.
    """

    holds_writes: bool = False
    held: "queue.SimpleQueue[tuple[Pause, asyncio.Event]]" = field(default_factory=queue.SimpleQueue)
    calls: int = 0
    last_write_at: float = 0
    _writes: int = 0
    _reads: Counter[Address] = field(default_factory=Counter)  # since the last write
    _go_on: asyncio.Event | None = None

    def acts_on(self, actor: str) -> bool:
        return actor == TEST

    def matches(self, call: Call) -> bool:
        return True

    async def intercept(self, call: Call, forward: Forward) -> Reply:
        self.calls += bool(call.plural)  # a client asks for versions and kinds as it is set up
        if not call.is_write:
            if call.plural and call.plural not in (NAMESPACES.plural, CRDS.plural):  # clients read these as they write
                self._reads[call.address] += 1
            return await forward()
        if self.holds_writes and self._has_paused(call) and (not self._go_on or self._go_on.is_set()):
            self._go_on = asyncio.Event()
            self.held.put((Pause(call, self._writes), self._go_on))
        if self._go_on:
            await self._go_on.wait()
        self._reads.clear()
        self.last_write_at = self.timeline.now()
        reply = await forward()
        self._writes += 200 <= reply.code < 300
        return reply

    def end(self) -> None:
        self.held = queue.SimpleQueue()
        if self._go_on:
            self._go_on.set()

    def _has_paused(self, write: Call) -> bool:
        looks = self._reads.total() - min(1, self._reads[write.address])  # an apply first reads what it will write
        return self._writes > 0 and (looks > 0 or self.timeline.now() - self.last_write_at > _SLEEP)


class _Output:
    """A program's two streams. They are files, so that what it leaves running can't keep us waiting on a pipe."""

    def __init__(self, folder: Path, recording: Recording, echo: bool) -> None:
        self.out, self.errors = folder / "stdout", folder / "stderr"
        self.last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._positions = {self.out: 0, self.errors: 0}
        self._timeline, self._echo = recording.timeline, echo
        for path in self._positions:
            path.touch()

    def read(self, *, to_the_end: bool = False) -> None:
        """Puts the new lines on the timeline."""
        for path, position in self._positions.items():
            size = path.stat().st_size
            if size <= position:
                continue
            with path.open("rb") as file:
                file.seek(position)
                while file.tell() < size:
                    raw = file.readline(processes.LONGEST_LINE)
                    if not (raw.endswith(b"\n") or len(raw) == processes.LONGEST_LINE or to_the_end) or not raw:
                        break
                    self._positions[path] = file.tell()
                    self._take(raw.decode(errors="replace").rstrip("\r\n"))

    def _take(self, line: str) -> None:
        self._timeline.log(line, TEST)
        if line.strip():
            self.last_lines.append(line[:500])
        if self._echo:
            print(redact(line), flush=True)
