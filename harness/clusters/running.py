"""A running cluster of any kind, with its recorder and nodes. An xdist worker keeps one from test to test."""

import asyncio
import functools
import json
import uuid
from collections import defaultdict
from pathlib import Path

from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES, NODES, Resource
from harness.api.schemas import Schemas
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Backend, Settings
from harness.errors import Breakdown
from harness.host import loop, tools
from harness.host.ledger import Ledger
from harness.host.waiting import wait_until
from harness.network.network import Network
from harness.timeline.entries import HARNESS, Version
from harness.timeline.recorder import PATIENCE, Recorder
from harness.timeline.writes import client_of

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap", namespaced=True)
_COLLECTOR_NAMES = {"garbagecollector", "garbage-collector-controller"}


class RunningCluster:
    is_disposable = True  # all that is on it is the harness's to watch and delete; see ExistingCluster for the rest
    _recorder_type = Recorder

    def __init__(self, settings: Settings, config: ClusterConfig, ledger: Ledger, backend: Backend) -> None:
        """Starts the cluster. The caller closes the backend and the ledger, also if this fails."""
        self.settings, self.config, self.ledger, self.backend = settings, config, ledger, backend
        self.recorder = self._recorder_type(backend.api)
        self.api = client_of(HARNESS, self.recorder)
        self.schemas = Schemas(self.api)
        self.created: set[str] = set()  # UIDs of what the harness made, and so may change or delete
        self.applied_client_side: set[str] = set()  # paths
        memory = ledger.inherited.get("site", {})
        self.has_run_a_controller: bool = memory.get("has_run_a_controller", False)
        self._known_kinds: set[str] | None = set(memory["known_kinds"]) if "known_kinds" in memory else None
        self._collector_is_up: bool = memory.get("collector_is_up", False)
        try:
            backend.start(self.recorder.break_down)
            self.recorder.discover()
            self.nodes = backend.start_nodes(self.recorder)
            self.network = Network(
                self.recorder, self.nodes, ledger, backend.authority, settings.root, is_shared=not self.is_disposable
            )
            self._meet_nodes()
        except BaseException:
            self.recorder.close()
            raise

    @functools.cached_property
    def version(self) -> str:
        return str(self.api.call("GET", "/version")["gitVersion"]).removeprefix("v")

    def tool(self, name: str) -> Path:
        return tools.find(name, self.settings.kubernetes)

    def close(self) -> None:
        self.network.close()
        self.nodes.close()
        self.recorder.close()

    def memory(self) -> Object:
        """What the next run must know of a kept cluster's control plane."""
        kinds = {} if self._known_kinds is None else {"known_kinds": sorted(self._known_kinds)}
        return {"has_run_a_controller": self.has_run_a_controller, "collector_is_up": self._collector_is_up, **kinds}

    def enter(self, namespace: str) -> None:
        """Called when a test has its namespace."""

    def claimed(self) -> set[str]:
        """UIDs of what the run has made, that the timeline may not show."""
        return set()

    def catch_up(self) -> None:
        self.recorder.catch_up_on_everything()

    def require_unguarded(self, what: str, cure: str = "") -> None:
        """Raise Unsupported if a client whose writes the harness doesn't guard must not be used here."""

    def unforceable(self, version: Version) -> list[str]:
        """The finalizers that a clean-up must leave on an object."""
        return []

    def is_kubernetes_turn(self, version: Version) -> bool:
        """Whether a clean-up has done its part for an object that is still there."""
        return False

    def list_ours(self, resource: Resource, namespaces: set[str]) -> list[Object]:
        """All of a kind that the run may have made. It made them in these namespaces, if the kind has any."""
        items: list[Object] = self.api.call("GET", resource.path())["items"]
        return items

    def may_change(self, version: Version) -> bool:
        return True

    def finish_namespaces(self, namespaces: list[Version]) -> None:
        """Empty terminating namespaces and let them go. The caller has caught up, and looks for what stays.

        The namespace controller would wait five seconds first, in which the next test could not use the name, and
        then make a hundred requests for each.
        """
        timeline = self.recorder.timeline
        names = {each.name for each in namespaces}
        contents: dict[str, list[Version]] = defaultdict(list)  # by the path of their collection
        for each in timeline.live():
            if each.namespace in names:
                contents[each.resource.path(each.namespace)].append(each)
        # To delete a collection, the server first lists it from etcd.
        paths = [members[0].path if len(members) == 1 else path for path, members in contents.items()]

        async def finalize(namespace: Version) -> None:
            content = (timeline.find(namespace.uid, NAMESPACES) or namespace).object
            if "deletionTimestamp" in content["metadata"]:
                content["spec"]["finalizers"] = content["metadata"]["finalizers"] = []
                await self.api.exchange("PUT", f"{namespace.path}/finalize", content)

        async def finish() -> None:
            await asyncio.gather(*(self.api.exchange("DELETE", path) for path in paths), return_exceptions=True)
            await asyncio.gather(*map(finalize, namespaces), return_exceptions=True)

        loop.run(finish())

    def await_kinds_gone(self, names: set[str]) -> None:
        """Discovery and the watches learn late that a CRD has gone, and would take a namesake for it."""

        def are_gone() -> bool:
            self.recorder.discover()
            served = {each.name for each in self.recorder.discovery.served}
            return not any(name in served or self.recorder.is_watching(name) for name in names)

        if names and not wait_until(are_gone, PATIENCE):
            raise Breakdown(f"The server still serves {', '.join(sorted(names))}, whose CRDs were deleted.")

    def serves_versions_of(self, crd: Object) -> bool:
        """Discovery learns late that a CRD has come or changed, and no event tells when it has."""
        name = crd["metadata"]["name"]
        wanted = {version["name"] for version in crd["spec"]["versions"] if version.get("served")}

        def in_discovery() -> bool:
            return wanted == {each.version for each in self.recorder.discovery.served if each.name == name}

        if not in_discovery():
            self.recorder.discover()
        return in_discovery()

    def leftovers(self, spared: set[str]) -> list[Version]:
        """What a clean-up may delete."""
        return [each for each in self.recorder.timeline.live() if each.uid not in spared]

    def learn_kinds(self) -> None:
        """Tell the control plane of new CRDs, which it would otherwise take 30 s to notice."""
        self.recorder.catch_up(CRDS)
        kinds = {
            json.dumps([crd.uid, [version["name"] for version in crd.object["spec"]["versions"]]])
            for crd in self.recorder.timeline.live(CRDS)
        }
        if self._known_kinds is None or not kinds <= self._known_kinds:
            self._known_kinds, self._collector_is_up = kinds, False
            if self.backend.learn_kinds(admission_is_stale=self.has_run_a_controller):
                self.recorder.relist()

    def ready(self) -> None:
        """Return once the built-in controllers are at work. Put off until needed, so that CRDs can come first."""
        if self._known_kinds is None:
            self.learn_kinds()
        if not self._collector_is_up and not _COLLECTOR_NAMES & set(self.config.disable_controllers):
            self._await_collector()
        self._collector_is_up = True

    def _meet_nodes(self) -> None:
        self.recorder.catch_up(NODES)

    def _await_collector(self) -> None:
        """It removes an orphan only once it has read every kind, which no health check tells."""
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": str(uuid.uuid4())}
        orphan = {"metadata": {"generateName": "kube-harness-probe-", "ownerReferences": [owner]}}
        uid = self.api.call("POST", CONFIG_MAPS.path("kube-system"), orphan)["metadata"]["uid"]
        timeline = self.recorder.timeline

        def is_collected() -> bool:
            timeline.check_cluster()
            # The collector may be so quick that the watch begins after it.
            self.recorder.catch_up(CONFIG_MAPS, "kube-system")
            version = timeline.find(uid, CONFIG_MAPS)
            return version is None or version.deleted

        if not timeline.wait(is_collected, PATIENCE, checked=False):
            raise Breakdown(f"The cluster's garbage collector did not start within {PATIENCE} s.")
