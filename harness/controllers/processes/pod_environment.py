"""The variables that the Deployment would give the controller, for a controller that runs on the host.

Operators commonly learn their namespace and settings this way, and a chart's values reach them through it.
"""

import base64
import re
from collections.abc import Callable

from harness.api.client import Object
from harness.controllers.install.rendered import namespace_of
from harness.host.ports import LOOPBACK

# These describe the image's files or the pod's network, and would break a host process or misdirect it.
_NOT_FOR_THE_HOST = re.compile(
    r"PATH|HOME|TMPDIR|PYTHON(PATH|HOME)|LD_.*|SSL_CERT_.*|KUBECONFIG|KUBERNETES_(MASTER|PORT.*|SERVICE_.*)"
    r"|(?i:(https?|all|no)_proxy)"
)

Find = Callable[[str], Object | None]


def main_container(deployment: Object) -> Object:
    """The one that `kubectl logs` would choose, unless a sidecar comes before kubebuilder's `manager`."""
    template = deployment["spec"]["template"]
    annotations = (template.get("metadata") or {}).get("annotations") or {}
    wanted = annotations.get("kubectl.kubernetes.io/default-container", "manager")
    containers: list[Object] = template["spec"]["containers"]
    return next((each for each in containers if each["name"] == wanted), containers[0])


def pod_environment(deployment: Object, find: Find) -> dict[str, str]:
    """`find` reads an API path. A variable whose source doesn't exist is left unset."""
    container, namespace = main_container(deployment), namespace_of(deployment)
    env: dict[str, str] = {}
    for source in container.get("envFrom") or []:
        for key, resource in [("configMapRef", "configmaps"), ("secretRef", "secrets")]:
            if reference := source.get(key):
                data = _data(find, namespace, resource, reference["name"])
                env |= {source.get("prefix", "") + name: value for name, value in data.items()}
    for variable in container.get("env") or []:
        if source := variable.get("valueFrom"):
            value = _look_up(source, deployment, find)
        else:
            value = _expand(variable.get("value") or "", env)
        if value is not None:
            env[variable["name"]] = value
    return {name: value for name, value in env.items() if not _NOT_FOR_THE_HOST.fullmatch(name)}


def _expand(text: str, env: dict[str, str]) -> str:
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda use: "$" if use[0] == "$$" else env.get(use[1], use[0]), text)


def _look_up(source: Object, deployment: Object, find: Find) -> str | None:
    for key, resource in [("configMapKeyRef", "configmaps"), ("secretKeyRef", "secrets")]:
        if reference := source.get(key):
            data = _data(find, namespace_of(deployment), resource, reference["name"])
            return data.get(reference["key"])
    return _pod_fields(deployment).get((source.get("fieldRef") or {}).get("fieldPath", ""))


def _pod_fields(deployment: Object) -> dict[str, str]:
    template = deployment["spec"]["template"]
    return {
        "metadata.name": deployment["metadata"]["name"],
        "metadata.namespace": namespace_of(deployment),
        "spec.serviceAccountName": template["spec"].get("serviceAccountName") or "default",
        **{f"status.{address}": LOOPBACK for address in ("podIP", "podIPs", "hostIP", "hostIPs")},
        **{
            f"metadata.{section}['{key}']": value
            for section in ("labels", "annotations")
            for key, value in ((template.get("metadata") or {}).get(section) or {}).items()
        },
    }


def _data(find: Find, namespace: str, resource: str, name: str) -> dict[str, str]:
    data: dict[str, str] = (find(f"/api/v1/namespaces/{namespace}/{resource}/{name}") or {}).get("data", {})
    if resource == "secrets":
        return {key: base64.b64decode(value).decode(errors="surrogateescape") for key, value in data.items()}
    return data
