"""Runs a controller in its own Deployment. Scaling starts and stops it, so a kubelet never restarts it unasked."""

import contextlib
import dataclasses
from collections.abc import Callable

from harness.api.client import ApiError
from harness.api.discovery import PODS, Resource
from harness.api.manifests import Document
from harness.api.pods import has_ended
from harness.clusters.kind.backend import KindBackend
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import RenderedRelease, namespace_of
from harness.controllers.processes import deployment
from harness.controllers.processes.credentials import kubeconfig_for
from harness.controllers.processes.placeholders import Placeholders
from harness.controllers.processes.pod_environment import main_container
from harness.controllers.processes.pod_watcher import PodWatcher
from harness.errors import HarnessError
from harness.host import loop
from harness.proxy.server import Proxy
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment", namespaced=True)
REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet", namespaced=True)


class ClusterRunner:
    def __init__(self, cluster: RunningCluster, backend: KindBackend, proxy: Proxy, rendered: RenderedRelease) -> None:
        self._cluster, self._backend, self._rendered = cluster, backend, rendered
        assert rendered.deployment
        self._original, image = rendered.deployment, rendered.programs[0].image or ""
        self._namespace = namespace_of(self._original.object)
        self._path = DEPLOYMENTS.path(self._namespace, self._original.object["metadata"]["name"])
        self._container = main_container(self._original.object)["name"]
        way, fill = backend.way_home, Placeholders(str(deployment.KUBECONFIG)).fill
        port = proxy.port(way.listen, backend.authority, way.dial)
        self._url = f"https://{way.dial}:{port}"
        env = {"PYTHONUNBUFFERED": "1"} | {name: fill(value) for name, value in rendered.release.env.items()}
        self._rigged = deployment.rigged(rendered, backend.load_image(image), way.dial, port, env)
        self._watcher: PodWatcher | None = None
        self._is_up = False

    def documents(self) -> list[Document]:
        rigged = dataclasses.replace(self._original, object=self._rigged)
        documents = [rigged if each is self._original else each for each in self._rendered.documents]
        if deployment.wants_kubeconfig(self._rendered):  # filled at the start, once its ServiceAccount exists
            meta = {"name": deployment.SECRET, "namespace": self._namespace}
            documents.append(Document({"apiVersion": "v1", "kind": "Secret", "metadata": meta}, "{kubeconfig}"))
        return documents

    def start(self, on_death: Callable[[str], None]) -> None:
        self.kill()  # what is left of a run that ended by itself

        def died(how: str) -> None:
            self._cluster.recorder.tasks.spawn(self._hold_down())
            on_death(how)

        self._cluster.ready()
        if deployment.wants_kubeconfig(self._rendered):
            data = {deployment.KUBECONFIG.name: kubeconfig_for(self._cluster, self._rendered, self._url)}
            path = f"/api/v1/namespaces/{self._namespace}/secrets/{deployment.SECRET}"
            self._cluster.api.call("PATCH", path, {"stringData": data})
        self._watcher = PodWatcher(self._cluster.recorder, self._container, died)
        self._is_up = True
        loop.run(self._scale(1))

    def await_ready(self) -> None:
        """The kubelet reports a second late, and until then there is no log."""
        watcher, timeline = self._watcher, self._cluster.recorder.timeline
        assert watcher
        if not timeline.wait(lambda: watcher.is_following or not self._is_up, PATIENCE, poll=0.05):
            raise HarnessError(f"The controller's pod was not reported running within {PATIENCE} s. {self.tail()}")

    def stop(self) -> None:
        self._end(by_force=False)

    def kill(self) -> None:
        self._end(by_force=True)

    def tail(self) -> str:
        return self._watcher.tail() if self._watcher else ""

    def _end(self, *, by_force: bool) -> None:
        watcher, machines = self._watcher, self._backend.machines
        if not (self._is_up and watcher):
            return
        self._is_up, watcher.is_asked_to_end = False, True
        try:
            if self._cluster.recorder.timeline.breakdown:
                return
            # Frozen, it can't act on the SIGTERM that scaling brings. Killed first, it might be restarted.
            for pod in self._pods() if by_force else []:
                machines.signal_pod(machines.control_plane, pod.uid, "STOP")
            loop.run(self._hold_down())
            self._await(self._is_scaled_down, "was not scaled down")
            for pod in self._pods() if by_force else []:
                machines.signal_pod(machines.control_plane, pod.uid, "KILL")
            # A pod that is being deleted reaches a last phase only when none of its containers runs.
            self._await(lambda: all(has_ended(pod.object) for pod in self._pods()), "did not stop")
        finally:
            loop.run(watcher.close())
        for pod in self._pods():  # or it would hold up the next one
            self._cluster.api.delete(pod.path, pod.uid, gracePeriodSeconds=0)

    def _is_scaled_down(self) -> bool:
        """Whether no pod is wanted, or on its way."""
        path, selector = REPLICA_SETS.path(self._namespace), deployment.MARK
        owner = self._cluster.api.find(self._path)
        for each in [*filter(None, [owner]), *self._cluster.api.call("GET", path, labelSelector=selector)["items"]]:
            if each["spec"]["replicas"] or each["status"].get("observedGeneration") != each["metadata"]["generation"]:
                return False
        self._cluster.recorder.catch_up(PODS, self._namespace)
        return True

    def _pods(self) -> list[Version]:
        return [pod for pod in self._cluster.recorder.timeline.live(PODS) if deployment.MARK in pod.labels]

    async def _hold_down(self) -> None:
        with contextlib.suppress(ApiError):  # a test may have deleted the Deployment
            await self._scale(0)

    async def _scale(self, replicas: int) -> None:
        await self._cluster.api.request("PATCH", f"{self._path}/scale", {"spec": {"replicas": replicas}})

    def _await(self, ready: Callable[[], bool], failure: str) -> None:
        if not self._cluster.recorder.timeline.wait(ready, PATIENCE, checked=False):
            raise HarnessError(f"The controller's Deployment {failure} within {PATIENCE} s.")


def obstacle(cluster: RunningCluster, rendered: RenderedRelease) -> str | None:
    """Why the release's image can't run in its Deployment, if it can't."""
    if not rendered.deployment:
        return "its manifests have no Deployment to run the image in"
    if rendered.namespace != namespace_of(rendered.deployment.object):
        return f"a pod cannot use a ServiceAccount from another namespace, {rendered.namespace}"
    disabled = {name.removesuffix("-controller") for name in cluster.config.disable_controllers}
    if needed := disabled & {"deployment", "replicaset"}:
        return f"ClusterConfig turns off the {min(needed)} controller, which would have to start it"
    return None
