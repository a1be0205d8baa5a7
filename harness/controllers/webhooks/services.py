"""Finds the Services through which the API server calls a release, and the program behind each."""

from dataclasses import dataclass

from harness.api.client import Object
from harness.api.manifests import Document
from harness.clusters.webhook_configs import API_SERVICES, callers
from harness.containers.environment import main_container
from harness.controllers.deployment import pod_of
from harness.controllers.install.rendered import Program, RenderedRelease, namespace_of

HTTPS = 443
_USUAL_TARGET = 9443  # where controller-runtime listens, unless told otherwise


@dataclass(frozen=True, eq=False)
class ServicePort:
    """One port of a Service that leads to one of the release's programs."""

    namespace: str
    name: str
    port: int
    service: Document | None  # None if the manifests only refer to it
    program: Program
    target: int
    target_name: str  # of the container's port, if it has one
    called_by: frozenset[str] = frozenset()  # kinds of the manifests that refer to it; none for a likely webhook

    @property
    def key(self) -> tuple[str, str, int]:
        return self.namespace, self.name, self.port

    def target_among(self, ports: dict[str, int]) -> int:
        """The port that a host process binds for it, given what each {port:NAME} of that process stands for."""
        own = [self.target_name, str(self.target)]
        if self.called_by == {API_SERVICES.kind}:
            own.append("webhook")
        elif self.called_by or self.port == HTTPS:
            own.insert(0, "webhook")
        for name in own:
            if name in ports:
                return ports[name]
        return self.target


def key_of(reference: Object) -> tuple[str, str, int]:
    """For the `service` in a webhook's configuration or an APIService."""
    return reference.get("namespace", ""), reference.get("name", ""), reference.get("port", HTTPS)


def service_ports(rendered: RenderedRelease) -> list[ServicePort]:
    """Those that the manifests call, and each Service's port 443, for webhooks that are registered at run time."""
    services = _services(rendered)
    kinds: dict[tuple[str, str, int], set[str]] = {}
    for (namespace, name), service in services.items():
        if _selector(service) and _declared_port(service, HTTPS):
            kinds[namespace, name, HTTPS] = set()
    for document in rendered.documents:
        for caller in callers(document.object):
            if caller.get("service"):
                kinds.setdefault(key_of(caller["service"]), set()).add(document.object["kind"])

    ports = []
    for (namespace, name, port), called_by in kinds.items():
        found = services.get((namespace, name))
        program = _program_behind(found, rendered)
        if program and (found or API_SERVICES.kind not in called_by):
            target, target_name = _target(_declared_port(found, port), program)
            ports.append(ServicePort(namespace, name, port, found, program, target, target_name, frozenset(called_by)))
    return ports


def services_of(rendered: RenderedRelease, programs: list[Program]) -> dict[tuple[str, str], list[ServicePort]]:
    """Each Service that selects one of these programs, by its namespace and name, with all its ports."""
    found: dict[tuple[str, str], list[ServicePort]] = {}
    for (namespace, name), service in _services(rendered).items():
        program = _program_behind(service, rendered) if _selector(service) else None
        if program and program in programs:
            found[namespace, name] = []
            for port in _spec(service).get("ports") or []:
                target = _target(port, program)
                found[namespace, name].append(ServicePort(namespace, name, port["port"], service, program, *target))
    return found


def dns_names(namespace: str, name: str) -> list[str]:
    return [name, f"{name}.{namespace}", f"{name}.{namespace}.svc", f"{name}.{namespace}.svc.cluster.local"]


def _services(rendered: RenderedRelease) -> dict[tuple[str, str], Document]:
    services = {}
    for document in rendered.documents:
        content = document.object
        if (content["apiVersion"], content["kind"]) == ("v1", "Service"):
            services[namespace_of(content), content["metadata"].get("name", "")] = document
    return services


def _spec(service: Document | None) -> Object:
    return (service.object.get("spec") if service else None) or {}


def _selector(service: Document | None) -> Object:
    return _spec(service).get("selector") or {}


def _declared_port(service: Document | None, port: int) -> Object | None:
    return next((each for each in _spec(service).get("ports") or [] if each.get("port") == port), None)


def _program_behind(service: Document | None, rendered: RenderedRelease) -> Program | None:
    """A Service that says nothing of its pods is taken to be the only program's."""
    first = rendered.programs[0]
    if not service or not _selector(service) or not first.deployment:
        return first if len(rendered.programs) == 1 else None
    for program in rendered.programs:
        meta = pod_of(program)["metadata"]
        if meta["namespace"] == namespace_of(service.object) and _selector(service).items() <= meta["labels"].items():
            return program
    return None


def _target(declared: Object | None, program: Program) -> tuple[int, str]:
    target: int | str = (declared.get("targetPort") or declared["port"]) if declared else _USUAL_TARGET
    container = main_container(pod_of(program)) if program.deployment else {}
    for port in container.get("ports") or []:
        if target in (port.get("name"), port["containerPort"]):
            return port["containerPort"], port.get("name", "")
    return (_USUAL_TARGET, target) if isinstance(target, str) else (target, "")
