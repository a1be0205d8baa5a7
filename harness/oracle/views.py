"""Which part of a snapshot a comparison looks at.

Two runs of one test must end alike in everything. Two ways to one spec have different pasts, so there the view is of
what the controller asks for now, and of whether that runs. After a pod's failure, the controller's own pods too may
have traded parts.
"""

import functools
import re
from dataclasses import replace
from typing import Literal

from harness.api.client import Object
from harness.api.states import has_finished, state_in
from harness.oracle.ignoring import is_revision
from harness.oracle.snapshot import Shared, role_of, with_texts
from harness.timeline.entries import CLUSTER, CONTROLLER, TEST

View = Literal["whole", "children", "parts", "shape", "nothing"]

_OF_ONE_POD = ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "job-completion-index")


def seen_in(view: View, objects: list[Shared], of: str = "") -> list[Shared]:
    """`of` is a subject's title, and leaves out what doesn't descend from it."""
    live = [each for each in objects if not each.recorded.is_gone]
    if of:
        live = [each for each in live if each.title == of or of in each.recorded.subjects]
    if view == "whole":
        return [each for each in live if each.recorded.made_by == CONTROLLER or not is_revision(each.recorded.content)]
    if view == "nothing":
        return []
    children = _children(live)
    if view == "shape":
        return _shape(children)
    pods = [each for each in live if each.kind == "Pod"]
    return _by_role(children, [each for each in pods if view == "parts" or each.recorded.made_by == CLUSTER])


def may_outlast(each: Shared) -> bool:
    """Whether it may rightly be kept of an earlier spec: a claim holds data, and what has ended is a record."""
    return each.kind == "PersistentVolumeClaim" or has_finished(each.recorded.content)


def _children(live: list[Shared]) -> list[Shared]:
    children, scaled = [], _autoscaled(live)
    inherited = {key for each in live for key in _template_annotations(each.content)}
    for each in live:
        made_by, content = each.recorded.made_by, each.content
        if each.recorded.is_subject:  # a Secret or a ConfigMap has no status, and the controller answers in its data
            children.append(replace(each, content={part: content.get(part) or {} for part in ("status", "data")}))
        elif made_by == TEST or is_revision(each.recorded.content):
            continue
        elif made_by == CONTROLLER:
            children.append(replace(each, content=_as_asked(each, scaled)))
        elif each.kind == "PersistentVolumeClaim":
            children.append(replace(each, content={"spec": {"resources": content.get("spec", {}).get("resources")}}))
        elif each.kind == "Pod" and not _is_among(each, scaled):
            children.append(_as_one_of_a_set(each, inherited))
    return children


def _autoscaled(live: list[Shared]) -> set[str]:
    """The UIDs of what an autoscaler scales, and of all that this owns."""
    targets = []
    for each in live:
        if each.kind == "HorizontalPodAutoscaler":
            target = each.recorded.content["spec"]["scaleTargetRef"]
            targets.append((target["kind"], target["name"]))
    metas = [(each.kind, each.recorded.content["metadata"]) for each in live]
    scaled: set[str] = set()
    more = {meta["uid"] for kind, meta in metas if (kind, meta["name"]) in targets}
    while more - scaled:
        scaled |= more
        more = {meta["uid"] for _, meta in metas for owner in meta.get("ownerReferences", []) if owner["uid"] in scaled}
    return scaled


def _is_among(each: Shared, uids: set[str]) -> bool:
    return each.recorded.content["metadata"].get("uid") in uids


def _by_role(children: list[Shared], pods: list[Shared]) -> list[Shared]:
    """With these pods' roles for their names, since another may have become the primary. A lost pod's name stays."""
    names = sorted({each.title.rpartition("/")[2] for each in pods}, key=len, reverse=True)
    names = [name for name in names if role_of(name) != name]
    if not names:
        return children
    pattern = re.compile(rf"(?<![a-z0-9])({'|'.join(map(re.escape, names))})(?![a-z0-9])")
    rewrite = functools.partial(pattern.sub, lambda found: role_of(found[0]))
    return [replace(each, title=rewrite(each.title), content=with_texts(each.content, rewrite)) for each in children]


def _as_asked(child: Shared, scaled: set[str]) -> Object:
    asked = {key: part for key, part in child.content.items() if key not in ("metadata", "status")}
    meta = child.content.get("metadata", {})
    asked["metadata"] = {key: meta[key] for key in ("labels", "annotations", "deletionTimestamp") if key in meta}
    asked["metadata"]["ownerReferences"] = [each.get("uid") for each in meta.get("ownerReferences", [])]
    if _is_among(child, scaled) and isinstance(asked.get("spec"), dict) and "template" in asked["spec"]:
        asked["spec"] = asked["spec"] | {"replicas": "<the autoscaler's>"}
    if child.kind == "Pod":
        asked["status"] = _readiness(child)
    return asked


def _template_annotations(content: Object) -> Object:
    if content.get("kind") not in ("Deployment", "StatefulSet", "DaemonSet"):
        return {}
    return dict(content.get("spec", {}).get("template", {}).get("metadata", {}).get("annotations", {}))


def _as_one_of_a_set(pod: Shared, inherited: set[str]) -> Shared:
    """The pods of a set may trade parts. The annotations that they inherit show whether they were rolled."""
    meta = pod.content.get("metadata", {})
    annotations = {key: value for key, value in meta.get("annotations", {}).items() if key in inherited}
    labels = {}
    for key, value in meta.get("labels", {}).items():
        if not key.endswith(_OF_ONE_POD):
            labels[key] = value
    content = {"metadata": {"labels": labels, "annotations": annotations}, "status": _readiness(pod)}
    content["spec"] = {"containers": pod.content.get("spec", {}).get("containers")}
    return replace(pod, title=role_of(pod.title), content=content)


def _readiness(pod: Shared) -> Object:
    state = state_in(pod.content)
    return {"phase": state.get("phase"), "ready": state.get("condition Ready") == "True"}


def _shape(children: list[Shared]) -> list[Shared]:
    """How many there are of each kind. It is all that objects of different names can share."""
    shape = []
    for each in children:
        is_unready = each.kind == "Pod" and not _readiness(each)["ready"]
        if not (each.recorded.is_subject or is_unready or has_finished(each.recorded.content)):
            shape.append(replace(each, title=f"{each.kind}/*", content={}))
    return shape
