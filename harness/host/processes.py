"""Child processes that never outlive the run: each leads its own group, which is in the ledger before it runs."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from harness.errors import HarnessError
from harness.host.killing import kill_group
from harness.host.ledger import Ledger

LONGEST_LINE = 16 * 1024
TAIL_LINES = 15

# The shell waits for a line before it becomes the program. If we die before sending one, it just ends.
_GATE = ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh"]

Command = Sequence[str | Path]
Start = Callable[[], "subprocess.Popen[bytes]"]


class Process:
    """A running program. Its output goes to a file, or line by line to a function."""

    def __init__(
        self,
        ledger: Ledger,
        command: Command,
        *,
        output: Path | Callable[[str], None],
        errors: Path | None = None,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        on_exit: Callable[["Process"], None] | None = None,
        launcher: Command = (),
        spawn: Callable[[Start], "subprocess.Popen[bytes]"] = lambda start: start(),
    ) -> None:
        """`on_exit` is called, on another thread, only if the program ends without being asked to.

        `spawn` is given the function that starts it, and calls that where it sees fit.
        """
        self.name = Path(command[0]).name
        self._output = output
        self._last_lines: deque[str] = deque(maxlen=TAIL_LINES)
        self._asked_to_end = False
        require_executable(str(command[0]), cwd, env)
        with contextlib.ExitStack() as files:
            stdout = files.enter_context(output.open("ab")) if isinstance(output, Path) else subprocess.PIPE
            stderr = files.enter_context(errors.open("ab")) if errors else subprocess.STDOUT
            words = [*_GATE, *launcher, *command]
            self._popen = spawn(
                lambda: subprocess.Popen(
                    words, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=env, cwd=cwd, start_new_session=True
                )
            )
        self.pid = self._popen.pid
        self._entry = ledger.record_process(self.pid)
        assert self._popen.stdin
        with self._popen.stdin as gate:
            gate.write(b"\n")
        self._reader = _thread(self._read, self._popen.stdout, output) if callable(output) else None
        self._reaper = _thread(self._reap, on_exit)

    @property
    def exit_code(self) -> int | None:
        return self._popen.returncode

    def wait(self, timeout: float) -> bool:
        self._reaper.join(timeout)
        return not self._reaper.is_alive()

    def stop(self, grace: float) -> None:
        """Ask the whole group to end, and kill what is left after the grace period."""
        self._asked_to_end = True
        if self.exit_code is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGTERM)
            self.wait(grace)
        self.kill()

    def kill(self, *, wait: bool = True) -> None:
        self._asked_to_end = True
        if self.exit_code is None:
            kill_group(self.pid)
        if wait:
            self._reaper.join()

    def obituary(self) -> str:
        """How the program ended, and its last lines."""
        code = self.exit_code or 0
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"{ending}. {self.tail()}"

    def tail(self) -> str:
        lines = list(self._last_lines)
        if isinstance(self._output, Path):
            with self._output.open("rb") as log:
                log.seek(max(0, self._output.stat().st_size - LONGEST_LINE))
                lines = log.read().decode(errors="replace").splitlines()[-TAIL_LINES:]
        return show_tail(lines)

    def _read(self, pipe: IO[bytes], on_line: Callable[[str], None]) -> None:
        with pipe:
            while raw := pipe.readline(LONGEST_LINE):
                line = raw.decode(errors="replace").rstrip("\r\n")
                self._last_lines.append(line)
                on_line(line)

    def _reap(self, on_exit: Callable[["Process"], None] | None) -> None:
        self._popen.wait()
        unasked = not self._asked_to_end
        kill_group(self.pid)  # children of `go run` or `sh -c` outlive their parent
        self._entry.unlink(missing_ok=True)
        if self._reader:
            self._reader.join(1)  # a daemon that escaped the group could hold the pipe for ever
        if unasked and on_exit:
            on_exit(self)


def run(
    ledger: Ledger,
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 120,
    input: bytes | None = None,
) -> str:
    """Run a program to its end and return what it printed. A failure is an error with its own words."""
    shown = " ".join([Path(command[0]).name, *map(str, command[1:])])
    with tempfile.TemporaryDirectory(dir=ledger.folder) as scratch:
        output, errors = Path(scratch, "output"), Path(scratch, "errors")
        launcher: Command = ()
        if input is not None:
            Path(scratch, "input").write_bytes(input)
            launcher = ["/bin/sh", "-c", 'exec "$@" <"$0"', Path(scratch, "input")]
        process = Process(ledger, command, output=output, errors=errors, env=env, cwd=cwd, launcher=launcher)
        try:
            if not process.wait(timeout):
                raise HarnessError(f"`{shown}` did not finish within {timeout:g} s.")
        finally:
            process.kill()
        if process.exit_code:
            said = errors.read_text(errors="replace").strip() or output.read_text(errors="replace").strip()
            raise HarnessError(f"`{shown}` failed with status {process.exit_code}:\n{said[-4000:]}")
        return output.read_text(errors="replace")


def show_tail(lines: list[str]) -> str:
    if not lines:
        return "It printed nothing."
    return "Its last lines:\n" + "\n".join(f"  {line[:500]}{'…' * (len(line) > 500)}" for line in lines)


def direct_environment() -> dict[str, str]:
    """Our environment, less what would send a Kubernetes client to another cluster or through a web proxy."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("KUBERNETES_", "KUBECONFIG"))}
    exempt = ",".join(filter(None, [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1,localhost"]))
    return env | {"NO_PROXY": exempt, "no_proxy": exempt}


def require_executable(program: str, cwd: Path | None, env: Mapping[str, str] | None) -> None:
    path = str((cwd or Path.cwd()) / program) if os.sep in program else program
    if not shutil.which(path, path=(env or os.environ).get("PATH")):
        cause = "is not an executable file" if os.sep in program else "is not on PATH"
        raise HarnessError(f"Cannot run {program}: {path} {cause}. Build it first, or correct the command.")


def _thread(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread
