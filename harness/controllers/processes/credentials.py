"""Tokens of a controller's own ServiceAccount."""

from harness.api.client import ApiError, Object
from harness.clusters.running import RunningCluster
from harness.controllers.install.rendered import Program
from harness.errors import HarnessError
from harness.host.redaction import learn
from harness.host.waiting import wait_until

_TOKEN_LIFE = 7 * 24 * 3600  # no kubelet renews it


def token_for(cluster: RunningCluster, program: Program, audience: str = "") -> str:
    path = f"/api/v1/namespaces/{program.namespace}/serviceaccounts/{program.account}"
    if program.account == "default":  # made by a built-in controller, a moment after its namespace
        cluster.ready()
        wait_until(lambda: bool(cluster.api.find(path)), 5)
    spec: Object = {"expirationSeconds": _TOKEN_LIFE, "audiences": [audience] if audience else []}
    try:
        token: str = cluster.api.call("POST", f"{path}/token", {"spec": spec})["status"]["token"]
    except ApiError as error:
        raise HarnessError(
            f"The controller cannot run as ServiceAccount {program.namespace}/{program.account}: {error}. "
            "Add it to the manifests, or name another with Release(service_account=)."
        ) from None
    learn(token)
    return token
