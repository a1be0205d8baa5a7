"""Questions about a project's objects. No server has checked them, so any field may be missing."""

from collections.abc import Mapping
from typing import Any

from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.api.manifests import Document
from harness.arguments import require
from harness.clusters.webhook_configs import ADMISSION, client_configs
from harness.controllers.processes.pod_environment import main_container

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
ROLES = ("Role", "ClusterRole")
BINDINGS = ("RoleBinding", "ClusterRoleBinding")


_POD = "spec.template.spec"
_WORKLOAD_FIELDS = {
    "spec.template.metadata.annotations": dict,
    "spec.template.metadata.labels": dict,
    f"{_POD}.containers.*.name": str,
    f"{_POD}.containers.*.env.*.name": str,
    f"{_POD}.containers.*.env.*.valueFrom.fieldRef.fieldPath": str,
    f"{_POD}.containers.*.ports.*.containerPort": int,
    f"{_POD}.containers.*.ports.*.name": str,
    f"{_POD}.containers.*.volumeMounts.*.name": str,
    f"{_POD}.volumes.*.name": str,
    f"{_POD}.volumes.*.secret.secretName": str,
}
_CRD_FIELDS = {
    "spec.group": str,
    "spec.names.kind": str,
    "spec.versions.*.schema.openAPIV3Schema": dict,
    "spec.conversion.webhook.clientConfig.service.name": str,
}
# What a survey computes with, by kind. A star stands for each item of a list.
_FIELDS: dict[tuple[str, ...], Mapping[str, object]] = {
    WORKLOADS: _WORKLOAD_FIELDS,
    BINDINGS: {"subjects.*.namespace": str, "roleRef.name": str},
    (CRDS.kind,): _CRD_FIELDS,
    ("Service",): {"spec.selector": dict, "spec.ports.*.port": int, "spec.ports.*.targetPort": int | str},
    ("Certificate",): {"spec.secretName": str},
    ("APIService",): {"spec.service.name": str},
    tuple(each.kind for each in ADMISSION): {"webhooks.*.clientConfig.service.name": str},
}


def checked(documents: list[Document]) -> list[Object]:
    """The objects, or a HarnessError for a field of the wrong type."""
    for document in documents:
        for kinds, fields in _FIELDS.items():
            for path, form in fields.items() if document.object["kind"] in kinds else []:
                _check(document.object, path.split("."), form, f"{document.source}: ")
    return [document.object for document in documents]


def _check(value: Any, keys: list[str], form: object, place: str) -> None:
    if value is None:
        return
    if not keys:
        require(place.rstrip("."), value, form)
        return
    require(place.rstrip("."), value, list if keys[0] == "*" else dict)
    for key in range(len(value)) if keys[0] == "*" else value.keys() & keys[:1]:
        _check(value[key], keys[1:], form, f"{place}{key}.")


def dig(value: Any, *keys: str) -> Any:
    """A nested field, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any, *keys: str) -> list[Object]:
    """A nested list of objects, which may be empty."""
    found = dig(value, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def words(value: Any, *keys: str) -> list[str]:
    """A nested list of strings, which may be empty."""
    found = dig(value, *keys)
    return [str(each) for each in found] if isinstance(found, list) else []


def name_of(content: Object) -> str:
    return str(dig(content, "metadata", "name") or "")


def title(content: Object) -> str:
    return f"{content['kind']}/{name_of(content)}"


def group_of(content: Object) -> str:
    return str(content["apiVersion"]).rpartition("/")[0]


def of_kind(objects: list[Object], *kinds: str) -> list[Object]:
    return [each for each in objects if each["kind"] in kinds]


def workloads(objects: list[Object]) -> list[Object]:
    """Without the patches that look like them."""
    found = [each for each in of_kind(objects, *WORKLOADS) if group_of(each) in ("apps", "extensions")]
    return [each for each in found if dig(each, "spec", "selector") and items(pod_of(each), "containers")]


def is_whole_crd(content: Object) -> bool:
    return content["kind"] == CRDS.kind and bool(
        dig(content, "spec", "names", "kind") and dig(content, "spec", "group")
    )


def pod_of(workload: Object) -> Object:
    return dig(workload, "spec", "template", "spec") or {}


def controller_container(workload: Object) -> Object:
    """The one whose environment the harness will give to the process."""
    containers = [each | {"name": each.get("name") or ""} for each in items(pod_of(workload), "containers")]
    annotations = dig(workload, "spec", "template", "metadata", "annotations")
    return main_container({"metadata": {"annotations": annotations}, "spec": {"containers": containers}})


def account_of(workload: Object) -> str:
    pod = pod_of(workload)
    return str(pod.get("serviceAccountName") or pod.get("serviceAccount") or "default")


def subjects_named(binding: Object, account: str) -> list[Object]:
    return [
        each
        for each in items(binding, "subjects")
        if (each.get("kind"), each.get("name")) == ("ServiceAccount", account)
    ]


def bindings_of(account: str, objects: list[Object]) -> list[Object]:
    """By name alone, since a placeholder may stand for the namespace."""
    return [each for each in of_kind(objects, *BINDINGS) if subjects_named(each, account)]


def services_called_by(content: Object) -> list[Object]:
    """The references through which this object makes the API server call a Service."""
    configs = [content.get("spec")] if content["kind"] == "APIService" else client_configs(content)
    return [dig(config, "service") for config in configs if isinstance(dig(config, "service"), dict)]


def serves_https(workload: Object, objects: list[Object]) -> bool:
    """Whether port 443 of a Service leads to it, as for webhooks that it registers at run time."""
    for service in of_kind(objects, "Service"):
        has_port = any(port.get("port") == 443 for port in items(service, "spec", "ports"))
        if has_port and dig(service, "spec", "selector") and service_of(workload, service["metadata"], [service]):
            return True
    return False


def service_of(workload: Object, reference: Object, objects: list[Object]) -> Object | None:
    """The Service with the name in a reference, if it leads to this workload's pods."""
    labels = dig(workload, "spec", "template", "metadata", "labels") or {}
    for service in of_kind(objects, "Service"):
        selector = dig(service, "spec", "selector") or {}
        if name_of(service) == reference.get("name") and selector.items() <= labels.items():
            return service
    return None
