"""Questions about a project's objects. No server has checked them, so any field may be missing or wrong."""

from typing import Any

from harness.api import names
from harness.api.client import Object
from harness.api.discovery import CRDS
from harness.containers.environment import main_container
from harness.controllers.install.rendered import DEFAULT_NAMESPACE, namespace_of

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
ROLES = ("Role", "ClusterRole")
BINDINGS = ("RoleBinding", "ClusterRoleBinding")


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


def table(value: Any, *keys: str) -> Object:
    """A nested dict, which may be empty."""
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def text(value: Any, *keys: str) -> str:
    """A nested string, which may be empty."""
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def name_of(content: Object) -> str:
    return text(content, "metadata", "name")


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
    return content["kind"] == CRDS.kind and all(kind_defined_by(content))


def kind_defined_by(crd: Object) -> tuple[str, str]:
    """Its group and its name."""
    return text(crd, "spec", "group"), text(crd, "spec", "names", "kind")


def groups_defined_by(objects: list[Object]) -> set[str]:
    return {text(each, "spec", "group") for each in of_kind(objects, CRDS.kind)}


def pod_of(workload: Object) -> Object:
    return table(workload, "spec", "template", "spec")


def controller_container(workload: Object) -> Object:
    """The one whose environment the harness will give to the process."""
    containers = [each | {"name": str(each.get("name") or "")} for each in items(pod_of(workload), "containers")]
    annotations = table(workload, "spec", "template", "metadata", "annotations")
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


def role_of(binding: Object, objects: list[Object]) -> Object:
    wanted = f"{dig(binding, 'roleRef', 'kind')}/{dig(binding, 'roleRef', 'name')}"
    return next((each for each in objects if title(each) == wanted), {})


def binds(binding: Object, account: str, namespace: str) -> bool:
    return any(each.get("namespace", namespace_of(binding)) == namespace for each in subjects_named(binding, account))


def namespace_of_account(objects: list[Object], account: str) -> str:
    users = [each for each in workloads(objects) if account_of(each) == account]
    accounts = [each for each in of_kind(objects, "ServiceAccount") if name_of(each) == account]
    return next((namespace_of(each) for each in users + accounts), DEFAULT_NAMESPACE)


def is_namespace(text: str) -> bool:
    return not names.namespace_problem(text)


def services_called_by(content: Object) -> list[Object]:
    """The references through which this object makes the API server call a Service."""
    configs = [dig(hook, "clientConfig") for hook in items(content, "webhooks")]
    configs += [content.get("spec")] if content["kind"] == "APIService" else []
    configs.append(dig(content, "spec", "conversion", "webhook", "clientConfig"))
    return [table(config, "service") for config in configs if table(config, "service")]


def serves_https(workload: Object, objects: list[Object]) -> bool:
    """Whether port 443 of a Service leads to it, as for webhooks that it registers at run time."""
    for service in of_kind(objects, "Service"):
        has_port = any(port.get("port") == 443 for port in items(service, "spec", "ports"))
        if has_port and dig(service, "spec", "selector") and service_of(workload, service["metadata"], [service]):
            return True
    return False


def service_of(workload: Object, reference: Object, objects: list[Object]) -> Object | None:
    """The Service with the name in a reference, if it leads to this workload's pods."""
    labels = table(workload, "spec", "template", "metadata", "labels")
    for service in of_kind(objects, "Service"):
        selector = table(service, "spec", "selector")
        if name_of(service) == reference.get("name") and selector.items() <= labels.items():
            return service
    return None
