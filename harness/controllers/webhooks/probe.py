"""Knows when a release's webhooks are in force, by asking the API server to call them.

The server loads configurations in the background and has no status for them, so an early request could slip
past a webhook unseen. It loads them in order, though. So two of ours are applied last. They match only dry
runs with a random label, and once they act, the release's do too.
"""

import re
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from harness.api.client import ApiError, Object
from harness.api.manifests import Document
from harness.clusters.cert_manager import encoded
from harness.clusters.running import RunningCluster
from harness.clusters.webhook_configs import ADMISSION, VALIDATING, client_configs
from harness.errors import HarnessError
from harness.timeline.waiting import wait_until

__tracebackhide__ = True

_NAME = "kube-harness-probe"
_UNANSWERED = re.compile(
    r"dial tcp|EOF|reset by|broken pipe|no endpoints|service \S+ not found|x509|tls:|deadline exceeded|HTTP response"
)


class WebhookProbe:
    def __init__(self, cluster: RunningCluster, documents: list[Document]) -> None:
        self._cluster, self._token = cluster, secrets.token_hex(4)
        ours = encoded(cluster.backend.authority.certificate)
        self._servers: list[Object] = []
        for config in (config for each in documents for config in client_configs(each.object)):
            is_the_releases = config.get("service") or config.get("caBundle") == ours
            if is_the_releases and (server := _at_unused_path(config)) not in self._servers:
                self._servers.append(server)

    def documents(self) -> list[Document]:
        if not self._servers:
            return []
        # A condition that cannot be evaluated refuses the request without calling anybody.
        refusal = {"matchConditions": [{"name": "fail", "expression": f"object.x{self._token} == 1"}]}
        documents = []
        for kind in ADMISSION:
            hooks = [self._hook(kind.plural, self._servers[0]) | refusal]
            if kind is VALIDATING:
                hooks += [self._hook(str(index), server) for index, server in enumerate(self._servers)]
            content = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": _NAME}}
            documents.append(Document(content | {"webhooks": hooks}, "the probe for the release's webhooks"))
        return documents

    def await_answers(self, tail: Callable[[], str], is_moot: Callable[[], bool]) -> None:
        timeline, timeout = self._cluster.recorder.timeline, self._cluster.settings.timeout
        if self._servers and not timeline.wait(lambda: is_moot() or not self._obstacle(), timeout, poll=0.02):
            raise HarnessError(
                f"The controller's webhooks did not answer within {timeout:g} s: {self._obstacle()}\n"
                "On the host it must listen on {port:webhook} or the Service's target port, and serve the "
                f"certificate in $TMPDIR/k8s-webhook-server/serving-certs. {tail()}"
            )

    def await_removal(self) -> None:
        if self._servers:
            wait_until(lambda: not any(self._loaded()), self._cluster.settings.timeout)

    def _obstacle(self) -> str:
        if not all(self._loaded()):
            return "the API server has not loaded their configurations"
        refusals = (self._dry_run(str(index)) for index in range(len(self._servers)))
        return next((each.split("call webhook: ")[-1] for each in refusals if _UNANSWERED.search(each)), "")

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
