"""Runs a program of this machine's in place of a pod's container or an outside host, for `will_run`.

It is held as a controller is: a closed network, ports of its own and a bare environment. It has no mount namespace,
which many systems forbid. So the container's paths are moved into its folder, in its arguments and its variables.
"""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.client import Object
from harness.arguments import require
from harness.containers.environment import expand, for_the_host, pod_environment
from harness.containers.volumes import ACCOUNT_FOLDER, Volumes
from harness.errors import HarnessError, Unsupported
from harness.host import killing
from harness.host.processes import Process, require_executable
from harness.network import placeholders, seccomp
from harness.network.connections import Caller
from harness.network.directory import address_of
from harness.network.environment import bare_environment, hide_what_came_from_the_shell
from harness.network.ports import PrivatePorts
from harness.network.sockets import Sockets
from harness.timeline.entries import CLUSTER

if TYPE_CHECKING:
    from harness.network.network import Network

Words = Sequence[str | os.PathLike[str]]
Command = Words | Callable[[Object], Words]

_START_PATIENCE = 10  # a program that has bound no port by then is taken to need none
_PORTS_COME_TOGETHER = 0.3
_STOP_GRACE = 1
_PATH = re.compile(r"(?:^|(?<=[=,\s]))/[^\s,=:]+")
# Any other text that begins with a slash may as well be the path of a URL.
_FILE_SYSTEM = ("data", "etc", "home", "mnt", "opt", "root", "run", "srv", "tmp", "var")


def check_command(command: object, root: Path, *, must_exist: bool = True) -> None:
    if must_exist and seccomp.obstacle():
        raise Unsupported(f"will_run cannot give a program an address of its own: {seccomp.obstacle()}.")
    if not callable(command):
        require("will_run(command)", command, list[str | os.PathLike[str]], '["redis-server", "--port", "6379"]')
        assert isinstance(command, Sequence)
        if not command:
            raise HarnessError("will_run was given no program to run.")
        if must_exist:
            require_executable(os.fspath(command[0]), root, None)


class PlayedProgram:
    """One run of one program. Its methods run on the loop, but for those that say otherwise."""

    def __init__(
        self, network: "Network", title: str, command: Command, neighbours: Callable[[], list["PlayedProgram"]]
    ) -> None:
        self._network, self._title, self._command, self._neighbours = network, title, command, neighbours
        self.ports = PrivatePorts(on_bind=self._note_bind)
        self.is_starting = True
        self._last_bind = 0.0
        self._process: Process | None = None
        self._undo = contextlib.ExitStack()
        self._has_exited = asyncio.Event()

    async def run(
        self, pod: Object | None, container: str, log: Callable[[bytes], None], is_up: Callable[[], None]
    ) -> int:
        """Return its exit code. Cancel this to end it. It raises HarnessError if it cannot be started."""
        loop = asyncio.get_running_loop()

        def print_line(line: str) -> None:
            loop.call_soon_threadsafe(log, f"{line}\n".encode())

        def exited(process: Process) -> None:
            loop.call_soon_threadsafe(self._has_exited.set)

        narrowed = _narrowed(pod, container) if pod else None
        launch = asyncio.create_task(asyncio.to_thread(self._launch, narrowed, print_line, exited))
        try:
            with self._network.in_flight():
                process = self._process = await asyncio.shield(launch)
                await self._until_it_listens(_declared_ports(narrowed))
            self.is_starting = False
            if not self._has_exited.is_set():
                is_up()
            await self._has_exited.wait()
            code = process.exit_code or 0
            if code:
                self._network.note_exit(self.obituary())
            return code if code >= 0 else 128 - code
        finally:
            self.is_starting = False
            self.ports.release()
            await asyncio.wait([launch])
            await asyncio.to_thread(self._undo.close)

    def obituary(self) -> str:
        assert self._process
        return f"The program {self._process.name} of {self._title} {self._process.obituary()}"

    def _note_bind(self) -> None:
        self._last_bind = time.monotonic()

    async def _until_it_listens(self, declared: set[int]) -> None:
        deadline = time.monotonic() + _START_PATIENCE
        while time.monotonic() < deadline and not self._has_exited.is_set():
            bound = set(self.ports.asked_for())
            has_all = bool(declared) and declared <= bound
            if bound and time.monotonic() > self._last_bind + (0 if has_all else _PORTS_COME_TOGETHER):
                return
            await asyncio.sleep(0.02)

    def _launch(self, pod: Object | None, output: Callable[[str], None], exited: Callable[[Process], None]) -> Process:
        """On a thread."""
        network, undo = self._network, self._undo
        folder = Path(tempfile.mkdtemp(prefix="program-", dir=network.folder))
        undo.callback(shutil.rmtree, folder, ignore_errors=True)
        env = bare_environment(folder, network.authority.certificate, reaches_real_hosts=bool(network.allowed))
        work = folder / "work"
        work.mkdir()
        words = self._words(pod)
        hide_what_came_from_the_shell(words)
        if pod:
            own = for_the_host(pod_environment(pod, network.recorder.api.find))
            files = _ContainerFiles(network, pod, own, folder / "root")
            undo.callback(files.volumes.close)
            words = _with_the_containers_own(words, pod, own, files)
            env |= {name: files.moved(value) for name, value in own.items()} | {"HOSTNAME": pod["metadata"]["name"]}
        words = [word.replace("{folder}", str(work)) for word in words]
        env |= network.ledger.brand | {killing.PROCESS_BRAND: str(folder)}

        namespace = pod["metadata"]["namespace"] if pod else "default"
        caller = Caller(CLUSTER, namespace, network.allowed, address_of(pod or {}))
        sockets = Sockets(network, caller, self.ports, lambda: [each.ports for each in self._neighbours()])
        undo.callback(sockets.close)
        undo.callback(killing.kill_branded, str(folder), killing.PROCESS_BRAND)
        process = Process(network.ledger, words, output=output, env=env, cwd=work, on_exit=exited, spawn=sockets.spawn)
        undo.callback(process.stop, _STOP_GRACE)
        return process

    def _words(self, pod: Object | None) -> list[str]:
        """It runs in a folder of its own, so the files that it is given from the project get their whole paths."""
        root = self._network.root
        try:
            command = self._command(pod or {}) if callable(self._command) else self._command
        except Exception as error:
            raise HarnessError(f"its function failed: {error!r}") from None
        check_command(None if callable(command) else command, root)
        words: list[str] = []
        for word in [os.fspath(each) for each in command]:
            is_a_file = os.path.isfile(root / word) and (bool(words) or os.sep in word)  # noqa: PTH113
            words.append(str(root / word) if is_a_file else word)
        return words


class _ContainerFiles:
    """The container's file system, as a folder with a link at each mount path.

    A volume outlasts the container's restarts, and a claim's outlasts the pod.
    """

    def __init__(self, network: "Network", pod: Object, env: dict[str, str], root: Path) -> None:
        self._root = root
        folder = network.folder / pod["metadata"]["uid"]
        folder.mkdir(exist_ok=True)
        for volume in pod["spec"].get("volumes", []):
            link = folder / volume["name"]
            if "persistentVolumeClaim" in volume and not link.exists():
                claims = f"/api/v1/namespaces/{pod['metadata']['namespace']}/persistentvolumeclaims"
                claim = network.recorder.api.find(f"{claims}/{volume['persistentVolumeClaim']['claimName']}")
                if claim:
                    (network.folder / claim["metadata"]["uid"]).mkdir(exist_ok=True)
                    link.symlink_to(network.folder / claim["metadata"]["uid"])
        self.volumes = Volumes(network.recorder, pod, folder, defaultdict(str))
        mounts = sorted(self.volumes.mounts(env), key=lambda mount: mount.target)
        self._mount_paths = [mount.target for mount in mounts]
        for mount in mounts:
            link = root / mount.target.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                link.symlink_to(mount.source)

    def moved(self, text: str, *, is_the_tests: bool = False) -> str:
        """A path that the test wrote may be of this machine, so it moves only if it is a volume's."""

        def move(found: re.Match[str]) -> str:
            path, inside = Path(found[0]), f"{self._root}{found[0]}"
            is_mounted = any(path.is_relative_to(each) for each in self._mount_paths)
            if is_the_tests:
                moves = is_mounted and (os.path.exists(inside) or not os.path.exists(path))  # noqa: PTH110
            else:
                moves = is_mounted or "".join(path.parts[1:2]) in _FILE_SYSTEM
            if not moves:
                return found[0]
            with contextlib.suppress(OSError):
                Path(inside).parent.mkdir(parents=True, exist_ok=True)
            return inside

        return _PATH.sub(move, text)


def _with_the_containers_own(words: list[str], pod: Object, env: dict[str, str], files: _ContainerFiles) -> list[str]:
    container = pod["spec"]["containers"][0]
    filled = []
    for word in words:
        if word == "{args}":
            own = [*container.get("command", [])[1:], *container.get("args", [])]
            filled += [files.moved(expand(each, env)) for each in own]
        else:
            for name, value in env.items():  # not `expand`, which would turn a shell's $$ into $
                word = word.replace(f"$({name})", value)
            filled.append(files.moved(placeholders.fill(word, pod), is_the_tests=True))
    return filled


def _narrowed(pod: Object, name: str) -> Object:
    """The pod with this container alone, and without its account: the program has no way to the API server."""
    spec = pod["spec"]
    container = next(each for each in spec["containers"] + spec.get("initContainers", []) if each["name"] == name)
    mounts = [each for each in container.get("volumeMounts", []) if each["mountPath"] != ACCOUNT_FOLDER]
    return pod | {"spec": spec | {"containers": [container | {"volumeMounts": mounts}]}}


def _declared_ports(pod: Object | None) -> set[int]:
    ports = pod["spec"]["containers"][0].get("ports", []) if pod else []
    return {port["containerPort"] for port in ports if port.get("protocol", "TCP") == "TCP"}
