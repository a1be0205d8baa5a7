"""A running cluster that is not ours. Where a disposable one takes all as its own, this takes what it made."""

import uuid

from harness.api.discovery import CRDS
from harness.clusters.existing.guarded_api import GuardedApi
from harness.clusters.running import CONFIG_MAPS, RunningCluster
from harness.errors import HarnessError
from harness.timeline.entries import Version
from harness.timeline.scoped_recorder import ScopedRecorder
from harness.timeline.selection import Selection

__tracebackhide__ = True

_COLLECTOR_PATIENCE = 120


class ExistingCluster(RunningCluster):
    is_disposable = False
    api: GuardedApi
    recorder: ScopedRecorder
    _recorder_type = ScopedRecorder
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
        return [each for each in seen if each.uid in self.api.made or each.namespace in self.api.namespaces]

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
