"""The objects of the one release that a cluster has at a time: installed, upgraded or removed."""

import json

from harness.api.client import Object
from harness.api.discovery import CRDS, NAMESPACES
from harness.api.manifests import Document
from harness.clusters import cert_manager, installing
from harness.clusters.applying import Applied
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.controllers.install.release import Release
from harness.controllers.install.rendered import RenderedRelease
from harness.errors import HarnessError
from harness.rendering.charts import Hook, annotation
from harness.rendering.renderer import DEFAULT_NAMESPACE, HelmRelease, Renderer, kinds_defined_by

__tracebackhide__ = True


class Installation:
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster
        self.objects: list[Applied] = []
        self.renderings: dict[tuple[Release, tuple[HelmRelease, ...]], RenderedRelease] = {}
        self._prunable: set[str] = set()  # UIDs of what goes if an upgrade no longer lists it
        self._post_hooks: list[Document] = []
        self._is_upgrade = False

    def read(self, release: Release, upgrade_of: RenderedRelease | None = None) -> RenderedRelease:
        """Equal releases give the same object, unless a chart is rendered as an upgrade for one of them."""
        if not isinstance(release, Release):
            raise HarnessError(f"Expected a harness.Release, but got {release!r}.")
        renderer = self._renderer(release, upgrade_of)
        upgrading: tuple[HelmRelease, ...] = ()
        if upgrade_of:
            earlier = _helm_releases(self._renderer(upgrade_of.release, None), upgrade_of.release)
            upgrading = tuple(each for each in _helm_releases(renderer, release) if each in earlier)
        if (release, upgrading) not in self.renderings:
            documents = renderer.read(release.manifests, _namespace(release), release.omit, upgrading)
            documents = cert_manager.stand_in(self._cluster, documents)
            self.renderings[release, upgrading] = RenderedRelease.of(release, documents)
        return self.renderings[release, upgrading]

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

    def finish(self) -> None:
        """Run the charts' post hooks, once the controller is up, as `helm --wait` does."""
        hooks, self._post_hooks = self._post_hooks, []
        self._install(hooks)

    def _remove_misleading_crds(self, documents: list[Document]) -> None:
        """New kinds cost a restart of the server, so an earlier release's CRDs stay unless this one would notice."""
        own = [each for each in self.objects if each.resource == CRDS and each.uid in self._cluster.created]
        stored = [(each, self._cluster.api.find(each.path)) for each in own] if documents else []
        misleading = [each for each, crd in stored if crd and _misleads(crd, documents)]
        if misleading:
            self._remove(misleading)
            self._cluster.await_kinds_gone({each.name for each in misleading})

    def _renderer(self, release: Release, upgrade_of: RenderedRelease | None) -> Renderer:
        """CRDs outlast the release that brought them, and a chart must not see those of an earlier test."""
        left_over = {each.name for each in self.objects if each.resource == CRDS}
        served = [each for each in self._cluster.recorder.discovery.served if each.name not in left_over]
        served += kinds_defined_by(upgrade_of.documents if upgrade_of else [])
        return installing.renderer_for(self._cluster, self._cluster.settings.root / release.root, served)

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


def _helm_releases(renderer: Renderer, release: Release) -> list[HelmRelease]:
    return renderer.helm_releases(release.manifests, _namespace(release))
