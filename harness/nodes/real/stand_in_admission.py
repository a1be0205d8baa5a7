"""Wires each stand-in container to the harness as its pod is created, whoever creates it.

A kubelet calls a container ready unless a probe says otherwise, and a pod's probes can't be changed later.
So an admission webhook gives the container a probe that asks us, and the address where its orders are.

The image has none of the programs that `exec` asks for. So a second webhook swaps each command for the stand-in's
own program, which asks us for the answer.
"""

import base64
import json
import secrets

from harness.api.client import Object
from harness.nodes.commands import INPUT_PATIENCE
from harness.nodes.real.stand_in_image import IMAGE, PROGRAM

VARIABLE = "STAND_IN"
_FIELDS = ("initContainers", "containers")
# These are meant for the real program, and would fail against the stand-in. Simulated nodes ignore them too.
_DROPPED = ("readinessProbe", "livenessProbe", "startupProbe", "lifecycle", "volumeDevices")


def configuration(url: str, authority: bytes) -> Object:
    uses_it = (
        f"has(object.spec.{field}) && object.spec.{field}.exists(c, has(c.image) && c.image == '{IMAGE}')"
        for field in _FIELDS
    )
    common = {
        "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    for_pods = {
        "name": "stand-in.kube-harness.invalid",
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        "matchConditions": [{"name": "uses-the-stand-in", "expression": " || ".join(uses_it)}],
        "reinvocationPolicy": "IfNeeded",
    }
    for_commands = {
        "name": "exec.stand-in.kube-harness.invalid",
        "rules": [{"operations": ["CONNECT"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/exec"]}],
        "failurePolicy": "Ignore",  # between runs, a kept cluster's other pods must still take commands
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "kube-harness-stand-in"},
        "webhooks": [common | for_pods, common | for_commands],
    }


def review(request: Object, host: str, port: int, *, is_policed: bool) -> Object:
    """The answer to an AdmissionReview's request. `is_policed`: the namespace enforces Pod Security."""
    patch = [
        {"op": "replace", "path": f"/spec/{field}/{index}", "value": _wired(each, field, host, port, is_policed)}
        for field in _FIELDS
        for index, each in enumerate(request["object"]["spec"].get(field) or [])
        if each.get("image") == IMAGE
    ]
    return allow(request, patch)


def review_command(request: Object, ticket: str) -> Object:
    """The answer for an `exec` into a wired container. The program gives us the ticket back."""
    patience = str(INPUT_PATIENCE) if request["object"].get("stdin") else ""
    command = [PROGRAM, "--stand-in-answer", ticket, patience]
    return allow(request, [{"op": "add", "path": "/command", "value": command}])


def allow(request: Object, patch: list[Object]) -> Object:
    encoded = base64.b64encode(json.dumps(patch).encode()).decode()
    response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def token_of(container: Object) -> str | None:
    """The secret by which a wired container names itself."""
    values = (each.get("value", "") for each in container.get("env", []) if each["name"] == VARIABLE)
    return next((value.rpartition("/")[2] for value in values), None)


def _wired(container: Object, field: str, host: str, port: int, is_policed: bool) -> Object:
    token = secrets.token_hex(12)
    wired = {key: value for key, value in container.items() if key not in _DROPPED}
    others = [each for each in container.get("env", []) if each.get("name") != VARIABLE]
    wired["env"] = [*others, {"name": VARIABLE, "value": f"{host}/{port}/{token}"}]
    if container.get("command", [PROGRAM])[:1] != [PROGRAM]:
        wired["command"] = [PROGRAM, *container["command"]]  # it ignores its arguments
    if container.get("imagePullPolicy") == "Always":
        wired["imagePullPolicy"] = "IfNotPresent"
    if field == "containers" or container.get("restartPolicy") == "Always":
        # Pod Security forbids a probe of another host. A command does the same, at far greater cost.
        by_command = {"exec": {"command": [PROGRAM, "--stand-in-probe"]}}
        direct = {"httpGet": {"host": host, "port": port, "path": f"/{token}/ready"}}
        timing = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 30}
        wired["readinessProbe"] = (by_command if is_policed else direct) | timing
    return wired
