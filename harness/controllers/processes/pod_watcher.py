"""Follows one run of the controller's pod: its log, and how it ends. It lives on the loop."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable

from harness.api.client import ApiError, Object
from harness.api.discovery import PODS
from harness.containers.environment import main_container
from harness.containers.sources import mounted_sources
from harness.controllers.deployment import MARK
from harness.host import loop
from harness.host.processes import LONGEST_LINE, TAIL_LINES, show_tail
from harness.timeline.entries import Version
from harness.timeline.recorder import Recorder

_HOPELESS = {"CreateContainerConfigError", "CreateContainerError", "ErrImagePull", "InvalidImageName"}
_REFRESHED = "kube-harness.invalid/volumes"
_KUBELET_LAG = 0.2  # its own watch must have brought the change by then; if not, its minute comes round
_LOG_PATIENCE = 3  # for the last lines of a container that has ended


class PodWatcher:
    def __init__(
        self, recorder: Recorder, template: Object, mark: str, actor: str, on_death: Callable[[str], None]
    ) -> None:
        self._recorder = recorder
        self._namespace = template["metadata"]["namespace"]
        self._container = main_container(template)["name"]
        self._mounted = {source.path for source in mounted_sources(template)}
        self._mark = mark
        self._actor = actor
        self._on_death = on_death
        self._path = ""
        self.is_asked_to_end = False
        self._earlier = {pod.uid for pod in recorder.timeline.live(PODS)}
        self._uid = ""
        self._last_lines: deque[str] = deque(maxlen=TAIL_LINES)
        self._log: asyncio.Task[None] | None = None
        loop.call(recorder.listeners.append, self._see)

    @property
    def is_following(self) -> bool:
        return self._log is not None

    async def close(self) -> None:
        self._recorder.listeners.remove(self._see)
        await self._finish_log()

    def tail(self) -> str:
        if self._log:
            return show_tail(list(self._last_lines))
        events = (each.object for each in self._recorder.timeline.live() if each.resource.kind == "Event")
        about_it = (each for each in events if each["involvedObject"].get("uid") == self._uid)
        warnings = [each["message"] for each in about_it if each.get("type") == "Warning"]
        return " ".join(["Its pod has not started.", *warnings[-3:]])

    def _see(self, version: Version) -> None:
        if version.namespace != self._namespace:
            return
        if self._path and version.path in self._mounted:
            self._recorder.tasks.spawn(self._refresh_volumes(version))
        if version.labels.get(MARK) != self._mark or version.uid in self._earlier:
            return
        content = version.object
        if version.resource == PODS:
            self._uid = self._uid or version.uid
            if version.uid == self._uid:
                self._path = version.path
                self._see_pod(version, content)
        elif version.resource.kind == "ReplicaSet" and content["spec"]["replicas"]:
            for failure in content["status"].get("conditions", []):
                # The default ServiceAccount comes a moment after its namespace.
                if 'serviceaccount "default" not found' not in failure["message"]:
                    self._die(f"could not start: {failure['message']}.")

    def _see_pod(self, version: Version, pod: Object) -> None:
        for status in _statuses(pod):
            state, is_ours = status["state"], status["name"] == self._container
            ended = state.get("terminated") or status["lastState"].get("terminated")
            if is_ours and not self._log and (ended or "running" in state):
                self._log = self._recorder.tasks.spawn(self._follow(version))
            if ended and is_ours:
                self._die(_obituary(ended))
            elif ended and ended["exitCode"]:
                self._die(f"has a container {status['name']} that {_obituary(ended)}")
            elif state.get("waiting", {}).get("reason") in _HOPELESS:
                self._die(f"could not start: {status['name']}: {state['waiting'].get('message')}.")
        if version.deleted:
            self._die("lost its pod, which was deleted.")

    def _die(self, how: str) -> None:
        async def report() -> None:
            await self._finish_log()
            self._on_death(f"{how} {self.tail()}" if self._log else how)

        if not self.is_asked_to_end:
            self.is_asked_to_end = True
            self._recorder.tasks.spawn(report())

    async def _refresh_volumes(self, source: Version) -> None:
        """A kubelet updates a pod's files once a minute, or when the pod changes."""
        await asyncio.sleep(_KUBELET_LAG)
        with contextlib.suppress(ApiError):
            patch = {"metadata": {"annotations": {_REFRESHED: str(source.revision)}}}
            await self._recorder.api.request("PATCH", self._path, patch)

    async def _follow(self, pod: Version) -> None:
        with contextlib.suppress(ApiError):
            async for raw in self._recorder.api.lines(f"{pod.path}/log", container=self._container, follow="true"):
                line = raw[:LONGEST_LINE].decode(errors="replace")
                self._last_lines.append(line)
                self._recorder.timeline.log(line, self._actor)

    async def _finish_log(self) -> None:
        if self._log:
            await asyncio.wait([self._log], timeout=_LOG_PATIENCE)
            self._log.cancel()


def _statuses(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _obituary(ended: Object) -> str:
    if ended.get("reason") == "OOMKilled":
        return "was killed for passing its memory limit."
    return " ".join(filter(None, [f"exited with status {ended['exitCode']}.", ended.get("message")]))
