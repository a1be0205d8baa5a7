"""The processes of one release on one cluster: where each runs, what it is called, and the way to its ports."""

from harness.api.manifests import Document
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import Program, RenderedRelease
from harness.controllers.processes import in_cluster
from harness.controllers.processes.on_host import HostRunner
from harness.controllers.processes.replica import Replica
from harness.controllers.webhooks.certificate import mounts_its_own, stand_in_for_job
from harness.controllers.webhooks.configurations import Webhooks
from harness.controllers.webhooks.routes import Routes
from harness.controllers.webhooks.services import ServicePort, service_ports, services_of
from harness.errors import HarnessError, Unsupported
from harness.network.allowed import Allowed
from harness.network.ports import PrivatePorts
from harness.proxy.server import Proxy
from harness.timeline.entries import CLUSTER, CONTROLLER, FAULT, HARNESS, TEST

__tracebackhide__ = True


class Lineup:
    """Making one changes nothing on the cluster."""

    def __init__(self, cluster: RunningCluster, proxy: Proxy, rendered: RenderedRelease) -> None:
        self._cluster = cluster
        self._rendered = rendered
        self._service_ports = service_ports(rendered)
        self.routes: Routes | None = None
        self._on_host: list[Program] = []
        self.replicas: list[Replica] = []
        all_ports: list[PrivatePorts] = []
        for program in rendered.programs:
            is_on_host = not runs_as_image(cluster, rendered, program)
            self._on_host += [program] if is_on_host else []
            for number in range(1, rendered.release.replicas + 1):
                gate = proxy.gate(self._actor(program, number))
                common = cluster, gate, rendered, program, number, self._port_of
                runner = HostRunner(*common, all_ports) if is_on_host else in_cluster.ClusterRunner(*common)
                self.replicas.append(Replica(cluster, program, number, gate, runner))
        self._own_services = services_of(rendered, self._on_host)

    def rig(self) -> Webhooks:
        """The release's manifests as they are to be applied, parted into those that stay and those that come and go."""
        hosted = [each for each in self._service_ports if each.program in self._on_host]
        documents: list[Document] = self._rendered.documents
        self_certified = []
        if self._rendered.release.as_pod:
            stand_ins = stand_in_for_job(self._cluster, self._rendered, hosted)
            documents = documents + stand_ins
            self_certified = [] if stand_ins else [each for each in self._on_host if mounts_its_own(each)]
        for replica in self.replicas:
            documents = replica.runner.rig(documents)
        self.routes = Routes(self._cluster, hosted, self._listening_behind, self_certified)
        self._cluster.network.directory.host_services = self._behind_service
        self._cluster.network.allowed = Allowed(self._rendered.release.allow)
        urls = {self.routes.url_of(each): each.program for each in hosted}
        return Webhooks(self._cluster, self.routes.rig(documents), self._service_ports, urls)

    def close(self) -> None:
        self._own_services = {}
        self._cluster.network.allowed = Allowed()
        if self.routes:
            self.routes.close()

    def is_called(self, program: Program) -> bool:
        """Whether the API server calls it, as a webhook or for an API."""
        return any(each.program is program and each.called_by for each in self._service_ports)

    def _actor(self, program: Program, number: int) -> str:
        name = program.name if len(self._rendered.programs) > 1 else CONTROLLER
        if name in (TEST, FAULT, HARNESS, CLUSTER):
            name = f"Deployment/{name}"
        return f"{name}#{number}" if self._rendered.release.replicas > 1 else name

    def _listening_behind(self, port: ServicePort) -> list[int]:
        running = [each.runner for each in self.replicas if each.program is port.program and each.is_running]
        found = [runner.real_port(port.target_among(runner.ports)) for runner in running]
        return [each for each in found if each]

    def _behind_service(self, namespace: str, name: str, port: int) -> list[int] | None:
        """For the processes' calls to each other. A {port:PROCESS/NAME} is reached at the Service's name too."""
        ports = self._own_services.get((namespace, name))
        if ports is None:
            return None
        for each in ports:
            if each.port == port:
                return self._listening_behind(each)
        return [port] if any(port in each.runner.ports.values() for each in self.replicas) else []

    def _port_of(self, process: str, name: str) -> int:
        for replica in self.replicas:
            if replica.program.is_called(process) and name in replica.runner.ports:
                return replica.runner.ports[name]
        raise HarnessError(
            f"{{port:{process}/{name}}} stands for nothing. The Release must run a Deployment {process}, "
            f"with {{port:{name}}} in its command."
        )


def runs_as_image(cluster: RunningCluster, rendered: RenderedRelease, program: Program) -> bool:
    """It raises if the program can run neither so nor on the host."""
    if not program.image:
        return False
    whose = f"{program.name} has" if len(rendered.programs) > 1 else "This release has"
    try:
        cluster.backend.pod_host()
    except Unsupported as cause:
        if program.command:
            return False
        raise Unsupported(
            f"{whose} only an image, and {cause}. Use --harness-cluster=kind, or give the Release a command= too."
        ) from None
    obstacle = in_cluster.obstacle(cluster, program)
    if obstacle and not program.command:
        raise HarnessError(f"{whose} only an image, but {obstacle}. Give the Release a command= too.")
    return not obstacle
