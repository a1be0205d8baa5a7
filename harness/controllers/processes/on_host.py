"""Runs one of a controller's processes on the host, with a token of its own ServiceAccount."""

import copy
import dataclasses
import re
import shutil
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.api.endpoint import kubeconfig_text
from harness.api.manifests import Document
from harness.clusters.applying import Applied
from harness.clusters.running import RunningCluster
from harness.containers.environment import expand, for_the_host, main_container, pod_environment
from harness.containers.sources import MountedSource, mounted_sources
from harness.containers.volumes import ACCOUNT_FOLDER, Mount
from harness.controllers.deployment import pod_of
from harness.controllers.install.rendered import Program, RenderedRelease
from harness.controllers.processes import coverage, image_files, leader_election, own_root, placeholders
from harness.controllers.processes.as_pod.arguments import pod_arguments
from harness.controllers.processes.as_pod.pod import HostPod
from harness.controllers.processes.credentials import token_for
from harness.controllers.webhooks.certificate import ServingCertificate, mounts_its_own
from harness.controllers.webhooks.services import dns_names, service_ports
from harness.errors import Unsupported
from harness.host import killing
from harness.host.ports import LOOPBACK
from harness.host.processes import Process
from harness.network.advice import unanswered
from harness.network.allowed import Allowed
from harness.network.connections import Caller
from harness.network.environment import bare_environment, fetch_go_modules, hide_what_came_from_the_shell
from harness.network.ports import PrivatePorts
from harness.network.sockets import Sockets
from harness.proxy.gate import Gate

_STOP_GRACE = 10
_MOST_REFUSALS = 3
_MISSES_ITS_POD = re.compile(r"in-cluster|service host/port|/serviceaccount/|pods? \S+ not found|pod_name")
_AS_POD = "\nIt seems to miss something that its pod would have. Try Release(as_pod=True)."
_NO_ELECTION = "Or turn leader election off in the command, or name its namespace in a flag."


class HostRunner:
    def __init__(
        self,
        cluster: RunningCluster,
        gate: Gate,
        rendered: RenderedRelease,
        program: Program,
        number: int,
        port_of_other: placeholders.PortFinder,
        all_ports: list[PrivatePorts],
    ) -> None:
        """It adds its own to `all_ports`, which are those of the release's host processes."""
        self._cluster = cluster
        self._rendered = rendered
        self._program = program
        self._root = cluster.settings.root / rendered.release.root
        self._actor = gate.actor
        self._port_of_other = port_of_other
        self._api_port = gate.port(LOOPBACK, cluster.backend.authority, *dns_names("default", "kubernetes"))
        self._folder = Path(tempfile.mkdtemp(prefix="process-", dir=cluster.ledger.folder))
        self._kubeconfig = self._folder / "kubeconfig"
        self._token = ""
        self._process: Process | None = None
        self._is_cleared_away = True
        self._started_at = cluster.recorder.timeline, 0

        self._pod: HostPod | None = None
        self._arguments: list[str] = []
        if rendered.release.as_pod:
            if own_root.obstacle():
                raise Unsupported(
                    f"Release(as_pod=True) cannot work here: {own_root.obstacle()}\n"
                    "Or leave as_pod out and give the flags in command=, or run an image= with --harness-cluster=kind."
                )
            self._pod = HostPod(cluster, program, number)
            self._arguments = pod_arguments(main_container(pod_of(program)), program.command)
        self.ports = placeholders.free_ports([*program.command, *rendered.release.env.values()])

        served = [each for each in service_ports(rendered) if each.program is program]
        self._called = [each for each in served if each.called_by]
        self._certificate: ServingCertificate | None = None
        # With its webhooks left out of the release, it still starts their server, which needs a certificate.
        if served and not (self._pod and mounts_its_own(program)):
            self._certificate = ServingCertificate(cluster, program, served, self._folder / "tmp")

        self._allowed = Allowed(rendered.release.allow)
        self._private_ports = PrivatePorts(list(self.ports.values()))
        all_ports.append(self._private_ports)
        caller = Caller(gate.actor, program.namespace, self._allowed, api_port=self._api_port)
        self._sockets = Sockets(cluster.network, caller, self._private_ports, lambda: all_ports)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and not self._is_cleared_away else None

    def rig(self, documents: list[Document]) -> list[Document]:
        return [_at_zero(each) if each is self._program.deployment else each for each in documents]

    def prepare(self, into: list[Applied]) -> None:
        self._token = token_for(self._cluster, self._program)
        if self._pod:
            self._pod.put_in_place(into)

    def missing_sources(self) -> list[MountedSource]:
        sources = mounted_sources(pod_of(self._program)) if self._pod else []
        return [each for each in sources if not each.is_optional and not self._cluster.api.find(each.path)]

    def start(self, on_death: Callable[[str], None]) -> None:
        cluster = self._cluster
        url = f"https://{LOOPBACK}:{self._api_port}"
        self._kubeconfig.touch(mode=0o600)
        self._kubeconfig.write_text(
            kubeconfig_text(url, cluster.backend.authority.certificate, self._token, self._program.namespace)
        )
        fetch_go_modules(cluster.ledger, self._program.command, self._root)
        bare = bare_environment(
            self._folder, cluster.backend.authority.certificate, reaches_real_hosts=bool(self._allowed)
        )
        if self._certificate:
            self._certificate.write()
        hide_what_came_from_the_shell([*self._program.command[1:], *self._rendered.release.env.values()])
        own_env = self._own_environment()
        command = [self._filled(word) for word in self._program.command]
        command += [expand(self._filled(word), own_env) for word in self._arguments]
        env = self._environment(bare, own_env)
        self._started_at = cluster.recorder.timeline, len(cluster.recorder.timeline.entries)

        def died(process: Process) -> None:
            self._clear_away()
            on_death(process.obituary() + self._cure(process.tail()) + self._refused_calls())

        self._is_cleared_away = False
        try:
            self._process = Process(
                cluster.ledger,
                command,
                output=lambda line: cluster.recorder.timeline.log(line, self._actor),
                env=env,
                cwd=image_files.working_folder(self._rendered.release.files, self._root, self._folder / "work"),
                on_exit=died,
                launcher=[*self._sockets.launcher, *self._launcher(command, env)],
                spawn=self._sockets.spawn,
            )
        except BaseException:
            self._clear_away()
            raise

    def is_observed(self) -> bool:
        return True

    def is_listening(self) -> bool:
        for service_port in self._called:
            port = self.real_port(service_port.target_among(self.ports))
            with socket.socket() as link:
                if not port or link.connect_ex((LOOPBACK, port)):
                    return False
        return True

    def real_port(self, port: int) -> int | None:
        is_as_it_is = port in self.ports.values() or not self._sockets.is_filtered
        return port if is_as_it_is else self._private_ports.find(port)

    def stop(self) -> None:
        if self._process and not self._is_cleared_away:
            self._process.stop(_STOP_GRACE)
            self._clear_away()

    def kill(self) -> None:
        if self._process and not self._is_cleared_away:
            self._process.kill()
            self._clear_away()

    def withdraw(self) -> None:
        if self._pod:
            self._pod.remove()
        self._sockets.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def tail(self) -> str:
        return self._process.tail() if self._process else ""

    def _clear_away(self) -> None:
        """As in a container, its helpers end with it, also those that have turned daemon."""
        killing.kill_branded(str(self._folder), killing.PROCESS_BRAND)
        self._private_ports.release()
        if self._pod:
            self._pod.unmount()
        self._is_cleared_away = True

    def _filled(self, text: str) -> str:
        return self._relocated(placeholders.fill(text, str(self._kubeconfig), self.ports, self._port_of_other))

    def _relocated(self, text: str) -> str:
        return self._certificate.relocate(text) if self._certificate else text

    def _own_environment(self) -> dict[str, str]:
        env = {}
        if self._program.deployment:
            pod = self._pod.read() if self._pod else pod_of(self._program)
            for name, value in for_the_host(pod_environment(pod, self._cluster.api.find)).items():
                env[name] = self._relocated(value)
        return env | {name: self._filled(value) for name, value in self._rendered.release.env.items()}

    def _environment(self, bare: dict[str, str], own: dict[str, str]) -> dict[str, str]:
        """KUBECONFIG is set for a pod too, or a client that tries it first would read the user's own."""
        env = bare | {"NO_PROXY": "127.0.0.1,localhost", "no_proxy": "127.0.0.1,localhost"}  # should env= name one
        if self._pod:
            mounts = main_container(pod_of(self._program)).get("volumeMounts") or []
            if not self._certificate and any(Path(each["mountPath"]).is_relative_to("/tmp") for each in mounts):
                del env["TMPDIR"]  # it looks there for what its pod mounts
            env["HOSTNAME"] = self._pod.name
            env["KUBERNETES_SERVICE_HOST"] = LOOPBACK
            env["KUBERNETES_SERVICE_PORT"] = env["KUBERNETES_SERVICE_PORT_HTTPS"] = str(self._api_port)
        env |= own | coverage.environment(self._cluster.settings.cover) | self._cluster.ledger.brand
        return env | {killing.PROCESS_BRAND: str(self._folder), "KUBECONFIG": str(self._kubeconfig)}

    def _launcher(self, command: list[str], env: dict[str, str]) -> list[str]:
        """What to put before the command, so that it sees the files that it would in a pod."""
        files = self._folder / "files"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        from_the_image = image_files.mounts(self._rendered.release.files, self._root)
        if self._pod:
            mounts = self._pod.mount(self._pod.read(), files, env, self._token)
            executable = self._root / (shutil.which(command[0], path=env.get("PATH")) or command[0])
            needs = [*command, *env.values(), str(self._root), str(executable), str(executable.resolve())]
            return own_root.launcher(self._folder, mounts + from_the_image, self._pod.name, needs)
        if leader_election.may_elect(self._rendered, self._program) and not own_root.obstacle():
            # controller-runtime learns from this file where its Lease belongs, and a scaffold has no flag for that.
            (files / "namespace").write_text(self._program.namespace)
            return own_root.launcher(self._folder, [Mount(str(files), ACCOUNT_FOLDER), *from_the_image])
        return own_root.launcher(self._folder, from_the_image) if from_the_image else []

    def _refused_calls(self) -> str:
        timeline, position = self._started_at
        is_this_test = timeline is self._cluster.recorder.timeline
        refused = unanswered(self._cluster.recorder.timeline, position if is_this_test else 0)
        return "".join(f"\n{each.as_hint()}" for each in refused[:_MOST_REFUSALS])

    def _cure(self, last_lines: str) -> str:
        """Advice for the ways in which client libraries say that they miss something of a pod."""
        text = last_lines.lower()
        if "address already in use" in text and not self._sockets.is_filtered:
            return (
                "\nHere host processes share the machine's ports. Give it each port as {port:NAME}, or turn that off."
            )
        if "not running in-cluster" in text and own_root.obstacle():
            return f"\nLeader election needs a file that only pods have, but {own_root.obstacle()} {_NO_ELECTION}"
        if self._pod or not self._program.deployment:
            return ""
        mounts = main_container(pod_of(self._program)).get("volumeMounts") or []
        paths = [each["mountPath"] for each in mounts if each["mountPath"].rstrip("/") != "/tmp"]
        return _AS_POD if _MISSES_ITS_POD.search(text) or any(path in last_lines for path in paths) else ""


def _at_zero(deployment: Document) -> Document:
    content = copy.deepcopy(deployment.object)
    content.setdefault("spec", {})["replicas"] = 0
    return dataclasses.replace(deployment, object=content)
