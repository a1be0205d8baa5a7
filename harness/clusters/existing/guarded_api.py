"""The part of somebody else's cluster that a run may change: its own namespaces, and the objects that it made.

Every write of the harness goes through this one client, so no verb, fault or clean-up has to remember the rule.
"""

import json
import re
import secrets
from typing import NamedTuple, Self

from harness.api.client import APPLY, Api, ApiError, Object
from harness.api.discovery import CRDS, NAMESPACES
from harness.api.endpoint import Endpoint
from harness.clusters.existing.inventory import RUN_LABEL, Inventory
from harness.clusters.webhook_configs import client_configs
from harness.errors import Unsupported

ELSEWHERE = "Use --harness-cluster=embedded or kind."

_PATH = re.compile(
    r"(?P<root>/api/[^/]+|/apis/(?P<group>[^/]+)/[^/]+)(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!status$|finalize$)))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<subresource>.+))?"
)
_QUESTIONS = ("authorization.k8s.io", "authentication.k8s.io")  # asked by POST, and never stored
# Even a new one of these acts on everybody's requests or pods.
_FAR_REACHING = {
    "nodes",
    "apiservices",
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
    "mutatingadmissionpolicybindings",
    "validatingadmissionpolicybindings",
}


class Target(NamedTuple):
    root: str
    group: str
    namespace: str
    plural: str
    name: str
    subresource: str

    @classmethod
    def of(cls, path: str) -> Self:
        if not (found := _PATH.fullmatch(path)):
            raise Unsupported(f"{path} may not be written to on an existing cluster. {ELSEWHERE}")
        return cls(**found.groupdict(""))

    @property
    def path(self) -> str:
        scope = self.namespace and f"namespaces/{self.namespace}"
        return "/".join(filter(None, [self.root, scope, self.plural, self.name]))

    def __str__(self) -> str:
        return f"{self.plural}/{self.name or '*'}" + (f" in {self.namespace}" if self.namespace else "")


class GuardedApi(Api):
    def __init__(self, endpoint: Endpoint, inventory: Inventory) -> None:
        super().__init__(endpoint)
        self.namespaces: set[str] = set()
        self.made: dict[str, Target] = {}  # by UID; what is in `namespaces` isn't listed
        self._inventory = inventory

    async def exchange(
        self, method: str, path: str, body: object = None, media: str = "", **query: str
    ) -> tuple[int, bytes]:
        if method != "GET" and "dryRun" not in query:
            target = Target.of(path)
            is_harmless = target.group in _QUESTIONS or target.subresource == "token"
            if not is_harmless and target.namespace not in self.namespaces:
                return await self._write_outside(target, method, path, body, media, query)
        return await super().exchange(method, path, body, media, **query)

    async def adopt(self, path: str) -> None:
        """Claim what the controller has just created."""
        target = Target.of(path)
        if target.namespace not in self.namespaces and (content := await self._find(target)):
            self._own(target, content)

    async def _write_outside(
        self, target: Target, method: str, path: str, body: object, media: str, query: dict[str, str]
    ) -> tuple[int, bytes]:
        content: Object = body if isinstance(body, dict) else {}
        if method == "POST" and not target.name:  # the name must be known before it can be recorded
            meta = content["metadata"]
            target = target._replace(name=meta.get("name") or meta["generateName"][:58] + secrets.token_hex(3)[:5])
            return await self._create(target, method, path, _with(content, name=target.name), media, query)
        if not target.name:
            raise Unsupported(f"{target} includes what was there before this run. {ELSEWHERE}")
        found, is_apply = await self._find(target), media == APPLY and not target.subresource
        if found is None:
            if is_apply:
                return await self._create(target, method, path, content, media, query)
            raise ApiError(404, f"{target} does not exist.")
        if (uid := found["metadata"]["uid"]) in self.made:
            body = self._marked(target, _with(content, uid=uid)) if is_apply else body
            return await super().exchange(method, path, body, media, **query)
        if RUN_LABEL in found["metadata"].get("labels", {}):
            raise Unsupported(
                f"{target} belongs to another run of the harness, which will remove it. Wait for that run, or "
                "after a crash use `kube-harness clean` where it ran. Runs can overlap on embedded and kind."
            )
        if is_apply and "deletionTimestamp" not in found["metadata"]:
            _, trial = await super().exchange(method, path, body, media, **query, dryRun="All")
            if _substance(json.loads(trial)) == _substance(found):
                return 200, json.dumps(found).encode()  # it is as wanted, so it is used and left alone
        raise Unsupported(
            f"{target} was not made by this run, and on an existing cluster the harness changes only what it made. "
            f"{ELSEWHERE}"
        )

    async def _create(
        self, target: Target, method: str, path: str, content: Object, media: str, query: dict[str, str]
    ) -> tuple[int, bytes]:
        content = self._marked(target, content)
        if method == "PATCH":  # no object has this version, so one that appears just now is not overwritten
            content = _with(content, resourceVersion="1")
        self._inventory.add(target.path)
        code, reply = await super().exchange(method, path, content, media, **query)
        self._own(target, json.loads(reply))
        return code, reply

    def _marked(self, target: Target, content: Object) -> Object:
        if target.plural in _FAR_REACHING or (target.plural == CRDS.plural and client_configs(content)):
            what = "has a conversion webhook, which" if target.plural == CRDS.plural else "is of a kind that"
            raise Unsupported(f"{target} {what} would act on the whole of an existing cluster. {ELSEWHERE}")
        return _with(content, labels=(content["metadata"].get("labels") or {}) | {RUN_LABEL: self._inventory.run})

    def _own(self, target: Target, content: Object) -> None:
        self._inventory.add(target.path, content["metadata"]["uid"])
        self.made[content["metadata"]["uid"]] = target
        if (target.group, target.plural) == (NAMESPACES.group, NAMESPACES.plural):
            self.namespaces.add(target.name)

    async def _find(self, target: Target) -> Object | None:
        try:
            return await self.request("GET", target.path)
        except ApiError as error:
            if error.code in (404, 405):
                return None
            raise


def _with(content: Object, **metadata: object) -> Object:
    return content | {"metadata": content["metadata"] | metadata}


def _substance(content: Object) -> Object:
    return _with(content, managedFields=None, resourceVersion=None) | {"status": None}
