"""What a pod would tell its program of itself, for a program that runs on the host.

Operators commonly learn their namespace and settings from variables, and a chart's values reach them that way.
"""

import base64
import json
import math
import re
from collections.abc import Callable

from harness.api.client import Object
from harness.api.values import parse_quantity
from harness.host.ports import LOOPBACK

# These describe the image's files or the pod's network, and would break a host process or misdirect it.
_NOT_FOR_THE_HOST = re.compile(
    r"PATH|HOME|TMPDIR|PYTHON(PATH|HOME)|LD_.*|SSL_CERT_.*|KUBECONFIG|KUBERNETES_(MASTER|PORT.*|SERVICE_.*)"
    r"|(?i:(https?|all|no)_proxy)"
)

Find = Callable[[str], Object | None]


def main_container(pod: Object) -> Object:
    """The one that `kubectl logs` would choose, unless a sidecar comes first, as a proxy for its metrics often does."""
    annotations = (pod.get("metadata") or {}).get("annotations") or {}
    wanted = annotations.get("kubectl.kubernetes.io/default-container", "manager")
    containers: list[Object] = pod["spec"]["containers"]
    return min(containers, key=lambda each: (each["name"] != wanted, "proxy" in each["name"]))


def pod_environment(pod: Object, find: Find) -> dict[str, str]:
    """`find` reads an API path. A variable whose source doesn't exist is left unset."""
    container = main_container(pod)
    env: dict[str, str] = {}
    for source in container.get("envFrom") or []:
        for key, resource in [("configMapRef", "configmaps"), ("secretRef", "secrets")]:
            if key in source:
                for name, text in _read(find, pod, resource, source[key]["name"]).items():
                    env[source.get("prefix", "") + name] = text
    for variable in container.get("env") or []:
        if variable.get("valueFrom"):
            value = _look_up(variable["valueFrom"], pod, find)
        else:
            value = expand(variable.get("value") or "", env)
        if value is not None:
            env[variable["name"]] = value
    return env


def for_the_host(env: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _NOT_FOR_THE_HOST.fullmatch(name)}


def expand(text: str, env: dict[str, str]) -> str:
    """Fill in $(NAME) as a kubelet does."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda use: "$" if use[0] == "$$" else env.get(use[1], use[0]), text)


def content_of(source: Object) -> dict[str, bytes]:
    """What a Secret or a ConfigMap holds."""
    if source.get("kind") == "Secret":
        return {key: base64.b64decode(value or "") for key, value in (source.get("data") or {}).items()}
    content = {key: value.encode() for key, value in (source.get("data") or {}).items()}
    return content | {key: base64.b64decode(value) for key, value in (source.get("binaryData") or {}).items()}


def downward(source: Object, pod: Object) -> str | None:
    """The value of a `fieldRef` or a `resourceFieldRef`, if the pod has one."""
    if "resourceFieldRef" in source:
        return _resource(source["resourceFieldRef"], pod)
    return _fields(pod).get((source.get("fieldRef") or {}).get("fieldPath", ""))


def _look_up(source: Object, pod: Object, find: Find) -> str | None:
    for key, resource in [("configMapKeyRef", "configmaps"), ("secretKeyRef", "secrets")]:
        if key in source:
            return _read(find, pod, resource, source[key]["name"]).get(source[key]["key"])
    return downward(source, pod)


def _read(find: Find, pod: Object, resource: str, name: str) -> dict[str, str]:
    source = find(f"/api/v1/namespaces/{pod['metadata']['namespace']}/{resource}/{name}") or {}
    return {key: value.decode(errors="surrogateescape") for key, value in content_of(source).items()}


def _fields(pod: Object) -> dict[str, str]:
    meta = pod["metadata"]
    fields = {f"metadata.{key}": meta[key] for key in ("name", "namespace", "uid") if key in meta}
    fields["spec.serviceAccountName"] = pod["spec"].get("serviceAccountName") or "default"
    if "nodeName" in pod["spec"]:
        fields["spec.nodeName"] = pod["spec"]["nodeName"]
    for address in ("podIP", "hostIP"):
        fields[f"status.{address}"] = fields[f"status.{address}s"] = pod.get("status", {}).get(address, LOOPBACK)
    for section in ("labels", "annotations"):
        lines = []
        for key, value in sorted((meta.get(section) or {}).items()):
            fields[f"metadata.{section}['{key}']"] = value
            lines.append(f"{key}={json.dumps(value, ensure_ascii=False)}")
        fields[f"metadata.{section}"] = "\n".join(lines)
    return fields


def _resource(reference: Object, pod: Object) -> str | None:
    named = [each for each in pod["spec"]["containers"] if each["name"] == reference.get("containerName")]
    resources = (named[0] if named else main_container(pod)).get("resources") or {}
    section, _, name = reference["resource"].partition(".")
    amount = (resources.get(section) or {}).get(name)
    if amount is None:
        return None if section == "limits" else "0"
    return str(math.ceil(parse_quantity(amount) / (parse_quantity(reference.get("divisor", 1)) or 1)))
