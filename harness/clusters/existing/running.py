"""A running cluster that is not ours. Where a disposable one takes all as its own, this takes what it made."""

import uuid

from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES, Resource
from harness.clusters.existing.guarded_api import GuardedApi
from harness.clusters.existing.inventory import RUN_LABEL, unforceable
from harness.clusters.running import CONFIG_MAPS, RunningCluster
from harness.errors import HarnessError, Unsupported
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE
from harness.timeline.scoped_recorder import ScopedRecorder
from harness.timeline.selection import Selection

__tracebackhide__ = True

_COLLECTOR_PATIENCE = 120


class ExistingCluster(RunningCluster):
    is_disposable = False
    api: GuardedApi
    recorder: ScopedRecorder
    _recorder_type = ScopedRecorder
    _closing: frozenset[str] = frozenset()  # UIDs and names of the namespaces that were told to go
    _collected_kinds: frozenset[str] = frozenset()

    def enter(self, namespace: str) -> None:
        self.recorder.home = namespace
        self.recorder.watch_home()

    def claimed(self) -> set[str]:
        return set(self.api.made)

    def leftovers(self, spared: set[str]) -> list[Version]:
        kinds = {(each.root, each.plural): each for each in self.recorder.discovery.served if "watch" in each.verbs}
        self.recorder.catch_up_on(
            Selection(kinds[target.root, target.plural], "", target.name)
            for uid, target in list(self.api.made.items())
            if uid not in spared and not target.namespace and (target.root, target.plural) in kinds
        )
        seen = super().leftovers(spared)
        # What is left to Kubernetes may have a real disk behind it, and gets all the time that it takes.
        closing = self._closing
        return [
            each
            for each in seen
            if self.may_change(each)
            and each.uid not in closing
            and each.namespace not in closing
            and not self.is_kubernetes_turn(each)
        ]

    def require_unguarded(self, what: str, cure: str = "") -> None:
        raise Unsupported(
            f"On an existing cluster, the harness could neither guard nor undo what {what} does. "
            f"Use {cure + ', or ' if cure else ''}--harness-cluster=embedded or kind."
        )

    def unforceable(self, version: Version) -> list[str]:
        return unforceable(version.object)

    def is_kubernetes_turn(self, version: Version) -> bool:
        """A load balancer or a disk is given all the time that it takes."""
        is_only_theirs = self.unforceable(version) == version.object["metadata"].get("finalizers")
        return version.resource != CRDS and version.is_going and is_only_theirs

    def list_ours(self, resource: Resource, namespaces: set[str]) -> list[Object]:
        """The cluster may have any number of others. What is in a namespace of the run's own has no label."""
        items = []
        for namespace in namespaces if resource.namespaced else {""}:
            selector = {} if namespace in self.api.namespaces else {"labelSelector": RUN_LABEL}
            items += self.api.call("GET", resource.path(namespace), **selector)["items"]
        return items

    def may_change(self, version: Version) -> bool:
        return version.uid in self.api.made or version.namespace in self.api.namespaces

    def finish_namespaces(self, namespaces: list[Version]) -> None:
        """That is the cluster's own job. Only a name that the next test may want is waited for."""
        timeline = self.recorder.timeline
        self._closing |= {each.uid for each in namespaces} | {each.name for each in namespaces}
        named = [each for each in namespaces if each.name != self.recorder.home]

        def are_gone() -> bool:
            return not {each.uid for each in named} & {each.uid for each in timeline.live(NAMESPACES)}

        if timeline.wait(are_gone, PATIENCE, checked=False):
            self._closing -= {each.name for each in named}

    def await_kinds_gone(self, names: set[str]) -> None:
        """Its watches end with the test."""

    def learn_kinds(self) -> None:
        self.recorder.watch_home()

    def ready(self) -> None:
        """The control plane can't be told of new CRDs, so wait until its collector has met them by itself.

        Until then it can't look up owners of those kinds, and leaves their orphans alone.
        """
        recorder = self.recorder
        crds = [each for each in recorder.timeline.live(CRDS) if each.uid in self.api.made]
        names = {each.name for each in crds if each.uid not in self._collected_kinds}
        kinds = [each for each in recorder.discovery.preferred() if each.name in names]
        if not (kinds and recorder.home):
            return
        owners = [
            {"apiVersion": each.api_version, "kind": each.kind, "name": "nobody", "uid": str(uuid.uuid4())}
            for each in kinds
        ]
        orphan = {"metadata": {"generateName": "kube-harness-probe-", "ownerReferences": owners}}
        with recorder.timeline.step("wait for the garbage collector to meet the new kinds"):
            uid = self.api.call("POST", CONFIG_MAPS.path(recorder.home), orphan)["metadata"]["uid"]

            def is_collected() -> bool:
                version = recorder.timeline.find(uid, CONFIG_MAPS)
                return bool(version and version.deleted)

            if not recorder.timeline.wait(is_collected, _COLLECTOR_PATIENCE):
                raise HarnessError(
                    f"The cluster's garbage collector did not meet {', '.join(sorted(names))} within "
                    f"{_COLLECTOR_PATIENCE} s. Look for a broken API with `kubectl get apiservices`."
                )
        self._collected_kinds |= {each.uid for each in crds}

    def _meet_nodes(self) -> None:
        """They are watched only if a test asks for them."""
