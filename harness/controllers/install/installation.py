"""The objects of the one release that a cluster has at a time: installed, upgraded or removed."""

import dataclasses
import json

from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES, NODES
from harness.api.manifests import Document
from harness.clusters import cert_manager, installing
from harness.clusters.applying import Applied
from harness.clusters.removal import forget_stored_versions, remove
from harness.clusters.running import RunningCluster
from harness.controllers.install.release import Release
from harness.controllers.install.rendered import RenderedRelease
from harness.errors import HarnessError
from harness.rendering.charts import Hook, annotation
from harness.rendering.cluster_view import Lookups
from harness.rendering.renderer import DEFAULT_NAMESPACE, HelmRelease, Renderer, kinds_defined_by
from harness.rendering.sources import Helm
from harness.timeline.entries import TEST

__tracebackhide__ = True

# A release and, if it comes as an upgrade, the revisions of its charts.
_Occasion = tuple[Release, tuple[tuple[HelmRelease, int], ...] | None]


class Installation:
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster
        self.objects: list[Applied] = []
        self.renderings: dict[_Occasion, RenderedRelease] = {}
        self.first_uids: set[str] = set()  # of what the cluster had before its first test
        self._lookups: dict[_Occasion, Lookups] = {}
        self._prunable: set[str] = set()  # UIDs of what goes if an upgrade no longer lists it
        self._post_hooks: list[Document] = []
        self._is_upgrade = False

    def read(self, release: Release, upgrade_of: RenderedRelease | None = None) -> RenderedRelease:
        """Equal releases give the same object, unless a chart's `lookup` would now find something else.

        An upgrade never gives the object that an installation does, since it leaves traces on the cluster.
        """
        if not isinstance(release, Release):
            raise HarnessError(f"Expected a harness.Release, but got {release!r}.")
        revisions = self._revisions(release, upgrade_of) if upgrade_of else {}
        occasion = release, tuple(revisions.items()) if upgrade_of else None
        earlier = self._lookups.get(occasion)
        if earlier and (not earlier.answers or self._new_lookups(release, upgrade_of).agree_with(earlier)):
            return self.renderings[occasion]
        lookups = self._new_lookups(release, upgrade_of)
        renderer = dataclasses.replace(self._renderer(release, upgrade_of), lookups=lookups)
        documents = renderer.read(release.manifests, _namespace(release), release.omit, revisions)
        documents = cert_manager.stand_in(self._cluster, documents)
        self.renderings[occasion] = RenderedRelease.of(release, documents, revisions)
        self._lookups[occasion] = lookups
        return self.renderings[occasion]

    def apply(self, documents: list[Document], *, is_upgrade: bool = False) -> None:
        """Put these in place of the objects that are there. Post hooks wait for `finish`."""
        self._post_hooks = [each for each in documents if installing.is_post_hook(each)]
        self._is_upgrade = is_upgrade
        if not is_upgrade:
            # Applied over another test's release, this one could be refused for changing what is immutable.
            self._remove([each for each in self.objects if each.resource not in (CRDS, NAMESPACES)])
            self._prunable.clear()
            self._remove_misleading_crds(documents)
        wanted = self._install([each for each in documents if not installing.is_post_hook(each)])
        if is_upgrade:
            in_use = installing.namespaces_used_by(documents)
            wanted |= {each.uid for each in self.objects if each.resource == NAMESPACES and each.name in in_use}
            self._remove([each for each in self.objects if each.uid in self._prunable - wanted])
        else:
            for each in self.objects:
                if each.resource == CRDS and (self._cluster.is_disposable or each.uid in self._cluster.created):
                    forget_stored_versions(self._cluster, each.path)

    def finish(self) -> None:
        """Run the charts' post hooks, once the controller is up, as `helm --wait` does."""
        hooks, self._post_hooks = self._post_hooks, []
        self._install(hooks)

    def _remove_misleading_crds(self, documents: list[Document]) -> None:
        """New kinds cost a restart of the server, so an earlier release's CRDs stay unless this one would notice."""
        stored = [(each, self._cluster.api.find(each.path)) for each in self._own_crds()] if documents else []
        misleading = [each for each, crd in stored if crd and _misleads(crd, documents)]
        if misleading:
            self._remove(misleading)
            self._cluster.await_kinds_gone({each.name for each in misleading})

    def _revisions(self, release: Release, old: RenderedRelease) -> dict[HelmRelease, int]:
        """Those of the charts that both releases have."""
        earlier, charts = (
            self._renderer(each, old).helm_releases(each.manifests, _namespace(each)) for each in (old.release, release)
        )
        return {chart: old.revisions.get(chart, 1) + 1 for chart in charts if chart in earlier}

    def _renderer(self, release: Release, upgrade_of: RenderedRelease | None) -> Renderer:
        """CRDs outlast the release or the controller that made them, and a chart must not see an earlier test's."""
        cluster, timeline = self._cluster, self._cluster.recorder.timeline
        renderer = installing.renderer_for(cluster, cluster.settings.root / release.root)
        left_over = {each.name for each in self._own_crds()}
        for crd in timeline.live(CRDS) if cluster.is_disposable and not upgrade_of else []:
            if crd.uid not in self.first_uids and timeline.provenance.creator(crd.uid) != TEST:
                left_over.add(crd.name)
        served = [each for each in renderer.served if each.name not in left_over]
        served += kinds_defined_by(upgrade_of.documents if upgrade_of else [])
        return dataclasses.replace(renderer, served=served)

    def _new_lookups(self, release: Release, upgrade_of: RenderedRelease | None) -> Lookups:
        """An upgrade finds all that is there. An installation finds nothing that an earlier one has left."""
        cluster, hidden = self._cluster, set()
        if not upgrade_of and any(isinstance(each, Helm) for each in release.manifests):
            cluster.catch_up()
            hidden = {each.uid for each in self.objects if each.uid in cluster.created}
            for version in cluster.leftovers(self.first_uids):
                is_the_tests = cluster.recorder.timeline.provenance.creator(version.uid) == TEST
                if not is_the_tests and version.resource != NODES:
                    hidden.add(version.uid)
        return Lookups(cluster.api, hidden)

    def _own_crds(self) -> list[Applied]:
        return [each for each in self.objects if each.resource == CRDS and each.uid in self._cluster.created]

    def _install(self, documents: list[Document]) -> set[str]:
        """Returns the objects' UIDs."""
        results = installing.install(self._cluster, documents, self.objects, is_upgrade=self._is_upgrade)
        for document, applied in zip(documents, results, strict=True):
            is_kept = annotation(document, "helm.sh/resource-policy") == "keep"
            if is_kept or isinstance(document, Hook) or applied.resource == CRDS:
                self._prunable.discard(applied.uid)
            else:
                self._prunable.add(applied.uid)
        self.objects[:] = {each.uid: each for each in self.objects}.values()
        return {each.uid for each in results}

    def _remove(self, objects: list[Applied]) -> None:
        """What was there before the release, such as a prerequisite that it lists too, is only forgotten."""
        self.objects[:] = [each for each in self.objects if each not in objects]
        remove(self._cluster, [each for each in reversed(objects) if each.uid in self._cluster.created], patience=0)


def _misleads(crd: Object, documents: list[Document]) -> bool:
    """Whether it can't be changed into the release's own, or would stand in for one that the release lacks."""
    for document in documents:
        content = document.object
        if content["kind"] == CRDS.kind and content["metadata"].get("name") == crd["metadata"]["name"]:
            versions = {each.version for each in kinds_defined_by([document])}
            has_same_scope = (content.get("spec") or {}).get("scope") == crd["spec"]["scope"]
            return not (has_same_scope and versions >= set(crd["status"].get("storedVersions") or []))
    group = json.dumps(crd["spec"]["group"])
    return any(group in json.dumps(each.object) for each in documents)  # as in a role, a webhook or another CRD


def _namespace(release: Release) -> str:
    return release.namespace or DEFAULT_NAMESPACE
