"""A recorder for a cluster of any size. It watches the test's namespace, and beyond that only what is asked for.

Those watches end with the test, so what a test costs doesn't depend on what else the cluster holds.
"""

from collections.abc import Iterable

from harness.api.client import Api, Object
from harness.api.discovery import CRDS, Resource
from harness.errors import Unsupported
from harness.host import loop
from harness.timeline.entries import Request, Version
from harness.timeline.recorder import Recorder
from harness.timeline.scope import Scope
from harness.timeline.selection import Selection
from harness.timeline.timeline import Timeline

__tracebackhide__ = True

# A cluster may have hundreds of custom kinds, so those are watched only if the run applied their CRDs.
_BUILT_IN_GROUPS = {"", "apps", "batch", "autoscaling", "policy"} | {
    f"{name}.k8s.io" for name in ("coordination", "discovery", "networking", "rbac.authorization")
}


class ScopedRecorder(Recorder):
    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.home = ""  # the test's namespace
        self._applied_crds: set[str] = set()

    def watch_home(self) -> None:
        """Return once each built-in or applied kind is watched in the test's namespace."""
        custom = self._applied_crds & {crd.name for crd in self.timeline.live(CRDS)}
        kinds = [each for each in self.watchable() if each.group in _BUILT_IN_GROUPS or each.name in custom]
        selections = [Selection(each, self.home) for each in kinds if each.namespaced and self.home]
        for selection in selections:
            loop.call(self._watch, selection)
        for selection in selections:
            self._await(selection, lambda: True)

    def prepare(self, resource: Resource, namespace: str, name: str) -> None:
        if resource == CRDS:
            self._applied_crds.add(name)
        if name or namespace == self.home != "":
            self.reach(resource, 0, namespace, name)

    def catch_up_on(self, objects: Iterable[Selection]) -> None:
        for selection in {each._replace(name="") if each.namespace == self.home != "" else each for each in objects}:
            self.catch_up(*selection)

    def reach_writes(self, resource: Resource) -> None:
        """Other people's namespaces are left out, unless it has created something there."""
        for each in self._writes(resource):
            if each.namespace in ("", self.home) or each.code == 201:
                self.reach(resource, each.revision, each.namespace, each.name)

    def _watch_for(self, wanted: Selection) -> Selection:
        resource, namespace, name = wanted
        if resource.namespaced and not namespace:
            raise Unsupported(
                f"That would read the {resource.plural} of every namespace, which is never done on an existing "
                "cluster. Use --harness-cluster=embedded or kind."
            )
        wide = Selection(resource, namespace if resource.namespaced else "")
        return wide if wide in self._watched or wide.namespace == self.home != "" else wide._replace(name=name)

    def _watch(self, selection: Selection) -> None:
        if selection in self._watched:
            return
        # Two watches on one object would tell of its versions twice, and out of order.
        narrower = [each for each in self._watched if not selection.name and each._replace(name="") == selection]
        for each in narrower:
            self._drop(each)
        self._watched[selection] = self.tasks.spawn(self._follow(selection, is_first=not narrower))

    def _replace(self, selection: Selection, items: list[Object], *, gap: bool) -> None:
        if selection not in self._reached:
            uids = (item["metadata"]["uid"] for item in items)
            self.met_late.update(uid for uid in uids if not self.timeline.find(uid, selection.resource))
        super()._replace(selection, items, gap=gap)

    def catch_up_on_everything(self) -> None:
        """Here each reader catches up on what it needs."""

    def _new_scope(self, previous: Timeline) -> Scope:
        return Scope(is_shared=True)

    def _meet_namespace(self, name: str) -> None:
        """It may be somebody else's."""

    def _count(self, revision: int) -> None:
        """Most revisions are other people's, and are never seen."""

    def _carry_over(self) -> list[Version]:
        self.home = ""
        self.met_late.clear()
        for selection in [
            each for each in self._watched if each.resource != CRDS or each.name not in self._applied_crds
        ]:
            self._drop(selection)
        crds = [crd for crd in self.timeline.live(CRDS) if crd.name in self._applied_crds]
        for crd in crds:
            self._watch(Selection(CRDS, "", crd.name))
        return crds

    def _last_written(self, selection: Selection) -> int:
        """A write elsewhere has a revision that this watch would never reach."""
        return max((each.revision for each in self._writes(selection.resource) if selection.holds(each)), default=0)

    def _writes(self, resource: Resource) -> list[Request]:
        writes = (each for each in self.timeline.of(Request) if each.revision and each.group == resource.group)
        return [each for each in writes if each.plural == resource.plural]

    async def _discover(self) -> None:
        await self._refresh_kinds()

    async def _discover_kind(self, crd: str) -> None:
        """Other people's new kinds are no concern of ours."""
