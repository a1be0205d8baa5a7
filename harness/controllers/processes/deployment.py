"""The controller's Deployment as it is applied when the controller runs in it."""

import copy
from pathlib import PurePosixPath

from harness.api.client import Object
from harness.controllers.install.rendered import RenderedRelease
from harness.controllers.processes.pod_environment import main_container

MARK = "kube-harness.invalid/controller"  # a label on its ReplicaSets and pods
SECRET = "kube-harness-kubeconfig"
KUBECONFIG = PurePosixPath("/var/run/kube-harness/kubeconfig")

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_LONGEST_GRACE = 10


def wants_kubeconfig(rendered: RenderedRelease) -> bool:
    """Unless it asks for one, the controller finds its credentials as it does in production."""
    return any("{kubeconfig}" in value for value in rendered.release.env.values())


def rigged(rendered: RenderedRelease, image: str, host: str, port: int, env: dict[str, str]) -> Object:
    """At zero replicas, with `image`, and with the proxy at `host` and `port` for its API server."""
    assert rendered.deployment
    deployment = copy.deepcopy(rendered.deployment.object)
    deployment["spec"]["replicas"] = 0
    template = deployment["spec"]["template"]
    meta, pod = template.setdefault("metadata", {}), template["spec"]
    meta["labels"] = (meta.get("labels") or {}) | {MARK: "true"}
    pod["serviceAccountName"] = rendered.account
    pod["terminationGracePeriodSeconds"] = min(pod.get("terminationGracePeriodSeconds", 30), _LONGEST_GRACE)
    _keep_off_workers(pod)

    container = main_container(deployment)
    replaced = container.get("image")
    for each in [container, *pod["containers"], *(pod.get("initContainers") or [])]:
        if each is container or each.get("image") == replaced:
            each.update(image=image, imagePullPolicy="IfNotPresent")
    env = env | {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": str(port)}
    kept = [each for each in container.get("env") or [] if each.get("name") not in env]
    container["env"] = [{"name": key, "value": value.replace("$(", "$$(")} for key, value in env.items()] + kept
    if probe := container.get("readinessProbe"):  # scaffolds wait 5 s, and then 10 s between tries
        patience = probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3)
        probe.update(initialDelaySeconds=0, periodSeconds=1, failureThreshold=patience)
    if wants_kubeconfig(rendered):
        _mount_kubeconfig(pod, container)
    return deployment


def _keep_off_workers(pod: Object) -> None:
    """A test may drain or fail any worker, and a host process would live through that."""
    for field in ("affinity", "nodeName", "topologySpreadConstraints"):
        pod.pop(field, None)
    pod["nodeSelector"] = {_CONTROL_PLANE: ""}
    pod["tolerations"] = [*(pod.get("tolerations") or []), {"operator": "Exists"}]


def _mount_kubeconfig(pod: Object, container: Object) -> None:
    volume = {"name": SECRET, "secret": {"secretName": SECRET}}
    mount = {"name": SECRET, "mountPath": str(KUBECONFIG.parent), "readOnly": True}
    pod["volumes"] = [*(pod.get("volumes") or []), volume]
    container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]
