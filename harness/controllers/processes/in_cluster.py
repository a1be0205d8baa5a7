"""Runs a controller in its own Deployment. Scaling starts and stops it, so a kubelet never restarts it unasked."""

import contextlib
import dataclasses
from collections.abc import Callable

from harness.api.client import ApiError
from harness.api.discovery import PODS, SECRETS, Resource
from harness.api.endpoint import kubeconfig_text
from harness.api.manifests import Document
from harness.api.pods import has_ended
from harness.clusters.applying import Applied
from harness.clusters.running import RunningCluster
from harness.containers.sources import MountedSource
from harness.controllers import deployment
from harness.controllers.deployment import pod_of
from harness.controllers.install.rendered import Program, RenderedRelease, namespace_of
from harness.controllers.processes import placeholders
from harness.controllers.processes.credentials import token_for
from harness.controllers.processes.pod_watcher import PodWatcher
from harness.errors import HarnessError, Unsupported
from harness.host import loop
from harness.proxy.gate import Gate
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment", namespaced=True)
REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet", namespaced=True)


class ClusterRunner:
    def __init__(
        self,
        cluster: RunningCluster,
        gate: Gate,
        rendered: RenderedRelease,
        program: Program,
        number: int,
        port_of_other: placeholders.PortFinder,
    ) -> None:
        assert program.deployment
        self._cluster = cluster
        self._program = program
        self._actor = gate.actor
        self._port_of_other = port_of_other
        self._original = program.deployment
        self._env = rendered.release.env
        self._pod_host = cluster.backend.pod_host()
        self._namespace = namespace_of(self._original.object)
        self._name = deployment.name_of(program, number)
        self._path = DEPLOYMENTS.path(self._namespace, self._name)
        self._mark = deployment.mark_of(self._name)
        self._secret = f"kube-harness-kubeconfig-{self._mark}" if deployment.wants_kubeconfig(self._env) else None
        self._way = cluster.backend.way_home
        self._api_port = gate.port(self._way.listen, cluster.backend.authority, self._way.dial)
        self.ports = placeholders.free_ports(self._env.values())
        self._watcher: PodWatcher | None = None
        self._is_up = False

    @property
    def pid(self) -> None:
        return None

    def rig(self, documents: list[Document]) -> list[Document]:
        env = {"PYTHONUNBUFFERED": "1"}
        for name, value in self._env.items():
            env[name] = placeholders.fill(value, str(deployment.KUBECONFIG), self.ports, self._port_of_other)
        env |= {"KUBERNETES_SERVICE_HOST": self._way.dial, "KUBERNETES_SERVICE_PORT": str(self._api_port)}
        image = self._pod_host.load_image(self._program.image or "")
        content = deployment.rigged(self._program, self._name, image, env, self._secret)
        documents = [each for each in documents if each is not self._original]
        documents.append(dataclasses.replace(self._original, object=content))
        if self._secret:  # filled at the start, once its ServiceAccount exists
            meta = {"name": self._secret, "namespace": self._namespace}
            documents.append(Document({"apiVersion": "v1", "kind": "Secret", "metadata": meta}, "{kubeconfig}"))
        return documents

    def prepare(self, into: list[Applied]) -> None:
        self.kill()  # what is left of a run that ended by itself
        self._cluster.ready()
        if self._secret:
            url = f"https://{self._way.dial}:{self._api_port}"
            token = token_for(self._cluster, self._program)
            text = kubeconfig_text(url, self._cluster.backend.authority.certificate, token, self._namespace)
            path = SECRETS.path(self._namespace, self._secret)
            self._cluster.api.call("PATCH", path, {"stringData": {deployment.KUBECONFIG.name: text}})

    def missing_sources(self) -> list[MountedSource]:
        return []  # the kubelet waits for them

    def start(self, on_death: Callable[[str], None]) -> None:
        def died(how: str) -> None:
            self._cluster.recorder.tasks.spawn(self._hold_down())
            on_death(how)

        self._watcher = PodWatcher(self._cluster.recorder, pod_of(self._program), self._mark, self._actor, died)
        self._is_up = True
        loop.run(self._scale(1))

    def is_observed(self) -> bool:
        """The kubelet reports a second late, and until then there is no log."""
        return bool(self._watcher and self._watcher.is_following)

    def is_listening(self) -> bool:
        return any(_is_ready(pod) for pod in self._pods())

    def real_port(self, port: int) -> int | None:
        raise Unsupported(f"Port {port} is in the controller's pod. Forward it with kubectl, or run a command=.")

    def stop(self) -> None:
        self._end(by_force=False)

    def kill(self) -> None:
        self._end(by_force=True)

    def withdraw(self) -> None:
        pass

    def tail(self) -> str:
        return self._watcher.tail() if self._watcher else ""

    def _end(self, *, by_force: bool) -> None:
        watcher = self._watcher
        if not (self._is_up and watcher):
            return
        self._is_up, watcher.is_asked_to_end = False, True
        try:
            if self._cluster.recorder.timeline.breakdown:
                return
            # Frozen, it can't act on the SIGTERM that scaling brings. Killed first, it might be restarted.
            for pod in self._pods() if by_force else []:
                self._pod_host.signal_pod(pod.uid, "STOP")
            loop.run(self._hold_down())
            self._await(self._is_scaled_down, "was not scaled down")
            for pod in self._pods() if by_force else []:
                self._pod_host.signal_pod(pod.uid, "KILL")
            # A pod that is being deleted reaches a last phase only when none of its containers runs.
            self._await(lambda: all(has_ended(pod.object) for pod in self._pods()), "did not stop")
        finally:
            loop.run(watcher.close())
        for pod in self._pods():  # or it would hold up the next one
            self._cluster.api.delete(pod.path, pod.uid, gracePeriodSeconds=0)

    def _is_scaled_down(self) -> bool:
        """Whether no pod is wanted, or on its way."""
        path, selector = REPLICA_SETS.path(self._namespace), f"{deployment.MARK}={self._mark}"
        owner = self._cluster.api.find(self._path)
        for each in [*filter(None, [owner]), *self._cluster.api.call("GET", path, labelSelector=selector)["items"]]:
            if each["spec"]["replicas"] or each["status"].get("observedGeneration") != each["metadata"]["generation"]:
                return False
        self._cluster.recorder.catch_up(PODS, self._namespace)
        return True

    def _pods(self) -> list[Version]:
        pods = self._cluster.recorder.timeline.live(PODS)
        return [
            pod for pod in pods if (pod.namespace, pod.labels.get(deployment.MARK)) == (self._namespace, self._mark)
        ]

    async def _hold_down(self) -> None:
        with contextlib.suppress(ApiError):  # a test may have deleted the Deployment
            await self._scale(0)

    async def _scale(self, replicas: int) -> None:
        await self._cluster.api.request("PATCH", f"{self._path}/scale", {"spec": {"replicas": replicas}})

    def _await(self, ready: Callable[[], bool], failure: str) -> None:
        if not self._cluster.recorder.timeline.wait(ready, PATIENCE, checked=False):
            raise HarnessError(f"The controller's Deployment {failure} within {PATIENCE} s.")


def _is_ready(pod: Version) -> bool:
    conditions = pod.object["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def obstacle(cluster: RunningCluster, program: Program) -> str | None:
    """Why a program's image can't run in its Deployment, if it can't."""
    if not program.deployment:
        return "its manifests have no Deployment to run the image in"
    if program.namespace != namespace_of(program.deployment.object):
        return f"a pod cannot use a ServiceAccount from another namespace, {program.namespace}"
    disabled = {name.removesuffix("-controller") for name in cluster.config.disable_controllers}
    if needed := disabled & {"deployment", "replicaset"}:
        return f"ClusterConfig turns off the {min(needed)} controller, which would have to start it"
    return None
