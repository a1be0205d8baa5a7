"""The controller's Deployment: its pod, and how it is applied when the controller runs in it."""

import copy
import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from harness.api.client import Object
from harness.containers.environment import main_container
from harness.controllers.install.rendered import Program, namespace_of

MARK = "kube-harness.invalid/controller"  # a label on its ReplicaSets and pods, whose value tells replicas apart
_VOLUME = "kube-harness-kubeconfig"
KUBECONFIG = PurePosixPath("/var/run/kube-harness/kubeconfig")

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_LONGEST_GRACE = 10


def pod_of(program: Program) -> Object:
    """A Pod from the Deployment's template, under the Deployment's name."""
    assert program.deployment
    deployment = program.deployment.object
    template = copy.deepcopy(deployment["spec"]["template"])
    meta = {"name": deployment["metadata"]["name"], "namespace": namespace_of(deployment)}
    for section in ("labels", "annotations"):
        meta[section] = (template.get("metadata") or {}).get(section) or {}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": template["spec"]}


def wants_kubeconfig(env: Mapping[str, str]) -> bool:
    """Unless it asks for one, the controller finds its credentials as it does in production."""
    return any("{kubeconfig}" in value for value in env.values())


def name_of(program: Program, number: int) -> str:
    """Each replica has a Deployment to itself, so that it has its own way to the proxy and can be stopped alone."""
    name: str = pod_of(program)["metadata"]["name"]
    return name if number == 1 else f"{name}-{number}"


def mark_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:10]


def rigged(program: Program, name: str, image: str, env: dict[str, str], kubeconfig_secret: str | None) -> Object:
    """At zero replicas, with `image` and `env`."""
    assert program.deployment
    deployment = copy.deepcopy(program.deployment.object)
    deployment["metadata"]["name"] = name
    deployment["spec"]["replicas"] = 0
    template = deployment["spec"]["template"]
    meta, pod = template.setdefault("metadata", {}), template["spec"]
    meta["labels"] = (meta.get("labels") or {}) | {MARK: mark_of(name)}
    pod["serviceAccountName"] = program.account
    pod["terminationGracePeriodSeconds"] = min(pod.get("terminationGracePeriodSeconds", 30), _LONGEST_GRACE)
    _keep_off_workers(pod)

    container = main_container(template)
    replaced = container.get("image")
    for each in [container, *pod["containers"], *(pod.get("initContainers") or [])]:
        if each is container or each.get("image") == replaced:
            each.update(image=image, imagePullPolicy="IfNotPresent")
    kept = [each for each in container.get("env") or [] if each.get("name") not in env]
    container["env"] = [{"name": key, "value": value.replace("$(", "$$(")} for key, value in env.items()] + kept
    if probe := container.get("readinessProbe"):  # scaffolds wait 5 s, and then 10 s between tries
        patience = probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3)
        probe.update(initialDelaySeconds=0, periodSeconds=1, failureThreshold=patience)
    if kubeconfig_secret:
        _mount_kubeconfig(pod, container, kubeconfig_secret)
    return deployment


def _keep_off_workers(pod: Object) -> None:
    """A test may drain or fail any worker, and a host process would live through that."""
    for field in ("affinity", "nodeName", "topologySpreadConstraints"):
        pod.pop(field, None)
    pod["nodeSelector"] = {_CONTROL_PLANE: ""}
    pod["tolerations"] = [*(pod.get("tolerations") or []), {"operator": "Exists"}]


def _mount_kubeconfig(pod: Object, container: Object, secret: str) -> None:
    volume = {"name": _VOLUME, "secret": {"secretName": secret}}
    mount = {"name": _VOLUME, "mountPath": str(KUBECONFIG.parent), "readOnly": True}
    pod["volumes"] = [*(pod.get("volumes") or []), volume]
    container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]
