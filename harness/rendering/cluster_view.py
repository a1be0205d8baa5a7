"""The cluster as Helm is shown it while it renders a chart: a small API server that can only be read.

Without a server, Helm claims APIs that were removed years ago, and `lookup` finds nothing. The real server won't do
either. It lacks what is listed before the chart, which is not applied yet, and it may still have what an earlier
test's release left.
"""

import base64
import contextlib
import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from aiohttp import web

from harness.api.calls import Call
from harness.api.client import Api, ApiError, Object
from harness.api.discovery import SECRETS, Resource
from harness.api.endpoint import kubeconfig_text
from harness.host import loop
from harness.host.certificates import Authority
from harness.host.ports import LOOPBACK


@dataclass
class Lookups:
    """The cluster's answers to `lookup`. A rendering stays good for as long as they would be the same."""

    api: Api
    hidden: Collection[str] = ()  # UIDs
    answers: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # UIDs and resourceVersions, by path

    async def find(self, path: str, *, is_list: bool) -> list[Object]:
        try:
            reply = await self.api.request("GET", path)
            found = reply["items"] if is_list else [reply]
        except ApiError as error:
            if error.code != 404:
                raise
            found = []
        found = [each for each in found if each["metadata"].get("uid") not in self.hidden]
        versions = [(each["metadata"].get("uid"), each["metadata"].get("resourceVersion")) for each in found]
        self.answers[path] = versions
        return found

    def agree_with(self, earlier: "Lookups") -> bool:
        for path in earlier.answers:
            loop.run(self.find(path, is_list=Call.parse("GET", path, {}).lists))
        return self.answers == earlier.answers


@dataclass
class ClusterView:
    version: str
    kinds: Sequence[Resource]
    pending: Sequence[Object]  # they will be on the cluster before the chart is
    lookups: Lookups | None  # None if there is no cluster yet, as for `init`
    _token: str = field(default_factory=secrets.token_urlsafe)

    @property
    def apis(self) -> list[str]:
        """As `.Capabilities.APIVersions` has them."""
        versions = {each.api_version for each in self.kinds}
        return sorted(versions | {f"{each.api_version}/{each.kind}" for each in self.kinds})

    @contextlib.contextmanager
    def served(self) -> Iterator[str]:
        """Gives the text of a kubeconfig that leads to it."""
        authority = Authority()

        async def start() -> web.ServerRunner:
            runner = web.ServerRunner(web.Server(self._handle, access_log=None))
            await runner.setup()
            await web.TCPSite(runner, LOOPBACK, 0, ssl_context=authority.server_context(LOOPBACK)).start()
            return runner

        runner = loop.run(start())
        try:
            yield kubeconfig_text(f"https://{LOOPBACK}:{runner.addresses[0][1]}", authority.certificate, self._token)
        finally:
            loop.run(runner.cleanup())

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.method != "GET" or request.headers.get("Authorization") != f"Bearer {self._token}":
            return _refusal(403, "This server only answers the reads of the Helm that it was started for.")
        try:
            reply = self._discovery(request.path) or await self._look_up(Call.parse("GET", request.path, {}))
        except ApiError as error:
            return _refusal(error.code or 502, str(error))
        return web.json_response(reply) if reply else _refusal(404, "the server could not find the requested resource")

    def _discovery(self, path: str) -> Object | None:
        if path == "/version":
            major, minor = self.version.split(".")[:2]
            return {"gitVersion": f"v{self.version}", "major": major, "minor": minor}
        if path == "/api":
            return {"versions": ["v1"]}
        if path == "/apis":
            groups: dict[str, dict[str, Object]] = {}
            for kind in self.kinds:
                version = {"groupVersion": kind.api_version, "version": kind.version}
                groups.setdefault(kind.group, {})[kind.version] = version
            return {"groups": [{"name": name, "versions": list(groups[name].values())} for name in groups if name]}
        resources = []
        for kind in self.kinds:
            if kind.root == path:
                resources.append({"name": kind.plural, "kind": kind.kind, "namespaced": kind.namespaced})
        return {"resources": resources} if resources else None

    async def _look_up(self, call: Call) -> Object | None:
        for kind in self.kinds:
            if kind.plural == call.plural and call.object_path.startswith(f"{kind.root}/"):
                break
        else:
            return None
        assert self.lookups
        stored = await self.lookups.find(kind.path(call.namespace, call.name), is_list=call.lists)
        found = {_identity(each): each for each in stored}
        for each in self.pending:
            namespace, name = _identity(each)
            is_asked_for = call.namespace in ("", namespace) and call.name in ("", name)
            if is_asked_for and (each["apiVersion"], each["kind"]) == (kind.api_version, kind.kind):
                found[namespace, name] = _as_stored(each)
        if call.lists:
            return {"apiVersion": kind.api_version, "kind": f"{kind.kind}List", "items": list(found.values())}
        return next(iter(found.values()), None)


def _identity(content: Object) -> tuple[str, str]:
    return content["metadata"].get("namespace") or "", content["metadata"].get("name") or ""


def _as_stored(content: Object) -> Object:
    if content["kind"] != SECRETS.kind:
        return content
    stored = content | {"data": dict(content.get("data") or {})}
    for key, text in (stored.pop("stringData", None) or {}).items():
        stored["data"][key] = base64.b64encode(str(text).encode()).decode()
    return stored


def _refusal(code: int, message: str) -> web.Response:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}
    return web.json_response(status | {"reason": "NotFound" if code == 404 else ""}, status=code)
