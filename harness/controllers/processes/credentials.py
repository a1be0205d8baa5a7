"""The controller's kubeconfig: the way to the proxy, and a token of its own ServiceAccount."""

from harness.api.client import ApiError
from harness.api.endpoint import kubeconfig_text
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import RenderedRelease
from harness.errors import HarnessError
from harness.timeline.waiting import wait_until

_TOKEN_LIFE = 7 * 24 * 3600  # no kubelet renews it


def kubeconfig_for(cluster: RunningCluster, rendered: RenderedRelease, url: str) -> str:
    namespace, name = rendered.namespace, rendered.account
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}"
    if name == "default":  # made by a built-in controller, a moment after its namespace
        cluster.ready()
        wait_until(lambda: bool(cluster.api.find(path)), 5)
    try:
        reply = cluster.api.call("POST", f"{path}/token", {"spec": {"expirationSeconds": _TOKEN_LIFE}})
    except ApiError as error:
        raise HarnessError(
            f"The controller cannot run as ServiceAccount {namespace}/{name}: {error}. "
            "Add it to the manifests, or name another with Release(service_account=)."
        ) from None
    return kubeconfig_text(url, cluster.backend.authority.certificate, reply["status"]["token"], namespace)
