"""Answers the API server's webhook, the kubelets' probes and the stand-in containers' questions."""

import asyncio
import contextlib
import logging
import re
import secrets
import ssl
from collections.abc import Awaitable, Callable

from aiohttp import web

from harness.api.client import APPLY, MANAGER, Api, ApiError, Object
from harness.api.discovery import PODS
from harness.errors import HarnessError
from harness.host import loop
from harness.host.certificates import Authority
from harness.host.waiting import wait_until
from harness.nodes.commands import Answer, Commands
from harness.nodes.real import stand_in_admission as admission
from harness.nodes.real.machines import WayHome
from harness.nodes.real.stand_in_image import IMAGE
from harness.nodes.real.stand_in_pod import RealContainer, StandInPod
from harness.timeline.entries import Version
from harness.timeline.recorder import PATIENCE

Finder = Callable[[str], Awaitable[tuple[StandInPod, RealContainer] | None]]

_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_SILENT = logging.Logger("harness.stand-in", logging.CRITICAL)  # a container that ends cuts its connection


class StandInServer:
    def __init__(self, api: Api, way: WayHome, commands: Commands, find: Finder) -> None:
        """`find` gives the pod and the container that a token names."""
        self._api, self._way, self._find = api, way, find
        self._commands = commands
        self._tickets: dict[str, list[str]] = {}  # the commands that a stand-in is about to ask the answer to
        self._secret = f"/{secrets.token_hex(12)}"
        self._servers: list[tuple[web.Server, asyncio.Server]] = []
        authority = Authority()
        self._port = loop.run(self._listen(self._answer, None))
        port = loop.run(self._listen(self._admit, authority.server_context(way.dial)))
        hook = admission.configuration(f"https://{way.dial}:{port}{self._secret}", authority.certificate)
        api.call("PATCH", f"{_WEBHOOKS}/{hook['metadata']['name']}", hook, APPLY, fieldManager=MANAGER, force="true")
        self._await_webhook()

    def close(self) -> None:
        async def shut_down() -> None:
            for server, listener in self._servers:
                listener.close()
                for connection in server.connections:
                    if connection.transport:
                        connection.transport.abort()

        loop.run(shut_down())

    async def _listen(
        self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], tls: ssl.SSLContext | None
    ) -> int:
        server = web.Server(handle, handler_cancellation=True, access_log=None, logger=_SILENT)
        listener = await asyncio.get_running_loop().create_server(server, self._way.listen, 0, ssl=tls)
        self._servers.append((server, listener))
        return int(listener.sockets[0].getsockname()[1])

    def _await_webhook(self) -> None:
        pod = {"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "trial", "image": IMAGE}]}}
        cause = "it admitted the pod unchanged"

        def is_called() -> bool:
            nonlocal cause
            try:
                admitted = self._api.call("POST", "/api/v1/namespaces/default/pods", pod, dryRun="All")
            except ApiError as error:
                cause = str(error)
                return False
            return admission.token_of(admitted["spec"]["containers"][0]) is not None

        if not wait_until(is_called, PATIENCE):
            raise HarnessError(f"The API server did not call the stand-in's webhook in {PATIENCE} s: {cause}")

    async def _admit(self, request: web.BaseRequest) -> web.Response:
        if request.path != self._secret:
            return web.Response(status=404)
        asked = (await request.clone(client_max_size=0).json())["request"]
        if asked.get("subResource") == "exec":
            return web.json_response(await self._admit_command(asked))
        namespace = await self._api.request("GET", f"/api/v1/namespaces/{asked['namespace']}")
        is_policed = "pod-security.kubernetes.io/enforce" in namespace["metadata"].get("labels", {})
        return web.json_response(admission.review(asked, self._way.dial, self._port, is_policed=is_policed))

    async def _admit_command(self, asked: Object) -> Object:
        spec = (await self._api.request("GET", PODS.path(asked["namespace"], asked["name"])))["spec"]
        name = asked["object"].get("container") or spec["containers"][0]["name"]
        for container in spec["containers"] + spec.get("initContainers", []):
            if container["name"] == name and admission.token_of(container):
                ticket = secrets.token_hex(8)
                self._tickets[ticket] = asked["object"].get("command") or []
                return admission.review_command(asked, ticket)
        return admission.allow(asked, [])

    async def _catch_up_with(self, pod: StandInPod) -> None:
        """The kubelet's watch may have told of a deletion sooner than ours."""
        with contextlib.suppress(ApiError):
            now = Version.of(0, PODS, await self._api.request("GET", pod.version.path))
            if now.uid == pod.version.uid and now.revision > pod.version.revision:
                pod.version = now

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        token, _, rest = request.path.strip("/").partition("/")
        question, _, detail = rest.partition("/")
        if found := await self._find(token):
            pod, container = found
            if question == "order":
                order = await pod.next_order(container, is_first=detail != "next")
                return web.Response(body=b"=:" + _escaped(order) if isinstance(order, bytes) else f"={order}".encode())
            if question == "stopped":
                await self._catch_up_with(pod)
                return web.Response(text=f"={await pod.stop(container)}")
            if question == "ready" and pod.probe(container):
                return web.Response(text="=ready")
            if question == "answer" and detail in self._tickets:
                answer = self._commands.answer(pod.version, container.name, self._tickets.pop(detail), pod.rules)
                return web.Response(body=b"=" + _as_words(answer))
        return web.Response(status=503)


def _as_words(answer: Answer) -> bytes:
    """Three words for bash: the code, then each output after a colon."""
    return b"%d :%s :%s" % (answer.code, _escaped(answer.stdout), _escaped(answer.stderr))


def _escaped(output: bytes) -> bytes:
    """One word, which `printf %b` turns back."""
    return re.sub(rb"\W", lambda byte: rb"\x" + byte[0].hex().encode(), output)
