"""Waits until the API server has let go of the admission rules that a test left.

It loads webhook configurations and policies in the background, policies only once a second, and no status tells
when. It loads them in order, though. So one of ours is added after the others were removed. It refuses only a dry
run with a random label, and once it does, the others have gone.
"""

import functools
import secrets
from collections.abc import Collection

from harness.api.client import ApiError, Object
from harness.api.discovery import Resource
from harness.clusters.running import RunningCluster
from harness.errors import Breakdown
from harness.host.waiting import wait_until
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

GROUP = "admissionregistration.k8s.io"
_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["limitranges"], "operations": ["CREATE"]}


def await_reload(cluster: RunningCluster, objects: Collection[Version]) -> None:
    """`objects` were just removed or put back. If none is an admission rule, there is nothing to wait for."""
    kinds = {each.resource.kind for each in objects if each.resource.group == GROUP}
    for kind in sorted({kind.removesuffix("Binding") for kind in kinds}):
        name = f"kube-harness-{secrets.token_hex(4)}"
        added: list[tuple[Resource, str]] = []
        try:
            for probe_kind, content in _probes(kind, name).items():
                resource = cluster.recorder.resource(f"{probe_kind}.{GROUP}")
                stored = cluster.api.call("POST", resource.path(), {"metadata": {"name": name}, **content})
                added.append((resource, stored["metadata"]["uid"]))
            if not wait_until(functools.partial(_is_refused, cluster, name), PATIENCE):
                raise Breakdown(f"The API server did not reload each {kind} within {PATIENCE} s.")
        finally:
            for resource, uid in added:
                cluster.api.delete(resource.path(name=name), uid)


def _probes(kind: str, name: str) -> dict[str, Object]:
    selector = {"matchLabels": {name: "true"}}
    # A condition that cannot be evaluated refuses the request, and quotes itself, without calling anybody.
    refusal = {"matchConditions": [{"name": "fail", "expression": f"object.metadata.annotations['{name}'] == ''"}]}
    if kind.endswith("WebhookConfiguration"):
        hook = {
            "name": "probe.kube-harness.test",
            "clientConfig": {"service": {"namespace": "default", "name": name}},
            "objectSelector": selector,
            "rules": [_RULE],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        return {kind: {"webhooks": [hook | refusal]}}
    policy: Object = {"matchConstraints": {"resourceRules": [_RULE], "objectSelector": selector}, **refusal}
    binding: Object = {"policyName": name}
    if kind.startswith("Validating"):
        policy["validations"] = [{"expression": "false"}]
        binding["validationActions"] = ["Deny"]
    else:
        policy["mutations"] = [{"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}}]
        policy["reinvocationPolicy"] = "Never"
    return {kind: {"spec": policy}, f"{kind}Binding": {"spec": binding}}


def _is_refused(cluster: RunningCluster, name: str) -> bool:
    probe = {"metadata": {"name": "probe", "labels": {name: "true"}}}
    try:
        cluster.api.call("POST", "/api/v1/namespaces/default/limitranges", probe, dryRun="All")
    except ApiError as error:
        return name in str(error)
    return False
