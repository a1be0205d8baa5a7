"""Knows when a release's webhooks are in force, by asking the API server to call them.

The server loads configurations in the background and has no status for them, so an early request could slip
past a webhook unseen. It loads them in order, though. So two of ours are applied last. They match only dry
runs with a random label, and once they act, the release's do too.
"""

import re
import secrets
from urllib.parse import urlsplit

from harness.api.client import ApiError, Object
from harness.api.manifests import Document
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import ADMISSION, VALIDATING
from harness.host.waiting import wait_until

__tracebackhide__ = True

_NAME = "kube-harness-probe"
_UNANSWERED = re.compile(
    r"dial tcp|EOF|reset by|broken pipe|no endpoints|service \S+ not found|x509|tls:|deadline exceeded|HTTP response"
    r"|root certificates|proxy error|Client.Timeout"
)


class WebhookProbe:
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster
        self._token = ""
        self._servers: list[Object] = []

    def aim_at(self, client_configs: list[Object]) -> list[Document]:
        """The configurations to apply, if these name other servers or authorities than before."""
        servers: list[Object] = []
        for config in client_configs:
            if _at_unused_path(config) not in servers:
                servers.append(_at_unused_path(config))
        if servers == self._servers or not servers:
            return []
        self._servers = servers
        self._token = secrets.token_hex(4)
        # A condition that cannot be evaluated refuses the request without calling anybody.
        refusal = {"matchConditions": [{"name": "fail", "expression": f"object.x{self._token} == 1"}]}
        documents = []
        for kind in ADMISSION:
            hooks = [self._hook(kind.plural, servers[0]) | refusal]
            if kind is VALIDATING:
                hooks += [self._hook(str(index), server) for index, server in enumerate(servers)]
            content = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": _NAME}}
            documents.append(Document(content | {"webhooks": hooks}, "the probe for the release's webhooks"))
        return documents

    def obstacle(self, client_configs: list[Object]) -> str:
        """Why one of these, which are among those aimed at, doesn't answer yet."""
        if client_configs and not all(self._loaded()):
            return "the API server has not loaded their configurations"
        wanted = [_at_unused_path(config) for config in client_configs]
        for index, server in enumerate(self._servers):
            refusal = self._dry_run(str(index)) if server in wanted else ""
            if _UNANSWERED.search(refusal):
                return refusal.split("call webhook: ")[-1]
        return ""

    def await_removal(self) -> None:
        if self._servers:
            wait_until(lambda: not any(self._loaded()), self._cluster.settings.timeout)
            self._servers = []

    def _loaded(self) -> list[bool]:
        return [self._token in self._dry_run(kind.plural) for kind in ADMISSION]

    def _dry_run(self, key: str) -> str:
        """The server's refusal, if any. LimitRange is a kind that a release's own webhooks seldom match."""
        probe = {"metadata": {"name": _NAME, "labels": {_NAME: f"{self._token}-{key}"}}}
        try:
            self._cluster.api.call("POST", "/api/v1/namespaces/default/limitranges", probe, dryRun="All")
        except ApiError as error:
            return str(error)
        return ""

    def _hook(self, key: str, server: Object) -> Object:
        return {
            "name": f"{key}.probe.kube-harness.test",
            "clientConfig": server,
            "objectSelector": {"matchLabels": {_NAME: f"{self._token}-{key}"}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["limitranges"], "operations": ["CREATE"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 2,
        }


def _at_unused_path(config: Object) -> Object:
    """Any answer will do, a 404 too, and this way none of the controller's handlers sees the probe."""
    if service := config.get("service"):
        return config | {"service": service | {"path": f"/{_NAME}"}}
    return config | {"url": urlsplit(config["url"])._replace(path=f"/{_NAME}").geturl()}
