"""A release's admission configurations and APIServices, which are in place only while a test has the controller.

With nobody to answer, the first would refuse the next installation and the clean-up after a test, and the second
would keep every namespace from going.
"""

import time
from collections.abc import Collection

from harness.api.client import ApiError, Object
from harness.api.discovery import CRDS
from harness.api.manifests import Document
from harness.clusters.applying import Applied, apply_all
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import ADMISSION, API_SERVICES, callers, client_configs, is_admission
from harness.controllers.install.rendered import DEFAULT_NAMESPACE, Program
from harness.controllers.webhooks.probe import WebhookProbe
from harness.controllers.webhooks.services import ServicePort, key_of
from harness.errors import Unsupported

__tracebackhide__ = True

_KINDS = {each.kind: each for each in (*ADMISSION, CRDS)}
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_NUDGE = "kube-harness.invalid/checked"
_NUDGE_EVERY = 0.5


class Webhooks:
    def __init__(
        self, cluster: RunningCluster, documents: list[Document], ports: list[ServicePort], urls: dict[str, Program]
    ) -> None:
        """`urls` begin those that lead to the release's programs, as `ports` do."""
        self._cluster = cluster
        self._programs = {each.key: each.program for each in ports}
        self._urls = urls
        self._probe = WebhookProbe(cluster)
        self._applied: list[Applied] = []
        self._nudged_at = 0.0
        self._documents: list[Document] = []
        self.other_documents: list[Document] = []
        for document in documents:
            if not self._can_be_served(document):
                continue
            comes_and_goes = is_admission(document.object) or _is_served_api(document.object)
            (self._documents if comes_and_goes else self.other_documents).append(document)
        self.converts = any(_has_webhooks(each.object) for each in self.other_documents)

    def put_in_place(self, into: list[Applied]) -> None:
        if len(self._own()) < len(self._documents):
            self._applied = apply_all(self._cluster, self._documents, DEFAULT_NAMESPACE, into)

    def lift(self) -> None:
        own = self._own()
        self._applied = []
        if own:
            remove(self._cluster, own, patience=0)
        self._probe.await_removal()
        if any(each.resource.kind == API_SERVICES.kind for each in own):
            self._cluster.recorder.discover()

    def obstacle(self, stopped: Collection[Program], into: list[Applied]) -> str:
        """Why the API server can't call the release yet. The programs that are stopped need not answer."""
        configs = self._client_configs()
        for applied in apply_all(self._cluster, self._probe.aim_at(configs), DEFAULT_NAMESPACE, into):
            if applied.uid not in {each.uid for each in self._applied}:
                self._applied.append(applied)
        obstacle = self._probe.obstacle([each for each in configs if self._program_of(each) not in stopped])
        for document in self._documents:
            if _is_served_api(document.object) and self._program_of(document.object["spec"]) not in stopped:
                obstacle = obstacle or self._api_obstacle(document.object)
        return obstacle

    def _own(self) -> list[Applied]:
        return [each for each in self._applied if each.uid in self._cluster.created]

    def _can_be_served(self, document: Document) -> bool:
        """False for an APIService that is to be left out. To leave a webhook out silently would let tests pass."""
        if self._cluster.nodes.runs_images:
            return True
        for caller in callers(document.object):
            if not caller.get("service") or self._program_of(caller):
                continue
            if _is_served_api(document.object):
                return False
            raise Unsupported(
                f"{document.source}: the Service {caller['service'].get('name')} leads to other pods than the "
                "controller's, and simulated nodes run no images. Run their program too, with "
                "Release(command={deployment: [...]}), leave that webhook out with Release(omit=), "
                "or use --harness-cluster=kind."
            )
        return True

    def _program_of(self, caller: Object) -> Program | None:
        if caller.get("service"):
            return self._programs.get(key_of(caller["service"]))
        return self._urls.get("/".join(caller.get("url", "").split("/")[:3]))

    def _client_configs(self) -> list[Object]:
        """As they are stored now, since a controller that issues its own certificate writes its authority there."""
        configs = []
        for document in self._documents + self.other_documents:
            content = document.object
            if _has_webhooks(content):
                stored = self._cluster.api.find(_KINDS[content["kind"]].path(name=content["metadata"].get("name", "-")))
                configs += client_configs(stored) if stored else []
        return [each for each in configs if each.get("service") or self._program_of(each)]

    def _api_obstacle(self, api_service: Object) -> str:
        api, name, spec = self._cluster.api, api_service["metadata"]["name"], api_service["spec"]
        path = API_SERVICES.path(name=name)
        stored = api.find(path)
        if not stored:
            return ""
        try:
            api.call("GET", f"/apis/{spec['group']}/{spec['version']}")
            if self._is_discovered(spec):
                self._cluster.recorder.discover()
                return ""
            cause = "it is not in discovery"
        except ApiError as error:
            conditions = (stored.get("status") or {}).get("conditions") or []
            cause = next((each["message"] for each in conditions if each["status"] != "True"), str(error))
        if time.monotonic() - self._nudged_at > _NUDGE_EVERY:  # the server looks again at a change, or much later
            self._nudged_at = time.monotonic()
            api.call("PATCH", path, {"metadata": {"annotations": {_NUDGE: str(self._nudged_at)}}})
        return f"APIService {name}: {cause}"

    def _is_discovered(self, spec: Object) -> bool:
        for group in self._cluster.api.call("GET", "/apis", media=_DISCOVERY)["items"]:
            for version in group["versions"] if group["metadata"]["name"] == spec["group"] else []:
                if version["version"] == spec["version"]:
                    return bool(version.get("freshness") != "Stale")
        return False


def _is_served_api(content: Object) -> bool:
    return content["kind"] == API_SERVICES.kind and bool(callers(content))


def _has_webhooks(content: Object) -> bool:
    return content["kind"] != API_SERVICES.kind and bool(callers(content))
