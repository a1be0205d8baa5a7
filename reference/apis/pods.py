"""Making pods from the APIs' shared `template`, and reading what became of them."""

from collections import Counter
from collections.abc import Iterable

from reference.runtime.conditions import is_true
from reference.runtime.objects import Object, is_deleting, labels_of
from reference.runtime.resources import GROUP

INDEX = f"{GROUP}/index"


def pod_template(template: Object, labels: dict[str, str], restart_policy: str = "Never") -> Object:
    container = {key: template[key] for key in ("image", "command") if key in template}
    return {
        "metadata": {"labels": template.get("labels", {}) | labels},
        "spec": {
            "containers": [{"name": "main", **container}],
            "restartPolicy": restart_policy,
            "automountServiceAccountToken": False,
        },
    }


def new_pod(name: str, template: Object, labels: dict[str, str]) -> Object:
    pod = pod_template(template, labels)
    pod["metadata"]["name"] = name
    return pod


def phase_of(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def has_ended(pod: Object) -> bool:
    return phase_of(pod) in ("Succeeded", "Failed")


def is_ready(pod: Object) -> bool:
    return is_true(pod.get("status", {}), "Ready") and not is_deleting(pod)


def lifecycle(pod: Object) -> object:
    """What matters of a pod to an owner that only counts phases."""
    return phase_of(pod), is_deleting(pod)


def health(pod: Object) -> object:
    return lifecycle(pod), is_ready(pod)


def count_phases(pods: Iterable[Object]) -> Counter[str]:
    """A pod that is being deleted will be replaced, so how it ends does not count."""
    return Counter(phase_of(pod) for pod in pods if not is_deleting(pod))


def missing_indexes(pods: Iterable[Object], wanted: int) -> list[int]:
    present = {labels_of(pod).get(INDEX) for pod in pods}
    return [index for index in range(wanted) if str(index) not in present]
