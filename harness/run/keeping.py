"""`--harness-keep`: a later run gets the cluster only in the state that a new one would be in.

The record holds a digest of each object that the new cluster had. Anything added since is removed. If one of
those objects has changed or gone, the cluster is replaced. Of a release, only CRDs and namespaces stay, which
are slow to make again, and only for a release that still has them just so.
"""

import dataclasses
import hashlib
import importlib.metadata
import json
import os
import time

from harness.api.client import Object
from harness.api.discovery import CRDS, EVENTS, NAMESPACES, NODES
from harness.api.manifests import Document
from harness.clusters.config import ClusterConfig
from harness.clusters.protocol import Settings
from harness.clusters.removal import remove
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import RenderedRelease
from harness.controllers.supervisor import Supervisor
from harness.errors import HarnessError
from harness.run.pristine import USUAL_NAMESPACES, is_the_control_planes, substance
from harness.timeline.entries import Version

__tracebackhide__ = True

_SURROUNDINGS = ("KUBE_HARNESS_TOOLS", "KIND_EXPERIMENTAL_PROVIDER", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST")
_LASTING_OWNERS = ("Namespace", "CustomResourceDefinition", "ClusterRole")  # these may stay, and their children too


def key(settings: Settings, config: ClusterConfig) -> str:
    """Equal for the runs that may share a cluster, one after the other."""
    kind_config = settings.kind_config
    return _digest(
        importlib.metadata.version("kube-harness"),
        [settings.cluster, settings.kubernetes, settings.node_image],
        kind_config.read_text(errors="replace") if kind_config and kind_config.is_file() else None,
        dataclasses.asdict(config),
        [os.environ.get(name) for name in _SURROUNDINGS],
    )


class Keeper:
    def __init__(self, cluster: RunningCluster, prerequisites: list[Document]) -> None:
        """Call it once a new cluster has its prerequisites. It raises if a kept one can't be trusted."""
        self._cluster, note = cluster, cluster.ledger.inherited
        self._prerequisites = _digest([each.object for each in prerequisites])
        self._held_over: dict[str, str] = note.get("held_over", {})  # the digest of the manifest of each, by UID
        for resource in cluster.recorder.watchable():
            cluster.recorder.reach(resource, 0)
        if not note:
            self.nodes = {node.name: node.object for node in cluster.recorder.timeline.live(NODES)}
            self._pristine = {each.uid: [each.title, _substance(each)] for each in self._lasting()}
            return
        self.nodes, self._pristine = note["nodes"], note["pristine"]
        if note["prerequisites"] != self._prerequisites:
            raise HarnessError("ClusterConfig's manifests have changed")
        now = {each.uid: each for each in self._lasting()}
        for uid, (title, digest) in self._pristine.items():
            if digest and (uid not in now or _substance(now[uid]) != digest):
                raise HarnessError(f"{title} was {'changed' if uid in now else 'deleted'}")
        self._held_over = {
            uid: manifest
            for uid, manifest in self._held_over.items()
            if uid in now and _substance(now[uid]) == note["held_over_as"][uid]
        }
        self._remove_additions()

    def make_way_for(self, rendered: RenderedRelease) -> None:
        """Remove what an earlier run's release left and this one lacks, or has in another form."""
        wanted = {_digest(each.object) for each in rendered.documents}
        held_over, self._held_over = self._held_over, {}
        live = [each for each in self._cluster.recorder.timeline.live() if each.uid in held_over]
        self._remove([each for each in live if held_over[each.uid] not in wanted])
        self._cluster.created |= {each.uid for each in live if held_over[each.uid] in wanted}

    def pack_up(self, supervisor: Supervisor, replaced: str) -> Object:
        """Tidy the cluster, and return the note for its next owner."""
        cluster = self._cluster
        supervisor.retire()
        supervisor.install(None)
        renderings = supervisor.installation.renderings.values()
        documents = [each.object for rendered in renderings for each in rendered.documents]
        for each in supervisor.installed:
            identity = each.resource.kind, each.name
            forms = {_digest(one) for one in documents if (one["kind"], one["metadata"].get("name")) == identity}
            if len(forms) == 1:  # with several, there is no telling which it has now
                self._held_over[each.uid] = forms.pop()
        self._remove_additions()
        held_over = [each for each in self._lasting() if each.uid in self._held_over.keys() - self._pristine.keys()]
        nodes = cluster.config.nodes
        return {
            "title": f"{cluster.settings.cluster} {cluster.version} with {nodes} node{'' if nodes == 1 else 's'}",
            "kubeconfig": str(cluster.backend.kubeconfig),
            "kept_at": time.time(),
            "history": "reused" if cluster.ledger.inherited else f"new, since {replaced}" if replaced else "new",
            "prerequisites": self._prerequisites,
            "pristine": self._pristine,
            "nodes": self.nodes,
            "held_over": {each.uid: self._held_over[each.uid] for each in held_over},
            "held_over_as": {each.uid: _substance(each) for each in held_over},
            "site": cluster.memory(),
            "backend": cluster.backend.leave(),
        }

    def _remove_additions(self) -> None:
        self._cluster.recorder.catch_up(NAMESPACES)
        lasting = self._lasting()
        # A prerequisite's own programs may keep things in its namespace.
        theirs = {each.name for each in lasting if each.resource == NAMESPACES and each.uid in self._pristine}
        additions = [
            each
            for each in lasting
            if each.uid not in self._pristine
            and each.uid not in self._held_over
            and each.namespace not in theirs - USUAL_NAMESPACES
            and not is_the_control_planes(each)
        ]
        self._remove([each for each in additions if each.resource not in (CRDS, NAMESPACES)])
        self._remove([each for each in additions if each.resource in (CRDS, NAMESPACES)])

    def _remove(self, objects: list[Version]) -> None:
        remove(self._cluster, objects, patience=0)
        self._cluster.await_kinds_gone({each.name for each in objects if each.resource == CRDS})

    def _lasting(self) -> list[Version]:
        """The objects that won't go by themselves, with an owner, a namespace or time."""
        timeline = self._cluster.recorder.timeline
        ending = {each.name for each in timeline.live(NAMESPACES) if "deletionTimestamp" in each.object["metadata"]}

        def lasts(each: Version) -> bool:
            if each.resource == NAMESPACES:
                return each.name not in ending
            if each.namespace in ending:
                return "finalizers" in each.object["metadata"]
            is_renewed = each.name in self.nodes if each.resource == NODES else each.name == "kube-harness-stand-in"
            goes_with_owner = each.owners and not any(owner.kind in _LASTING_OWNERS for owner in each.owners)
            return not (goes_with_owner or is_renewed or each.resource == EVENTS)

        return [each for each in timeline.live() if lasts(each)]


def _substance(version: Version) -> str:
    """A digest of what only a user would change. It is empty for what changes all the time."""
    if version.is_noise:
        return ""
    content = substance(version)
    annotations = content["metadata"]["annotations"] or {}
    content["metadata"]["annotations"] = {
        name: annotations[name] for name in annotations if "kubernetes.io/" not in name
    }
    return _digest(content)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]
