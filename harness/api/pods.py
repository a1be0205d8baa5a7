"""What several layers ask of a pod."""

from harness.api.client import Api, ApiError, Object
from harness.api.discovery import PODS
from harness.host import loop


def has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def read_log(api: Api, pod: Object, container: str) -> str:
    path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
    try:
        return loop.run(api.exchange("GET", path, container=container))[1].decode(errors="replace")
    except ApiError as error:
        if "is waiting to start" not in str(error):
            raise
        return ""
